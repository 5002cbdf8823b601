"""Linux on nodes and support servers. Switches that run Linux reuse its commands and parsers."""

from railwright.nos.linux import commands, samples
from railwright.nos.samples import Samples
from railwright.nos.system import NetworkOS, Parsers


def _parsers() -> Parsers:
    from railwright.nos.linux.parsers import PARSERS

    return PARSERS


SYSTEM = NetworkOS(
    name="linux",
    commands={
        "cabling": (*commands.host_cabling("node"), *commands.host_cabling("support")),
        "links": (commands.kernel_counters("node"), commands.kernel_counters("support")),
    },
    parsers=_parsers,
    samples=Samples(cabling=samples.cabling),
)
