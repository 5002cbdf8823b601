"""NVIDIA MLNX-OS, on NDR InfiniBand switches. Their links and counters are read from a node, over the fabric."""

from railwright.model.observations.command import Command
from railwright.nos.samples import Samples
from railwright.nos.system import NetworkOS, Parsers

# The rails of one NDR pod are not joined, so each adapter may be in a subnet of its own.
_DISCOVER_EACH_SUBNET = (
    'seen=; for a in /sys/class/infiniband/*; do grep -qs InfiniBand "$a/ports/1/link_layer" || continue; '
    'case $seen in *"$(tr -d : < "$a/node_guid")"*) continue;; esac; '
    'own=$(ibnetdiscover -p -C "$(basename "$a")") && seen="$seen $own" && printf \'%s\\n\' "$own"; done; '
    '[ -n "$seen" ]'
)


def _through_cli(command: str) -> str:
    """MLNX-OS takes commands from SSH only through its `cli`."""
    return command if command.startswith("cli ") else f'cli "enable" "{command}"'


def _parsers() -> Parsers:
    from railwright.nos.shared.versions import VERSION, show_version

    version = show_version("mlnx-os", "MLNX-OS", ("Product release:",), rf"^[ \t]*Product release:[ \t]+{VERSION}")
    return Parsers({"hosts": (version,)})


SYSTEM = NetworkOS(
    name="mlnx-os",
    commands={
        "cabling": (
            Command("node", "ibnetdiscover-rails.txt", _DISCOVER_EACH_SUBNET, root=True, once=True, about="mlnx-os"),
        ),
        "hosts": (Command("mlnx-os", "version.txt", "show version"),),
    },
    parsers=_parsers,
    samples=Samples(version=lambda _: "Product name:      MLNX-OS\nProduct release:   3.12.2002\n"),
    has_shell=False,
    over_ssh=_through_cli,
    infiniband=True,
    read_in_band=True,
    factory_hostname="switch-[0-9a-f]{6}",
    hostname_command="cli enable 'show hosts'",
)
