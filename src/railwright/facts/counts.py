"""Counts that are often confused, kept apart; and the port budget, with like switches taken together."""

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import FABRICS, look_up

BUDGET = ("ports", "endpoints", "inter_switch", "services", "growth", "dead", "spares")


def port_budget(design: Design) -> pl.DataFrame:
    """One row for each switch."""
    about = design.switches.select("device", "fabric", "role", "plane", "model")
    return look_up(about, design.ports, "device")


def alike_budgets(budget: pl.DataFrame) -> pl.DataFrame:
    """Switches with the same budget as one row: how many `switches`, and the first `device`."""
    same = ("fabric", "role", "model", *BUDGET, "cages", "cages_used")
    return budget.group_by(same, maintain_order=True).agg(pl.col("device").first(), switches=pl.len())


def fabric_counts(design: Design, budget: pl.DataFrame) -> pl.DataFrame:
    """One row for each fabric."""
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
    for counted in (switches, links, *(getattr(design, n).group_by("fabric").len(n) for n in ("modules", "cables"))):
        rows = look_up(rows, counted, "fabric")
    return rows.with_columns(pl.exclude("fabric").fill_null(0).cast(pl.Int64))
