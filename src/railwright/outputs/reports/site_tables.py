"""Exhibits for the site and the buyer: readiness, other sites, and costs."""

import polars as pl

from railwright.core.text import count, listed, number
from railwright.facts.building import US_PER_KM, site_links
from railwright.facts.design_facts import DesignFacts
from railwright.facts.readiness import checklist
from railwright.outputs.reports.report_tables import ReportTable


def readiness(review: DesignFacts) -> ReportTable:
    rows = [("☐", *item) for item in checklist(review)]
    return ReportTable("Readiness", pl.DataFrame(rows, ["Done", "Subject", "This design", "Confirm"], orient="row"))


def other_sites(review: DesignFacts) -> ReportTable | None:
    if not any(site.links for site in review.design.spec.interconnect.sites):
        return None
    headings = [
        "Site",
        "Over",
        "Module",
        "Links of 400 Gb/s",
        "Distance, km",
        "Reach, km",
        "Module, W",
        "Delay one-way, µs",
    ]
    table = site_links(review.design)
    note = (
        f"Each link takes one module here, which is in the order, and one at the other site, which is not. "
        f"Delay is {US_PER_KM} µs a km in the fibre alone; a round trip is twice that."
    )
    return ReportTable("Links to other sites", table.rename(dict(zip(table.columns, headings, strict=True))), note)


def costs(review: DesignFacts) -> list[ReportTable]:
    if not (found := review.costs):
        return []
    asked = review.design.spec.costs
    unit = f", {asked.currency}" if asked.currency else ""
    short = (
        f"Incomplete: {count(len(found.unpriced), 'part')} without a price ({listed(found.unpriced, most=6)}). "
        * bool(found.unpriced)
    )
    category = pl.col("category").str.to_titlecase()
    capital = found.lines.group_by(Item=category, maintain_order=True).agg(
        pl.col("order").sum().alias("Ordered"),
        pl.col("price").null_count().alias("Parts without a price"),
        pl.col("amount").sum().round(2).alias(f"Amount{unit}"),
    )
    capital = pl.concat([capital, capital.select(pl.lit("Total").alias("Item"), pl.exclude("Item").sum())])
    capital = capital.with_columns(pl.col(f"Amount{unit}").round(2))
    scope = "The network alone: price the platform to take in the GPUs and their energy."
    if found.with_gpus:
        network = found.capital - float(found.lines.filter(category="platform")["amount"].sum())
        scope = (
            "With the GPUs and their energy. The network is "
            f"{number(100 * network / (found.capital or 1), 1)}% of the capital."
        )
    headings = {
        "year": "After year",
        "energy_kwh": "Energy, kWh",
        "energy_cost": f"Energy{unit}",
        "total": f"Capital and energy{unit}",
    }
    headings |= {"per_gpu": f"A GPU{unit}", "per_gpu_hour": f"A GPU-hour{unit}"}
    energy = f"At nominal draw all year, with a PUE of {number(asked.pue)}; nothing is discounted."
    energy += " Energy has no price, and is not in the totals: set `costs.per_kwh`." * (asked.per_kwh is None)
    lines = found.lines.select("part", "order", "price", "amount", "lead_weeks")
    names = ["Part", "Ordered", f"Price{unit}", f"Amount{unit}", "Lead time, weeks"]
    return [
        ReportTable("Capital", capital, short + scope),
        ReportTable("Over the years", found.years.rename(headings), short + energy),
        ReportTable("By part", lines.rename(dict(zip(lines.columns, names, strict=True)))),
    ]
