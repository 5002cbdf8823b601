"""The number of spares to order, from the user's percentages and from failure rates."""

import math
import re
from fractions import Fraction

import polars as pl

from railwright.core.text import pattern_regex
from railwright.core.units import ceil_div
from railwright.facts.costs import priced
from railwright.facts.failure_rates import DEFAULTS, user_rates, with_rates
from railwright.model.design.model import Design
from railwright.model.spec.records import Spares

WEEKS, LEAD_WEEKS = 52, 12.0
COVER = 0.99
"""The required probability that the spares last through one lead time."""


def spares_for(policy: Spares, category: str, part: str, quantity: int, by_rate: int = 0) -> int:
    """Count the spares for one part. An entry in `spares.parts` overrides both the category's share and `by_rate`."""
    overrides = [spare for pattern, spare in policy.parts.items() if re.match(pattern_regex(pattern), part)]
    shares = {"switch": policy.switches, "module": policy.modules, "cable": policy.cables}
    requested = overrides[-1] if overrides else shares.get(category, Fraction(0))
    if isinstance(requested, int):
        number = requested
    else:
        number = max(ceil_div(quantity * requested, 100), policy.at_least) if requested else 0
    return number if overrides else max(number, by_rate)


def by_rates(design: Design, counted: pl.DataFrame) -> dict[str, int]:
    """Count the spares for each part that `spares.rates` covers. `counted` has `part`, `category` and `quantity`."""
    if not design.spec.spares.rates:
        return {}
    media = {part: module.medium for part, module in design.catalog.modules.items()}
    media |= dict(design.cables.select("part", "medium").unique().rows())
    medium = pl.col("part").replace_strict(media, default=None, return_dtype=pl.String)
    # The rate for a `rack` is that of losing all equipment in it, so it calls for no spare racks.
    parts = counted.filter(pl.col("category") != "rack").select("part", "quantity", kind="category", medium=medium)
    parts, rates = with_rates(parts, user_rates(design.spec.spares.rates))
    parts = parts.filter(pl.col("rate") >= len(DEFAULTS))
    percent = pl.Series([rate.percent_per_year for rate in rates]).gather(parts["rate"])
    parts = parts.select("part", installed="quantity", failures_per_year=pl.col("quantity") * percent / 100)
    return dict(with_enough(parts, design).select("part", "spares_poisson").rows())


def with_enough(parts: pl.DataFrame, design: Design) -> pl.DataFrame:
    """Add `lead_weeks`, and the spares that last that long (`spares_poisson`), to a table of parts.

    The table has the columns `part`, `installed` and `failures_per_year`.
    """
    parts = parts.with_columns(pl.col("failures_per_year").round(6))
    lead = priced(parts.select("part", order="installed"), design.spec.costs.prices)["lead_weeks"].fill_null(LEAD_WEEKS)
    means = parts["failures_per_year"] * lead.ceil() / WEEKS
    return parts.with_columns(lead_weeks=lead, spares_poisson=pl.Series(map(poisson_cover, means), dtype=pl.Int64))


def poisson_cover(mean: float) -> int:
    """Return the smallest number that a Poisson count with this mean stays within, with probability `COVER`."""
    if not mean:
        return 0
    number, total = max(0, int(mean - 10 * math.sqrt(mean))), 0.0
    while (total := total + math.exp(number * math.log(mean) - mean - math.lgamma(number + 1))) < COVER:
        number += 1
    return number
