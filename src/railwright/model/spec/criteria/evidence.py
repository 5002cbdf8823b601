"""The `criteria.evidence` section of cluster.yaml."""

from typing import Annotated

from railwright.core import units
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key


class EvidenceCriteria(Section):
    max_age: Annotated[v.Amount, v.quantity(units.parse_days, "d", 1, 36_500)] = key(
        "30 d", "The maximum age of evidence that can make a check pass."
    )
    min_window: Annotated[v.Amount, v.quantity(units.parse_minutes, "min", 2, 43_200)] = key(
        "10 min", "The minimum time over which errors and flaps must be counted, without a counter reset, to pass."
    )
