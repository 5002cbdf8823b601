"""What the simulator predicts for runs, on their own GPUs and planes and beside their neighbours."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from railwright.checks.nccl.runs import Run
from railwright.core.errors import InputError
from railwright.model.design.model import Design
from railwright.simulate import nccl
from railwright.simulate.collectives import Collective, timed
from railwright.simulate.network import Network
from railwright.simulate.outage import Outage
from railwright.simulate.sweep import OPS

_SEEDS, _MOST_GPUS_FOR_SEEDS = 3, 1200
"""Under ECMP the unluckiest of a few hashes counts. Many flows even out by themselves."""


class Model:
    def __init__(self, design: Design) -> None:
        self.design, self.problem = design, ""
        self._networks: dict[tuple[tuple[int, ...], bool], Network] = {}
        self._known: dict[tuple[object, ...], dict[tuple[object, ...], float]] = {}

    @cached_property
    def network(self) -> Network | None:
        try:
            return Network(self.design)
        except InputError as error:
            self.problem = error.problems[0].message
            return None

    @property
    def hashed(self) -> bool:
        return bool(self.network and self.network.routing.kind == "ecmp")

    def kind(self, run: Run) -> tuple[object, ...]:
        """All that the time of a run depends on, but not which racks, rail or plane it has."""
        shape = (run.op, run.size_bytes, tuple(sorted(map(len, run.groups))), len(run.nodes), run.crosses, run.by_node)
        if not (network := self.network) or not run.crosses:
            return (*shape, len(run.rails))
        gpus = np.array(run.gpus)
        leaves = np.unique(network.leaf[gpus])
        above = tuple(np.unique(kind[leaves]).size for kind, _ in network.kinds[:1])
        rates = (network.port_out[gpus], *(tier.all_up[leaves] for tier in network.tiers[:1]))
        domains = tuple(np.sort(np.unique(network.domain_of[gpus], return_counts=True)[1]).tolist())
        totals = (round(float(network.capacity[one].sum()) / 1e9) for one in rates)
        return (*shape, len(run.rails), len(run.planes), domains, leaves.size, above, *totals)

    def expect(self, together: Sequence[Run]) -> None:
        """Sets `expected` for runs that ran at once. Like runs get the figure of the slowest among them."""
        alike = defaultdict[tuple[object, ...], list[Run]](list)
        for run in together:
            if self.network and run.op in OPS and run.size_bytes and run.groups and min(map(len, run.groups)) > 1:
                alike[run.kind].append(run)
        key = tuple((kind, len(runs)) for kind, runs in alike.items())
        if key not in self._known:
            self._known[key] = self._predicted(alike) if alike else {}
        for kind, runs in alike.items():
            for run in runs:
                run.expected = self._known[key].get(kind)

    def _predicted(self, alike: dict[tuple[object, ...], list[Run]]) -> dict[tuple[object, ...], float]:
        owners, collectives = [], []
        for kind, runs in alike.items():
            groups = [group for run in runs for group in run.groups]
            for ranks in sorted(set(map(len, groups))):
                owners.append(kind)
                rows = np.array([group for group in groups if len(group) == ranks])
                collectives.append(Collective(cast(nccl.Op, runs[0].op), runs[0].size_bytes or 0, rows))
        first = next(iter(alike.values()))[0]
        network = self._network(first.planes, first.by_node)
        few = sum(one.groups.size for one in collectives) <= _MOST_GPUS_FOR_SEEDS
        found: dict[tuple[object, ...], float] = {}
        for seed in range(_SEEDS if self.hashed and few and first.crosses else 1):
            seeded = copy(network) if seed else network
            seeded.routing = replace(network.routing, seed=seed)
            try:
                timings = timed(seeded, collectives)
            except InputError as error:
                self.problem = error.problems[0].message
                return {}
            for kind, one, timing in zip(owners, collectives, timings, strict=True):
                rate = nccl.busbw_gbytes_per_s(one.op, one.groups.shape[1], one.size_bytes, timing.time_s)
                found[kind] = min(rate, found.get(kind, rate))
        return {kind: rate for kind, rate in found.items() if rate > 0}

    def _network(self, planes: tuple[int, ...], by_node: bool) -> Network:
        if (planes, by_node) not in self._networks:
            if planes:
                links = self.design.links
                idle = (links["fabric"] == "compute") & (links["kind"] == "node") & ~links["plane"].is_in(planes)
                network = Network(self.design, Outage((), 1.0 - idle.fill_null(False).to_numpy()))
            else:
                network = copy(cast(Network, self.network))
            if by_node:
                network.domain_of = network.node_of
            self._networks[planes, by_node] = network
        return self._networks[planes, by_node]
