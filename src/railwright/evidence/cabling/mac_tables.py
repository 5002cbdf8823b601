"""The addresses that a switch has learned on each port."""

import re

from railwright.evidence.cabling.values import mac, ruled, word
from railwright.model.observations.cabling import MACS
from railwright.model.observations.digits import whole
from railwright.model.observations.documents import inside, members, nxos_rows, objects
from railwright.model.observations.format import Format, Row, Rows, Source

_BRIDGE = re.compile(r"\n[ \t]*([0-9a-f:]{17}) dev (\S+)(?: vlan (\d+))?(.*)")
_DOTTED = r"([0-9a-f]{4}\.[0-9a-f]{4}\.[0-9a-f]{4})"
_EOS = re.compile(rf"(\d+) {_DOTTED} ([A-Z]+) (\S+)")
_NXOS = re.compile(rf"(?:\S ?)??(\d+) {_DOTTED} ([a-z]+) \S+ [TF] [TF] (\S+)")
_SONIC = re.compile(r"\d+ (\d+) ([0-9A-Fa-f:]{17}) (\S+) (\w+)")
_NOT_LEARNED = ("permanent", "static")


def _learned(port: object, address: object, vlan: object, kind: object) -> Rows:
    """An entry that was configured says nothing of what is plugged in."""
    found = mac(word(address))
    if (
        found
        and word(port)
        and not int(found[:2], 16) & 1
        and not any(one in str(kind).lower() for one in _NOT_LEARNED)
    ):
        yield MACS, {"port": word(port), "mac": found, "vlan": whole(vlan)}


def _bridge(source: Source) -> Rows:
    for address, port, vlan, flags in _BRIDGE.findall("\n" + source.text):
        yield from _learned(port, address, vlan, flags)


def _entries(source: Source) -> list[Row]:
    """`bridge` gives a list, and NVUE an object with a number for each."""
    found = (one for top in source.documents for one in (*objects(top), *(entry for _, entry in members(top))))
    return [one for one in found if "mac" in one and (("ifname" in one and "flags" in one) or "interface" in one)]


def _linux_json(source: Source) -> Rows:
    for one in _entries(source):
        kind = one.get("state") or one.get("entry-type")
        yield from _learned(one.get("ifname") or one.get("interface"), one["mac"], one.get("vlan"), kind)


def _nvue(source: Source) -> Rows:
    for row in ruled(source, "mac address", "interface"):
        yield from _learned(row["interface"], row["mac address"], row.get("vlan"), row.get("entry-type"))


def _table(source: Source) -> Rows:
    for line in source.lines:
        text = " ".join(line[:200].split())
        if row := _EOS.match(text) or _NXOS.match(text):
            yield from _learned(row[4], row[2], row[1], row[3])
        elif row := _SONIC.match(text):
            yield from _learned(row[3], row[2], row[1], row[4])


def _switch_json(source: Source) -> Rows:
    for document in source.documents:
        for one in objects(inside(document, "unicastTable", "tableEntries")):
            yield from _learned(*map(one.get, ("interface", "macAddress", "vlanId", "entryType")))
    for one in nxos_rows(source.documents, "mac_address"):
        kind = "static" if one.get("disp_is_static") == "enabled" else one.get("disp_type")
        yield from _learned(one.get("disp_port"), one.get("disp_mac_addr"), one.get("disp_vlan"), kind)


_TABLES = (MACS,)
_HEADING = re.compile(r"Vlan +Mac ?Address +(?:Type|Port)|VLAN(?:/BD)? +MAC Address +Type", re.IGNORECASE)
FORMATS = (
    Format(
        "bridge-fdb",
        "bridge fdb show",
        _TABLES,
        (" dev ",),
        _bridge,
        fits=lambda source: bool(_BRIDGE.search("\n" + source.text)),
    ),
    Format(
        "mac-table-json",
        "bridge -j fdb show; nv show bridge domain br_default mac-table -o json",
        _TABLES,
        ('"mac"',),
        _linux_json,
        fits=lambda source: bool(_entries(source)),
    ),
    Format("nvue-mac-table", "nv show bridge domain br_default mac-table", _TABLES, ("entry-type  ",), _nvue),
    Format(
        "switch-mac-table",
        "show mac; show mac address-table",
        _TABLES,
        ("MacAddress", "ac Address", "MAC Address"),
        _table,
        fits=lambda source: bool(_HEADING.search(source.text)),
    ),
    Format(
        "switch-mac-table-json",
        "show mac address-table | json",
        _TABLES,
        ('"unicastTable"', '"TABLE_mac_address"'),
        _switch_json,
    ),
)
