"""The tables of ports, bonds, VLANs, VRFs and tunnels."""

from collections import defaultdict

from railwright.intent.switch import ANYCAST_MAC, Switch, Vlan
from railwright.nos.sonic.apply import Rows, Tables

_TUNNEL = "VXLAN"
"""The DHCP relay drops an answer that comes in by a tunnel whose name starts otherwise."""


def cages(switch: Switch) -> Rows:
    return {
        cage.name: {"ports": cage.ports, "lanes": cage.port_lanes}
        | ({"disables": cage.disables} if cage.disables else {})
        for cage in switch.cages
    }


def tables(switch: Switch) -> Tables:
    config_db: Tables = defaultdict(dict)
    config_db["LOOPBACK_INTERFACE"] = {"Loopback0": {}, f"Loopback0|{switch.loopback}/32": {}}
    for add in (_ports, _bonds, _vlans, _vrfs):
        add(switch, config_db)
    return config_db


def _ports(switch: Switch, config_db: Tables) -> None:
    rows, routed = config_db["PORT"], config_db["INTERFACE"]
    for port in switch.ports:
        # LLDP and the DHCP relay call a port by its alias, which the platform would make `etp1a`.
        row = rows[port.name] = {"alias": port.name, "speed": f"{port.speed_gbps}000", "admin_status": "down"}
        if not port.peer:
            continue
        row.update(admin_status="up", mtu=str(port.mtu), description=f"{port.peer}:{port.peer_port}")
        if port.speed_gbps == 1:
            row["autoneg"] = "on"
        if port.group:
            routed[port.name] = {"ipv6_use_link_local_only": "enable"}
        elif port.address:
            routed[port.name] = {"vrf_name": port.vrf} if port.vrf else {}
            routed[f"{port.name}|{port.address}"] = {}
        elif port.vlan:
            config_db["VLAN_MEMBER"][f"Vlan{port.vlan}|{port.name}"] = {"tagging_mode": "untagged"}


def _bonds(switch: Switch, config_db: Tables) -> None:
    members = switch.members()
    for bond in switch.bonds:
        config_db["PORTCHANNEL"][bond.name] = {
            "description": bond.peer,
            "admin_status": "up",
            "mtu": str(bond.mtu),
            "min_links": "1",
            "lacp_key": "auto",
            "fast_rate": "true",
            "fallback": "true",
        }
        for port in members[bond.number]:
            config_db["PORTCHANNEL_MEMBER"][f"{bond.name}|{port.name}"] = {}
        config_db["VLAN_MEMBER"][f"Vlan{bond.vlan}|{bond.name}"] = {"tagging_mode": "untagged"}
        for number in bond.tagged:
            config_db["VLAN_MEMBER"][f"Vlan{number}|{bond.name}"] = {"tagging_mode": "tagged"}


def _vlans(switch: Switch, config_db: Tables) -> None:
    for vlan in switch.vlans:
        name = _vlan(config_db, vlan.number, vlan.name, vlan.vrf, vlan.mtu, vlan.vni)
        config_db["VLAN_INTERFACE"][f"{name}|{vlan.address}"] = {}
        if vlan.gateway:
            config_db["SAG"]["GLOBAL"] = {"gateway_mac": ANYCAST_MAC}
            config_db["VLAN_INTERFACE"][name]["static_anycast_gateway"] = "true"
            # The relay speaks from the address that is not secondary.
            config_db["VLAN_INTERFACE"][f"{name}|{vlan.gateway}"] = {"secondary": "true"}
        if vlan.relay:
            config_db["DHCPV4_RELAY"][name] = {"dhcpv4_servers": vlan.relay}
            if vlan.relay_from:
                # SONiC's model takes a server in another VRF only with all three of these sub-options.
                config_db["DHCPV4_RELAY"][name] |= {
                    "server_vrf": switch.vlan(vlan.relay_from).vrf,
                    "source_interface": _relay_source(switch, switch.vlan(vlan.relay_from), config_db),
                    "link_selection": "enable",
                    "vrf_selection": "enable",
                    "server_id_override": "enable",
                }


def _relay_source(switch: Switch, vlan: Vlan, config_db: Tables) -> str:
    """The relay takes a source interface's first address, secondary or not, which could be the shared gateway."""
    if not vlan.gateway:
        return f"Vlan{vlan.number}"
    name = f"Loopback{list(switch.relays()).index(vlan.vrf) + 1}"
    config_db["LOOPBACK_INTERFACE"] |= {name: {"vrf_name": vlan.vrf}, f"{name}|{switch.loopback}/32": {}}
    return name


def _vrfs(switch: Switch, config_db: Tables) -> None:
    for vrf in switch.vrfs:
        config_db["VRF"][vrf.name] = {"vni": str(vrf.vni)} if vrf.vni else {}
        if vrf.vlan:
            _vlan(config_db, vrf.vlan, vrf.name, vrf.name, max(port.mtu for port in switch.ports), vrf.vni)
    if switch.ends_tunnels:
        config_db["VXLAN_TUNNEL"][_TUNNEL] = {"src_ip": switch.loopback}
        config_db["VXLAN_EVPN_NVO"]["nvo"] = {"source_vtep": _TUNNEL}


def _vlan(config_db: Tables, number: int, description: str, vrf: str, mtu: int, vni: int | None) -> str:
    name = f"Vlan{number}"
    config_db["VLAN"][name] = {"vlanid": str(number), "description": description, "mtu": str(mtu)}
    config_db["VLAN_INTERFACE"][name] = {"vrf_name": vrf}
    if vni:
        config_db["VXLAN_TUNNEL_MAP"][f"{_TUNNEL}|map_{vni}_{name}"] = {"vlan": name, "vni": str(vni)}
    return name
