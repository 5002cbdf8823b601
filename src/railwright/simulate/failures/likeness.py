"""Which failures are alike, so that one of each sort is worked out and not a million.

Colour refinement gives two links the same colour when nothing around them, however far, tells them apart.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from railwright.model.design.numbering import ints
from railwright.simulate.failures.components import Components
from railwright.simulate.failures.graph import Shape, Wiring

Hashes = NDArray[np.uint64]


def _mixed(one: Hashes, other: Hashes) -> Hashes:
    """The finaliser of SplitMix64."""
    value = one * np.uint64(0x9E3779B97F4A7C15) + other + np.uint64(1)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


def _totals(groups: NDArray[np.int64], values: Hashes, size: int = 0) -> Hashes:
    """By group, whatever the order within it."""
    found = np.zeros(max(size, groups.max(initial=0) + 1), np.uint64)
    np.add.at(found, groups, values)
    return found


def _colours(wiring: Wiring, shape: Shape) -> Hashes:
    a, b, size = wiring.a[shape.rows], wiring.b[shape.rows], wiring.names.len()
    colour, known = np.zeros(shape.rows.size, np.uint64), 0
    for trait in shape.traits:
        colour = _mixed(colour, trait.astype(np.uint64))
    while (different := pl.Series(colour).n_unique()) > known:
        known, device = different, _mixed(_totals(a, colour, size), _totals(b, colour, size))
        for group in shape.groups:
            colour = _mixed(colour, _totals(group, colour)[group])
        colour = _mixed(_mixed(colour, device[a]), device[b])
    return colour


def sorts(wiring: Wiring, found: Components, shape: Shape) -> Hashes:
    """By case: the colours of its links and how they meet each other. 0 where it touches none of the shape's."""
    cases = int(found.table["case"].to_numpy().max(initial=-1)) + 1
    place = np.full(wiring.a.size, -1)
    place[shape.rows] = np.arange(shape.rows.size)
    case, row = ints(found.links["case"]), ints(found.links["row"])
    case, row = case[place[row] >= 0], row[place[row] >= 0]
    colour, size = _colours(wiring, shape)[place[row]], wiring.names.len()
    several = np.flatnonzero(np.bincount(case, minlength=cases)[case] > 1)
    dead = pl.Series(ints(found.dead["case"]) * size + ints(found.dead["device"])).implode()
    for end in (wiring.a, wiring.b):
        colour = _mixed(colour, pl.Series(case * size + end[row]).is_in(dead).to_numpy().astype(np.uint64))
    own = colour[several]
    for group in (
        *(group[place[row[several]]] for group in shape.groups),
        wiring.a[row[several]],
        wiring.b[row[several]],
    ):
        meeting = np.unique(case[several] * (group.max(initial=0) + 1) + group, return_inverse=True)[1]
        own = _mixed(own, _totals(meeting, own)[meeting])
    colour[several] = own
    return _totals(case, colour, cases)[:cases]
