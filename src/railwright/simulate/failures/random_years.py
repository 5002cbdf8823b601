"""Years of failures and repairs at random: how often a job is interrupted, and how many spares to hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from railwright.core.arrays import Ints, Mask, Reals
from railwright.core.errors import refuse
from railwright.core.parallel import mapped
from railwright.facts.bom import bill_of_materials
from railwright.facts.failure_rates import DEFAULTS, Rate, with_rates
from railwright.facts.spares import COVER, WEEKS, with_enough
from railwright.model.design.model import Design
from railwright.model.design.numbering import ints, places_in
from railwright.model.design.tables import look_up
from railwright.simulate.failures.components import Components, components
from railwright.simulate.failures.compute import Compute
from railwright.simulate.failures.graph import Wiring
from railwright.simulate.failures.impact import RETRY_WINDOW_S, SPANS_DOMAINS
from railwright.simulate.failures.ranking import judged

YEAR_H = 8766
YEARS = 1000
MOST_FAILURES = 50_000_000
MOST_A_YEAR = 1_000_000
OUTCOMES = ("failures", "interruptions", "at_risk", "slowdowns")


@dataclass(frozen=True, eq=False)
class Years:
    years: int
    seed: int
    per_month: pl.DataFrame
    """Each `outcome`, with its `mean`, its `p95` over the months, and what `poisson` gives without overlaps."""
    spares: pl.DataFrame
    """`part`, `installed`, `failures_per_year`, `lead_weeks`, `spares`, `spares_poisson` and `spares_ordered`."""
    rates: tuple[tuple[Rate, int], ...]
    """Each with the number of components that it holds for."""
    unused: tuple[Rate, ...]
    """Of the user's own."""


@dataclass(frozen=True, eq=False)
class _Fleet:
    """By component, sorted by rate; and the compute ports that each takes down."""

    first: Ints
    """By rate, and one more."""
    per_year: Reals
    repair_years: Reals
    """Both by rate."""
    rate: Ints
    part: Ints
    parts: int
    cuts: Mask
    risks: Mask
    slows: Mask
    first_port: Ints
    ports: Ints
    lane: Ints
    """By port."""
    ports_in_lane: Ints


def monte_carlo(
    design: Design, rates: Sequence[Rate] = (), years: int = YEARS, seed: int = 0, dask_address: str | None = None
) -> Years:
    wiring = Wiring(design)
    kinds = {rate.kind or "cable" for rate in (*DEFAULTS, *rates)}
    any_part = any(rate.part and not rate.kind for rate in rates)
    found, compute = components(wiring) if any_part else components(wiring, kinds), Compute(wiring)
    table, every = with_rates(judged(wiring, found, compute), rates)
    table = table.sort("rate", maintain_order=True)
    parts = table["part"].drop_nulls().unique().sort()
    fleet = _fleet(table, every, parts, found, compute, design.gpus.select(SPANS_DOMAINS).item())
    each = fleet.per_year[fleet.rate]
    if each.sum() > MOST_A_YEAR:
        message = f"These rates give {each.sum():,.0f} failures a year, and the limit is {MOST_A_YEAR:,}."
        raise refuse("--rates", message, "Are they in percent a year?")
    if each.sum() * years > MOST_FAILURES:
        message = f"{years:,} years × {each.sum():,.0f} failures a year are more than the limit of {MOST_FAILURES:,}."
        raise refuse("--years", message, f"Ask for {int(MOST_FAILURES / each.sum()):,} at most.")

    stock = _stock(design, table.with_columns(per_year=each))
    runs = mapped(partial(_year, fleet, seed), range(years), dask_address)
    months, weeks = np.concatenate([run[0] for run in runs]), np.concatenate([run[1] for run in runs])
    lasting = each * np.exp(-RETRY_WINDOW_S / 3600 / YEAR_H / fleet.repair_years[fleet.rate])
    expected = each.sum(), lasting[fleet.cuts].sum(), lasting[fleet.risks].sum(), each[fleet.slows].sum()
    per_month = pl.DataFrame(
        {
            "outcome": OUTCOMES,
            "mean": months.mean(axis=0),
            "p95": np.quantile(months, 0.95, axis=0, method="inverted_cdf").astype(np.int64),
            "poisson": np.array(expected) / 12,
        }
    )
    held = [_enough(weeks[:, part], lead) for part, lead in enumerate(stock["lead_weeks"])]
    spares = stock.insert_column(4, pl.Series("spares", held, pl.Int64))
    spares = spares.sort("failures_per_year", descending=True, maintain_order=True)
    used = list(zip(every, np.diff(fleet.first).tolist(), strict=True))
    unused = tuple(rate for rate, number in used[len(DEFAULTS) :] if not number)
    return Years(years, seed, per_month, spares, tuple(pair for pair in used if pair[1]), unused)


def _fleet(
    table: pl.DataFrame, rates: Sequence[Rate], parts: pl.Series, found: Components, compute: Compute, spread: bool
) -> _Fleet:
    """A job that is not `spread` over NVLink domains puts nothing on the fabric."""
    stops = table["kind"].is_in(["node", "nvlink-switch", "cdu"]) | (table["what"] == "GPU rack")
    cuts = stops.to_numpy() | (spread & (table["gpus_cut_off"] > 0).to_numpy())
    risks = ~cuts & spread & (table["gpus_port_lost"] > 0).to_numpy()
    slows = ~cuts & ~risks & spread & (table["gpus_slowed"] > 0).to_numpy()
    ports = pl.DataFrame({"row": compute.clos.rows}).with_row_index("port")
    taken = (
        table.select("case").with_row_index("number").filter(risks).join(found.links, on="case").join(ports, on="row")
    )
    taken, rate = taken.sort("number", "port"), ints(table["rate"])
    return _Fleet(
        np.searchsorted(rate, np.arange(len(rates) + 1)),
        np.array([one.percent_per_year / 100 for one in rates]),
        np.array([one.repair_h / YEAR_H for one in rates]),
        rate,
        places_in(parts, table["part"], absent=parts.len()),
        parts.len(),
        cuts,
        risks,
        slows,
        np.searchsorted(ints(taken["number"]), np.arange(table.height + 1)),
        ints(taken["port"]),
        compute.lane,
        np.bincount(compute.lane),
    )


def _year(fleet: _Fleet, seed: int, year: int) -> tuple[Ints, NDArray[np.int32]]:
    """The `OUTCOMES` of each month, and each week's failures by part."""
    draw, sizes = np.random.default_rng([seed, year]), np.diff(fleet.first)
    rate = np.repeat(np.arange(sizes.size), draw.poisson(sizes * fleet.per_year))
    who, start = fleet.first[rate] + draw.integers(sizes[rate]), draw.random(rate.size)
    repair = draw.exponential(fleet.repair_years[rate])
    lasts = repair * YEAR_H * 3600 > RETRY_WINDOW_S
    risks = fleet.risks[who] & lasts
    last_port = np.zeros(who.size, np.bool_)
    last_port[risks] = _takes_the_last_port(fleet, who[risks], start[risks], (start + repair)[risks])
    outcomes = np.ones_like(lasts), fleet.cuts[who] & lasts | last_port, risks & ~last_port, fleet.slows[who]
    months = np.stack([np.bincount((start[one] * 12).astype(np.int64), minlength=12) for one in outcomes], axis=1)
    weeks = np.zeros((WEEKS, fleet.parts + 1), np.int32)
    np.add.at(weeks, ((start * WEEKS).astype(np.int64), fleet.part[who]), 1)
    return months, weeks


def _takes_the_last_port(fleet: _Fleet, who: Ints, start: Reals, end: Reals) -> Mask:
    """By failure: it comes while the GPU's other ports wait for their repair."""
    sizes = fleet.first_port[who + 1] - fleet.first_port[who]
    event = np.repeat(np.arange(who.size), sizes)
    port = fleet.ports[np.arange(event.size) + np.repeat(fleet.first_port[who] - (np.cumsum(sizes) - sizes), sizes)]
    order = np.lexsort((start[event], fleet.lane[port]))
    event, port = event[order], port[order]
    lane, found = fleet.lane[port], np.zeros(who.size, np.bool_)
    # Two years apart for each lane, so that one running maximum serves them all.
    busy_until = np.maximum.accumulate(2 * lane + np.minimum(end[event], 1))
    for at in np.flatnonzero(2 * lane[1:] + start[event[1:]] < busy_until[:-1]) + 1:
        earlier = slice(np.searchsorted(lane, lane[at]), at + 1)
        down = set(port[earlier][end[event[earlier]] > start[event[at]]].tolist())
        found[event[at]] |= len(down) == fleet.ports_in_lane[lane[at]]
    return found


def _stock(design: Design, table: pl.DataFrame) -> pl.DataFrame:
    """In the order of the parts' names."""
    parts = (
        table.drop_nulls("part").group_by("part").agg(installed=pl.len(), failures_per_year=pl.col("per_year").sum())
    )
    parts = with_enough(parts.sort("part"), design)
    return look_up(parts, bill_of_materials(design).select("part", spares_ordered="spares").unique("part"), "part")


def _enough(weekly: NDArray[np.int32], lead_weeks: float) -> int | None:
    """Each spare that is used is ordered again at once, so the stock must last one lead time."""
    lead, total = math.ceil(lead_weeks), np.concatenate([[0], np.cumsum(weekly)])
    if lead > weekly.size:
        return None
    return int(np.quantile(total[lead:] - total[: total.size - lead], COVER, method="inverted_cdf"))
