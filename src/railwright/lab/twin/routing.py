"""What every fabric's switches must show: sessions, ECMP and MTU; and which of them a failure leaves joined."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

import polars as pl

from railwright.intent.switches import STUBS
from railwright.lab.twin.lab import Lab, linux_name
from railwright.lab.twin.part import Part
from railwright.lab.twin.steps import Expected


class Routing:
    def __init__(self, part: Part, lab: Lab) -> None:
        self.part, self.lab = part, lab
        self.stubs = set(part.switches.filter(pl.col("role").is_in(STUBS))["device"])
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
            for one in switch.neighbours:
                yield Expected(
                    check, "session", name, (one.address,), name, f"{name} has no {one.group} session with {one.peer}"
                )

    def full_frames(self) -> Iterator[Expected]:
        for name, switch in self.lab.switches.items():
            for port in (port for port in switch.ports if port.group):
                says = f"{name}:{port.name} does not carry {port.mtu:,} bytes to {port.peer}"
                yield Expected("mtu", "link", name, (port.name, port.mtu), self._links[name, port.name], says)

    def widths(self, check: str) -> Iterator[Expected]:
        """Toward each leaf, a next hop for every link that lies on a shortest path."""
        peers = self._peers(())
        for leaf in self.part.switches.filter(role="leaf")["device"]:
            hops, switch = self._hops(peers, leaf), self.lab.switches[leaf]
            for name, distance in hops.items():
                nearer = (
                    links
                    for peer, links in peers[name].items()
                    if hops.get(peer) == distance - 1 and peer not in self.stubs
                )
                width = min(sum(nearer), self.lab.switches[name].max_paths)
                if distance:
                    for prefix in (f"{switch.loopback}/32", *switch.aggregates):
                        says = f"{name} does not have {width} next hops toward {leaf} ({prefix})"
                        yield Expected(check, "route", name, (prefix, width), name, says)

    def islands(self, without: Collection[str]) -> dict[str, str]:
        """For each switch, one that stands for all that are still cabled to it."""
        peers, found = self._peers(without), dict[str, str]()
        for name in self.lab.switches:
            if name not in found:
                found |= dict.fromkeys(self._hops(peers, name), name)
        return found

    def _peers(self, without: Collection[str]) -> dict[str, Counter[str]]:
        peers: dict[str, Counter[str]] = defaultdict(Counter)
        for link, a, b in self.part.between_switches.select("link", "a_device", "b_device").rows():
            if link not in without:
                peers[a][b] += 1
                peers[b][a] += 1
        return peers

    def _hops(self, peers: dict[str, Counter[str]], start: str) -> dict[str, int]:
        hops, queue = {start: 0}, [start]
        for name in queue:
            for peer in peers[name] if name == start or name not in self.stubs else ():
                if peer not in hops:
                    hops[peer] = hops[name] + 1
                    queue.append(peer)
        return hops
