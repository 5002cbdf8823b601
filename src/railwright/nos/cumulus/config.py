"""NVUE's startup.yaml, in the dialect of the release; the expected cabling for PTM; and the ZTP script."""

from railwright.intent.switch import Qos, Switch
from railwright.nos.rendering import Templates

_TEMPLATES = Templates(__package__)
_ROCE_CLASS, _CNP_CLASS = 3, 6
"""`qos roce` schedules and marks these traffic classes, whichever priorities lead to them."""
_FREE_CLASSES = (4, 5, 2, 1, 7, 0)


def files(switch: Switch) -> dict[str, str]:
    values = {
        "s": switch,
        "minor": int(str(switch.release).split(".")[1]),
        "classes": _traffic_classes(switch.qos) if switch.qos else {},
        "headrooms": {(port.cable_m, port.speed_gbps): port.headroom_bytes for port in switch.ports if port.lossless},
        "unpaused": any(port.peer and not port.lossless for port in switch.ports),
        "vrf_of": {vlan.number: vlan.vrf for vlan in switch.vlans},
        "relaying": switch.relays().items(),
        "upstream_of": _relay_upstream,
    }
    texts = {"startup.yaml": _TEMPLATES.render("startup.yaml", **values), "topology.dot": _topology_dot(switch)}
    if switch.ztp_url:
        texts["ztp.sh"] = _TEMPLATES.render("ztp.sh", **values)
    return texts


def _topology_dot(switch: Switch) -> str:
    """The switch's expected cabling, for the Prescriptive Topology Manager (PTM).

    The RJ45 ports are left out: BMCs name their ports as they please, if they speak LLDP at all.
    """
    ports = (port for port in switch.ports if port.peer and port.vlan is None)
    edges = "".join(f'  "{switch.name}":"{port.name}" -- "{port.peer}":"{port.peer_port}";\n' for port in ports)
    return f"graph G {{\n{edges}}}\n"


def _traffic_classes(qos: Qos) -> dict[int, int]:
    """The traffic class by priority. A pause stops a whole class, so each lossless priority has one to itself."""
    classes = {qos.marking.priority: _ROCE_CLASS, qos.marking.cnp_priority: _CNP_CLASS}
    others = [priority for priority in (qos.pfc.priorities if qos.pfc else ()) if priority not in classes]
    return classes | dict(zip(others, _FREE_CLASSES, strict=False))


def _relay_upstream(switch: Switch, vrf: str) -> list[str]:
    """The interfaces on which a DHCP server's answer may arrive."""
    local = (f"vlan{vlan.number}" for vlan in switch.vlans if vlan.hosts_server and vlan.vrf == vrf)
    return [f"vlan{switch.vrf(vrf).vlan}_l3", *local]
