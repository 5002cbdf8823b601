"""Formats for cabling: neighbours, learned addresses and the state of ports."""

from railwright.evidence.cabling import infiniband, linux_ports, lldpd, mac_tables, nvue, switch_lldp, switch_ports
from railwright.model.observations.command import Command
from railwright.model.observations.format import Format

FORMATS: tuple[Format, ...] = tuple(
    one
    for module in (lldpd, switch_lldp, nvue, infiniband, mac_tables, linux_ports, switch_ports)
    for one in module.FORMATS
)

# A large cluster has a million ports, so the lines that are not read stay on the device.
_LLDP = "lldpcli show neighbors summary | grep -E 'neighbors:|Interface:|ID:|SysName:|PortDescr:'"
# Not every port has a FEC to show, so only the lack of ethtool itself is a failure.
_SPEEDS = (
    "ethtool --version >/dev/null || exit; for path in /sys/class/net/*; do port=${path##*/}; "
    'case $port in swp*) ;; *) [ -e "$path/device" ] || continue ;; esac; '
    '[ "$(cat "$path/type")" = 1 ] || continue; '  # Ethernet alone: IP over InfiniBand may be down on a sound link.
    '{ ethtool "$port"; ethtool --show-fec "$port"; } 2>/dev/null; done | '
    "grep -E 'Settings for|Speed:|Link detected:|Active FEC'"
)
_BMC = "ipmitool lan print 2>/dev/null | sed -nE '/^(IP Address Source|MAC Address)/p'"
_MACS = 'table=$(bridge fdb show) && echo "$table" | sed /permanent/d'
_LINUX = ("node", "support", "cumulus", "frr")
# The rails of one NDR pod are not joined, so each adapter may stand in a subnet of its own.
_EACH_SUBNET = (
    'seen=; for a in /sys/class/infiniband/*; do grep -qs InfiniBand "$a/ports/1/link_layer" || continue; '
    'case $seen in *"$(tr -d : < "$a/node_guid")"*) continue;; esac; '
    'own=$(ibnetdiscover -p -C "$(basename "$a")") && seen="$seen $own" && printf \'%s\\n\' "$own"; done; '
    '[ -n "$seen" ]'
)

COMMANDS: tuple[Command, ...] = (
    *(Command(on, "lldp.txt", _LLDP, root=True) for on in _LINUX),
    *(Command(on, "ports.txt", "ip link") for on in (*_LINUX, "nvlink-switch", "nvos")),
    *(Command(on, "speeds.txt", _SPEEDS, root=True) for on in _LINUX),
    *(Command(on, "bmc.txt", _BMC, root=True, optional=True) for on in ("node", "support")),
    *(Command(on, "macs.txt", _MACS, optional=True) for on in ("cumulus", "frr")),
    Command("sonic", "lldp.txt", "show lldp table"),
    Command("sonic", "ports.txt", "show interfaces status && ip link show eth0"),
    Command("sonic", "macs.txt", "show mac"),
    *(Command(on, "lldp.txt", "show lldp neighbors detail") for on in ("eos", "nxos")),
    Command("eos", "ports.txt", "show interfaces | include line protocol|Hardware|MTU"),
    Command("nxos", "ports.txt", 'show interface | include " is up| is down|Hardware|MTU|FEC"'),
    *(Command(on, "macs.txt", "show mac address-table") for on in ("eos", "nxos")),
    Command("node", "ibnetdiscover.txt", "ibnetdiscover -p", root=True, protocol="infiniband", once=True),
    Command("node", "ibnetdiscover-rails.txt", _EACH_SUBNET, root=True, once=True, about="mlnx-os"),
)
