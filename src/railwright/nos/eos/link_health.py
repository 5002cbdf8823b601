"""Arista EOS: PHY detail, transceivers and counters. Its histogram is read with SONiC's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from railwright.model.observations import fields as f
from railwright.model.observations.documents import inside, members, objects, section
from railwright.model.observations.format import Format, Row, Rows, Source
from railwright.model.observations.links import COUNTERS, LANES, LIGHT, MODULES, PRIORITIES

PHY = "eos-phy"
_HEAD = re.compile(r"^(Ethernet[\d/]{1,12}):?$")
_PORT = re.compile(r"Et(?:hernet)?[\d/]{1,12}")
_FIELD = re.compile(
    r"(Interface state|PHY state|Oper speed|Forward Error Correction|Reed-Solomon codeword size"
    r"|FEC (?:un)?corrected codewords|Pre-FEC bit error rate|FEC lane corrected symbols|Lane \d{1,2}\b):? ?(.*)"
)
_CODEWORDS = {
    "corrected_codewords": ("correctedCodewords", "value"),
    "uncorrected_codewords": ("uncorrectedCodewords", "value"),
    "uncorrected_events": ("uncorrectedCodewords", "changes"),
}
_LIMITS = ("high_alarm", "high_warning", "low_alarm", "low_warning")
"""In the order of their columns."""
_COUNTS = {
    "inOctets": "rx_bytes",
    "outOctets": "tx_bytes",
    "inDiscards": "rx_discards",
    "outDiscards": "tx_discards",
    "totalInErrors": "rx_errors",
    "totalOutErrors": "tx_errors",
    "fcsErrors": "fcs_errors",
    "linkStatusChanges": "carrier_changes",
}


def _phy(source: Source) -> Rows:
    for port, lines in f.blocks(source.lines, _HEAD):
        said, lanes, in_lanes = defaultdict[str, list[str]](list), dict[int, Row](), False
        for line in lines:
            found = _FIELD.match(" ".join(line.split()))
            if found and found[1].startswith("Lane"):
                if in_lanes:
                    lanes[int(found[1][5:])] = {"corrected_symbols": f.whole(found[2])}
                continue
            in_lanes = bool(found and found[1].startswith("FEC lane"))
            if found and found[2]:
                said[found[1]].append(found[2].lstrip("<* "))
        if not said:
            continue
        # A port with a retimer has a block for each side of it, and the worst one counts.
        state = next(iter(said["Interface state"] + said["PHY state"]), "").lower()
        lost = [text.split() for text in said["FEC uncorrected codewords"]]
        row = {
            "up": state.startswith(("up", "linkup")) if state else None,
            "speed_gbps": f.speed_gbps(next(iter(said["Oper speed"]), None)),
            "raw_ber": _most(map(f.ber, said["Pre-FEC bit error rate"])),
            "corrected_codewords": _most(map(f.whole, said["FEC corrected codewords"])),
            "uncorrected_codewords": _most(f.whole(cells[0]) for cells in lost if cells),
            "uncorrected_events": _most(f.whole(cells[1]) for cells in lost if len(cells) > 1),
        }
        kind = f.fec(next(iter(said["Reed-Solomon codeword size"] + said["Forward Error Correction"]), "")[:12])
        yield COUNTERS, {"port": port, "tool": PHY} | row | kind
        yield from f.numbered(LANES, {"port": port, "tool": PHY}, lanes)


def _phy_json(source: Source) -> Rows:
    for document in source.documents:
        for port, body in members(inside(document, "interfacePhyStatuses")):
            sides = objects(body.get("phyStatuses"))
            state = next(filter(None, (f.words(inside(side, "phyState", "value")) for side in sides)), None)
            row: Row = {
                "up": state == "linkUp" if state else None,
                "raw_ber": _most(f.ber(inside(side, "preFecBer", "value")) for side in sides),
            }
            for column, keys in _CODEWORDS.items():
                row[column] = _most(f.whole(inside(side, "fec", *keys)) for side in sides)
            yield COUNTERS, {"port": port, "tool": PHY} | row


def _most(values: Iterator[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _interfaces(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    for document in source.documents:
        for port, said in section(document, "interfaces").items():
            yield port, section(said)


def _transceivers(source: Source) -> Rows:
    for port, said in _interfaces(source):
        whose, lanes, module = {"port": port, "tool": "eos"}, defaultdict[int, Row](dict), dict[str, Any]()
        for way, name in (("rx", "rxPower"), ("tx", "txPower"), ("", "temperature")):
            measure = section(said, "parameters", name)
            limits = section(measure.get("threshold") or section(said, "details").get(name))
            channels = section(measure, "channels") or {"1": said.get(name)}
            for level, suffix in (("alarm", "Alarm"), ("warning", "Warn")):
                for side in ("low", "high") if way else ("high",):
                    column = f"{way}_{side}_{level}_dbm" if way else f"high_{level}_c"
                    module[column] = f.real(limits.get(side + suffix))
            for channel, value in channels.items():
                if way:
                    lanes[min(f.whole(channel) or 1, 16) - 1][f"{way}_dbm"] = f.real(value)
                else:
                    module["temperature_c"] = f.real(value)
        if light := list(f.numbered(LIGHT, whose, lanes)):
            yield MODULES, whose | module | {"serial": f.words(said.get("vendorSn")), "copper": False}
            yield from light


def _transceiver_table(source: Source) -> Rows:
    for cells in map(str.split, source.lines):
        if len(cells) > 6 and _PORT.fullmatch(cells[0]) and cells[-1] in ("ago", "N/A", "never"):
            whose = {"port": cells[0], "tool": "eos"}
            yield MODULES, whose | {"temperature_c": f.real(cells[1])}
            yield from f.by_lane(LIGHT, whose, tx_dbm=[f.real(cells[4])], rx_dbm=[f.real(cells[5])])


def _threshold_tables(source: Source) -> Rows:
    """A table for each measure, whose name stands in the line above `Port`."""
    ports, measure = defaultdict[str, Row](dict), ""
    for cells in map(str.split, source.lines):
        if "Threshold" in cells:
            measure = cells[0].lower()
        elif len(cells) > 5 and _PORT.fullmatch(cells[0]):
            value, limits = f.real(cells[1]), dict(zip(_LIMITS, map(f.real, cells[-4:]), strict=True))
            if measure in ("rx", "tx"):
                ports[cells[0]] |= {f"{measure}_dbm": value} | {f"{measure}_{k}_dbm": v for k, v in limits.items()}
            elif measure == "temperature":
                ports[cells[0]] |= {"temperature_c": value} | {f"{name}_c": limits[name] for name in _LIMITS[:2]}
    for port, said in ports.items():
        whose, rx, tx = {"port": port, "tool": "eos"}, said.pop("rx_dbm", None), said.pop("tx_dbm", None)
        yield MODULES, whose | said
        yield from f.by_lane(LIGHT, whose, rx_dbm=[rx], tx_dbm=[tx])


def _counters(source: Source) -> Rows:
    for port, said in _interfaces(source):
        counters = section(said, "interfaceCounters")
        if counts := f.counted(counters | section(counters, "inputErrorsDetail"), _COUNTS):
            state = f.words(said.get("lineProtocolStatus"))
            yield COUNTERS, {"port": port, "tool": "eos", "up": state == "up" if state else None} | counts


def _pauses(source: Source) -> Rows:
    for cells in map(str.split, source.text.partition("RxPfc")[2].split("\n")):
        if len(cells) == 3 and _PORT.fullmatch(cells[0]):
            pauses = {"rx_pauses": f.whole(cells[1]), "tx_pauses": f.whole(cells[2])}
            yield PRIORITIES, {"port": cells[0], "tool": "eos-pfc"} | pauses


_SHOW, _OPTICS = "show interfaces", (MODULES, LIGHT)
FORMATS = (
    Format(
        "eos-phy",
        f"{_SHOW} phy detail",
        (COUNTERS, LANES),
        ("FEC uncorrected codewords", "Pre-FEC bit error"),
        _phy,
    ),
    Format("eos-phy-json", f"{_SHOW} phy detail | json", (COUNTERS,), ('"interfacePhyStatuses"',), _phy_json),
    Format(
        "eos-transceiver-limits",
        f"{_SHOW} transceiver detail",
        _OPTICS,
        ("High Alarm  High Warn",),
        _threshold_tables,
        fits=lambda source: any(_threshold_tables(source)),
    ),
    Format(
        "eos-transceivers-json",
        f"{_SHOW} transceiver dom thresholds | json",
        _OPTICS,
        ('"rxPower"',),
        _transceivers,
    ),
    Format(
        "eos-transceivers",
        f"{_SHOW} transceiver",
        _OPTICS,
        ("(Celsius)",),
        _transceiver_table,
        fits=lambda source: "Last Update" in source.text and "High Alarm" not in source.text,
    ),
    Format("eos-counters", f"{_SHOW} | json", (COUNTERS,), ('"interfaceCounters"',), _counters),
    Format("eos-pfc", "show priority-flow-control counters", (PRIORITIES,), ("RxPfc",), _pauses),
)
