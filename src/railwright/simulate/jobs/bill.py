"""What an hour of one GPU takes in energy and money. No price is guessed."""

from dataclasses import dataclass

from railwright.core.text import listed, number
from railwright.facts.costs import HOURS_A_YEAR
from railwright.facts.design_facts import DesignFacts
from railwright.model.design.model import Design

_ALL = ("gpus", "network", "energy")


@dataclass(frozen=True)
class Tariff:
    kwh: float | None
    price: float | None
    covers: tuple[str, ...]
    """Of `gpus`, `network` and `energy`."""
    currency: str | None
    assumptions: tuple[str, ...]

    def energy_kwh(self, gpu_hours: float | None) -> float | None:
        return None if self.kwh is None or gpu_hours is None else self.kwh * gpu_hours

    def cost(self, gpu_hours: float | None) -> float | None:
        return None if self.price is None or gpu_hours is None else self.price * gpu_hours

    def in_words(self, gpu_hours: float) -> str:
        if (cost := self.cost(gpu_hours)) is None:
            return "unknown: give --gpu-hour-price, or `costs` in cluster.yaml"
        lacking = [name.replace("gpus", "GPUs") for name in _ALL if name not in self.covers]
        amount = f"{number(cost, 0 if cost >= 1000 else 2 if cost >= 1 else 4)} {self.currency or ''}".strip()
        return amount + f", without a price for {listed(lacking, 'or')}" * bool(lacking)


def tariff_of(design: Design, gpu_hour_price: float | None = None) -> Tariff:
    if design.imported:
        note = "A wire map does not tell power or capital, so energy is unknown and only --gpu-hour-price gives a cost."
        return Tariff(None, gpu_hour_price, _ALL * bool(gpu_hour_price), design.spec.costs.currency, (note,))
    review, costs, gpus = DesignFacts(design), design.spec.costs, design.gpus.height
    kwh = review.power["nominal_w"][-1] / gpus / 1000 * costs.pue
    notes = [
        f"A GPU takes {number(kwh)} kW, waiting or not: its share of the design's nominal power, at a PUE of "
        f"{number(costs.pue)}. GPUs that the job leaves idle are not charged to it."
    ]
    if gpu_hour_price:
        return Tariff(kwh, gpu_hour_price, _ALL, costs.currency, tuple(notes))
    price, covers = 0.0, []
    if priced := review.costs:
        price += priced.capital / gpus / (costs.years * HOURS_A_YEAR)
        covers += ["gpus"] * priced.with_gpus + ["network"]
        unpriced = f" Without a price: {listed(priced.unpriced, most=4)}." * bool(priced.unpriced)
        notes.append(f"Capital is spread over every hour of {costs.years} years.{unpriced}")
    if costs.per_kwh is not None:
        price += kwh * float(costs.per_kwh)
        covers.append("energy")
    return Tariff(kwh, price if covers else None, tuple(covers), costs.currency, tuple(notes))
