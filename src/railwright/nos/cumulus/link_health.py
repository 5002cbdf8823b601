"""Cumulus Linux and NVOS. Text and JSON are both flattened to values by path, and then read alike."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from railwright.model.observations import fields as f
from railwright.model.observations.cabling import PORTS
from railwright.model.observations.documents import section
from railwright.model.observations.format import Format, Row, Rows, Source, Table
from railwright.model.observations.links import BINS, COUNTERS, LANES, LIGHT, MODULES, PRIORITIES

Said = dict[tuple[str, ...], Any]
_MOST_DEPTH = 8
_NAMES_KEPT = 2048
"""Every port's output has the same few hundred names."""
_PORT = re.compile(r"swp\d{1,3}(?:s\d)?|sw[A-Z]?\d{1,3}(?:p\d(?:s\d)?)?|(?:fnm|acp)\d{1,3}")
_HEADING = re.compile(rf"^({_PORT.pattern}):$")
_DIGIT_AND_COLON = re.compile(r":(?<=\d:)")
_LINE = re.compile(r"([a-z][a-z0-9-]{1,60})(?:\s*:|\s|$)\s*(.*)")
_PARENT = re.compile(r"[rt]x-[a-z-]*stats|channel(?:-\d+)?|[rt]x-power|tx-bias-current|temperature|voltage")
_OF_LANE: dict[str, tuple[str, Callable[[object], object]]] = {
    "phy-raw-errors-lane": ("raw_errors", f.whole),
    "raw-ber-lane": ("raw_ber", f.ber),
    "snr-host-lane": ("snr_host_db", f.real),
    "snr-media-lane": ("snr_media_db", f.real),
}
_PHY = {
    "effective-errors": "uncorrected_codewords",
    "symbol-errors": "symbol_errors",
    "link-down-events": "link_downs",
    "phy-corrected-bits": "corrected_bits",
}
_ERRORS = {
    "fcs-errors": "fcs_errors",
    "in-fcs-errors": "fcs_errors",
    "in-errors": "rx_errors",
    "out-errors": "tx_errors",
    "in-drops": "rx_discards",
    "out-drops": "tx_discards",
    "carrier-transitions": "carrier_changes",
}
_ROCE = {
    "roce-packets": "packets",
    "no-buffer-discard": "discards",
    "unicast-no-buffer-discard": "discards",
    "pause-packets": "pauses",
    "pause-duration": "pause_us",
}
_ROCE_WAYS = {f"{way}-{kind}-stats": way for way in ("rx", "tx") for kind in ("roce", "pfc", "ecn")}
_CHANNEL = re.compile(r"ch(?:annel)?-(\d{1,2})[ -]([rt]x)-power(?: power)?$", re.ASCII)
_SIZE = re.compile(r"(\d{1,19}(?:\.\d{1,9})?) ?([KMGTP])B")
_ERROR_ROW = re.compile(r"(FCS|Total|Symbol) Errors\s+(\S+)\s+(\S+)")


class _Output(NamedTuple):
    port: str | None
    paths: Said
    said: dict[str, Any]
    """By the last name of each path."""


def _gather(value: dict[str, Any], path: tuple[str, ...], port: str | None, ports: dict[str | None, Said]) -> None:
    """Each value by its path, under the first port that its path names."""
    for name, inner in value.items():
        own = port or (name if _is_port(name) else None)
        if not isinstance(inner, dict):
            ports[own][(*path, name)] = inner
        elif len(path) + 1 < _MOST_DEPTH:
            _gather(inner, (*path, name), own, ports)


@lru_cache(_NAMES_KEPT)
def _is_port(name: str) -> bool:
    return bool(_PORT.fullmatch(name))


def _flat(lines: list[str]) -> Said:
    """A value stands under the last heading or two, which is all that tells its kind, and needs no indentation."""
    said: Said = {}
    channel, parent = "", ""
    for line in lines:
        if found := _LINE.fullmatch(line.strip()[:300]):
            name, value = found.groups()
            if value or not _PARENT.fullmatch(name):
                said[(channel, parent, name)] = value
            elif name.startswith("channel"):
                channel, parent = name, ""
            else:
                parent = name
    return said


def _outputs(source: Source) -> list[_Output]:
    found = []
    for port, part in f.sections(source):
        ports = defaultdict[str | None, Said](dict)
        headed = _DIGIT_AND_COLON.search(part.text)
        for named, lines in f.blocks(part.lines, _HEADING) if headed else [(None, part.lines)]:
            ports[named or port] |= _flat(lines)
        for document in part.documents:
            named_ports = defaultdict[str | None, Said](dict)
            _gather(section(document), (), None, named_ports)
            for named, said in named_ports.items():
                ports[named or port] |= said
        source.broken_json |= part.broken_json
        found += [_Output(own, paths, {path[-1]: v for path, v in paths.items()}) for own, paths in ports.items()]
    return found


@lru_cache(_NAMES_KEPT)
def _numbered(name: str) -> tuple[str, int]:
    """A name that does not end in one or two digits has no stem."""
    stem = name.rstrip("0123456789")
    return (stem, int(name[len(stem) :])) if 0 < len(name) - len(stem) < 3 else ("", 0)


def _phy(output: _Output) -> Rows:
    said, whose = output.said, {"port": output.port, "tool": "nvue-phy"}
    lanes, bins = defaultdict[int, Row](dict), []
    for name, value in said.items():
        stem, number = _numbered(name)
        if stem in _OF_LANE:
            column, read = _OF_LANE[stem]
            lanes[number][column] = read(value)
        elif stem == "rs-num-corr-err-bin":
            bins.append((BINS, {**whose, "low": number, "high": number, "codewords": f.whole(value)}))
    if lanes or bins or "raw-ber" in said:
        rates: Row = {f"{kind}_ber": f.ber(said.get(f"{kind}-ber")) for kind in ("raw", "effective", "symbol")}
        rates["since_clear_s"] = f.seconds(said.get("time-since-last-clear-min"))
        yield COUNTERS, whose | rates | {"received_bits": f.real(said.get("phy-received-bits"))} | f.counted(said, _PHY)
        yield from f.numbered(LANES, whose, lanes)
        yield from bins


@lru_cache(_NAMES_KEPT)
def _of_module(path: tuple[str, ...]) -> tuple[int | None, str]:
    """The lane and the column that a path's value is for. A limit has no lane."""
    parent = path[-2] if len(path) > 1 else ""
    if found := _CHANNEL.search(" ".join(path)):
        return int(found[1]) - 1, f"{found[2]}_dbm"
    if found := re.fullmatch(r"(high|low)-(alarm|warning)-thresh(?:old)?", path[-1]):
        if parent in ("rx-power", "tx-power"):
            return None, f"{parent[:2]}_{found[1]}_{found[2]}_dbm"
        if parent == "temperature" and found[1] == "high":
            return None, f"high_{found[2]}_c"
    return None, ""


def _transceiver(output: _Output) -> Rows:
    said, whose = output.said, {"port": output.port, "tool": "nvue"}
    lanes, limits = defaultdict[int, Row](dict), dict[str, object]()
    for path, value in output.paths.items():
        lane, column = _of_module(path[-3:])
        if lane is not None:
            lanes[lane][column] = f.dbm(value)
        elif column:
            limits[column] = value
    if lanes or "vendor-pn" in said:
        names = {"identifier": "identifier", "vendor": "vendor-name", "part": "vendor-pn", "serial": "vendor-sn"}
        module: Row = {column: f.words(said.get(name)) for column, name in names.items()}
        module["copper"] = f.is_copper(said.get("cable-type"))
        module |= {"length_m": f.real(said.get("cable-length")), "temperature_c": f.real(said.get("temperature"))}
        module |= {column: f.real(one) if column.endswith("_c") else f.dbm(one) for column, one in limits.items()}
        yield MODULES, whose | module
        if not module["copper"]:
            yield from f.numbered(LIGHT, whose, lanes)


def _bytes(value: object) -> int | None:
    """NVUE rounds, in powers of 1,024."""
    found = _SIZE.match(str(value))
    return round(float(found[1]) * 1024 ** ("KMGTP".index(found[2]) + 1)) if found else f.whole(value)


def _roce(output: _Output) -> Rows:
    row: Row = {}
    for path, value in output.paths.items():
        if len(path) > 1 and (way := _ROCE_WAYS.get(path[-2])):
            if path[-1] in _ROCE:
                row[f"{way}_{_ROCE[path[-1]]}"] = f.whole(value)
            elif path[-1] == "roce-bytes":
                row[f"{way}_bytes"] = _bytes(value)
            elif path[-1] == "ecn-marked-packets":
                row["ecn_marked_packets"] = f.whole(value)
    if row:
        yield PRIORITIES, {"port": output.port, "tool": "nvue-roce"} | row


def _counters(output: _Output) -> Rows:
    port, paths, said = output
    said = said | {path[-2]: value for path, value in paths.items() if len(path) > 1 and path[-1] in ("receive", "rx")}
    sizes = {"rx_bytes": _bytes(said.get("in-bytes")), "tx_bytes": _bytes(said.get("out-bytes"))}
    if counts := f.counted(said, _ERRORS):
        yield COUNTERS, {"port": port, "tool": "nvue-counters"} | counts | sizes


def _error_table(source: Source) -> Rows:
    for port, part in f.sections(source):
        said: Row = {}
        for line in part.lines:
            if found := _ERROR_ROW.match(line.strip()):
                said |= {f"{found[1]} rx": found[2], f"{found[1]} tx": found[3]}
        names = {"FCS rx": "fcs_errors", "Total rx": "rx_errors", "Total tx": "tx_errors", "Symbol rx": "symbol_errors"}
        if said:
            yield COUNTERS, {"port": port, "tool": "nvue-errors"} | f.counted(said, names)


def _l1_show(source: Source) -> Rows:
    for port, lines in f.blocks(source.lines, re.compile(r"^Port:\s+(\S+)$")):
        text, whose = "\n".join(" ".join(line.split()) for line in lines), {"port": port, "tool": "l1-show"}
        before, title, now = text.partition("Operational State")
        if not title:
            continue
        link = _after("Link Status: Kernel:", now)
        state = {"up": link == "Up" if link else None, "speed_gbps": f.speed_gbps(_after("Speed: Kernel:", now))}
        kind, admin = f.fec(_after("FEC:", now)), _after("Admin: Admin", before)
        settings = {"mtu": f.whole(_after("MTU:", before)), "enabled": admin == "Up" if admin else None}
        yield PORTS, {"port": port, "fec": kind.get("fec")} | state | settings
        yield COUNTERS, whose | state | kind
        copper = f.is_copper(now.partition("Cable Type:")[2].partition("\n")[0])
        yield MODULES, whose | {"part": _after("PN:", before), "copper": copper}
        listed = (now.partition(f"{way} Power (mW): [")[2].partition("]")[0].split(",") for way in ("RX", "TX"))
        rx, tx = ([f.from_milliwatts(f.real(one)) for one in powers] for powers in listed)
        if not copper:
            yield from f.by_lane(LIGHT, whose, rx_dbm=rx, tx_dbm=tx)


def _after(label: str, text: str) -> str | None:
    return next(iter(text.partition(label)[2].partition("\n")[0].split()), None)


def _each(read: Callable[[_Output], Rows], source: Source) -> list[tuple[Table, Row]]:
    return [row for output in source.seen_by(_outputs) for row in read(output)]


_SHOW = "nv show interface PORT"
FORMATS = (
    Format(
        "nvue-phy",
        f"{_SHOW} link phy health",
        (COUNTERS, LANES, BINS),
        ("raw-ber", "rs-num-corr-err-bin", "phy-raw-errors"),
        partial(_each, _phy),
    ),
    Format(
        "nvue-transceiver",
        f"{_SHOW} transceiver",
        (MODULES, LIGHT),
        ("vendor-pn", "rx-power"),
        partial(_each, _transceiver),
    ),
    Format("nvue-roce", f"{_SHOW} qos roce counters", (PRIORITIES,), ("x-roce-stats",), partial(_each, _roce)),
    Format("nvue-errors", f"{_SHOW} counters errors", (COUNTERS,), ("FCS Errors",), _error_table),
    Format(
        "nvue-counters",
        f"{_SHOW} [counters], also with -o json",
        (COUNTERS,),
        ("fcs-errors", "in-errors", "carrier-transitions"),
        partial(_each, _counters),
    ),
    Format(
        "l1-show",
        "l1-show PORT",
        (COUNTERS, MODULES, LIGHT, PORTS),
        ("Link Status: ",),
        _l1_show,
        fits=lambda source: "Operational State" in source.text,
    ),
)
