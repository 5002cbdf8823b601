"""The bandwidth of each port of a fabric, in any state of its links, when every endpoint sends as far as it can."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from railwright.core.arrays import Ints, Mask, Reals, over, sums
from railwright.core.errors import refuse
from railwright.facts.trunks import Trunks
from railwright.model.design.numbering import dense, ints, reals
from railwright.simulate.failures.graph import Islands, Shape, State, Wiring
from railwright.simulate.outage import CARD


@dataclass(frozen=True, eq=False)
class Served:
    gbps: Reals
    """The bandwidth of each port."""
    up: Mask
    """Whether the port has its link, and a path onward from its leaf."""
    island: Ints
    """The connected component of the port's leaf, or -1 without a link."""


class Clos:
    def __init__(self, wiring: Wiring, fabric: str) -> None:
        links = _with_speeds(wiring.links.filter(fabric=fabric), fabric)
        kind, outward = pl.col("kind"), pl.col("kind") == "border"
        self.ports = links.filter(kind.is_in(["node", "storage", "support", "border"])).with_columns(
            device=pl.when(outward).then("b").otherwise("a"), leaf=pl.when(outward).then("a").otherwise("b"), card=CARD
        )
        trunks = links.filter(kind.is_in(["uplink", "peer"]))
        self._kept = pl.concat([self.ports.select(links.columns), trunks])
        switches = np.unique(np.concatenate([ints(self.ports["leaf"]), ints(trunks["a"]), ints(trunks["b"])]))
        self._size, self._leaf = switches.size, np.searchsorted(switches, ints(self.ports["leaf"]))
        is_spine = (wiring.design.devices["role"] == "spine").fill_null(False).to_numpy()[switches]
        self.rows, self._gbps = ints(self.ports["row"]), reals(self.ports["speed_gbps"])
        self._card = dense(self.ports, "device", "card")
        self._limit_gbps = sums(self._card, reals(self.ports["usable_gbps"]))

        ends = [np.searchsorted(switches, ints(trunks[end])) for end in "ab"]
        self._joins, self._islands = ints(trunks["row"]), Islands(ends[0], ends[1], self._size)
        # Dual-homed endpoints reach each other on either leaf of a lone pair, so only a compute peer link limits them.
        is_peer = (trunks["kind"] == "peer").to_numpy()
        onward, back = np.flatnonzero(~is_peer | (fabric == "compute")), np.flatnonzero(is_peer & (fabric == "compute"))
        both = np.concatenate([onward, back])
        low, high = (np.concatenate([ends[side][onward], ends[1 - side][back]]) for side in (0, 1))
        self._trunks = Trunks(low, high, is_spine)
        self._trunk_rows, self._trunk_gbps = self._joins[both], reals(trunks["speed_gbps"])[both]

    def shape(self, *traits: Ints, groups: tuple[Ints, ...] = ()) -> Shape:
        """`traits` and `groups` have one value per port."""
        trunks = np.arange(self.ports.height, self._kept.height)
        link_type = dense(self._kept, "kind", "speed_gbps", "usable_gbps")
        return Shape(
            ints(self._kept["row"]),
            (link_type, *(np.concatenate([trait, 0 * trunks]) for trait in traits)),
            tuple(np.concatenate([group, trunks + group.max(initial=0)]) for group in (self._card, *groups)),
        )

    def served(self, state: State) -> Served:
        live = self._gbps * state.share[self.rows]
        ports = sums(self._card, live, self._limit_gbps.size)
        offered = live * over(np.minimum(ports, self._limit_gbps), ports)[self._card]
        load = sums(self._leaf, offered, self._size)
        island = self._islands.given(state.share[self._joins] > 0)
        share = self._trunks.passed(self._trunk_gbps * state.share[self._trunk_rows], load, self._islands.whole)
        share = share * (self._in_main(island, load) | ~self._trunks.has_uplinks)
        gbps = offered * share[self._leaf]
        return Served(gbps, gbps > 0, np.where(live > 0, island[self._leaf], -1))

    def _in_main(self, island: Ints, load: Reals) -> Mask:
        """The switches in the largest piece of each fabric. Where a fabric is partitioned, only that piece works."""
        whole, size = self._islands.whole, sums(island, load, self._size)
        if island is whole:
            return np.ones(self._size, np.bool_)
        largest = np.zeros(self._size)
        np.maximum.at(largest, whole, size[island])
        main = np.full(self._size, self._size)
        np.minimum.at(main, whole, np.where(size[island] == largest[whole], island, self._size))
        inside: Mask = island == main[whole]
        return inside


def _with_speeds(links: pl.DataFrame, fabric: str) -> pl.DataFrame:
    """A wire map may not give every speed. Such a link is taken to be like most of its kind, or of its fabric."""
    speed = pl.col("speed_gbps")
    usual = speed.drop_nulls().mode().max()
    # Of the converged fabric only shares are needed, which equal links give as well as known ones.
    links = links.with_columns(pl.coalesce(speed, usual.over("kind"), usual, None if fabric == "compute" else 0))
    if links["speed_gbps"].null_count():
        raise refuse("wiremap", "No compute link has a speed.", "Add a column of speeds to the wire map.")
    return links.with_columns(speed.replace(0, 1)).with_columns(pl.col("usable_gbps").fill_null(speed))
