"""The expected cabling of one switch, for Cumulus Linux's Prescriptive Topology Manager."""

from railwright.intent.switch import Switch


def topology_dot(switch: Switch) -> str:
    """Leaves out the RJ45 ports: BMCs name their ports as they please, if they speak LLDP at all."""
    ports = (port for port in switch.ports if port.peer and port.vlan is None)
    edges = "".join(f'  "{switch.name}":"{port.name}" -- "{port.peer}":"{port.peer_port}";\n' for port in ports)
    return f"graph G {{\n{edges}}}\n"
