"""FRR's configuration, where SONiC's differs from that of plain Linux."""

from dataclasses import replace

from railwright.intent.switch import Switch
from railwright.nos.frr import config as frr
from railwright.nos.rendering import Templates

_TEMPLATES = Templates(__package__)


def with_vrfs_renamed(switch: Switch) -> Switch:
    """SONiC takes only names that start with `Vrf`."""
    if not switch.vrfs:
        return switch
    names = {vrf.name: f"Vrf_{vrf.name}" for vrf in switch.vrfs}
    return replace(
        switch,
        ports=tuple(port._replace(vrf=names[port.vrf]) if port.vrf else port for port in switch.ports),
        vlans=tuple(replace(vlan, vrf=names[vlan.vrf]) for vlan in switch.vlans),
        groups=tuple(replace(group, vrf=names[group.vrf]) if group.vrf else group for group in switch.groups),
        vrfs=tuple(
            replace(vrf, name=names[vrf.name], imports=tuple(names[other] for other in vrf.imports))
            for vrf in switch.vrfs
        ),
    )


def frr_conf(switch: Switch) -> str:
    """A VLAN with a shared gateway has only the shared MAC here, which no leaf may claim in EVPN.

    So the switch's own address, to which a DHCP server answers, goes out as a host route instead.
    """
    shared = [vlan for vlan in switch.vlans if vlan.gateway]
    text = frr.frr_conf(switch, "Vlan", advertise_svi_ip=not shared)
    return text + _TEMPLATES.render("host-routes.conf", s=switch, vlans=shared) if shared else text
