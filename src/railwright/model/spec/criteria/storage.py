"""The `criteria.storage` section of cluster.yaml."""

from typing import Annotated

from railwright.core.units import parse_milliseconds
from railwright.model.spec import values as v
from railwright.model.spec.criteria.collectives import Share
from railwright.model.spec.section import Section, key


class StorageCriteria(Section):
    read_per_gpu: v.Bandwidth | None = key(
        None, "The minimum sequential read rate. Default: 80% of what the design's attachment and cabling allow."
    )
    write_per_gpu: v.Bandwidth | None = key(
        None, "The minimum sequential write rate. Default: 40% of what the design's attachment and cabling allow."
    )
    latency: Annotated[v.Amount, v.quantity(parse_milliseconds, "ms", 0.001, 10_000)] = key(
        "5 ms", "The maximum 99th-percentile latency of small random reads."
    )
    of_peers: Share = key("70%", "The minimum rate of a node, as a share of the median node's rate in the same test.")
