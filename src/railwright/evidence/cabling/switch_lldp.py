"""Neighbours as the command lines of SONiC, EOS and NX-OS tell them."""

import re

from railwright.evidence.cabling.values import has_key, mac, neighbour, ruled, under, word
from railwright.model.observations.cabling import NEIGHBOURS
from railwright.model.observations.documents import inside, members, nxos_rows, objects
from railwright.model.observations.format import Format, Rows, Source, Unreadable

_EOS_HEADING = re.compile(r"Port +Neighbor Device ID")
_EOS_FIELDS = re.compile(
    r"\n[ \t]*(?:Interface (\S+) detected \d|(?:- )?(Chassis ID|Port ID|Port Description|System Name) *:(.*))"
)
_NXOS_HEADING = re.compile(r"Device ID +Local Intf")
# A name of 20 letters or more runs into the local port, or pushes it to the next line.
_NXOS_ROW = re.compile(r"(.{0,255}?) ?((?:Eth|mgmt)[\d/]{1,12}) (\d{1,5}) (?:[BRTCWPSO]{1,8} )?(.+)")
_NXOS_FIELDS = re.compile(r"\n[ \t]*(Chassis id|Port id|Local Port id|Port Description|System Name):(.*)")
_NXOS_NONE = "No neighbour information"


def _named(port: str | None, name: str | None, port_id: str | None, description: str | None = None) -> Rows:
    """A brief table shows the chassis' MAC where a neighbour sent no name."""
    yield neighbour(port, None if mac(name) else name, port_id, description, name)


def _sonic(source: Source) -> Rows:
    rows = [row for row in ruled(source, "localport", "remotedevice", "remoteportid") if row["remoteportid"]]
    if not rows and re.search(r"RemotePortDescr\s[-\s]{0,400}(?:Ethernet|eth)\d", source.text):
        raise Unreadable("Its columns do not stand under their headings.")
    for row in rows:
        told = (row.get(key) for key in ("localport", "remotedevice", "remoteportid", "remoteportdescr"))
        yield from _named(*map(word, told))


def _eos(source: Source) -> Rows:
    for line in under(source, _EOS_HEADING):
        port, *words = line.split()
        if len(words) >= 2 and words[-1].isdigit():
            name, *port_id = words[:-1] if len(words) > 2 else ["", words[0]]
            yield from _named(port, word(name), word(" ".join(port_id)))


def _eos_detail(source: Source) -> Rows:
    found: list[tuple[str, dict[str, str | None]]] = []
    port = None
    for interface, key, value in _EOS_FIELDS.findall("\n" + source.text):
        port = interface or port
        if port and key == "Chassis ID":
            found.append((port, {}))
        if key and found:
            found[-1][1].setdefault(key, word(value))
    for port, told in found:
        yield neighbour(port, *map(told.get, ("System Name", "Port ID", "Port Description", "Chassis ID")))


def _eos_json(source: Source) -> Rows:
    for document in source.documents:
        table = inside(document, "lldpNeighbors")
        for row in objects(table) if isinstance(table, list) else ():
            yield from _named(*(word(row.get(key)) for key in ("port", "neighborDevice", "neighborPort")))
        for port, body in members(table):
            for one in objects(body.get("lldpNeighborInfo")):
                far = (inside(one, "neighborInterfaceInfo", key) for key in ("interfaceId", "interfaceDescription"))
                port_id, description = map(word, far)
                yield neighbour(port, word(one.get("systemName")), port_id, description, word(one.get("chassisId")))


def _nxos(source: Source) -> Rows:
    wrapped = None
    for line in under(source, _NXOS_HEADING):
        text = " ".join(line.split())
        if row := _NXOS_ROW.fullmatch(text):
            yield from _named(row[2], word(row[1]) or wrapped, word(row[4]))
        wrapped = None if row else word(text)


def _nxos_detail(source: Source) -> Rows:
    found: list[dict[str, str | None]] = []
    for key, value in _NXOS_FIELDS.findall("\n" + source.text):
        if key == "Chassis id":
            found.append({})
        if found:
            found[-1].setdefault(key, word(value))
    for told in found:
        if told.get("Local Port id"):
            keys = ("System Name", "Port id", "Port Description", "Chassis id")
            yield neighbour(told["Local Port id"], *map(told.get, keys))


def _nxos_json(source: Source) -> Rows:
    for row in nxos_rows(source.documents, "nbor"):
        yield from _named(*(word(row.get(key)) for key in ("l_port_id", "chassis_id", "port_id")))
    for row in nxos_rows(source.documents, "nbor_detail"):
        yield neighbour(
            *(word(row.get(key)) for key in ("l_port_id", "sys_name", "port_id", "port_desc", "chassis_id"))
        )


def _is_nxos(source: Source) -> bool:
    """With `detail` it prints the same heading, and no rows under it."""
    return ("Hold-time" in source.text or _NXOS_NONE in source.text) and "Local Port id:" not in source.text


_TABLES, _SHOW = (NEIGHBOURS,), "show lldp neighbors"
FORMATS = (
    Format("sonic-lldp", "show lldp table", _TABLES, ("RemotePortID",), _sonic),
    Format("eos-lldp", _SHOW, _TABLES, ("Neighbor Device ID",), _eos),
    Format(
        "eos-lldp-detail",
        f"{_SHOW} detail",
        _TABLES,
        (" LLDP neighbors",),
        _eos_detail,
        fits=lambda source: bool(re.search(r" detected \d+ LLDP", source.text)),
    ),
    Format(
        "eos-lldp-json",
        f"{_SHOW} [detail] | json",
        _TABLES,
        ('"lldpNeighbors"',),
        _eos_json,
        fits=has_key("lldpNeighbors"),
    ),
    Format("nxos-lldp", _SHOW, _TABLES, ("Local Intf", _NXOS_NONE), _nxos, fits=_is_nxos),
    Format("nxos-lldp-detail", f"{_SHOW} detail", _TABLES, ("Local Port id:",), _nxos_detail),
    Format(
        "nxos-lldp-json",
        f"{_SHOW} [detail] | json",
        _TABLES,
        ('"TABLE_nbor', '"neigh_hdr"'),
        _nxos_json,
        fits=has_key("TABLE_nbor", "TABLE_nbor_detail", "neigh_hdr"),
    ),
)
