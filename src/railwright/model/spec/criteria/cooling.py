"""The `criteria.cooling` section of cluster.yaml."""

from typing import Annotated, Self

from pydantic import model_validator

from railwright.core import units
from railwright.model.spec import values as v
from railwright.model.spec.section import Section, key

Margin = Annotated[v.Amount, v.quantity(units.parse_celsius, "C", 0, 20)]
Pressure = Annotated[v.Amount, v.quantity(units.parse_kilopascals, "kPa", 0, 2000)]
Flow = Annotated[v.Amount, v.quantity(units.parse_litres_per_minute, "L/min", 1, 2000)]


class CoolingCriteria(Section):
    dew_point_margin: Margin = key("2 C", "How far the coolant must stay above the dew point.")
    supply_margin: Margin = key("2 C", "How far the coolant may be above `cooling.supply`.")
    rack_flow: Flow | None = key(
        None, "The coolant flow that one rack needs. Default: the platform's figure, or else the CDU's set point."
    )
    min_pressure: Pressure = key("50 kPa", "The minimum supply pressure of the rack coolant loop.")
    max_pressure: Pressure = key("500 kPa", "The maximum supply pressure of the rack coolant loop.")
    decline: v.WholePercent = key("10%", "The rise in a rack's degrees per watt, between readings, that is a fault.")
    shelf_load: v.WholePercent = key("90%", "The maximum load on a power shelf, as a share of its rating.")

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.min_pressure > self.max_pressure:
            raise ValueError("`min_pressure` is above `max_pressure`. Swap them.")
        return self
