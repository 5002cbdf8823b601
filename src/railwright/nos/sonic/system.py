"""The tables of the switch as a host: its name, its services and its management jack."""

from railwright.intent.switch import Switch
from railwright.nos.sonic.apply import Tables


def tables(switch: Switch) -> Tables:
    about = {
        "hostname": switch.name,
        "type": "LeafRouter",
        "bgp_asn": str(switch.asn),
        # The one mode in which SONiC reads a frr.conf and does not write its own over it.
        "docker_routing_config_mode": "split-unified",
    }
    found: Tables = {
        "DEVICE_METADATA": {"localhost": about},
        # Even with no address of ours, or BGP would advertise the jack's subnet.
        "MGMT_VRF_CONFIG": {"vrf_global": {"mgmtVrfEnabled": "true"}},
    }
    if any(vlan.relay for vlan in switch.vlans):
        # The older relay knows no VRFs. SONiC compares this word with its capital.
        about["has_sonic_dhcpv4_relay"] = "True"
        found["FEATURE"] = {"dhcp_relay": {"state": "enabled"}}
    if jack := switch.management:
        found |= {
            "MGMT_PORT": {jack.port: {"alias": jack.port, "admin_status": "up"}},
            "MGMT_INTERFACE": {f"{jack.port}|{jack.address}": {"gwaddr": jack.gateway}},
            "DNS_NAMESERVER": {server: {} for server in jack.dns_servers},
            "DNS_OPTIONS": {"GLOBAL": {"search": [jack.domain]}},
            "NTP": {"global": {"vrf": "mgmt"}},
            "NTP_SERVER": {server: {"iburst": "on"} for server in jack.time_servers},
        }
    return found
