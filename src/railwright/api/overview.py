"""A design's main figures: as data for programs, and as sentences for one screen."""

from dataclasses import dataclass, field

import polars as pl

from railwright.api.results import Json
from railwright.core import units
from railwright.core.text import count, listed
from railwright.facts.building import site_links
from railwright.facts.design_facts import DesignFacts
from railwright.facts.sentences import size_in_words
from railwright.model.design.model import Design
from railwright.model.design.tables import FABRIC_NAMES


@dataclass(frozen=True)
class Overview:
    figures: Json
    size: dict[str, str]
    """What the cluster consists of, by label."""
    totals: dict[str, str] = field(default_factory=dict)
    """Its bandwidth, power and cost, by label. A wire map tells none of them."""


def overview_of(facts: DesignFacts) -> Overview:
    if facts.design.imported:
        return _of_wire_map(facts.design)
    counts = facts.counts.select("fabric", "leaves", "spines", "cores", "management", "links", "modules", "cables")
    figures = {
        "gpus": facts.design.gpus.height,
        "nodes": facts.design.nodes.height,
        "fabrics": {row.pop("fabric"): row for row in counts.iter_rows(named=True)},
        "compute_bisection_one_way_gbps": facts.normal("compute").bisection_gbps,
        "power": facts.power.drop("item").row(-1, named=True),
        "growth": [] if facts.growth is None else facts.growth.to_dicts(),
    }
    size = {label: facts.facts[label] for label in ("Platform", "Units", "Scale-out")}
    return Overview(figures, size, _totals(facts))


def _totals(facts: DesignFacts) -> dict[str, str]:
    spec, power = facts.design.spec, facts.power.row(-1, named=True)
    nominal, peak = units.power(power["nominal_w"]), units.power(power["peak_w"])
    totals = {
        "Bisection": _bisection(facts),
        "Power": f"{nominal} nominal, {peak} peak, with optics{facts.peak_caveat}",
        "Heat": f"{units.power(power['liquid_w'])} to liquid, {units.power(power['air_w'])} to air",
    }
    if costs := facts.costs:
        scope = "with the GPUs" if costs.with_gpus else "for the network"
        totals["Capital"] = " ".join(filter(None, (f"{costs.capital:,.0f}", spec.costs.currency, scope)))
        if costs.unpriced:
            totals["Capital"] += f"; {count(len(costs.unpriced), 'part')} without a price"
    if any(site.links for site in spec.interconnect.sites):
        spans = site_links(facts.design).select("links", "site", "km", "one_way_us").rows()
        totals["Other sites"] = "; ".join(
            f"{links} × 400 Gb/s to {site}, {km:g} km, {delay_us:g} µs one-way" for links, site, km, delay_us in spans
        )
    if spec.final_size > spec.size:
        totals["Growth"] = _growth(facts)
    return totals


def _bisection(facts: DesignFacts) -> str:
    fabric = facts.normal("compute")
    words = f"{units.bandwidth(fabric.bisection_gbps)} one-way on the compute fabric"
    for tier, ratio in (("leaves", fabric.leaf_ratio), ("spines", fabric.spine_ratio)):
        if ratio:
            words += f"; {units.ratio(ratio)} at the {tier}"
    return words if fabric.exact else f"at least {words}"


def _growth(facts: DesignFacts) -> str:
    planned = f"Planning for {size_in_words(facts.design, facts.design.spec.final_size)}"
    if facts.growth is None:
        return f"{planned}; today's size cannot be planned alone with these settings, so there is no comparison"
    added = _growth_items(facts.growth.filter(pl.col("added") > 0))
    saved = _growth_items(facts.growth.filter(pl.col("added") < 0))
    words = f"{planned} adds to today's bill of materials {added or 'nothing'}"
    return f"{words}, and saves {saved}" if saved else words


def _growth_items(growth: pl.DataFrame) -> str:
    phrases = []
    for fabric, item, today, without_growth, added in growth.iter_rows():
        if fabric:
            items = count(abs(added), f"{FABRIC_NAMES[fabric].lower()} {item}")
            phrases.append(f"{items} ({today:,}, not {without_growth:,})")
        else:
            phrases.append(count(abs(added), item))
    return listed(phrases, most=len(phrases))


def _of_wire_map(design: Design) -> Overview:
    roles, fabrics = _counts_by(design.devices, "role"), _counts_by(design.links, "fabric")
    figures = {
        "devices": design.devices.height,
        "links": design.links.height,
        "roles": roles,
        "links_by_fabric": fabrics,
    }
    size = {}
    for label, counts in (("Devices", roles), ("Links", fabrics)):
        breakdown = ", ".join(f"{number:,} {word}" for word, number in counts.items())
        size[label] = f"{sum(counts.values()):,}: {breakdown}"
    known = {noun: design.links[noun].drop_nulls().n_unique() for noun in ("plane", "rail")}
    size["Compute"] = ", ".join(count(number, noun) if number else f"{noun}s unknown" for noun, number in known.items())
    return Overview(figures, size)


def _counts_by(table: pl.DataFrame, column: str) -> dict[str, int]:
    return dict(table.group_by(pl.col(column).fill_null("unknown"), maintain_order=True).len().rows())
