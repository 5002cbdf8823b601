"""Everything that follows from one design, each worked out once and only when asked for."""

from functools import cached_property

import polars as pl

from railwright.facts import bandwidth, building, costs, counts, growth, power
from railwright.facts import bom as order
from railwright.facts import sentences as facts
from railwright.intent import Intent
from railwright.model.design.model import Design
from railwright.model.design.tables import FIBRE, look_up


class DesignFacts:
    def __init__(self, design: Design) -> None:
        self.design = design

    @cached_property
    def intent(self) -> Intent:
        return Intent(self.design)

    @cached_property
    def bom(self) -> pl.DataFrame:
        return order.bill_of_materials(self.design)

    @cached_property
    def growth(self) -> pl.DataFrame | None:
        spec = self.design.spec
        return growth.growth_premium(self.design) if spec.final_size > spec.size else None

    @cached_property
    def loads(self) -> pl.DataFrame:
        return bandwidth.switch_loads(self.design)

    @cached_property
    def outcomes(self) -> tuple[bandwidth.Outcome, ...]:
        return bandwidth.outcomes(self.design)

    def normal(self, fabric: str) -> bandwidth.Outcome:
        return next(outcome for outcome in self.outcomes if outcome.fabric == fabric and not outcome.lost)

    @cached_property
    def facts(self) -> dict[str, str]:
        return facts.facts(self.design, self.outcomes)

    @cached_property
    def ports(self) -> pl.DataFrame:
        return counts.port_budget(self.design)

    @cached_property
    def counts(self) -> pl.DataFrame:
        return counts.fabric_counts(self.design, self.ports)

    @cached_property
    def device_power(self) -> pl.DataFrame:
        return power.device_power(self.design)

    @cached_property
    def power(self) -> pl.DataFrame:
        return power.power_budget(self.design, self.device_power)

    @property
    def network_power_w(self) -> float:
        return power.network_power_w(self.device_power)

    @cached_property
    def racks(self) -> pl.DataFrame:
        """With what each draws and weighs."""
        drawn = power.rack_power(self.design, self.device_power)
        return look_up(drawn, building.rack_weights(self.design), "rack")

    @property
    def peak_caveat(self) -> str:
        """Follows any peak that rests on a stand-in."""
        known = self.design.platform.peak_w or self.design.spec.oem.peak_power
        return "" if known else f" (no peak is published for {self.design.platform.title}: its nominal draw stands in)"

    @cached_property
    def costs(self) -> costs.Costs | None:
        return costs.costs(self.design, self.bom, self.device_power)

    @cached_property
    def fibre_paths(self) -> pl.DataFrame:
        """Each fibre cable that a link crosses, from end A."""
        fibres = self.design.cables.filter(pl.col("medium").is_in(FIBRE))
        about = fibres.select("cable", "length_m", "polarity", "a_end", "b_end")
        return self.design.paths.select("link", "cable").join(about, on="cable", maintain_order="left")
