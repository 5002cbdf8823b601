"""Rules about the order: is all that was asked for in it, and can it be bought?"""

import polars as pl

from railwright.checks.design_rules.verdict import about, counted, violation
from railwright.checks.results import Result
from railwright.core.text import count, listed, nearest, pattern_regex, suggest
from railwright.facts.design_facts import DesignFacts
from railwright.model.spec.records import SYNTHETIC_SOURCE

_MOST_NAMED = 8


def unused_spares(review: DesignFacts) -> Result:
    """An entry of `spares.parts` matches no part of the order."""
    patterns, parts = review.design.spec.spares.parts, review.bom["part"]
    unused = (pattern for pattern in patterns if not parts.str.contains(pattern_regex(pattern)).any())
    return counted(
        len(patterns),
        [
            violation(p, (), f"No part of the order is {p}, so it has no spares.", suggest(p, parts.to_list()))
            for p in unused
        ],
    )


def synthetic_rates(review: DesignFacts) -> Result:
    """Spares are ordered by failure rates that come from synthetic evidence."""
    rates = review.design.spec.spares.rates
    made_up = sum((rate.source or "").startswith(SYNTHETIC_SOURCE) for rate in rates)
    message = f"`spares.rates` has {count(made_up, 'rate')} from synthetic evidence, which no device gave."
    fix = "Take them out, or run `history rates` on real readings."
    return counted(len(rates), [violation("rates", (), message, fix)] if made_up else [])


def unpriced(review: DesignFacts) -> Result:
    """The price list lacks a part of the order, so the costs shown are too low."""
    if not (costs := review.costs):
        return counted(0, [])
    return counted(
        costs.lines.height,
        about(pl.Series(costs.unpriced), "The costs leave out {}, for want of a price.", "Add them."),
    )


def unused_price(review: DesignFacts) -> Result:
    """A price is for no part of the order or the catalog, so it may be mistyped."""
    design, ordered = review.design, review.bom["part"]
    catalog, prices = design.catalog, design.spec.costs.prices
    # A supplier's list rightly prices parts that this design does not use.
    known = {*ordered, *catalog.switches, *catalog.console_servers, *catalog.modules, *catalog.platforms}
    known |= {*catalog.structured, *catalog.equipment}
    known |= {cable.part_at(length_m) for cable in catalog.cables.values() for length_m in cable.lengths}
    parts = pl.Series(sorted(known - catalog.platforms.keys()))
    names, own_prices = {name.lower() for name in known}, {price.part.lower() for price in prices}
    unused = [
        price.part
        for price in prices
        if price.part.lower() not in names
        and not ("*" in price.part and parts.str.contains(pattern_regex(price.part)).any())
    ]
    if not unused:
        return counted(len(prices), [])
    candidates = [part for part in (*ordered, design.spec.platform) if part and part.lower() not in own_prices]
    guesses = [f"{close} for {part}" for part in unused[:_MOST_NAMED] if (close := nearest(part, candidates))]
    message = f"No part is called {listed(unused, 'or', _MOST_NAMED)}, so the costs leave out "
    message += "that price." if len(unused) == 1 else "those prices."
    fix = f"Did you mean {listed(guesses)}?" if guesses else "Spell each part as bom.csv does, or remove its price."
    return counted(len(prices), [violation("all", tuple(unused), message, fix)])


def part_caution(review: DesignFacts) -> Result:
    """The catalog has a question for the supplier about a part in the order."""
    cautioned = review.bom.drop_nulls("caution").group_by("caution", maintain_order=True).agg("part")
    faults = [
        violation(caution, tuple(parts), f"{listed(parts, most=3)}: {caution}", "Settle this with the supplier.")
        for caution, parts in cautioned.iter_rows()
    ]
    return counted(review.bom.height, faults)


def unused_module(review: DesignFacts) -> Result:
    """A module named in `media.modules` fits nowhere, or finds no module to face."""
    design = review.design
    asked, used = dict.fromkeys(design.spec.media.modules), set(design.cages["module"].unique())
    fix = "Check its form, speed and optics against both ends, or remove it from `media.modules`."
    return counted(
        len(asked), [violation(part, (), f"No cage takes the {part}.", fix) for part in asked if part not in used]
    )
