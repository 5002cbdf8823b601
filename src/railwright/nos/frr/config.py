"""FRR creates no interfaces, so scripts set up the ports and the kernel, and frr.conf the routing."""

from railwright.intent.switch import Switch
from railwright.nos.rendering import Templates

_TEMPLATES = Templates(__package__)


def files(switch: Switch) -> dict[str, str]:
    scripts = {name: _TEMPLATES.render(name, s=switch) for name in ("ports.sh", "network.sh")}
    return scripts | {"frr.conf": frr_conf(switch)}


def frr_conf(switch: Switch, vlan_prefix: str = "vlan", advertise_svi_ip: bool = True) -> str:
    return _TEMPLATES.render("frr.conf", s=switch, vlan_prefix=vlan_prefix, advertise_svi_ip=advertise_svi_ip)
