"""Link health as NVIDIA's tools report it. Each network operating system adds its own formats and commands."""

from railwright.evidence.links import ibdiagnet, mlxlink
from railwright.model.observations.command import FABRICS, Command
from railwright.model.observations.format import Format
from railwright.nos.linux import rdma

TOOL_FORMATS: tuple[Format, ...] = (*mlxlink.FORMATS, *ibdiagnet.FORMATS)

READ_IN_BAND = (
    "Add ibdiagnet's files to each reading, as ibdiagnet.sh of `railwright test-plan` does. A switch's node "
    "description must be the design's name."
)

_ADAPTER = "readlink -e /sys/class/net/{port}/device /sys/class/infiniband/{port}/device | head -n 1"
# mlxlink ends with 1 when the link is down, and still prints what it read.
_MLXLINK = f'mlxlink -d "$(basename "$({_ADAPTER})")" -m -c --rx_fec_histogram --show_histogram --json || [ $? = 1 ]'

COMMANDS: tuple[Command, ...] = (
    *(Command(on, "mlxlink.json", _MLXLINK, FABRICS, root=True) for on in ("node", "support")),
    Command("node", "ethtool.txt", "ethtool -S {port}", ("compute",), protocol="ethernet"),
    Command("node", "rdma-statistics.txt", rdma.COMMAND),
)
