"""Counts of switches, cages, ports, links, transceivers and cables for each fabric, and the port budget."""

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import FABRICS, look_up

BUDGET = ("ports", "endpoints", "inter_switch", "services", "growth", "dead", "spares")


def port_budget(design: Design) -> pl.DataFrame:
    """Return the port budget of each switch."""
    switches = design.switches.select("device", "fabric", "role", "plane", "model")
    return look_up(switches, design.ports, "device")


def grouped_budgets(budget: pl.DataFrame) -> pl.DataFrame:
    """Merge switches that have the same port budget into one row, with their number and the first one's name."""
    same = ("fabric", "role", "model", *BUDGET, "cages", "cages_used")
    return budget.group_by(same, maintain_order=True).agg(pl.col("device").first(), switches=pl.len())


def fabric_counts(design: Design, budget: pl.DataFrame) -> pl.DataFrame:
    """Count the switches, cages, interfaces, links, transceivers and cables of each fabric."""
    role = pl.col("role")
    switches = budget.group_by("fabric").agg(
        pl.col("capacity_gbps", "cages", "cages_used").sum(),
        leaves=(role == "leaf").sum(),
        spines=(role == "spine").sum(),
        cores=(role == "core").sum(),
        management=(role == "management").sum(),
        interconnect=(role == "interconnect").sum(),
        interfaces=pl.sum_horizontal("endpoints", "inter_switch", "services").sum(),
    )
    links = design.links.group_by("fabric").agg(pl.col("lit_fibres").sum(), links=pl.len())
    rows = pl.DataFrame({"fabric": FABRICS})
    for counted in (
        switches,
        links,
        *(getattr(design, table).group_by("fabric").len(table) for table in ("modules", "cables")),
    ):
        rows = look_up(rows, counted, "fabric")
    return rows.with_columns(pl.exclude("fabric").fill_null(0).cast(pl.Int64))
