"""Groups equivalent failures, so that one of each class is computed instead of a million.

Color refinement gives two links the same color when nothing around them, however far, tells them apart.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from railwright.model.design.numbering import ints
from railwright.simulate.failures.components import Components
from railwright.simulate.failures.graph import Shape, Wiring

Hashes = NDArray[np.uint64]


def _mixed(first: Hashes, second: Hashes) -> Hashes:
    """The finalizer of SplitMix64."""
    value = first * np.uint64(0x9E3779B97F4A7C15) + second + np.uint64(1)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


def _totals(groups: NDArray[np.int64], values: Hashes, size: int = 0) -> Hashes:
    """A hash for each group that does not depend on the order of its values."""
    totals = np.zeros(max(size, groups.max(initial=0) + 1), np.uint64)
    np.add.at(totals, groups, values)
    return totals


def _colors(wiring: Wiring, shape: Shape) -> Hashes:
    a, b, size = wiring.a[shape.rows], wiring.b[shape.rows], wiring.names.len()
    color, known = np.zeros(shape.rows.size, np.uint64), 0
    for trait in shape.traits:
        color = _mixed(color, trait.astype(np.uint64))
    while (different := pl.Series(color).n_unique()) > known:
        known, device = different, _mixed(_totals(a, color, size), _totals(b, color, size))
        for group in shape.groups:
            color = _mixed(color, _totals(group, color)[group])
        color = _mixed(_mixed(color, device[a]), device[b])
    return color


def failure_classes(wiring: Wiring, components: Components, shape: Shape) -> Hashes:
    """A hash for each case, of its links' colors and how they meet. It is 0 if the case has none of these links."""
    cases = int(components.table["case"].to_numpy().max(initial=-1)) + 1
    place = np.full(wiring.a.size, -1)
    place[shape.rows] = np.arange(shape.rows.size)
    case, row = ints(components.links["case"]), ints(components.links["row"])
    case, row = case[place[row] >= 0], row[place[row] >= 0]
    color, size = _colors(wiring, shape)[place[row]], wiring.names.len()
    several = np.flatnonzero(np.bincount(case, minlength=cases)[case] > 1)
    dead = pl.Series(ints(components.dead["case"]) * size + ints(components.dead["device"])).implode()
    for end in (wiring.a, wiring.b):
        color = _mixed(color, pl.Series(case * size + end[row]).is_in(dead).to_numpy().astype(np.uint64))
    joint = color[several]
    for group in (
        *(group[place[row[several]]] for group in shape.groups),
        wiring.a[row[several]],
        wiring.b[row[several]],
    ):
        meeting = np.unique(case[several] * (group.max(initial=0) + 1) + group, return_inverse=True)[1]
        joint = _mixed(joint, _totals(meeting, joint)[meeting])
    color[several] = joint
    return _totals(case, color, cases)[:cases]
