"""Linux: ethtool's FEC statistics, counters and module pages, and the kernel's own counts."""

import re
from collections import defaultdict

from railwright.model.observations import fields as f
from railwright.model.observations.cabling import PORTS
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Format, Row, Rows, Source
from railwright.model.observations.links import BINS, COUNTERS, LANES, LIGHT, MODULES, PRIORITIES

_FEC_HEAD = re.compile(r"^FEC parameters for ([^\s:]{1,60})")
_FEC_BIN = re.compile(r"fec_bit_err_(\d{1,2})(?:_to_(\d{1,2}))?", re.ASCII)
_BLOCKS = {
    "corrected_blocks": "corrected_codewords",
    "uncorrectable_blocks": "uncorrected_codewords",
    "corrected_bits": "corrected_bits",
}
# The `_phy` counters win, since the driver's leave RDMA out.
_STATISTICS = {
    "rx_bytes": "rx_bytes",
    "tx_bytes": "tx_bytes",
    "rx_bytes_phy": "rx_bytes",
    "tx_bytes_phy": "tx_bytes",
    "rx_corrected_bits_phy": "corrected_bits",
    "rx_pcs_symbol_err_phy": "symbol_errors",
    "rx_crc_errors_phy": "fcs_errors",
    "link_down_events_phy": "link_downs",
    "rx_discards_phy": "rx_discards",
    "tx_discards_phy": "tx_discards",
    "tx_pause_storm_error_events": "pause_storms",
    "hwifinoctets": "rx_bytes",
    "hwifoutoctets": "tx_bytes",
    "hwifindot3frameerrors": "fcs_errors",
    "hwifindiscards": "rx_discards",
    "hwifoutdiscards": "tx_discards",
}
_OF_PRIORITY = {"pause": "pauses", "pause_duration": "pause_us", "bytes": "bytes", "packets": "packets"}
_PRIORITY = re.compile(r"([rt]x)_prio([0-7])_(\w+)")
_LANE = re.compile(r"rx_err_lane_(\d{1,2})_phy", re.ASCII)
_POWER = re.compile(
    r"(?:(laser output power|transmit avg optical power)|(?:receiver|rcvr) signal (?:av\w{1,5} optical power|oma))"
    r" ?(?:\(channel (\d{1,2})\))?",
    re.ASCII,
)
_SYSFS = re.compile(r"/sys/class/net/([^/\s]{1,60})/(?:statistics/)?(\w{1,30}):(\w{1,20})")
_KERNEL = {name: name for name in ("carrier_changes", "rx_bytes", "tx_bytes")} | {"rx_crc_errors": "fcs_errors"}


def _fec_rows(port: str | None, active: object, counts: Row, bins: list[Row]) -> Rows:
    # A port without FEC says `Off`. `None` is what a driver says that does not know.
    whose, kind = {"port": port, "tool": "ethtool-fec"}, {} if "None" in str(active) else f.fec(active)
    if kind:
        yield PORTS, {"port": port, "fec": kind["fec"]}
    yield COUNTERS, whose | kind | counts
    yield from ((BINS, whose | row) for row in bins)


def _fec_text(source: Source) -> Rows:
    for port, lines in f.blocks(source.lines, _FEC_HEAD):
        said, bins = f.pairs(lines), []
        for name, value in said.items():
            if found := _FEC_BIN.fullmatch(name):
                lanes = [f.whole(one) for one in value.partition(":")[2].strip(" ]").split(",") if one] or None
                low, high = int(found[1]), int(found[2] or found[1])
                bins.append({"low": low, "high": high, "codewords": f.whole(value), "by_lane": lanes})
        if (counts := f.counted(said, _BLOCKS)) or bins or "active fec encoding" in said:
            yield from _fec_rows(port, said.get("active fec encoding"), counts, bins)


def _fec_json(source: Source) -> Rows:
    for document in source.documents:
        for port in map(section, items(document) or [document]):
            if said := section(port, "statistics"):
                totals = {name: section(value).get("total") for name, value in said.items()}
                bins = [
                    f.counted(one, {"bin_low": "low", "bin_high": "high", "total": "codewords"})
                    | {"by_lane": [*map(f.whole, items(one.get("lanes")))] or None}
                    for one in map(section, items(said.get("hist")))
                ]
                yield from _fec_rows(f.words(port.get("ifname")), port.get("active"), f.counted(totals, _BLOCKS), bins)


def _statistics(source: Source) -> Rows:
    for port, part in f.sections(source):
        said, whose = f.pairs(part.lines), {"port": port, "tool": "ethtool"}
        lanes, priorities = dict[int, Row](), defaultdict[int, Row](dict)
        for name, value in said.items():
            if found := _LANE.fullmatch(name):
                lanes[int(found[1])] = {"raw_errors": f.whole(value)}
            elif (found := _PRIORITY.fullmatch(name)) and (number := f.whole(value)) is not None:
                way, row, what = found[1], priorities[int(found[2])], found[3]
                if what in _OF_PRIORITY:
                    row[f"{way}_{_OF_PRIORITY[what]}"] = number
                elif what == "marked":
                    row["ecn_marked_packets"] = number
                elif what in ("discards", "buf_discard", "cong_discard"):
                    # One packet may be counted under more than one of these.
                    row[f"{way}_discards"] = max(row.get(f"{way}_discards", 0), number)
        if (counts := f.counted(said, _STATISTICS)) or lanes or priorities:
            yield COUNTERS, whose | counts | {"received_bits": f.real(said.get("rx_bits_phy"))}
            yield from f.numbered(LANES, whose, lanes)
            yield from f.numbered(PRIORITIES, whose, priorities, "priority")


def _module(source: Source) -> Rows:
    for port, part in f.sections(source):
        said, whose, lanes = f.pairs(part.lines), {"port": port, "tool": "ethtool"}, defaultdict[int, Row](dict)
        for name, value in said.items():
            if found := _POWER.fullmatch(name):
                lanes[int(found[2] or 1) - 1]["tx_dbm" if found[1] else "rx_dbm"] = f.dbm(value)
        if not lanes and "vendor pn" not in said:
            continue
        copper = f.is_copper(said.get("connector"), said.get("transmitter technology"), said.get("laser wavelength"))
        lengths = (said.get(f"length ({kind})") for kind in ("copper", "copper or active cable"))
        module: Row = {
            "identifier": f.words(said.get("identifier", "").partition("(")[2].removesuffix(")")),
            "vendor": f.words(said.get("vendor name")),
            "part": f.words(said.get("vendor pn")),
            "serial": f.words(said.get("vendor sn")),
            "copper": False if copper is None and lanes else copper,
            "length_m": next(filter(None, map(f.real, (*lengths, said.get("cable assembly length")))), None),
            "temperature_c": f.real(said.get("module temperature")),
        }
        for level in ("alarm", "warning"):
            module[f"high_{level}_c"] = f.real(said.get(f"module temperature high {level} threshold"))
            for way, name in (("rx", "laser rx power"), ("tx", "laser output power")):
                for side in ("low", "high"):
                    module[f"{way}_{side}_{level}_dbm"] = f.dbm(said.get(f"{name} {side} {level} threshold"))
        yield MODULES, whose | module
        if not copper:
            yield from f.numbered(LIGHT, whose, lanes)


def _kernel(source: Source) -> Rows:
    ports = defaultdict[str, Row](dict)
    for port, name, value in _SYSFS.findall(source.text):
        ports[port][name] = value
    for port, said in ports.items():
        up = {"up": True, "down": False, "lowerlayerdown": False}.get(said.get("operstate", ""))
        yield COUNTERS, {"port": port, "tool": "kernel", "up": up} | f.counted(said, _KERNEL)


def _has_module(source: Source) -> bool:
    return "SFP EEPROM" not in source.text and '"Vendor PN"' not in source.text


_FEC = (COUNTERS, BINS, PORTS)
FORMATS = (
    Format("ethtool-fec", "ethtool -I --show-fec PORT", _FEC, ("corrected_blocks:", "fec_bit_err_"), _fec_text),
    Format("ethtool-fec-json", "ethtool --json -I --show-fec PORT", _FEC, ('able_blocks"', '"bin_low"'), _fec_json),
    Format(
        "ethtool-statistics",
        "ethtool -S PORT",
        (COUNTERS, LANES, PRIORITIES),
        ("NIC statistics", "_phy:", "x_prio"),
        _statistics,
    ),
    Format(
        "ethtool-module",
        "ethtool -m PORT",
        (MODULES, LIGHT),
        ("Vendor PN", " optical power"),
        _module,
        fits=_has_module,
    ),
    Format(
        "kernel-counters",
        "grep -H . /sys/class/net/*/carrier_changes",
        (COUNTERS,),
        ("/carrier_changes:", "/statistics/rx_bytes:"),
        _kernel,
    ),
)
