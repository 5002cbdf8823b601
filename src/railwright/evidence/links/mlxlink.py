"""NVIDIA's mlxlink: JSON, text, and the CSV of `--amber_collect`."""

import csv
import re
from functools import lru_cache
from typing import Any

from railwright.evidence.cabling.infiniband import LANE_GBPS
from railwright.model.observations import fields as f
from railwright.model.observations.cabling import PORTS
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Format, Row, Rows, Source, Unreadable
from railwright.model.observations.links import BINS, COUNTERS, LANES, LIGHT, MODULES

_TITLES = ("Operational Info", "Physical Counters and BER Info", "Histogram of FEC Errors", "EYE Opening Info")
_MARKS = (*_TITLES, "Raw Physical", "Rx Power Current")
_TABLES = (COUNTERS, LANES, BINS, LIGHT, MODULES, PORTS)
_COUNTS = {
    "effective physical errors": "uncorrected_codewords",
    "symbol errors": "symbol_errors",
    "link down counter": "link_downs",
    "link error recovery counter": "link_recoveries",
}
_BIN = re.compile(r"\[ ?(\d{1,2})(?: ?[:-] ?(\d{1,2}))? ?\][\s,]{0,80}(\d{1,19})(?!\d)", re.ASCII)
_AMBER = {
    "state": "phy_manager_state",
    "speed": "speed_[gb/s]",
    "fec": "active_fec",
    "time since last clear [min]": "time_since_last_clear_[min]",
    "raw physical ber": "raw_ber",
    "effective physical ber": "effective_ber",
    "symbol ber": "symbol_ber",
    "effective physical errors": "effective_errors",
    "symbol errors": "symbol_errors",
    "link down counter": "link_down",
    "link error recovery counter": "linkerrorrecoverycounter",
    "identifier": "cable_identifier",
    "cable technology": "cable_technology",
    "vendor name": "cable_vendor",
    "vendor part number": "cable_pn",
    "vendor serial number": "cable_sn",
    "cable type": "cable_type",
    "temperature [c]": "module_temperature",
}
_AMBER_LANES = {
    "raw physical ber per lane": "raw_ber_lane{}",
    "raw physical errors per lane": "raw_errors_lane{}",
    "rx power current [dbm]": "rx_power_lane_{}",
    "tx power current [dbm]": "tx_power_lane_{}",
}


def _listed(value: Any) -> list[Any]:
    """Lanes come as a list, or as one text that may end in the module's limits."""
    if isinstance(value, dict):
        return items(value.get("values"))
    return [] if value is None else str(value).partition("[")[0].split(",")


def _limits(value: Any) -> tuple[float | None, float | None]:
    low, dots, high = str(value).partition("[")[2].partition("..")
    limits = f.real(low), f.real(high)
    # A module that has no limits gives zero for both.
    return limits if dots and limits[0] != limits[1] else (None, None)


def _port(said: dict[str, Any]) -> Row:
    state, speed, lanes = f.words(said.get("state")), str(said.get("speed")), f.real(said.get("width"))
    lane_gbps = LANE_GBPS.get(speed.strip().removeprefix("IB-"))
    return {
        "up": state.lower().startswith(("active", "linkup", "physical linkup")) if state else None,
        "speed_gbps": lane_gbps * lanes if lane_gbps and lanes else f.speed_gbps(speed),
        "lanes": int(lanes) if lanes and 1 <= lanes <= 16 else None,
        **f.fec(said.get("fec")),
    }


def _rows(port: str | None, said: dict[str, Any]) -> Rows:
    whose, state = {"port": port, "tool": "mlxlink"}, _port(said)
    if state["up"] is not None:
        enabled = not said["state"].strip().lower().startswith("disable")
        yield PORTS, {"port": port, "enabled": enabled} | {key: state.get(key) for key in ("up", "speed_gbps", "fec")}
    rates = {
        "since_clear_s": f.seconds(said.get("time since last clear [min]")),
        "raw_ber": f.ber(said.get("raw physical ber")),
        "effective_ber": f.ber(said.get("effective physical ber")),
        "symbol_ber": f.ber(said.get("symbol ber")),
    }
    yield COUNTERS, whose | state | rates | f.counted(said, _COUNTS)
    yield from f.by_lane(
        LANES,
        whose,
        raw_ber=[*map(f.ber, _listed(said.get("raw physical ber per lane")))],
        raw_errors=[*map(f.whole, _listed(said.get("raw physical errors per lane")))],
        snr_host_db=[*map(f.real, _listed(said.get("snr host lanes [db]")))],
        snr_media_db=[*map(f.real, _listed(said.get("snr media lanes [db]")))],
        eye_grade=[*map(f.whole, _listed(said.get("physical grade") or said.get("last fom")))],
    )
    for value in [value for name, value in said.items() if name[:4] == "bin "]:
        if found := _BIN.search(" ".join(map(str, _listed(value))) if isinstance(value, dict) else str(value)):
            low, high, codewords = found.groups()
            yield BINS, {**whose, "low": int(low), "high": int(high or low), "codewords": int(codewords)}
    yield from _module(whose, said)


def _module(whose: Row, said: dict[str, Any]) -> Rows:
    rx, tx, heat = (said.get(name) for name in ("rx power current [dbm]", "tx power current [dbm]", "temperature [c]"))
    if rx is None and "identifier" not in said and "cable type" not in said:
        return
    module: Row = {
        "identifier": f.words(said.get("identifier")),
        "vendor": f.words(said.get("vendor name")),
        "part": f.words(said.get("vendor part number")),
        "serial": f.words(said.get("vendor serial number")),
        "copper": f.is_copper(said.get("cable type"), said.get("cable technology")),
        "length_m": f.real(said.get("transfer distance [m]")) or None,
        "temperature_c": f.real(heat),
        "high_alarm_c": _limits(heat)[1],
    }
    module["rx_low_alarm_dbm"], module["rx_high_alarm_dbm"] = _limits(rx)
    module["tx_low_alarm_dbm"], module["tx_high_alarm_dbm"] = _limits(tx)
    yield MODULES, whose | module
    if not module["copper"]:
        yield from f.by_lane(LIGHT, whose, rx_dbm=[*map(f.real, _listed(rx))], tx_dbm=[*map(f.real, _listed(tx))])


@lru_cache(maxsize=1024)
def _name(text: str) -> str:
    return " ".join(text.lower().replace("[", " [").split())


def _is_json(source: Source) -> bool:
    return any(f'"{title}"' in source.text for title in (*_TITLES, "Module Info"))


def _sections(source: Source) -> list[tuple[str | None, Source]]:
    """A path or a PCI address is no port's name, so where there is only one, the folder names the port."""
    found = f.sections(source)
    if len(found) == 2 and re.match(r"/|[0-9a-fA-F:]+\.\d$", found[1][0] or ""):
        return [(None, part) for _, part in found]
    return found


def _json(source: Source) -> Rows:
    for port, part in _sections(source):
        for document in part.documents:
            top = section(document)
            output = section(top, "result", "output") or top
            if any(title in output for title in (*_TITLES, "Module Info")):
                yield from _rows(port, {_name(k): v for group in output.values() for k, v in section(group).items()})
        source.broken_json |= part.broken_json


def _text(source: Source) -> Rows:
    for port, part in _sections(source):
        for _, lines in f.blocks(part.lines, re.compile("^Operational Info")):
            said = {_name(name): value for name, value in f.pairs(lines).items()}
            if any(name.startswith(("raw physical", "rx power cur", "physical ", "last fom", "bin ")) for name in said):
                yield from _rows(port, said)


def _amber(source: Source) -> Rows:
    head, rows = list[str](), list[dict[str, str]]()
    try:
        records = list(csv.reader(line.strip().removesuffix(",") for line in source.lines if line.count(",") > 2))
    except csv.Error:
        raise Unreadable("Its CSV is damaged.") from None
    for cells in records:
        if "Raw_BER" in cells or "Raw_BER_lane0" in cells:
            head = [cell.strip().lower() for cell in cells]
        elif head and len(cells) in (len(head), len(head) - 1):  # The last cell may be empty.
            rows.append(dict(zip(head, cells, strict=False)))
    if not rows:
        raise Unreadable("None of its rows is as long as its heading.")
    # The label comes before the chip's own number, as in `3/1(9)`.
    ports = [f.words(row.get("port_number", "").partition("(")[0]) for row in rows]
    # Each run adds its rows to the file, so the last is the newest.
    newest = dict(zip(ports, rows, strict=True))
    for port, row in newest.items():
        # An adapter calls its only port 1, so the folder names it better.
        yield from _rows(port if len(newest) > 1 else None, _amber_fields(row))


def _amber_fields(row: dict[str, str]) -> dict[str, Any]:
    said: dict[str, Any] = {name: row.get(column) for name, column in _AMBER.items()}
    said["speed"] = f"{said['speed']}G"
    counted = [n for n in range(8) if any(f.words(row.get(f"raw_{what}_lane{n}")) for what in ("ber", "errors"))]
    own = range(max(counted, default=-1) + 1)
    # It gives the power of all the module's lanes. The others are another port's, or look dark.
    lit = [n for n, used in enumerate(row.get("module_lanes_used", "").split("_")) if used == "1"] or own
    for name, column in _AMBER_LANES.items():
        said[name] = ",".join(row.get(column.format(lane), "") for lane in (lit if "power" in name else own))
    for way in ("rx", "tx"):
        low, high = (row.get(f"{way}_power_{side}_th") for side in ("low", "high"))
        said[f"{way} power current [dbm]"] += f" [{low}..{high}]"
    for n in range(16):
        low, high = (row.get(f"bin{n}_{side}_value", str(n)) for side in ("low", "high"))
        said[f"bin {n}"] = f"[{low}:{high}] {row.get(f'hist{n}')}"
    return said


FORMATS = (
    Format("mlxlink-json", "mlxlink -m -c -e --json", _TABLES, (*_TITLES, "Rx Power Current"), _json, fits=_is_json),
    Format("mlxlink-text", "mlxlink -m -c -e", _TABLES, _MARKS, _text, fits=lambda source: not _is_json(source)),
    Format("mlxlink-amber", "mlxlink --amber_collect FILE", _TABLES, (",Raw_BER",), _amber),
)
