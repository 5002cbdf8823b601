"""ibdiagnet's dumps, which tell in-band what no command on an NDR switch does. Adapters are left to mlxlink."""

import csv
import re
from collections.abc import Iterator

from railwright.core.text import quoted
from railwright.model.observations import fields as f
from railwright.model.observations.format import Format, Row, Rows, Source, Unreadable
from railwright.model.observations.links import COUNTERS, IN_BAND, LIGHT, MODULES

PHY, PERFORMANCE = "ibdiagnet-phy", "ibdiagnet"
"""Their counters are cleared apart."""
_SWITCH, _BYTES_A_WORD = "2", 4
_COUNTS = {
    "symbol_errors": ("SymbolErrorCounter", 16),
    "link_downs": ("LinkDownedCounter", 8),
    "link_recoveries": ("LinkErrorRecoveryCounter", 8),
    "rx_errors": ("PortRcvErrors", 16),
    "tx_discards": ("PortXmitDiscards", 16),
}
"""With the bits of the short counter, which stops when it is full."""
_NAME = re.compile(r"\s*(?:MF\d+;([^:]*)|([^\s/]*))")
_CABLE = re.compile(r"Port=(\d{1,3}) +Lid=\S+ +GUID=(0x[0-9a-fA-F]{1,16}) +Port Name=(.*)")
_MOST_LANES = 8


def _guid(text: str) -> str:
    if not re.fullmatch(r"0x[0-9a-fA-F]{1,16}", text):
        raise Unreadable(f"{quoted(text)} is not a GUID.")
    return f"{int(text, 16):#018x}"


def _whose(description: str, guid: str, number: str, tool: str) -> Row:
    named = _NAME.match(description)
    switch = named and (named[1] or named[2])
    return {"switch": switch, "guid": _guid(guid), "port_number": f.whole(number), "tool": tool}


def _count(text: str | None, bits: int = 63) -> int | None:
    """What a port cannot count is N/A, -1, or a number just below 2**64."""
    if not re.fullmatch(r"0x[0-9a-fA-F]{1,16}|\d{1,20}", text or "", re.ASCII):
        return None
    number = int(str(text), 16 if "x" in str(text) else 10)
    return number if number < 2**bits - 1 else None


def _section(source: Source, name: str) -> Iterator[dict[str, str]]:
    """Of every dump in the file."""
    for part in f"\n{source.text}\n".split(f"\nSTART_{name}\n")[1:]:
        text, ended, _ = part.partition(f"END_{name}\n")
        if not ended:
            raise Unreadable(f"It breaks off in its section {name}.")
        try:
            yield from csv.DictReader(text.split("\n"), restval="")
        except csv.Error:
            raise Unreadable(f"Its section {name} is not CSV.") from None


def _database(source: Source) -> Rows:
    nodes = (row for row in _section(source, "NODES") if row.get("NodeType") == _SWITCH)
    switches = {_guid(row.get("NodeGUID", "")): row.get("NodeDesc", "") for row in nodes}
    for row in _section(source, "PM_INFO"):
        if (description := switches.get(_guid(row.get("NodeGUID", "")))) is None:
            continue
        found = _whose(description, row["NodeGUID"], row.get("PortNumber", ""), PERFORMANCE)
        for column, (name, bits) in _COUNTS.items():
            long = _count(row.get(f"{name}Ext"))
            found[column] = _count(row.get(name), bits) if long is None else long
        for column, name in (("tx_bytes", "PortXmitDataExtended"), ("rx_bytes", "PortRcvDataExtended")):
            words = _count(row.get(name), 61)
            found[column] = words and words * _BYTES_A_WORD
        yield IN_BAND[COUNTERS], found


def _signals(source: Source) -> Rows:
    names = list[str]()
    for line in source.lines:
        kind = line.partition(":")[0].strip()
        if kind == "Ty":
            names = [name.strip() for name in line.split(":")]
        elif kind == "SW" and names:
            row = dict(zip(names, map(str.strip, line.split(":", len(names) - 1)), strict=False))
            # The description comes last, so its second quote shows that the line is whole.
            if not re.fullmatch(r'".*"', row.get("Node Desc", "")):
                raise Unreadable("A line of it breaks off.")
            counts = {"Symbol Err": "symbol_errors", "Effective Err": "uncorrected_codewords"}
            yield (
                IN_BAND[COUNTERS],
                _whose(row["Node Desc"][1:-1], row.get("GUID", ""), row.get("#IB", ""), PHY)
                | {"up": {"ACT": True, "DOWN": False}.get(row.get("Sta", "").upper())}
                | {f"{what.lower()}_ber": f.ber(row.get(f"{what} BER")) for what in ("Raw", "Effective", "Symbol")}
                | {column: _count(row.get(name)) for name, column in counts.items()}
                | f.fec(row.get("FEC mode")),
            )


def _cables(source: Source) -> Rows:
    found = list[tuple[Row, list[str]]]()
    for line in source.lines:
        if head := _CABLE.match(line.strip()):
            found.append((_whose(head[3], head[2], head[1], PHY), []))
        elif found:
            found[-1][1].append(line)
    for whose, lines in found:
        told = f.pairs(lines)
        module = {"part": f.words(told.get("pn")), "serial": f.words(told.get("sn"))}
        heat = {"temperature_c": "temperature", "high_alarm_c": "alarmtemperaturehighthresh"}
        limits = {column: f.real(told.get(name)) for column, name in heat.items()}
        for way in ("rx", "tx"):
            # They have no unit. With both, a mistaken one fails a port and cannot pass it.
            low_uw, high_uw = (f.real(told.get(f"{way}power{side}thresh")) or 0 for side in ("low", "high"))
            if 0 < low_uw < high_uw:
                limits[f"{way}_low_alarm_dbm"] = f.from_milliwatts(low_uw / 1000)
                limits[f"{way}_high_alarm_dbm"] = f.from_milliwatts(high_uw / 1000)
        yield IN_BAND[MODULES], whose | module | limits
        for lane in range(_MOST_LANES):
            texts = {f"{way}_dbm": told.get(f"{way}{lane + 1} power", "") for way in ("rx", "tx")}
            if powers := {column: f.dbm(text) for column, text in texts.items() if text.endswith("dBm")}:
                yield IN_BAND[LIGHT], whose | powers | {"lane": lane}


_COMMAND = "ibdiagnet --get_phy_info: its ibdiagnet2."
FORMATS = (
    Format("ibdiagnet-db", f"{_COMMAND}db_csv", (IN_BAND[COUNTERS],), ("START_PM_INFO",), _database),
    Format("ibdiagnet-ber", f"{_COMMAND}net_dump_ext", (IN_BAND[COUNTERS],), (": Raw BER ",), _signals),
    Format(
        "ibdiagnet-cables",
        f"{_COMMAND}cables",
        (IN_BAND[MODULES], IN_BAND[LIGHT]),
        (" Port Name=",),
        _cables,
        fits=lambda source: "\nPN:" in source.text,
    ),
)
