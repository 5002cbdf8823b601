"""Cumulus Linux: NVUE's startup.yaml, in the dialect of the release; PTM's topology; and the ZTP script."""

from railwright.intent.switch import Qos, Switch
from railwright.nos.cumulus.ptm import topology_dot
from railwright.nos.rendering import render

_ROCE_CLASS, _CNP_CLASS = 3, 6
"""`qos roce` schedules and marks these traffic classes, whichever priorities lead to them."""
_FREE_CLASSES = (4, 5, 2, 1, 7, 0)


def files(switch: Switch) -> dict[str, str]:
    spelling = {
        "minor": int(str(switch.release).split(".")[1]),
        "classes": _traffic_classes(switch.qos) if switch.qos else {},
        "headrooms": {(port.cable_m, port.speed_gbps): port.headroom_bytes for port in switch.ports if port.lossless},
        "unpaused": any(port.peer and not port.lossless for port in switch.ports),
        "vrf_of": {vlan.number: vlan.vrf for vlan in switch.vlans},
        "relaying": switch.relays().items(),
        "upstream_of": _upstream_of,
    }
    found = {
        "startup.yaml": render("cumulus/startup.yaml", s=switch, **spelling),
        "topology.dot": topology_dot(switch),
    }
    return found | ({"ztp.sh": render("cumulus/ztp.sh", s=switch, **spelling)} if switch.ztp_url else {})


def _traffic_classes(qos: Qos) -> dict[int, int]:
    """By priority. A pause stops a whole class, so each lossless priority has its own; the rest share class 0."""
    classes = {qos.marking.priority: _ROCE_CLASS, qos.marking.cnp_priority: _CNP_CLASS}
    others = [priority for priority in (qos.pfc.priorities if qos.pfc else ()) if priority not in classes]
    return classes | dict(zip(others, _FREE_CLASSES, strict=False))


def _upstream_of(switch: Switch, vrf: str) -> list[str]:
    """The interfaces that a DHCP server's answer may come in by."""
    local = (f"vlan{vlan.number}" for vlan in switch.vlans if vlan.hosts_server and vlan.vrf == vrf)
    return [f"vlan{switch.vrf(vrf).vlan}_l3", *local]
