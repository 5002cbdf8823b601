"""The throughput of the links between a fabric's switches, when every endpoint sends as far as it can."""

import numpy as np

from railwright.core.arrays import Ints, Mask, Reals, over, sums


class Trunks:
    """The links from the switches `low` up to the switches `high`. `is_spine` has an entry for every switch."""

    def __init__(self, low: Ints, high: Ints, is_spine: Mask) -> None:
        self._size, self._is_spine = is_spine.size, is_spine
        pairs, self._pair = np.unique(low * self._size + high, return_inverse=True)
        self._low, self._high = np.divmod(pairs, max(self._size, 1))
        self.has_uplinks = np.bincount(low, minlength=self._size) > 0
        self._from_leaf = np.flatnonzero(~is_spine[self._low])

    def passed(self, link_gbps: Reals, load: Reals, plane: Ints) -> Reals:
        """Return the share of each leaf's `load` that the tiers above carry. Each switch shares its uplinks fairly."""
        live = sums(self._pair, link_gbps, self._low.size)
        up, in_plane = sums(self._low, live, self._size), sums(plane, load)[plane]

        def leaving(below: Reals) -> Reals:
            """The share of a switch's load that can leave it, given what the other endpoints can receive."""
            return np.clip(over(in_plane - below, below), 0, 1)

        def carried(wanted: Reals) -> Reals:
            return np.where(self.has_uplinks & (wanted > up + 1e-6), over(up, wanted), 1)

        share = carried(load * leaving(load))
        if not (self.has_uplinks & self._is_spine).any():
            return share
        leaves, spines = self._low[self._from_leaf], self._high[self._from_leaf]
        split = live[self._from_leaf] * over(np.ones_like(up), up)[leaves]
        below = sums(spines, load[leaves], self._size)
        through = carried(sums(spines, (load * share)[leaves] * split, self._size) * leaving(below))
        blocked = sums(leaves, split * (1 - np.where(self._is_spine, through, 1))[spines], self._size)
        return share * np.where(blocked > 1 - 1e-9, 0, 1 - blocked)
