"""What bad runs share and similar good runs do not: a node, a rack, leaves, a rail, a plane, or a mix of these."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from railwright.checks.localizer import Tally, localize
from railwright.checks.nccl.layout import Layout
from railwright.checks.nccl.runs import Run

_GOOD_RUN_WEIGHT = 2
"""A fault slows every run that it touches, so a good run is stronger evidence than a bad one."""
_EVERYWHERE, _PLACE, _NODE, _LEAF = range(4)
"""The ways to group nodes, in the order in which they are preferred where they explain as much."""


@dataclass(frozen=True)
class Suspect:
    """The likely location of one fault, with the bad runs that it explains."""

    places: tuple[str, ...]
    """Racks or nodes. Empty if the fault is everywhere."""
    ambiguous: bool
    """Whether the fault may be in any one of the places."""
    nodes: tuple[str, ...]
    rail: int | None
    plane: int | None
    runs: tuple[Run, ...]
    passed_elsewhere: int
    """How many similar runs passed."""


class _Region(NamedTuple):
    """A group of nodes, on one rail or all, and on one plane or all."""

    grouping: int
    group: str
    rail: int | None
    plane: int | None


def suspects(layout: Layout, bad: Sequence[Run], good: Sequence[Run]) -> Iterator[Suspect]:
    """Puts every bad run down to one suspect."""
    kind_of = _shape if any(run.summary["failed"] for run in bad) else attrgetter("kind")
    bad_kinds = set(map(kind_of, bad))
    similar = [run for run in good if kind_of(run) in bad_kinds]
    passed = Counter(map(kind_of, similar))
    groupings = {
        _EVERYWHERE: dict.fromkeys(layout.nodes, ""),
        _PLACE: {node: layout.place_of(node) for node in layout.nodes},
        _NODE: {node: node for node in layout.nodes},
    }
    if any(run.crosses for run in bad):
        groupings[_LEAF] = {
            node: min((leaf for leaf, _, _ in layout.leaves_of.get(node, ())), default=node) for node in layout.nodes
        }
    for cause in localize(bad, similar, _regions(groupings, bad, similar), is_suspect=lambda _: True, rank=_rank):
        grouping, _, rail, plane = cause.parts[0]
        groups = {region.group for region in cause.parts if (region.rail, region.plane) == (rail, plane)}
        nodes = []
        if grouping != _EVERYWHERE:
            nodes = sorted({node for run in cause.items for node in run.nodes if groupings[grouping][node] in groups})
        places = nodes if grouping == _NODE else sorted(set(map(layout.place_of, nodes)))
        passed_elsewhere = sum(passed[kind] for kind in set(map(kind_of, cause.items)))
        yield Suspect(tuple(places), len(groups) > 1, tuple(nodes), rail, plane, cause.items, passed_elsewhere)


def _regions(groupings: dict[int, dict[str, str]], bad: Sequence[Run], good: Sequence[Run]) -> dict[_Region, list[Run]]:
    """The runs that use each region. A rail or plane is a candidate only if a bad run used it alone."""
    runs = [*bad, *good]
    runs_in_group = defaultdict[tuple[int, str], list[Run]](list)
    for (grouping, group_of), run in product(groupings.items(), runs):
        for group in {group_of[node] for node in run.nodes}:
            runs_in_group[grouping, group].append(run)
    rails = sorted({run.rails[0] for run in bad if len(run.rails) == 1})
    planes = sorted({run.planes[0] for run in bad if len(run.planes) == 1})
    groups, regions = sorted(runs_in_group.items()), {}
    for rail, plane in product((None, *rails), (None, *planes)):
        users = {run for run in runs if _uses(run.rails, rail) and _uses(run.planes, plane)}
        for (grouping, group), group_runs in groups:
            regions[_Region(grouping, group, rail, plane)] = [run for run in group_runs if run in users]
    return regions


def _rank(tally: Tally[_Region, Run]) -> tuple[int, ...]:
    """The region that explains most goes first, and of two that explain as much, the wider."""
    region = tally.part
    restrictions = (region.rail is not None) + (region.plane is not None)
    return _GOOD_RUN_WEIGHT * tally.good - tally.unexplained, region.grouping, restrictions


def _shape(run: Run) -> tuple[object, ...]:
    """What makes runs similar when some have failed, and so have no message size."""
    return run.op, len(run.nodes), len(run.groups), len(run.rails), len(run.planes)


def _uses(restricted_to: tuple[int, ...], number: int | None) -> bool:
    return number is None or not restricted_to or number in restricted_to
