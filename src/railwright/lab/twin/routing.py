"""Routing expectations (BGP sessions, ECMP and MTU), and which switches a failure leaves connected."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from railwright.core import graphs
from railwright.core.arrays import Ints
from railwright.intent.switches import STUBS
from railwright.lab.twin.lab import Lab, linux_name
from railwright.lab.twin.part import Part
from railwright.lab.twin.steps import Expected
from railwright.model.design.numbering import places_in


class Routing:
    def __init__(self, part: Part, lab: Lab) -> None:
        self.part, self.lab = part, lab
        self._names = part.switches["device"]
        self._links = {
            (row[f"{side}_device"], linux_name(row[f"{side}_port"])): row["link"]
            for row in part.links.iter_rows(named=True)
            for side in "ab"
        }

    def sessions(self, check: str) -> Iterator[Expected]:
        for name, switch in self.lab.switches.items():
            for port in (port for port in switch.ports if port.group):
                says = f"{name} has no BGP session with {port.peer} on {port.name}"
                yield Expected(check, "session", name, (port.name,), self._links[name, port.name], says)
            for neighbor in switch.neighbours:
                yield Expected(
                    check,
                    "session",
                    name,
                    (neighbor.address,),
                    name,
                    f"{name} has no {neighbor.group} session with {neighbor.peer}",
                )

    def full_frames(self) -> Iterator[Expected]:
        for name, switch in self.lab.switches.items():
            for port in (port for port in switch.ports if port.group):
                says = f"{name}:{port.name} does not carry {port.mtu:,} bytes to {port.peer}"
                yield Expected("mtu", "link", name, (port.name, port.mtu), self._links[name, port.name], says)

    def widths(self, check: str) -> Iterator[Expected]:
        """Expect each switch to have a next hop toward each leaf for every link that lies on a shortest path."""
        a, b = self._edges(())
        tails, heads = np.concatenate([a, b]), np.concatenate([b, a])
        forwards = ~self.part.switches["role"].is_in(STUBS).to_numpy()[tails]
        tails, heads = tails[forwards], heads[forwards]
        graph = graphs.adjacency(tails, heads, self._names.len())
        for index in (self.part.switches["role"] == "leaf").arg_true():
            leaf, hops = self.lab.switches[self._names[index]], graphs.hop_counts(graph, np.array([index]))
            on_shortest_path = (hops[tails] != graphs.UNREACHED) & (hops[heads] == hops[tails] + 1)
            for name, links in Counter(self._names.gather(heads[on_shortest_path])).items():
                width = min(links, self.lab.switches[name].max_paths)
                for prefix in (f"{leaf.loopback}/32", *leaf.aggregates):
                    says = f"{name} does not have {width} next hops toward {leaf.name} ({prefix})"
                    yield Expected(check, "route", name, (prefix, width), name, says)

    def islands(self, without: Collection[str]) -> dict[str, str]:
        """Map each switch to the first of those that it is still connected to when the links `without` are down."""
        first = graphs.islands(*self._edges(without), self._names.len())
        return dict(zip(self._names, self._names.gather(first), strict=True))

    def _edges(self, without: Collection[str]) -> tuple[Ints, Ints]:
        links = self.part.between_switches.filter(~pl.col("link").is_in(list(without)))
        return places_in(self._names, links["a_device"]), places_in(self._names, links["b_device"])
