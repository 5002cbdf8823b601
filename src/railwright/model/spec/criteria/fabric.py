"""The `criteria.fabric` section of cluster.yaml."""

from typing import Annotated

from pydantic import Field

from railwright.core import units
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key


class FabricCriteria(Section):
    of_expected: v.Percent = key("90%", "A pair of GPUs must reach this share of its predicted bandwidth.")
    of_peers: v.Percent = key("95%", "A pair that shares no link must reach this share of the median of such pairs.")
    latency: Annotated[v.Amount, v.quantity(units.parse_microseconds, "us", 0.1, 1_000_000)] | None = key(
        None, "The most that a small message may typically take. Default: twice what is predicted for its path."
    )
    latency_over_peers: Annotated[float, Field(gt=1, le=1e6)] = key(
        1.5, "Nor may it take this many times the median of the paths with as many switches."
    )
    plane_share: v.Percent = key("50%", "Under load, each of a node's planes must carry this share of its busiest.")
    uplink_share: v.Percent = key(
        "80%", "Under adaptive routing, an uplink must carry this share of its siblings' load."
    )
