"""DesignFacts: everything that is derived from one design, each computed once and on demand."""

from functools import cached_property

import polars as pl

from railwright.facts import bandwidth, bom, building, costs, counts, growth, power, sentences
from railwright.intent import Intent
from railwright.model.design.model import Design
from railwright.model.design.tables import FIBER, look_up


class DesignFacts:
    def __init__(self, design: Design) -> None:
        self.design = design

    @cached_property
    def intent(self) -> Intent:
        return Intent(self.design)

    @cached_property
    def bom(self) -> pl.DataFrame:
        return bom.bill_of_materials(self.design)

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
        return sentences.facts(self.design, self.outcomes)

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
        """The racks, with the power draw and weight of each."""
        drawn = power.rack_power(self.design, self.device_power)
        return look_up(drawn, building.rack_weights(self.design), "rack")

    @property
    def peak_caveat(self) -> str:
        """A note to append to any peak power figure if the platform has no published peak, and otherwise ""."""
        known = self.design.platform.peak_w or self.design.spec.oem.peak_power
        return "" if known else f" (no peak is published for {self.design.platform.title}: its nominal draw stands in)"

    @cached_property
    def costs(self) -> costs.Costs | None:
        return costs.costs(self.design, self.bom, self.device_power)

    @cached_property
    def fiber_paths(self) -> pl.DataFrame:
        """The fiber cables that each link runs through, in order from end A."""
        fiber_cables = self.design.cables.filter(pl.col("medium").is_in(FIBER))
        details = fiber_cables.select("cable", "length_m", "polarity", "a_end", "b_end")
        return self.design.paths.select("link", "cable").join(details, on="cable", maintain_order="left")
