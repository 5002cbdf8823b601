"""Ports as Linux tells them."""

import re
from functools import lru_cache

from railwright.evidence.cabling.values import fec, gbps, guid, mac, word
from railwright.model.observations.cabling import PORTS
from railwright.model.observations.digits import whole
from railwright.model.observations.documents import objects
from railwright.model.observations.format import Format, Row, Rows, Source

_IP_LINK = re.compile(
    r"\n[ \t]*\d+: ([^\s:@]+)(?:@\S+)?: <([^>\n]*)> mtu (\d{1,9})[^\n\\]*+"
    r"(?:\\?\s{1,40}link/(?:ether|infiniband) ([0-9a-f:]+)(?: brd \S+)?(?: permaddr ([0-9a-f:]+))?)?"
)
_IP_BRIEF = re.compile(r"([^\s@]{1,60})(?:@\S{1,60})? [A-Z]{2,14} (?:([0-9a-f:]{17,59}) )?<([A-Z_,-]{2,200})>")
_ETHTOOL = re.compile(r"\n[ \t]*(Settings for|FEC parameters for|Speed:|Link detected:|Active FEC encoding:) (.*)")
_BMC = re.compile(r"\n[ \t]*MAC Address +: (\S+)")
_INFINIBAND_ADDRESS, _GUID = 59, 23
"""In letters. The address ends in the port's GUID."""
_speed, _fec = lru_cache(64)(gbps), lru_cache(64)(fec)


def _link(port: str | None, flags: list[str], mtu: int | None, address: str | None) -> Row:
    row = {"port": port, "up": "LOWER_UP" in flags, "enabled": "UP" in flags, "mtu": mtu}
    if address and len(address) == _INFINIBAND_ADDRESS:
        # The fabric's link may be up while IP over it is not, and its MTU is not that of IP.
        return {"port": port, "up": row["up"] or None, "guid": guid(address[-_GUID:])}
    row["mac"] = mac(address)
    return row


def _text(source: Source) -> Rows:
    """One row for a port that both programs tell of. A bond's member goes by its own address, as in LLDP."""
    text = "\n" + source.text
    rows = {
        port: _link(port, flags.split(","), int(mtu), permanent or address)
        for port, flags, mtu, address, permanent in _IP_LINK.findall(text)
    }
    row: Row = {}
    for key, value in _ETHTOOL.findall(text):
        if key.endswith("for"):
            port = value.strip().removesuffix(":")
            row = rows.setdefault(port, {"port": port})
        elif key == "Speed:":
            row.setdefault("speed_gbps", _speed(value.strip()))
        elif key == "Active FEC encoding:":
            # `None` is what a driver says that does not know.
            row["fec"] = None if "None" in value else _fec(value)
        else:
            if "guid" not in row:
                row["up"] = value.startswith("yes")
            if "(" in value:
                row["module"] = _seated(value)
    return ((PORTS, row) for row in rows.values())


def _seated(state: str) -> bool | None:
    """By the reason that the driver gives for a link that is down."""
    if "No cable" in state:
        return False
    signs = ("Autoneg", "Link training", "Logical mismatch", "Bad signal", "Cable issue", "EEPROM", "Overheat")
    return any(sign in state for sign in signs) or None


def _is_text(source: Source) -> bool:
    text = "\n" + source.text
    settings = "Settings for " in text and ("Link detected:" in text or "Speed:" in text)
    # With its statistics, FEC is read as a link's health.
    fec_alone = "FEC parameters for " in text and "corrected_blocks:" not in text and "fec_bit_err_" not in text
    return settings or fec_alone or bool(_IP_LINK.search(text))


def _brief(source: Source) -> Rows:
    for line in source.lines:
        if ">" in line and (found := _IP_BRIEF.fullmatch(" ".join(line[:500].split()))):
            yield PORTS, _link(found[1], found[3].split(","), None, found[2])


def _entries(source: Source) -> list[Row]:
    found = (one for document in source.documents for one in objects(document))
    links = (one for one in found if "mtu" in one or "operstate" in one)
    return [one for one in links if "ifname" in one and isinstance(one.get("flags"), list)]


def _json(source: Source) -> Rows:
    for one in _entries(source):
        address = word(one.get("permaddr") or one.get("address"))
        yield PORTS, _link(word(one["ifname"]), one["flags"], whole(one.get("mtu")), address)


def _bmc(source: Source) -> Rows:
    for address in _BMC.findall("\n" + source.text):
        yield PORTS, {"port": "bmc", "mac": mac(address)}


FORMATS = (
    Format(
        "linux-ports",
        "ip link; ethtool PORT",
        (PORTS,),
        ("> mtu ", "Settings for ", "FEC parameters for "),
        _text,
        _is_text,
    ),
    Format("ip-link-brief", "ip -br link", (PORTS,), ("BROADCAST,",), _brief, lambda source: any(_brief(source))),
    Format("ip-link-json", "ip -j link", (PORTS,), ('"ifname"',), _json, lambda source: bool(_entries(source))),
    Format("ipmitool-lan", "ipmitool lan print", (PORTS,), ("IP Address Source",), _bmc),
)
