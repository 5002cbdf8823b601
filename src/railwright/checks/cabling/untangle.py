"""Works out the fewest plug moves that correct the wrong cables.

Planned links and wrong cables alternate along chains. Every wrong cable needs one plug moved, and one is enough: along
a chain, either all near plugs move or all far ones. Nothing shows which were misplaced, so the shorter moves win.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from railwright.checks.cabling.observed_topology import ObservedTopology, Port
from railwright.checks.cabling.repair import Move

_SAME_CAGE, _SAME_DEVICE, _SAME_RACK, _ELSEWHERE, _IMPOSSIBLE = 0, 1, 2, 4, 100
_MOST_TRIED = 64


@dataclass(frozen=True)
class Chain:
    moves: tuple[Move, ...]
    others: tuple[Move, ...]
    """The moves at the far ends, if those are just as likely."""
    cables: tuple[tuple[Port, Port], ...]
    ports: tuple[Port, ...]
    candidates: dict[Port, tuple[Port, ...]]
    """For a port without a known neighbor, all the ports that it may be joined to."""
    unfilled: str | None
    """A link for which no cable is left."""


class Untangler:
    def __init__(self, topology: ObservedTopology) -> None:
        self.topology, self.plan, self.cables = topology, topology.plan, dict(topology.cables)
        self.inferred: set[Port] = set()
        self.candidates: dict[Port, tuple[Port, ...]] = {}
        self._infer()

    def chains(self) -> Iterator[Chain]:
        seen = set[Port]()
        for start in sorted(self.cables):
            if start not in seen:
                ports = self._walk(start)
                seen.update(ports)
                yield self._chain(ports)

    def _planned_peer(self, port: Port) -> Port | None:
        end = self.plan.get(port)
        return end.peer if end else None

    def _walk(self, start: Port) -> list[Port]:
        """The plugs of a chain's cables in order, two a cable."""
        first = start
        while (before := self._planned_peer(first)) in self.cables and before and self.cables[before] != start:
            first = self.cables[before]
        ports = [first, self.cables[first]]
        while (following := self._planned_peer(ports[-1])) in self.cables and following and following != first:
            ports += [following, self.cables[following]]
        return ports

    def _chain(self, ports: list[Port]) -> Chain:
        near, far = ports[::2], ports[1::2]
        ways = sorted(((self._moves(near, far), self._moves(far, near))), key=self._cost)
        as_likely = self._cost(ways[0]) == self._cost(ways[1]) and ways[0][0].target is not None
        loose = [port for end in (ports[0], ports[-1]) if (port := self._planned_peer(end)) and port not in self.cables]
        if len(ports) == 2 and not loose and (twice := self._both_plugs(*ports)):
            ways[0], loose = twice, []
        filled = {move.target for move in ways[0]}
        unfilled = next((self.plan[port].link for port in loose if port not in filled), None)
        touched = (*ports, *loose, *(move.target for move in ways[0] if move.target))
        return Chain(
            ways[0],
            ways[1] if as_likely else (),
            tuple(zip(near, far, strict=True)),
            tuple(dict.fromkeys(touched)),
            {port: self.candidates[port] for port in touched if port in self.candidates},
            unfilled,
        )

    def _moves(self, moved: list[Port], kept: list[Port]) -> tuple[Move, ...]:
        return tuple(
            Move(port, self._planned_peer(other), certain=port not in self.inferred)
            for port, other in zip(moved, kept, strict=True)
        )

    def _both_plugs(self, port: Port, other: Port) -> tuple[Move, ...]:
        """A cable between two spare ports stands in for a link of the same two switches that has none."""
        for end in (
            self._unused.get((port.device, other.device), [])
            if port not in self.plan and other not in self.plan
            else []
        ):
            if end not in self.cables and (peer := self.plan[end].peer) not in self.cables:
                self._unused[port.device, other.device].remove(end)
                self._unused[other.device, port.device].remove(peer)
                return Move(port, end), Move(other, peer)
        return ()

    @cached_property
    def _unused(self) -> dict[tuple[str, str], list[Port]]:
        ports_by_devices, down = defaultdict(list), self.topology.down
        for port, end in self.plan.items():
            if port in down or end.peer in down:
                ports_by_devices[port.device, end.peer.device].append(port)
        return ports_by_devices

    def _cost(self, moves: tuple[Move, ...]) -> int:
        return sum(self._distance(move.source, move.target) + self._shared_plug_cost(move) for move in moves)

    def _shared_plug_cost(self, move: Move) -> int:
        """A plug that carries several links moves with all of them, and never within itself."""
        if not (end := self.plan.get(move.source)):
            return 0
        together = self._in_hole[move.source.device, end.hole]
        stays = any(port not in self.cables and port in self._right for port in together)
        return _IMPOSSIBLE if len(together) > 1 and (stays or move.target in together) else 0

    @cached_property
    def _in_hole(self) -> dict[tuple[str, str], list[Port]]:
        ports_by_socket = defaultdict(list)
        for port, end in self.plan.items():
            ports_by_socket[port.device, end.hole].append(port)
        return ports_by_socket

    @cached_property
    def _right(self) -> set[Port]:
        rows = self.topology.links.filter(state="right")
        links = set(rows["link"].filter(rows["link"].is_in([end.link for end in self.plan.values()])))
        return {port for port, end in self.plan.items() if end.link in links}

    def _distance(self, source: Port, target: Port | None) -> int:
        if target is None:
            return _IMPOSSIBLE
        if source.device == target.device:
            cages = {end.cage if (end := self.plan.get(port)) else port for port in (source, target)}
            return _SAME_CAGE if len(cages) == 1 else _SAME_DEVICE
        source_device, target_device = self.topology.devices[source.device], self.topology.devices[target.device]
        if source_device.role != target_device.role:
            return 2 * _ELSEWHERE
        return _SAME_RACK if source_device.rack and source_device.rack == target_device.rack else _ELSEWHERE

    def _infer(self) -> None:
        """Joins the ports without a known neighbor, the likeliest pairs first."""
        topology, wrong_peers = self.topology, self.topology.wrong_peers
        around = {self._planned_peer(port) for port in (*self.cables, *wrong_peers)} | {*wrong_peers}
        loose = sorted(port for port in around if port and port not in self.cables and port not in topology.disputed)
        loose = [port for port in loose if port not in topology.down]
        nearby = defaultdict[object, list[Port]](list)
        for port in loose:
            if beyond := self._planned_peer(port):
                nearby[self._area(beyond)].append(port)
        options, is_loose = defaultdict[Port, dict[Port, tuple[int, bool]]](dict), set(loose)
        for port in loose:
            chain_end = self._other_end(port)
            others = nearby[self._area(port)][:_MOST_TRIED]
            if chain_end and chain_end in is_loose:
                others.append(chain_end)
            for other in others:
                if (cost := self._cost_of_joining(port, other)) is not None:
                    options[port][other] = options[other][port] = (cost - (other == chain_end), other != chain_end)
        for _, port, other in sorted(
            (cost, a, b) for a, port_options in options.items() for b, cost in port_options.items()
        ):
            if port not in self.cables and other not in self.cables:
                for end, chosen in ((port, other), (other, port)):
                    rivals = [
                        rival
                        for rival in sorted(options[end], key=options[end].__getitem__)
                        if rival not in self.cables
                    ]
                    if len(rivals) > 1:
                        self.candidates[end] = tuple(dict.fromkeys((chosen, *rivals)))
                self.cables |= {port: other, other: port}
                self.inferred |= {port, other}

    def _area(self, port: Port) -> object:
        return self.topology.devices[port.device].rack or port.device

    def _other_end(self, port: Port) -> Port | None:
        """The loose port at the far end of this one's chain."""
        beyond = self._planned_peer(port)
        while beyond in self.cables and beyond:
            beyond = self._planned_peer(self.cables[beyond])
        return beyond

    def _cost_of_joining(self, port: Port, other: Port) -> int | None:
        """How far a plug would have strayed, if these two are joined. None if they cannot be."""
        near, far, wrong_peers = self.plan.get(port), self.plan.get(other), self.topology.wrong_peers
        if not near or not far or near.link == far.link or near.kind != far.kind or near.side == far.side:
            return None
        if wrong_peers.get(port, other.device) != other.device or wrong_peers.get(other, port.device) != port.device:
            return None
        return min(self._distance(port, far.peer), self._distance(other, near.peer))
