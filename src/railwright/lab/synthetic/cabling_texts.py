"""A device's ports and neighbours, as each operating system prints them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple


class Port(NamedTuple):
    port: str
    mac: str
    up: bool
    module: bool
    speed_gbps: int | None
    fec: bool
    mtu: int
    jack: bool
    guid: str | None
    """On InfiniBand."""
    peer: str | None
    """If it speaks LLDP."""
    peer_port: str | None
    peer_chassis: str | None
    learned: str | None


Ports = Sequence[Port]


def _dotted(mac: str | None) -> str:
    digits = (mac or "").replace(":", "")
    return f"{digits[:4]}.{digits[4:8]}.{digits[8:]}"


def _ruled(headings: Sequence[str], rows: Iterable[Sequence[object]], align: Callable[[str, int], str]) -> str:
    table = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return "".join("  ".join(map(align, row, widths)).rstrip() + "\n" for row in table)


def lldpd(ports: Ports) -> str:
    return "LLDP neighbors:\n" + "".join(
        f"Interface:    {p.port}, via: LLDP\n    ChassisID:    mac {p.peer_chassis}\n    SysName:      {p.peer}\n"
        f"    PortID:       ifname {p.peer_port}\n    PortDescr:    {p.peer_port}\n"
        for p in ports
        if p.peer
    )


def _address(port: Port) -> str:
    if not port.guid:
        return f"ether {port.mac} brd ff:ff:ff:ff:ff:ff"
    own = ":".join(port.guid[place : place + 2] for place in range(2, 18, 2))
    broadcast = "00:ff:ff:ff:ff:12:40:1b:ff:ff:00:00:00:00:00:00:ff:ff:ff:ff"
    return f"infiniband 00:00:10:49:fe:80:00:00:00:00:00:00:{own} brd {broadcast}"


def ip_link(ports: Ports) -> str:
    return "".join(
        f"{number}: {p.port}: <{'BROADCAST,MULTICAST,UP,LOWER_UP' if p.up else 'NO-CARRIER,BROADCAST,MULTICAST,UP'}> "
        f"mtu {p.mtu} qdisc mq state {'UP' if p.up else 'DOWN'} mode DEFAULT group default qlen 1000\n"
        f"    link/{_address(p)}\n"
        for number, p in enumerate(ports, 2)
    )


def _ethtool(p: Port) -> str:
    speed = f"{p.speed_gbps}000Mb/s" if p.up and p.speed_gbps else "Unknown!"
    state = "yes" if p.up else "no" if p.module else "no (No cable)"
    fec = "" if p.jack or p.guid else f"Active FEC encoding: {'None' if not p.up else 'RS' if p.fec else 'Off'}\n"
    return f"Settings for {p.port}:\n\tSpeed: {speed}\n\tLink detected: {state}\n{fec}"


def bmc(mac: str) -> str:
    return f"IP Address Source       : DHCP Address\nMAC Address             : {mac}\n"


def linux(ports: Ports) -> dict[str, str]:
    learned = "".join(f"{p.learned} dev {p.port} master br_default\n" for p in ports if p.learned)
    return {"lldp.txt": lldpd(ports), "ports.txt": ip_link(ports) + "".join(map(_ethtool, ports)) + learned}


def _speed(port: Port) -> str:
    return f"{port.speed_gbps}G" if port.speed_gbps else "N/A"


def sonic(ports: Ports) -> dict[str, str]:
    heard = [(p.port, p.peer, p.peer_port, "BR", p.peer_port) for p in ports if p.peer]
    lldp = _ruled(("LocalPort", "RemoteDevice", "RemotePortID", "Capability", "RemotePortDescr"), heard, str.ljust)
    headings = ("Interface", "Lanes", "Speed", "MTU", "FEC", "Alias", "Vlan", "Oper", "Admin", "Type", "Asym PFC")
    states = [
        (
            *(
                p.port,
                p.port.removeprefix("Ethernet"),
                _speed(p),
                p.mtu,
                "N/A" if p.jack else "rs" if p.fec else "none",
            ),
            *(p.port, "trunk" if p.jack else "routed", "up" if p.up else "down", "up"),
            *("RJ45" if p.jack else "OSFP 8X Pluggable Transceiver" if p.module else "N/A", "off"),
        )
        for p in ports
        if p.port != "eth0"
    ]
    learned = [
        (n, 1, str(p.learned).upper(), p.port, "Dynamic") for n, p in enumerate((p for p in ports if p.learned), 1)
    ]
    return {
        "lldp.txt": f"Capability codes: (R) Router, (B) Bridge, (O) Other\n{lldp}{'-' * 50}\n"
        f"Total entries displayed:  {len(heard)}\n",
        "ports.txt": _ruled(headings, states, str.rjust) + ip_link([p for p in ports if p.port == "eth0"]),
        "macs.txt": _ruled(("No.", "Vlan", "MacAddress", "Port", "Type"), learned, str.ljust)
        + f"Total number of entries {len(learned)}\n",
    }


def _eos_neighbour(p: Port) -> str:
    head = f"Interface {p.port} detected {int(bool(p.peer))} LLDP neighbors:\n\n"
    return head + bool(p.peer) * (
        f'  Neighbor {_dotted(p.peer_chassis)}/"{p.peer_port}", age 4 seconds\n'
        f"  - Chassis ID type: MAC address (4)\n    Chassis ID     : {_dotted(p.peer_chassis)}\n"
        f'  - Port ID type: Interface name (5)\n    Port ID     : "{p.peer_port}"\n  - System Name: "{p.peer}"\n\n'
    )


def _kbit(port: Port) -> int:
    return (port.speed_gbps or 0) * 1_000_000


def eos(ports: Ports) -> dict[str, str]:
    def state(p: Port) -> str:
        why = "up (connected)" if p.up else "down (notconnect)" if p.module else "notpresent (notconnect)"
        return (
            f"{p.port} is {'up' if p.up else 'down'}, line protocol is {why}\n"
            f"  Hardware is Ethernet, address is {_dotted(p.mac)}\n  IP MTU {p.mtu} bytes, BW {_kbit(p)} kbit\n"
        )

    learned = "".join(
        f"   1    {_dotted(p.learned)}    DYNAMIC     {p.port}    1    0:01:00 ago\n" for p in ports if p.learned
    )
    return {
        "lldp.txt": "".join(map(_eos_neighbour, ports)),
        "ports.txt": "".join(map(state, ports)),
        "macs.txt": "          Mac Address Table\nVlan    Mac Address       Type        Ports      Moves   Last Move\n"
        + learned,
    }


def nxos(ports: Ports) -> dict[str, str]:
    def state(p: Port) -> str:
        why = "up" if p.up else "down (Link not connected)" if p.module else "down (XCVR not inserted)"
        return (
            f"{p.port} is {why}\nadmin state is up, Dedicated Interface\n"
            f"  Hardware: Ethernet, address: {_dotted(p.mac)} (bia {_dotted(p.mac)})\n"
            f"  MTU {p.mtu} bytes, BW {_kbit(p)} Kbit , DLY 10 usec\n"
        )

    heard = "".join(
        f"Chassis id: {_dotted(p.peer_chassis)}\nPort id: {p.peer_port}\n"
        f"Local Port id: {p.port.replace('Ethernet', 'Eth')}\nPort Description: null\nSystem Name: {p.peer}\n\n"
        for p in ports
        if p.peer
    )
    learned = "".join(
        f"*    1     {_dotted(p.learned)}   dynamic  0         F      F    {p.port}\n" for p in ports if p.learned
    )
    return {
        "lldp.txt": heard or "ERROR: No neighbour information\n",
        "ports.txt": "".join(map(state, ports)),
        "macs.txt": "   VLAN     MAC Address      Type      age     Secure NTFY Ports\n" + learned,
    }
