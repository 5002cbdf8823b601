"""Devices as numbers, and who can still reach whom."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from railwright.core.arrays import Ints, Mask, Reals, islands
from railwright.core.errors import refuse
from railwright.model.design.model import Design
from railwright.model.design.numbering import ints


@dataclass(frozen=True, eq=False)
class State:
    share: Reals
    """Of each link's speed. Console cords follow the links."""
    dead: Mask
    """By device. A host that has stopped but is still powered is not dead: only its data links are down."""


@dataclass(frozen=True, eq=False)
class Shape:
    """All that one part of the model reads from its links. Two failures that look alike in it do the same harm."""

    rows: Ints
    """Places in `State.share`."""
    traits: tuple[Ints, ...]
    groups: tuple[Ints, ...]
    """Besides the devices at its ends: each link's card, for one."""


class Wiring:
    def __init__(self, design: Design) -> None:
        if design.gpus.is_empty():
            fix = "Set `platform` in the cluster.yaml that `import` wrote."
            raise refuse("platform", "The design has no GPUs, so what a failure costs them is unknown.", fix)
        self.design, self.names = design, design.devices["device"]
        self._number = pl.Enum(self.names)
        self.links = design.links.with_columns(
            row=pl.int_range(pl.len()), a=self.number("a_device"), b=self.number("b_device")
        )
        self.cords = design.consoles.with_columns(
            row=pl.int_range(pl.len()) + design.links.height, a=self.number("device"), b=self.number("server")
        )
        self.a, self.b = (np.concatenate([ints(self.links[end]), ints(self.cords[end])]) for end in "ab")

    def number(self, column: str) -> pl.Expr:
        return pl.col(column).cast(self._number, strict=False).to_physical().cast(pl.Int64)

    def among(self, devices: Iterable[str]) -> Mask:
        return self.names.is_in(list(devices)).to_numpy()

    def whole(self) -> State:
        return State(np.ones(self.a.size), np.zeros(self.names.len(), np.bool_))


class Islands:
    """Which of `size` switches are joined to which, by the links from `a` to `b`."""

    def __init__(self, a: Ints, b: Ints, size: int) -> None:
        self.a, self.b, self.size = a, b, size
        self.whole = islands(a, b, size)
        via = search(a, b, self.whole == np.arange(size))
        self._tree = via[via >= 0]

    def given(self, up: Mask) -> Ints:
        """For each switch, the first of those that it is joined to."""
        return self.whole if up[self._tree].all() else islands(self.a[up], self.b[up], self.size)


ROOT, UNREACHED = -1, -2


def search(a: Ints, b: Ints, roots: Mask) -> Ints:
    """Breadth first: for each device, the link by which it is reached."""
    via = np.where(roots, ROOT, UNREACHED)
    while (edge := np.flatnonzero((near := via[a] != UNREACHED) != (via[b] != UNREACHED))).size:
        via[np.where(near[edge], b[edge], a[edge])[::-1]] = edge[::-1]
    return via
