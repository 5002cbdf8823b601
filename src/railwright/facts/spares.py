"""How many spares to order: by the shares that the user sets, and by failure rates."""

import math
import re
from fractions import Fraction

import polars as pl

from railwright.core.text import pattern_regex
from railwright.core.units import ceil_div
from railwright.facts.costs import priced
from railwright.facts.failure_rates import DEFAULTS, own_rates, with_rates
from railwright.model.design.model import Design
from railwright.model.spec.records import Spares

WEEKS, LEAD_WEEKS = 52, 12.0
COVER = 0.99
"""The share of lead times in which the spares must last."""


def spares_for(policy: Spares, category: str, part: str, quantity: int, by_rate: int = 0) -> int:
    own = [asked for pattern, asked in policy.parts.items() if re.match(pattern_regex(pattern), part)]
    usual = {"switch": policy.switches, "module": policy.modules, "cable": policy.cables}.get(category, Fraction(0))
    asked = own[-1] if own else usual
    number = asked if isinstance(asked, int) else max(ceil_div(quantity * asked, 100), policy.at_least * bool(asked))
    return number if own else max(number, by_rate)


def by_rates(design: Design, counted: pl.DataFrame) -> dict[str, int]:
    """For the parts that `spares.rates` covers. `counted` has each `part` with its `category` and `quantity`."""
    if not design.spec.spares.rates:
        return {}
    media = {part: module.medium for part, module in design.catalog.modules.items()}
    media |= dict(design.cables.select("part", "medium").unique().rows())
    medium = pl.col("part").replace_strict(media, default=None, return_dtype=pl.String)
    # The rate of a `rack` is that of losing all that stands in one.
    parts = counted.filter(pl.col("category") != "rack").select("part", "quantity", kind="category", medium=medium)
    parts, rates = with_rates(parts, own_rates(design.spec.spares.rates))
    parts = parts.filter(pl.col("rate") >= len(DEFAULTS))
    percent = pl.Series([rate.percent_per_year for rate in rates]).gather(parts["rate"])
    parts = parts.select("part", installed="quantity", failures_per_year=pl.col("quantity") * percent / 100)
    return dict(with_enough(parts, design).select("part", "spares_poisson").rows())


def with_enough(parts: pl.DataFrame, design: Design) -> pl.DataFrame:
    """To `part`, `installed` and `failures_per_year` it adds `lead_weeks`, and `spares_poisson` that last so long."""
    parts = parts.with_columns(pl.col("failures_per_year").round(6))
    lead = priced(parts.select("part", order="installed"), design.spec.costs.prices)["lead_weeks"].fill_null(LEAD_WEEKS)
    means = parts["failures_per_year"] * lead.ceil() / WEEKS
    return parts.with_columns(lead_weeks=lead, spares_poisson=pl.Series(map(poisson_cover, means), dtype=pl.Int64))


def poisson_cover(mean: float) -> int:
    """The least number that a Poisson count of this mean stays within, as often as `COVER` asks."""
    if not mean:
        return 0
    number, total = max(0, int(mean - 10 * math.sqrt(mean))), 0.0
    while (total := total + math.exp(number * math.log(mean) - mean - math.lgamma(number + 1))) < COVER:
        number += 1
    return number
