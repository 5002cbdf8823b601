"""The `criteria.collectives` section of cluster.yaml. docs/accept-applications.md has the reasons."""

from typing import Annotated

from railwright.core.units import parse_percent
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

Share = Annotated[v.Amount, v.quantity(parse_percent, "%", 1, 100)]


class CollectivesCriteria(Section):
    within_domain: Share = key("85%", "Of the predicted bus bandwidth, the least within one NVLink domain.")
    across_domains: Share = key("75%", "Likewise across domains.")
    all_to_all: Share = key("65%", "Likewise for an all-to-all across domains, which the model predicts least well.")
    of_peers: Share = key("90%", "Of the median of like runs on other racks, rails or planes, the least.")
