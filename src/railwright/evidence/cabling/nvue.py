"""Ports and neighbours as NVUE tells them."""

from collections.abc import Iterator
from typing import Any

from railwright.evidence.cabling.values import fec, gbps, is_up, mac, neighbour, ruled, word
from railwright.model.observations.cabling import NEIGHBOURS, PORTS
from railwright.model.observations.digits import whole
from railwright.model.observations.documents import inside, members
from railwright.model.observations.fields import sections
from railwright.model.observations.format import Format, Rows, Source


def _neighbours(source: Source) -> Rows:
    port = None
    for row in ruled(source, "interface", "remote host", "remote port"):
        # A port's further neighbours stand on lines of their own.
        port = row["interface"] or port
        if row["remote host"] or row["remote port"]:
            yield neighbour(port, _uncut(row["remote host"]), _uncut(row["remote port"]))


def _uncut(cell: str) -> str | None:
    """In a narrow terminal NVUE cuts a name short, and what is left may be another device's or port's."""
    return None if cell.endswith("…") else word(cell)


def _neighbours_of_a_port(source: Source) -> Rows:
    for port, part in sections(source):
        for row in ruled(part, "neighbor", "remote port"):
            if row["neighbor"] and row["remote port"]:
                name = _uncut(row["neighbor"])
                yield neighbour(port, None if mac(name) else name, _uncut(row["remote port"]), None, name)


def _ports(source: Source) -> Rows:
    for row in ruled(source, "interface", "speed", "mtu"):
        if row["interface"] and (mtu := whole(row["mtu"])):
            state = {"up": is_up(row.get("oper status", row.get("state"))), "enabled": is_up(row.get("admin status"))}
            yield PORTS, {"port": row["interface"], "speed_gbps": gbps(row["speed"]), "mtu": mtu} | state


def _interfaces(source: Source, key: str) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Of all ports, or of one, which its folder names."""
    for document in source.documents:
        for port, body in [(None, document), *members(inside(document, "interface") or document)]:
            if isinstance(found := inside(body, key), dict):
                yield port, found


def _tables(source: Source) -> list[tuple[str | None, object]]:
    within = [(port, lldp.get("neighbor")) for port, lldp in _interfaces(source, "lldp") if "neighbor" in lldp]
    direct = [(port, table) for port, table in _interfaces(source, "neighbor") if port != "lldp"]
    return within + [(port, table) for port, table in direct if any("port" in one for _, one in members(table))]


def _neighbours_json(source: Source) -> Rows:
    for port, table in _tables(source):
        for key, one in members(table):
            name, chassis = (word(inside(one, "chassis", field)) for field in ("system-name", "chassis-id"))
            port_id, description = (word(inside(one, "port", field)) for field in ("name", "description"))
            yield neighbour(port, name or (None if mac(key) else word(key)), port_id, description, chassis)


def _links(source: Source) -> list[tuple[str | None, dict[str, Any]]]:
    return [(port, link) for port, link in _interfaces(source, "link") if "oper-status" in link or "mtu" in link]


def _ports_json(source: Source) -> Rows:
    for port, link in _links(source):
        # Before 5.9 there is only `state`, whose one key is the state.
        state = link.get("oper-status") or next((key for key, _ in members(link.get("state"))), None)
        row = {"port": port, "up": is_up(state), "enabled": is_up(link.get("admin-status"))}
        row_of_settings = {
            "speed_gbps": gbps(link.get("speed")),
            "fec": fec(link.get("fec")),
            "mtu": whole(link.get("mtu")),
            "mac": mac(word(link.get("mac-address") or link.get("mac"))),
        }
        yield PORTS, row | row_of_settings


FORMATS = (
    Format("nvue-lldp", "nv show interface lldp", (NEIGHBOURS,), ("Remote Host",), _neighbours),
    Format(
        "nvue-lldp-port",
        "nv show interface PORT lldp neighbor",
        (NEIGHBOURS,),
        ("SW Version  ",),
        _neighbours_of_a_port,
        fits=lambda source: any(ruled(source, "neighbor", "remote port")),
    ),
    Format(
        "nvue-interfaces",
        "nv show interface",
        (PORTS,),
        ("Remote Host", "Oper Status"),
        _ports,
        fits=lambda source: any(ruled(source, "interface", "speed", "mtu")),
    ),
    Format(
        "nvue-lldp-json",
        "nv show interface lldp -o json",
        (NEIGHBOURS,),
        ('"neighbor"',),
        _neighbours_json,
        fits=lambda source: bool(_tables(source)),
    ),
    Format(
        "nvue-interfaces-json",
        "nv show interface -o json",
        (PORTS,),
        ('"link"',),
        _ports_json,
        fits=lambda source: bool(_links(source)),
    ),
)
