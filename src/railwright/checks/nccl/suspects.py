"""What bad runs share, and good runs of the same kind do not: a node, a rack, leaves, a rail, a plane, or a mix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from railwright.checks.nccl.layout import Layout
from railwright.checks.nccl.runs import Run

_GOOD_RUN = -2
"""A fault slows every run that it touches, so one good run speaks louder than one bad one."""


@dataclass(frozen=True)
class Suspect:
    places: tuple[str, ...]
    """Empty if the fault is everywhere."""
    either: bool
    """The runs do not tell the places apart."""
    nodes: tuple[str, ...]
    rail: int | None
    plane: int | None
    runs: tuple[Run, ...]
    cleared: int
    """Good runs of the same kinds, elsewhere."""


class _Level:
    """One way to group nodes, and which groups each run touches."""

    def __init__(self, runs: Sequence[Run], group_of: Mapping[str, str]) -> None:
        self.group_of = group_of
        pairs = [(n, group) for n, run in enumerate(runs) for group in {group_of[node] for node in run.nodes}]
        self.owner = np.array([n for n, _ in pairs], int)
        self.names, self.group = np.unique([name for _, name in pairs], return_inverse=True)

    def sums(self, of_runs: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.group, of_runs[self.owner], self.names.size)


def suspects(layout: Layout, bad: Sequence[Run], good: Sequence[Run]) -> Iterator[Suspect]:
    """Takes what explains most, then what explains most of the rest. Of two that explain as much, the wider."""
    if not bad:
        return
    kind = _shape if any(run.said["failed"] for run in bad) else attrgetter("kind")
    kinds = set(map(kind, bad))
    runs = [*bad, *(run for run in good if kind(run) in kinds)]
    by_place = _Level(runs, {node: layout.place_of(node) for node in layout.nodes})
    by_node = _Level(runs, {node: node for node in layout.nodes})
    first_leaves = {
        node: min((leaf for leaf, _, _ in layout.leaves_of.get(node, ())), default=node) for node in layout.nodes
    }
    levels = (by_place, by_node, *[_Level(runs, first_leaves)] * any(run.crosses for run in bad))
    rails = sorted({run.rails[0] for run in bad if len(run.rails) == 1})
    planes = sorted({run.planes[0] for run in bad if len(run.planes) == 1})
    touched = {
        (rail, plane): np.array([_uses(run.rails, rail) and _uses(run.planes, plane) for run in runs])
        for rail, plane in product((None, *rails), (None, *planes))
    }
    weight = np.where(np.arange(len(runs)) < len(bad), 1, _GOOD_RUN)
    while (left := weight > 0).any():
        options: list[tuple[tuple[float, int, int], tuple[int | None, int | None], _Level | None, int]] = []
        for part, mask in touched.items():
            if (mask & left).any():
                options.append(((float(weight[mask].sum()), 1, part.count(None)), part, None, 0))
                for rank, one in enumerate(levels):
                    scores = np.where(one.sums(left & mask) > 0, one.sums(weight * mask), -np.inf)
                    options.append(((float(scores.max()), -rank, part.count(None)), part, one, int(scores.argmax())))
        _, part, level, best = max(options, key=itemgetter(0))
        hit, names, nodes = touched[part] & left, set[str](), list[str]()
        if level:
            hit &= np.isin(np.arange(len(runs)), level.owner[level.group == best])
            against = level.sums(touched[part] & (weight < 0))
            names = set(level.names[(level.sums(hit) == hit.sum()) & (against <= against[best])].tolist())
        own = tuple(runs[n] for n in np.flatnonzero(hit))
        if level:
            nodes = sorted({node for run in own for node in run.nodes if level.group_of[node] in names})
        places = nodes if level is by_node else sorted(set(map(layout.place_of, nodes)))
        alike = set(map(kind, own))
        cleared = sum(kind(run) in alike for run in runs[len(bad) :])
        yield Suspect(tuple(places), len(names) > 1, tuple(nodes), *part, own, cleared)
        weight[hit] = 0


def _shape(run: Run) -> tuple[object, ...]:
    """A run that failed has no size."""
    return run.op, len(run.nodes), len(run.groups), len(run.rails), len(run.planes)


def _uses(kept_to: tuple[int, ...], one: int | None) -> bool:
    return one is None or not kept_to or one in kept_to
