"""The `criteria.collectives` section of cluster.yaml."""

from typing import Annotated

from railwright.core.units import parse_percent
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

Share = Annotated[v.Amount, v.quantity(parse_percent, "%", 1, 100)]


class CollectivesCriteria(Section):
    within_domain: Share = key(
        "85%", "The minimum bus bandwidth within one NVLink domain, as a share of the prediction."
    )
    across_domains: Share = key("75%", "The minimum bus bandwidth across NVLink domains, as a share of the prediction.")
    all_to_all: Share = key(
        "65%", "The minimum share for an all-to-all across domains, which the model predicts least well."
    )
    of_peers: Share = key("90%", "The minimum share of the median of comparable runs on other racks, rails or planes.")
