"""The `criteria.gates` section of cluster.yaml."""

from typing import Annotated

from railwright.core.units import parse_percent
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

GATE_NAMES = ("physical", "recovery", "services", "rack", "scale-out", "application", "storage", "failure")
GateName = Annotated[str, v.one_of(*GATE_NAMES)]


class GatesCriteria(Section):
    coverage: Annotated[v.Amount, v.quantity(parse_percent, "%", 50, 100)] = key(
        "100%", "The share of each check's items that must have evidence for its gate to pass."
    )
    regression: Annotated[v.Amount, v.quantity(parse_percent, "%", 1, 100)] = key(
        "10%", "How much worse than its baseline a measurement may be."
    )
    may_attest: Annotated[tuple[GateName, ...], v.LIST, v.or_one({"enum": list(GATE_NAMES)})] = key(
        [], "The gates in which a person's attestation may replace missing evidence."
    )
