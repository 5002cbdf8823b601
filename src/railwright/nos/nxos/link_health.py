"""Cisco NX-OS, as JSON: counters, transceivers and pauses. It is not known to print FEC's own counts."""

import re

from railwright.model.observations import fields as f
from railwright.model.observations.documents import nxos_rows
from railwright.model.observations.format import Format, Row, Rows, Source
from railwright.model.observations.links import COUNTERS, LANES, LIGHT, MODULES, PRIORITIES

MODULE = "nxos-module"
_COUNTS = {
    "eth_inbytes": "rx_bytes",
    "eth_outbytes": "tx_bytes",
    "eth_indiscard": "rx_discards",
    "eth_outdiscard": "tx_discards",
    "eth_inerr": "rx_errors",
    "eth_outerr": "tx_errors",
    "eth_crc": "fcs_errors",
    "eth_reset_cntr": "link_downs",
}
_LIMITS = {
    f"{way}_{side}_{level}_dbm": f"{way}_pwr_{short}_{side[:2]}"
    for way in ("rx", "tx")
    for side in ("low", "high")
    for level, short in (("alarm", "alrm"), ("warning", "warn"))
} | {"temperature_c": "temperature", "high_alarm_c": "temp_alrm_hi", "high_warning_c": "temp_warn_hi"}
_MOST_LANES = 16
_CLOCK = re.compile(r"(\d\d):(\d\d):(\d\d)", re.ASCII)
_COPPER = re.compile(r"-A?CU\d")


def _counters(source: Source) -> Rows:
    for said in nxos_rows(source.documents, "interface"):
        if counts := f.counted(said, _COUNTS):
            state = f.words(said.get("state"))
            # After a day it is told like `2d03h`, which is too coarse to time a window by.
            clock = _CLOCK.fullmatch(str(said.get("eth_clear_counters")))
            row = {
                "up": state == "up" if state else None,
                "since_clear_s": clock and 3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3]),
            }
            yield COUNTERS, {"port": f.words(said.get("interface")), "tool": "nxos"} | row | counts


def _transceivers(source: Source) -> Rows:
    for said in nxos_rows(source.documents, "interface"):
        if said.get("sfp") != "present":
            continue
        whose, lanes = {"port": f.words(said.get("interface")), "tool": MODULE}, dict[int, Row]()
        for lane in nxos_rows(said, "lane"):
            lanes[min(f.whole(lane.get("lane_number")) or 1, _MOST_LANES) - 1] = lane
        light = {n: {f"{way}_dbm": _power(lane, way) for way in ("rx", "tx")} for n, lane in lanes.items()}
        lit = list(f.numbered(LIGHT, whose, light))
        module = {
            "vendor": f.words(said.get("name")),
            "part": f.words(said.get("partnum")),
            "serial": f.words(said.get("serialnum")),
            "copper": True if _COPPER.search(str(said.get("type"))) else False if lit else None,
        }
        first = next(iter(lanes.values()), {})
        yield MODULES, whose | module | {column: f.real(first.get(name)) for column, name in _LIMITS.items()}
        yield from lit
        yield from f.numbered(LANES, whose, {n: {"raw_ber": _ber(lane)} for n, lane in lanes.items()})


def _power(lane: Row, way: str) -> float | None:
    """A dark lane may have no figure, and only the flag of its low alarm."""
    dbm = f.real(lane.get(f"{way}_pwr"))
    return f.NO_LIGHT_DBM if dbm is None and lane.get(f"{way}_pwr_flag") == "--" else dbm


def _ber(lane: Row) -> float | None:
    """Only some modules measure it. A 0 may come from one that does not, so it is unknown."""
    return max(filter(None, (f.ber(lane.get(name)) for name in ("pre_fec_ber", "pre_fec_ber_cur"))), default=None)


def _pauses(source: Source) -> Rows:
    for said in nxos_rows(source.documents, "module", "pfc_interface"):
        if counts := f.counted(said, {"rx-stats": "rx_pauses", "tx-stats": "tx_pauses"}):
            yield PRIORITIES, {"port": f.words(said.get("if_name_str")), "tool": "nxos-pfc"} | counts


FORMATS = (
    Format("nxos-counters", "show interface | json", (COUNTERS,), ('"eth_inbytes"',), _counters),
    Format(
        "nxos-transceivers",
        "show interface transceiver details | json",
        (MODULES, LIGHT, LANES),
        ('"sfp"',),
        _transceivers,
        fits=lambda source: any("sfp" in said for said in nxos_rows(source.documents, "interface")),
    ),
    Format("nxos-pfc", "show interface priority-flow-control | json", (PRIORITIES,), ('"ROW_pfc_interface"',), _pauses),
)
