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
        None, "The maximum typical latency of a small message. Default: twice the prediction for its path."
    )
    latency_over_peers: Annotated[float, Field(gt=1, le=1e6)] = key(
        1.5, "The maximum latency, as a multiple of the median of paths through the same number of switches."
    )
    plane_share: v.Percent = key(
        "50%", "Under load, each of a node's planes must carry this share of the traffic of its busiest plane."
    )
    uplink_share: v.Percent = key(
        "80%", "Under adaptive routing, an uplink must carry this share of its siblings' load."
    )
