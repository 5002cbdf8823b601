"""Ports as the command lines of SONiC, EOS and NX-OS tell them."""

import re

from railwright.evidence.cabling.values import fec, gbps, is_up, mac, ruled, word
from railwright.model.observations.cabling import PORTS
from railwright.model.observations.digits import whole
from railwright.model.observations.documents import inside, members, nxos_rows
from railwright.model.observations.format import Format, Row, Rows, Source

_STATES: dict[str, Row] = {
    "connected": {"up": True, "enabled": True},
    "notconnect": {"up": False, "enabled": True},
    "notconnec": {"up": False, "enabled": True},
    "linkflape": {"up": False, "enabled": True},
    "errdisabled": {"up": False, "enabled": False},
    "err-disabled": {"up": False, "enabled": False},
    "err-disab": {"up": False, "enabled": False},
    "disabled": {"up": False, "enabled": False},
    "inactive": {"up": False},
    "down": {"up": False},
    "channeldo": {"up": False},
    "sfpabsent": {"up": False, "module": False},
    "xcvrabsen": {"up": False, "module": False},
    "xcvrabsent": {"up": False, "module": False},
}
"""NX-OS cuts its words at nine letters."""
_STATUS_ROW = re.compile(
    rf"((?:Et|Ma|mgmt)\S*) (?:.{{0,254}} )?({'|'.join(_STATES)}) (?:in )?\S+ "
    r"(?:a-)?(?:full|half|auto|unconf) (\S+) ?(.*)",
    re.IGNORECASE,
)
_STATUS_HEADING = re.compile(r"Status +Vlan +Duplex +Speed")
_BLOCK = re.compile(r"\n[ \t]*([A-Za-z][\w/.-]{1,40}) is (up|down|administratively down)\b(.*)")
_DETAILS = {
    "mac": re.compile(r"address(?: is|:) ([0-9a-f.]{14})"),
    # On EOS `Ethernet MTU` is the most that the chip can bridge, and no setting.
    "mtu": re.compile(r"(?<!Ethernet )MTU (\d{1,9}) bytes"),
    "kbps": re.compile(r"BW (\d{1,12}) [Kk]bit"),
    "fec": re.compile(r"FEC mode is (\S+)"),
}


def _seated(kind: object) -> bool | None:
    text = str(kind or "").lower()
    return False if "not present" in text else True if re.search(r"base|sfp|\dg", text) else None


def _status(port: str | None, state: object, speed: float | None, kind: object) -> Row:
    return {"port": port, "speed_gbps": speed, "module": _seated(kind)} | _STATES.get(str(state).lower(), {})


def _sonic(source: Source) -> Rows:
    for row in ruled(source, "interface", "lanes", "oper", "admin"):
        if (up := is_up(row["oper"])) is not None:
            kind = row.get("type")
            # `N/A` is also what a port says whose module the platform cannot read.
            module = None if not kind or (up and kind == "N/A") else kind != "N/A"
            state = {"port": row["interface"], "up": up, "enabled": is_up(row["admin"]), "module": module}
            # `none` is the setting, under which ports of 50G lanes and faster run RS all the same.
            speed, mode = gbps(row.get("speed")), fec(row.get("fec"))
            mode = None if mode == "off" and up and (speed or 0) >= 200 else mode
            yield PORTS, state | {"speed_gbps": speed, "mtu": whole(row.get("mtu")), "fec": mode}


def _table(source: Source) -> Rows:
    for line in source.lines:
        if row := _STATUS_ROW.fullmatch(" ".join(line[:500].split())):
            yield PORTS, _status(row[1], row[2], gbps(row[3]), row[4])


def _blocks(source: Source) -> Rows:
    parts = _BLOCK.split("\n" + source.text)
    for port, state, reason, body in zip(*(parts[start::4] for start in range(1, 5)), strict=True):
        told = {key: match[1] for key, pattern in _DETAILS.items() if (match := pattern.search(body))}
        why = f"{state} {reason}".lower()
        row = {
            "port": port,
            "up": state == "up" and "protocol is down" not in why,
            "enabled": not ("administratively" in why or "disabled" in why or "admin state is down" in body),
            "module": False if re.search(r"notpresent|not inserted", why) else None,
            "speed_gbps": int(told.get("kbps", 0)) / 1e6 or None,
        }
        yield PORTS, row | {"mtu": whole(told.get("mtu")), "mac": mac(told.get("mac")), "fec": fec(told.get("fec"))}


def _eos_json(source: Source) -> Rows:
    for document in source.documents:
        for port, one in members(inside(document, "interfaceStatuses")) + members(inside(document, "interfaces")):
            if state := one.get("linkStatus") or one.get("interfaceStatus"):
                row = _status(port, state, (whole(one.get("bandwidth")) or 0) / 1e9 or None, one.get("interfaceType"))
                mtu = None if one.get("forwardingModel") in ("bridged", "dataLink") else whole(one.get("mtu"))
                yield PORTS, row | {"mtu": mtu, "mac": mac(word(one.get("physicalAddress")))}


def _nxos_json(source: Source) -> Rows:
    for one in nxos_rows(source.documents, "interface"):
        if state := word(one.get("state")):
            speed = gbps(one.get("speed") or one.get("eth_speed"))
            row = _status(word(one.get("interface")), state, speed, one.get("type") if "duplex" in one else None)
            if state == "up":
                row["up"] = True
            if "not inserted" in str(one.get("state_rsn_desc")):
                row["module"] = False
            if "admin_state" in one:
                row["enabled"] = is_up(one["admin_state"])
            yield PORTS, row | {"mtu": whole(one.get("eth_mtu")), "mac": mac(word(one.get("eth_hw_addr")))}


_TABLES = (PORTS,)
FORMATS = (
    Format("sonic-interfaces", "show interfaces status", _TABLES, ("Asym PFC",), _sonic),
    Format(
        "eos-nxos-status",
        "show interface status",
        _TABLES,
        (" Duplex ",),
        _table,
        fits=lambda source: bool(_STATUS_HEADING.search(source.text)),
    ),
    Format(
        "eos-nxos-interfaces", "show interface", _TABLES, (", line protocol is ", "admin state is ", " (bia "), _blocks
    ),
    Format(
        "eos-interfaces-json",
        "show interfaces [status] | json",
        _TABLES,
        ('"interfaceStatus',),
        _eos_json,
        fits=lambda source: any(_eos_json(source)),
    ),
    Format(
        "nxos-interfaces-json",
        "show interface [status] | json",
        _TABLES,
        ('"ROW_interface"',),
        _nxos_json,
        fits=lambda source: any(_nxos_json(source)),
    ),
)
