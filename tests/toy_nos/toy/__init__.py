"""ToyOS, a made-up network operating system."""

import re

from railwright.model.observations.cabling import NEIGHBOURS
from railwright.model.observations.command import Command
from railwright.model.observations.format import Format, Rows, Source
from railwright.nos.rendering import Templates
from railwright.nos.shared.cabling import neighbor
from railwright.nos.system import NetworkOS, Parsers

TEMPLATES = Templates(__package__)


def parse_peers(source: Source) -> Rows:
    """Reads lines like `port1/1 sees p1-spine-01 on port3/1`."""
    for port, peer, peer_port in re.findall(r"^(\S+) sees (\S+) on (\S+)$", source.text, re.MULTILINE):
        yield neighbor(port, peer, peer_port)


PEERS = Format("toy-peers", "show peers", (NEIGHBOURS,), signatures=("ToyOS peers",), parse=parse_peers)

SYSTEM = NetworkOS(
    name="toy",
    config_files=lambda switch: {"toy.conf": TEMPLATES.render("toy.conf", switch=switch)},
    commands={"cabling": [Command("toy", "peers.txt", "show peers")]},
    parsers=lambda: Parsers({"cabling": [PEERS]}),
    has_shell=False,
)
