"""The `criteria.storage` section of cluster.yaml. docs/accept-applications.md has the reasons."""

from typing import Annotated

from railwright.core.units import parse_milliseconds
from railwright.model.spec import values as v
from railwright.model.spec.criteria.collectives import Share
from railwright.model.spec.section import Section, key


class StorageCriteria(Section):
    read_per_gpu: v.Bandwidth | None = key(
        None, "The least sequential read rate. Default: 80% of what the design's attachment and cabling allow."
    )
    write_per_gpu: v.Bandwidth | None = key(None, "The least sequential write rate. Default: 40% of the same.")
    latency: Annotated[v.Amount, v.quantity(parse_milliseconds, "ms", 0.001, 10_000)] = key(
        "5 ms", "The most that 99% of small random reads may take."
    )
    of_peers: Share = key("70%", "Of the median node's rate in the same test, the least.")
