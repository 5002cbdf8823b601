"""Where a new tenant fits best, and what can still be sold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from railwright.model.design.model import Design


@dataclass(frozen=True)
class FreeBlock:
    """The unsold nodes of one NVLink domain."""

    nodes: tuple[int, ...]
    leaves: int
    pod: int
    shared: bool
    """A tenant holds others of its nodes."""


def unsold(design: Design) -> pl.DataFrame:
    return design.holdings.filter("installed", pl.col("tenant").is_null())


def rooms(design: Design, within: str = "nvlink_domain") -> list[FreeBlock]:
    rows = design.holdings.with_columns(shared=pl.col("tenant").is_not_null().any().over(within))
    rows = rows.filter("installed", pl.col("tenant").is_null())
    found = (
        rows.group_by(within, maintain_order=True).agg("node", pl.col("leaves", "pod", "shared").first()).drop(within)
    )
    return [FreeBlock(tuple(nodes), leaves, pod, shared) for nodes, leaves, pod, shared in found.rows()]


def whole_racks(design: Design) -> list[FreeBlock]:
    return [room for room in rooms(design, "rack_number") if len(room.nodes) == design.platform.nodes_per_rack]


def best_fit(free: Sequence[FreeBlock], size: int) -> list[int]:
    """Nodes, of which there must be enough.

    They lie in the fewest domains there can be. Within that, each choice is greedy: a group of leaves that takes all
    the rest, or else the one that takes most; in a pod that is already used; and leaving the smallest gaps.
    """
    groups: dict[int, list[FreeBlock]] = defaultdict(list)
    for room in sorted(free, key=lambda room: -len(room.nodes)):
        groups[room.leaves].append(room)
    left, chosen = Counter(len(room.nodes) for room in free), list[FreeBlock]()
    domains = _fewest_domains(free, size)
    pods, in_pod = set[int](), Counter[int]()
    for room in free:
        in_pod[room.pod] += len(room.nodes)

    def order(own: list[FreeBlock], wanted: int) -> tuple[int, ...]:
        """The tightest pod that takes all, or else the roomiest."""
        room = in_pod[own[0].pod]
        return own[0].pod not in pods, room < wanted, room if room >= wanted else -room

    wanted = size
    while wanted > 0:
        count = domains - len(chosen)
        enough = [own for own in groups.values() if _nodes_in(own[:count]) >= wanted]
        if enough:
            ways = [(_tightest(own, count, wanted), own) for own in enough]
            taken, own = min(
                ways,
                key=lambda way: (
                    order(way[1], wanted)[0],
                    _waste(way[0]),
                    _nodes_in(way[1]),
                    order(way[1], wanted),
                    way[0][0].nodes,
                ),
            )
        else:
            parts = [(_affordable(own, left, count, wanted), own) for own in groups.values()]
            taken, own = min(parts, key=lambda part: (-_nodes_in(part[0]), order(part[1], wanted), part[1][0].nodes))
        del groups[own[0].leaves]
        left.subtract(len(room.nodes) for room in own)
        chosen, wanted = chosen + taken, wanted - _nodes_in(taken)
        pods.add(own[0].pod)
    return [node for room in chosen for node in room.nodes][:size]


def beside(held: pl.DataFrame, design: Design, free: Sequence[FreeBlock], size: int) -> list[int]:
    """For a tenant that holds nodes: in its own domains first, then as near as takes no more new ones."""
    at_home = set(design.holdings.filter(pl.col("nvlink_domain").is_in(held["nvlink_domain"].implode()))["node"])
    own, others = ([room for room in free if (room.nodes[0] in at_home) == wanted] for wanted in (True, False))
    if (rest := size - _nodes_in(own)) <= 0:
        return best_fit(own, size)
    leaves, pods = set(held["leaves"]), set(held["pod"])
    rings = ([room for room in others if room.leaves in leaves], [room for room in others if room.pod in pods], others)
    nearest = min((ring for ring in rings if _nodes_in(ring) >= rest), key=lambda ring: _fewest_domains(ring, rest))
    return [*(node for room in own for node in room.nodes), *best_fit(nearest, rest)]


def _fewest_domains(free: Sequence[FreeBlock], size: int) -> int:
    totals = accumulate(sorted((len(room.nodes) for room in free), reverse=True))
    return next(count for count, total in enumerate(totals, 1) if total >= size)


def _nodes_in(own: Iterable[FreeBlock]) -> int:
    return sum(len(room.nodes) for room in own)


def _most_in(sizes: Counter[int], count: int) -> int:
    total = 0
    for size in sorted(sizes, reverse=True):
        taken = min(count, sizes[size])
        total, count = total + taken * size, count - taken
    return total


def _waste(taken: list[FreeBlock]) -> tuple[int, int]:
    """Of equal rooms, one that is already shared is used first."""
    return _nodes_in(taken), not taken[-1].shared


def _tightest(own: list[FreeBlock], count: int, wanted: int) -> list[FreeBlock]:
    """The largest but one, and the smallest that then suffices. `own` is largest first."""
    rest = wanted - _nodes_in(own[: count - 1])
    last = min((room for room in own[count - 1 :] if len(room.nodes) >= rest), key=lambda room: _waste([room]))
    return [*own[: count - 1], last]


def _affordable(own: list[FreeBlock], left: Counter[int], count: int, wanted: int) -> list[FreeBlock]:
    """The most of a group's rooms that leave the rest to be had elsewhere within `count` domains."""
    elsewhere = left - Counter(len(room.nodes) for room in own)
    for number in range(min(count, len(own)), 0, -1):
        if _nodes_in(own[:number]) + _most_in(elsewhere, count - number) >= wanted:
            return own[:number]
    return []
