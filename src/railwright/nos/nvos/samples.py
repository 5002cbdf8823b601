"""Synthetic output of NVOS."""

import json
from collections.abc import Sequence

from railwright.nos.linux.samples import ip_link
from railwright.nos.samples import Files, PortHealth, Samples
from railwright.nos.shared import nvue_samples


def _links(ports: Sequence[PortHealth]) -> Files:
    for port in ports:
        yield port.name, "phy.json", json.dumps(nvue_samples.phy(port) | {"link-down-events": port.downs})
        yield port.name, "counters.json", json.dumps({"in-bytes": port.bytes, "in-errors": 0, "out-bytes": port.bytes})
    yield None, "transceivers.json", json.dumps({port.name: nvue_samples.transceiver(port) for port in ports})


SAMPLES = Samples(
    cabling=lambda ports: {"ports.txt": ip_link(ports)},
    links=_links,
    version=lambda _: nvue_samples.version("25.02.2342", "nvos-25.02.2342"),
    shows=("lane-ber", "fec-histogram", "time-since-clear"),
)
