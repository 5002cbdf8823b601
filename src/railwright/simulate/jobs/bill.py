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
    """Which of `gpus`, `network` and `energy` the price includes."""
    currency: str | None
    assumptions: tuple[str, ...]

    def energy_kwh(self, gpu_hours: float | None) -> float | None:
        return None if self.kwh is None or gpu_hours is None else self.kwh * gpu_hours

    def cost(self, gpu_hours: float | None) -> float | None:
        return None if self.price is None or gpu_hours is None else self.price * gpu_hours

    def in_words(self, gpu_hours: float) -> str:
        if (cost := self.cost(gpu_hours)) is None:
            return "unknown: give a price per GPU-hour, or `costs` in cluster.yaml"
        lacking = [name.replace("gpus", "GPUs") for name in _ALL if name not in self.covers]
        amount = f"{number(cost, 0 if cost >= 1000 else 2 if cost >= 1 else 4)} {self.currency or ''}".strip()
        return f"{amount}, without a price for {listed(lacking, 'or')}" if lacking else amount


def tariff_of(design: Design, gpu_hour_price: float | None = None) -> Tariff:
    if design.imported:
        note = "A wire map gives no power or capital, so energy is unknown, and a cost needs a price per GPU-hour."
        return Tariff(None, gpu_hour_price, _ALL if gpu_hour_price else (), design.spec.costs.currency, (note,))
    facts, costs, gpus = DesignFacts(design), design.spec.costs, design.gpus.height
    kwh = facts.power["nominal_w"][-1] / gpus / 1000 * costs.pue
    notes = [
        f"A GPU takes {number(kwh)} kW, waiting or not: its share of the design's nominal power, at a PUE of "
        f"{number(costs.pue)}. GPUs that the job leaves idle are not charged to it."
    ]
    if gpu_hour_price:
        return Tariff(kwh, gpu_hour_price, _ALL, costs.currency, tuple(notes))
    price, covers = 0.0, []
    if priced := facts.costs:
        price += priced.capital / gpus / (costs.years * HOURS_A_YEAR)
        covers += ["gpus", "network"] if priced.with_gpus else ["network"]
        unpriced = f" Without a price: {listed(priced.unpriced, most=4)}." if priced.unpriced else ""
        notes.append(f"Capital is spread over every hour of {costs.years} years.{unpriced}")
    if costs.per_kwh is not None:
        price += kwh * float(costs.per_kwh)
        covers.append("energy")
    return Tariff(kwh, price if covers else None, tuple(covers), costs.currency, tuple(notes))
