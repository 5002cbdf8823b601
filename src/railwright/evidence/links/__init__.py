"""What ports and modules say of a link's health."""

from railwright.evidence.links import ibdiagnet, mlxlink
from railwright.model.observations.command import Command
from railwright.model.observations.format import Format
from railwright.nos.cumulus import link_health as nvue
from railwright.nos.eos import link_health
from railwright.nos.linux import ethtool, rdma
from railwright.nos.nxos import link_health as nxos
from railwright.nos.sonic import link_health as sonic

FORMATS: tuple[Format, ...] = tuple(
    one for tool in (mlxlink, ethtool, rdma, nvue, sonic, link_health, nxos, ibdiagnet) for one in tool.FORMATS
)

FABRICS = ("compute", "converged")
TELL_NO_BER = ("mlnx-os", "frr")
TELL_BER = ("node", "support", "cumulus", "nvos", "sonic", "eos", "nxos")
"""The roles and operating systems that are asked for their bit errors, and so are expected to give them."""
READ_IN_BAND = (
    "Add ibdiagnet's files to each reading, as ibdiagnet.sh of `railwright test-plan` does. A switch's node "
    "description must be the design's name."
)

_ADAPTER = "readlink -e /sys/class/net/{port}/device /sys/class/infiniband/{port}/device | head -n 1"
# mlxlink ends with 1 when the link is down, and still prints what it read.
_MLXLINK = f'mlxlink -d "$(basename "$({_ADAPTER})")" -m -c --rx_fec_histogram --show_histogram --json || [ $? = 1 ]'
_KERNEL = "grep -sH . " + " ".join(
    f"/sys/class/net/*/{name}" for name in ("operstate", "carrier_changes", "statistics/?x_bytes")
)
_SHOW = "nv show interface {port}"
# The command was renamed in Cumulus Linux 5.15. Copper ports have no transceiver, and some ports no RoCE.
_NVUE = (
    f"{_SHOW} link phy health 2>/dev/null || {_SHOW} link phy-detail || exit; "
    f"nv show platform transceiver {{port}} -o json 2>/dev/null; {_SHOW} qos roce counters 2>/dev/null; "
    f"{_SHOW} counters errors"
)
_SONIC = (
    "show interfaces counters fec-histogram {port}; "
    'sonic-db-cli COUNTERS_DB hgetall "COUNTERS:$(sonic-db-cli COUNTERS_DB hget COUNTERS_PORT_NAME_MAP {port})"'
)

COMMANDS: tuple[Command, ...] = (
    *(Command(on, "mlxlink.json", _MLXLINK, FABRICS, root=True) for on in ("node", "support")),
    Command("node", "ethtool.txt", "ethtool -S {port}", ("compute",), protocol="ethernet"),
    Command("node", "rdma-statistics.txt", rdma.COMMAND),
    *(Command(on, "kernel-counters.txt", _KERNEL) for on in ("node", "support", "cumulus", "frr")),
    Command("cumulus", "phy.txt", _NVUE, FABRICS),
    Command("nvos", "phy.json", f"{_SHOW} link phy-detail -o json", FABRICS),
    Command("nvos", "counters.json", f"{_SHOW} link counters -o json", FABRICS),
    Command("nvos", "transceivers.json", "nv show platform transceiver detail -o json"),
    Command(
        "frr", "ethtool.txt", "ethtool -I --show-fec {port}; ethtool -m {port}; ethtool -S {port}", FABRICS, root=True
    ),
    Command("sonic", "fec.txt", "show interfaces counters fec-stats"),
    Command("sonic", "pfc.txt", "show pfc counters"),
    Command("sonic", "transceivers.txt", "show interfaces transceiver eeprom --dom"),
    # SONiC's kernel sees only the bytes that reach the CPU.
    Command("sonic", "kernel-counters.txt", "grep -sH . /sys/class/net/*/carrier_changes"),
    Command("sonic", "phy.txt", _SONIC, FABRICS),
    Command("eos", "phy.txt", "show interfaces phy detail"),
    Command("eos", "histogram.txt", "show interfaces phy diag error-correction histogram"),
    Command("eos", "transceivers.json", "show interfaces transceiver dom thresholds | json"),
    Command("eos", "counters.json", "show interfaces | json"),
    Command("eos", "pfc.txt", "show priority-flow-control counters"),
    Command("nxos", "counters.json", "show interface | json"),
    Command("nxos", "transceivers.json", "show interface transceiver details | json"),
    Command("nxos", "pfc.json", "show interface priority-flow-control | json"),
)
