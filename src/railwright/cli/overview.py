"""A design on one screen."""

from typing import Any

import polars as pl
from rich import box
from rich.console import RenderableType
from rich.table import Table

from railwright.cli.layout import labelled
from railwright.cli.summary import heading
from railwright.core import units
from railwright.core.text import count, listed
from railwright.facts.building import site_links
from railwright.facts.design_facts import DesignFacts
from railwright.facts.sentences import size_in_words
from railwright.model.design.model import Design
from railwright.model.design.tables import FABRIC_NAMES


def overview(review: DesignFacts) -> list[RenderableType]:
    design, total = review.design, review.power.row(-1, named=True)
    above = [(label, review.facts[label]) for label in ("Platform", "Units", "Scale-out")]
    whole = review.normal("compute")
    tiers = {"leaves": whole.leaf_ratio, "spines": whole.spine_ratio}
    ratios = "".join(f"; {units.ratio(ratio)} at the {tier}" for tier, ratio in tiers.items() if ratio)
    below = [
        (
            "Bisection",
            f"{'at least ' * (not whole.exact)}{units.bandwidth(whole.bisection_gbps)} "
            f"one-way on the compute fabric{ratios}",
        ),
        (
            "Power",
            f"{units.power(total['nominal_w'])} nominal, "
            f"{units.power(total['peak_w'])} peak, with optics{review.peak_caveat}",
        ),
        ("Heat", f"{units.power(total['liquid_w'])} to liquid, {units.power(total['air_w'])} to air"),
    ]
    if costs := review.costs:
        short = f"; {count(len(costs.unpriced), 'part')} without a price" * bool(costs.unpriced)
        scope = "with the GPUs" if costs.with_gpus else "for the network"
        below.append(
            ("Capital", " ".join(filter(None, (f"{costs.capital:,.0f}", design.spec.costs.currency, scope + short))))
        )
    if any(site.links for site in design.spec.interconnect.sites):
        spans = site_links(design).select("links", "site", "km", "one_way_us").rows()
        below.append(
            (
                "Other sites",
                "; ".join(f"{n} × 400 Gb/s to {site}, {km:g} km, {us:g} µs one-way" for n, site, km, us in spans),
            )
        )
    if design.spec.final_size > design.spec.size:
        below.append(("Growth", _growth(review)))
    return [heading(design), "", labelled(above), _fabrics(review), labelled(below), ""]


def _fabrics(review: DesignFacts) -> Table:
    columns = {"Leaves": "leaves", "Spines": "spines", "Cores": "cores", "Mgmt": "management"}
    columns |= {"Links": "links", "Modules": "modules", "Cables": "cables"}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_footer=True)
    table.add_column("Fabric", "Total", no_wrap=True)
    for title, column in columns.items():
        table.add_column(title, f"{review.counts[column].sum():,}", justify="right", no_wrap=True)
    for row in review.counts.iter_rows(named=True):
        table.add_row(FABRIC_NAMES[row["fabric"]], *(f"{row[c]:,}" if row[c] else "-" for c in columns.values()))
    return table


def _growth(review: DesignFacts) -> str:
    planned = f"Planning for {size_in_words(review.design, review.design.spec.final_size)}"
    if review.growth is None:
        return f"{planned}; today's size cannot be planned alone with these settings, so there is no comparison"

    def in_words(rows: pl.DataFrame) -> str:
        phrases = (
            count(abs(added), f"{FABRIC_NAMES[fabric].lower()} {item}") + f" ({today:,}, not {without:,})"
            if fabric
            else count(abs(added), item)
            for fabric, item, today, without, added in rows.iter_rows()
        )
        return listed(phrases, most=rows.height)

    added, saved = (in_words(review.growth.filter(pl.col("added") * sign > 0)) for sign in (1, -1))
    return f"{planned} adds to today's order {added or 'nothing'}" + (f", and saves {saved}" if saved else "")


def wire_map_figures(design: Design) -> dict[str, Any]:
    def counted(table: pl.DataFrame, column: str) -> dict[str, int]:
        return dict(table.group_by(pl.col(column).fill_null("unknown"), maintain_order=True).len().rows())

    return {
        "devices": design.devices.height,
        "links": design.links.height,
        "roles": counted(design.devices, "role"),
        "links_by_fabric": counted(design.links, "fabric"),
    }


def wire_map_overview(design: Design) -> list[RenderableType]:
    found = wire_map_figures(design)
    rows = [
        (label, f"{found[total]:,}: " + ", ".join(f"{n:,} {word}" for word, n in found[parts].items()))
        for label, total, parts in (("Devices", "devices", "roles"), ("Links", "links", "links_by_fabric"))
    ]
    known = (design.links[column].drop_nulls().n_unique() for column in ("plane", "rail"))
    rows.append(
        (
            "Compute",
            ", ".join(
                count(n, word) if n else f"{word}s unknown" for n, word in zip(known, ("plane", "rail"), strict=True)
            ),
        )
    )
    return [heading(design), "", labelled(rows), ""]


def figures(review: DesignFacts) -> dict[str, Any]:
    """The same for programs."""
    design, total = review.design, review.power.row(-1, named=True)
    counts = review.counts.select("fabric", "leaves", "spines", "cores", "management", "links", "modules", "cables")
    return {
        "gpus": design.gpus.height,
        "nodes": design.nodes.height,
        "fabrics": {row.pop("fabric"): row for row in counts.iter_rows(named=True)},
        "compute_bisection_one_way_gbps": review.normal("compute").bisection_gbps,
        "power": {name: watts for name, watts in total.items() if name != "item"},
        "growth": [] if review.growth is None else review.growth.to_dicts(),
    }
