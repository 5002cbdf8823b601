"""Choosing one medium for each bundle: the cages that twin-port modules and splitters tie together."""

from typing import Any

import numpy as np
import polars as pl

from railwright.core.errors import InputError, refuse
from railwright.core.text import number
from railwright.model.catalog.model import Catalog
from railwright.plan.context import PlanContext
from railwright.plan.media import Choice, End, Need, Plug, choices

_ALIKE = ("fabric", "kind", "speed_gbps", "module", *(f"{s}_{c}" for s in "ab" for c in ("kind", "vendor", "slots")))
_DISTANCE_KEYS = {
    "storage": "storage.distance",
    "border": "border.distance",
    "site": "border.distance",
    "operator": "oob.gateway_distance",
}
_SPEED_KEYS = {"storage": "storage.link_speed", "border": "border.link_speed", "site": "interconnect.sites"}


def chained(a: pl.Series, b: pl.Series) -> pl.Series:
    """For each link, the first of the links that it is chained to through a shared `a` or a shared `b`."""
    keys = [side.rank("dense").to_numpy() - 1 for side in (a, b)]
    first = np.arange(a.len())
    while True:
        before = first
        for key in keys:
            least = np.full(a.len(), a.len())
            np.minimum.at(least, key, first)
            first = least[key]
        if np.array_equal(first, before):
            return pl.Series(first)


def with_media(brief: PlanContext, links: pl.DataFrame) -> tuple[pl.DataFrame, list[Choice]]:
    """The links with their `choice` among those returned, what it plugs in at each end, and whether it is `trunked`."""
    links = links.with_columns(bundle=chained(links["a_seat"], links["b_seat"]))
    bundles = _bundles(brief, links)
    considered: list[Choice] = []
    chosen, trunked = np.zeros(links.height, np.int64), np.zeros(links.height, np.bool_)
    trunked[bundles["bundle"].to_numpy()] = bundles["trunked"].to_numpy()
    for alike in bundles.partition_by(*_ALIKE, "one_to_one", "fibre_only"):
        options = choices(brief.catalog, brief.spec.media, _need(brief, alike.row(0, named=True)))
        # The first choice that reaches is the first at which the best reach so far suffices.
        reach_m = np.maximum.accumulate([choice.lengths_m[-1] for choice in options] or [0])
        first = np.searchsorted(reach_m, alike["longest_m"].to_numpy())
        if first.max() >= len(options):
            worst = alike["bundle"][int(alike["longest_m"].to_numpy().argmax())]
            raise _cannot_cable(links.filter(bundle=worst).sort("routed_m").row(-1, named=True), reach_m[-1])
        chosen[alike["bundle"].to_numpy()] = first + len(considered)
        considered += options
    own = links["bundle"].to_numpy()
    described = _described(brief.catalog, considered)[chosen[own]]
    return links.hstack(described).with_columns(trunked=pl.Series(trunked[own])), considered


def _bundles(brief: PlanContext, links: pl.DataFrame) -> pl.DataFrame:
    structured, seats = brief.spec.media.structured, [pl.col(f"{side}_seat") for side in "ab"]
    bundles = links.group_by("bundle", maintain_order=True).agg(
        pl.col(*_ALIKE).first(),
        pl.col("routed_m", "trunked_m").max(),
        may_trunk=pl.col("trunked_m").null_count() == 0,
        one_to_one=pl.all_horizontal(
            *(s.min() == s.max() for s in seats), (pl.col("a_slot") == pl.col("b_slot")).all()
        ),
        outside=pl.col("far_m").first().is_not_null() & (pl.col("a_kind").first() != "rj45"),
    )
    trunked = pl.col("may_trunk") & (pl.col("routed_m") > float(structured.beyond if structured else 0))
    return bundles.with_columns(
        trunked=trunked,
        fibre_only=trunked | pl.col("outside"),
        longest_m=pl.when(trunked).then("trunked_m").otherwise("routed_m"),
    )


def _need(brief: PlanContext, row: dict[str, Any]) -> Need:
    a, b = (End(row[f"{side}_kind"], row[f"{side}_vendor"], row[f"{side}_slots"]) for side in "ab")
    protocol = brief.protocol if row["fabric"] == "compute" else "ethernet"
    return Need(row["fabric"], a, b, row["speed_gbps"], protocol, row["one_to_one"], row["fibre_only"], row["module"])


def _cannot_cable(link: dict[str, Any], reach_m: float) -> InputError:
    ends = f"{link['a_device']} {link['a_port']} to {link['b_device']} {link['b_port']} cannot be cabled"
    if not reach_m:
        message = f"{ends}: no module or cable in the catalog joins these cages at {link['speed_gbps']}G."
        return refuse(_SPEED_KEYS.get(link["kind"], link["fabric"]), message, "Choose another speed, switch or module.")
    message = (
        f"{ends}: its route is {number(link['routed_m'])} m, "
        f"and nothing in the catalog that fits reaches beyond {number(reach_m)} m."
    )
    if key := _DISTANCE_KEYS.get(link["kind"]):
        return refuse(key, message, "Shorten the distance, or add a module that reaches to your catalog.")
    return refuse("floor", message, "Bring the two racks nearer. More power in a network rack makes the floor smaller.")


def _described(catalog: Catalog, considered: list[Choice]) -> pl.DataFrame:
    def plugged(plug: Plug) -> tuple[object, ...]:
        return plug.module, plug.fan, plug.power_w, plug.module and catalog.modules[plug.module].connector

    def budget_db(choice: Choice) -> float | None:
        budgets = [plug.module and catalog.modules[plug.module].loss_budget_db for plug in (choice.a, choice.b)]
        return min(float(budget or 0) for budget in budgets) or None

    rows = [
        (index, c.lit_fibres, catalog.cables[c.family].medium, budget_db(c), *plugged(c.a), *plugged(c.b))
        for index, c in enumerate(considered)
    ]
    plug = {"module": pl.String, "fan": pl.Int32, "power_w": pl.Float64, "connector": pl.String}
    schema = {"choice": pl.Int32, "lit_fibres": pl.Int32, "medium": pl.String, "budget_db": pl.Float64}
    return pl.DataFrame(rows, schema | {f"{s}_{name}": kind for s in "ab" for name, kind in plug.items()}, orient="row")
