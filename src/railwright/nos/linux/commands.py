"""The commands that every Linux device answers: hosts, and switches whose ports are Linux interfaces."""

from railwright.model.observations.command import Command

# A large cluster has a million ports, so the lines that no parser reads stay on the device.
_LLDP = "lldpcli show neighbors summary | grep -E 'neighbors:|Interface:|ID:|SysName:|PortDescr:'"
# Not every port has a FEC mode to show, so only the lack of ethtool itself is a failure.
_SPEEDS = (
    "ethtool --version >/dev/null || exit; for path in /sys/class/net/*; do port=${path##*/}; "
    'case $port in swp*) ;; *) [ -e "$path/device" ] || continue ;; esac; '
    '[ "$(cat "$path/type")" = 1 ] || continue; '  # Ethernet alone: IP over InfiniBand may be down on a sound link.
    '{ ethtool "$port"; ethtool --show-fec "$port"; } 2>/dev/null; done | '
    "grep -E 'Settings for|Speed:|Link detected:|Active FEC'"
)
_BMC = "ipmitool lan print 2>/dev/null | sed -nE '/^(IP Address Source|MAC Address)/p'"
_MAC_TABLE = 'table=$(bridge fdb show) && echo "$table" | sed /permanent/d'
_KERNEL_COUNTERS = "grep -sH . " + " ".join(
    f"/sys/class/net/*/{name}" for name in ("operstate", "carrier_changes", "statistics/?x_bytes")
)


def _ports_and_neighbors(on: str) -> list[Command]:
    return [
        Command(on, "lldp.txt", _LLDP, root=True),
        Command(on, "ports.txt", "ip link"),
        Command(on, "speeds.txt", _SPEEDS, root=True),
    ]


def host_cabling(role: str) -> list[Command]:
    return [*_ports_and_neighbors(role), Command(role, "bmc.txt", _BMC, root=True, optional=True)]


def switch_cabling(os: str) -> list[Command]:
    return [*_ports_and_neighbors(os), Command(os, "macs.txt", _MAC_TABLE, optional=True)]


def kernel_counters(on: str) -> Command:
    return Command(on, "kernel-counters.txt", _KERNEL_COUNTERS)
