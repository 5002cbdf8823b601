"""Linux with FRR, which creates no devices: scripts set up the ports and the kernel, and frr.conf the routing."""

from railwright.intent.switch import Switch
from railwright.nos.rendering import render


def files(switch: Switch) -> dict[str, str]:
    scripts = {name: render(f"frr/{name}", s=switch) for name in ("ports.sh", "network.sh")}
    return scripts | {"frr.conf": routing(switch)}


def routing(switch: Switch, vlan_prefix: str = "vlan", advertise_svi_ip: bool = True) -> str:
    return render("frr/frr.conf", s=switch, vlan_prefix=vlan_prefix, advertise_svi_ip=advertise_svi_ip)
