"""What the GPUs lose by each of many sets of links, such as the faults that a verification finds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from railwright.core.errors import refuse
from railwright.core.text import quoted
from railwright.model.design.model import Design
from railwright.model.design.numbering import places_in
from railwright.simulate.failures.compute import Compute
from railwright.simulate.failures.graph import Wiring


@dataclass(frozen=True)
class LinkLoss:
    lost_gbps: float = 0.0
    gpus_cut_off: int = 0
    gpus_slowed: int = 0
    gpus_by_tenant: Mapping[str | None, int] = field(default_factory=dict)
    """The number of affected GPUs by tenant. Unsold GPUs are under None."""


def link_losses(design: Design, sets: Iterable[Sequence[str] | Mapping[str, float]]) -> list[LinkLoss]:
    """What the compute fabric loses by each set alone. A set names links that are down, or the share left of each."""
    wiring = Wiring(design)
    compute, state = Compute(wiring), wiring.whole()
    link_sets = [
        tuple(link_set.items()) if isinstance(link_set, Mapping) else tuple((link, 0.0) for link in link_set)
        for link_set in sets
    ]
    named = wiring.links.filter(pl.col("link").is_in(list({link for link_set in link_sets for link, _ in link_set})))
    row_of = dict(named.select("link", pl.when(fabric="compute").then("row").otherwise(-1)).rows())
    tenants = design.gpus["tenant"].drop_nulls().unique().sort()
    owner = places_in(tenants, design.gpus["tenant"], absent=tenants.len())
    names = [*tenants, None]
    losses: dict[tuple[tuple[str, float], ...], LinkLoss] = {}
    for link_set in dict.fromkeys(link_sets):
        if unknown := [link for link, _ in link_set if link not in row_of]:
            raise refuse("", f"No link is called {quoted(unknown[0])}.", "`links.csv` lists them.")
        if not (shares := {row_of[link]: share for link, share in link_set if row_of[link] >= 0}):
            continue
        state.share[list(shares)] = np.clip(list(shares.values()), 0, 1)
        loss = compute.loss(state)
        state.share[list(shares)] = 1
        affected = np.bincount(owner[loss.share < 1])
        by_tenant = {names[number]: int(affected[number]) for number in np.flatnonzero(affected)}
        counts = int(loss.cut_off.sum()), int(loss.slowed.sum())
        losses[link_set] = LinkLoss(round(float(loss.lost_gbps.sum()), 3), *counts, by_tenant)
    return [losses.get(link_set, LinkLoss()) for link_set in link_sets]
