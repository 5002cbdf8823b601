"""What each run of nccl-tests was, from its own output and its host list."""

from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import polars as pl

from railwright.checks.nccl.layout import Layout, layout_of
from railwright.checks.nccl.rounds import ITERATIONS
from railwright.checks.once import once
from railwright.core.text import count, listed, ranges
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.performance import HOST_LIST, NCCL_RANKS, NCCL_RESULTS, NCCL_RUNS

TABLES = (NCCL_RUNS, NCCL_RANKS, NCCL_RESULTS, HOST_LIST)


@dataclass(eq=False)
class Run:
    said: dict[str, Any]
    """Its row of NCCL_RUNS."""
    nodes: tuple[str, ...]
    groups: list[list[int]]
    """Of GPUs. Empty if the evidence does not tell which took part."""
    by_node: bool
    """NVLink between nodes was turned off."""
    crosses: bool
    rails: tuple[int, ...]
    planes: tuple[int, ...]
    """Those that it was kept to. Empty if it could use all."""
    other_adapters: bool = False
    """It was kept to adapters that leave some of its GPUs without their own, which no job does."""
    has_host_list: bool = False
    size_bytes: int | None = None
    rows: list[tuple[float, float | None, float | None]] = field(default_factory=list)
    """At that size, the largest: each bus bandwidth, with its start and end in seconds."""
    span: tuple[float, float] | None = None
    placement: str = ""
    conditions: str = ""
    measured: float | None = None
    expected: float | None = None
    peers: float | None = None
    kind: tuple[object, ...] = ()
    """The same for runs that should be as quick."""
    status: str = "unknown"
    why: str = ""
    """That it is unknown."""

    @property
    def op(self) -> str | None:
        return self.said["collective"] or None

    @property
    def broken(self) -> bool:
        """It failed, or its output breaks off."""
        return bool(self.said["failed"] or not self.said["finished"])

    @property
    def cut_off(self) -> bool:
        """Whether the output stops before the run's end, without an error."""
        return not (self.said["failed"] or self.said["finished"])

    @property
    def gpus(self) -> list[int]:
        return [gpu for group in self.groups for gpu in group]

    @property
    def order(self) -> tuple[int, float]:
        taken = self.said["taken"]
        return self.said["reading"], self.span[1] if self.span else taken.timestamp() if taken else 0


@once
def runs_in(site: DesignIndex, evidence: Evidence) -> list[Run]:
    layout, key = layout_of(site), ("file", "test")
    ranks = evidence.table(NCCL_RANKS).sort("rank", maintain_order=True)
    ranks = ranks.with_columns(node=site.devices_named(ranks["host"]))
    # Where each task is shown only its own GPU, all are device 0.
    hidden = (pl.col("gpu_index").n_unique() < pl.len()).over(*key, "host")
    ranks = ranks.with_columns(
        gpu_index=pl.when(hidden).then(pl.int_range(pl.len()).over(*key, "host")).otherwise("gpu_index")
    )
    listed_ranks = {row[:2]: row[2:] for row in ranks.group_by(key).agg("node", "gpu_index", "group").iter_rows()}
    lists = evidence.table(HOST_LIST).drop_nulls("run")
    lists = lists.with_columns(node=site.devices_named(lists["host"]))
    lists = lists.group_by("reading", "run").agg(pl.col("node").unique(maintain_order=True))
    hosts = {row[:2]: row[2] for row in lists.iter_rows()}
    results, found = _results(evidence), []
    for said in evidence.table(NCCL_RUNS).iter_rows(named=True):
        named = hosts.get((said["reading"], said["run"])) or [site.device_named(said["device"])]
        result = results.get((said["file"], said["test"]))
        rank_nodes, gpu_indices, rank_groups = listed_ranks.get((said["file"], said["test"]), ([], [], []))
        # Output that stops before its first result may have stopped within the list of ranks.
        if not result and not (said["failed"] and {*named} <= {*rank_nodes, None}):
            said["ranks"] = None
        run = placed(layout, said, named, rank_nodes, gpu_indices, rank_groups)
        run.has_host_list = (said["reading"], said["run"]) in hosts
        if result:
            run.size_bytes, rates, starts, ends, first, last = result
            run.rows, run.span = list(zip(rates, starts, ends, strict=True)), (first, last) if last else None
        run.placement = _placement(layout, run)
        found.append(run)
    return found


def _results(evidence: Evidence) -> dict[tuple[Any, ...], tuple[Any, ...]]:
    """A row is timed out of place and then in place, and stamped at its end. The mean of the two counts."""
    rows = evidence.table(NCCL_RESULTS).with_columns(
        rate=pl.mean_horizontal("busbw_gbytes_per_s", "in_place_busbw_gbytes_per_s"),
        end=pl.col("ended").dt.epoch("s").cast(pl.Float64),
    )
    rows = rows.drop_nulls("rate").with_columns(
        start=pl.col("end") - pl.sum_horizontal("time_us", "in_place_time_us") * ITERATIONS / 1e6
    )
    largest = pl.col("size_bytes") == pl.col("size_bytes").max()
    each = rows.group_by("file", "test").agg(
        pl.col("size_bytes").max(),
        pl.col("rate", "start", "end").filter(largest),
        first=pl.col("start").min(),
        last=pl.col("end").max(),
    )
    return {row[:2]: row[2:] for row in each.iter_rows()}


def placed(
    layout: Layout, said: dict[str, Any], named: list[Any], nodes: list[Any], indices: list[int], colours: list[Any]
) -> Run:
    gpus_of, groups = layout.gpus_of, defaultdict[object, list[int]](list)
    ours = [node for node in named if node in layout.domain_of]
    every = [gpu for node in ours for gpu in gpus_of.get(node, ())]
    if nodes and len(nodes) == said["ranks"] and all(node in layout.domain_of for node in nodes):
        ours = list(dict.fromkeys(nodes))
        if all(index < len(gpus_of.get(node, ())) for node, index in zip(nodes, indices, strict=True)):
            for node, index, colour in zip(nodes, indices, colours, strict=True):
                groups[colour].append(gpus_of[node][index])
    elif (
        every
        and len(every) == said["ranks"]
        and len(ours) == len(named)
        and (said["groups"] or 1) == 1
        and {*nodes} <= {*ours, None}
    ):
        groups[0] = every
    else:
        ours = list(dict.fromkeys((*ours, *(node for node in nodes if node in layout.domain_of))))
    by_node = said["multi_node_nvlink"] is False

    def crosses(members: list[str]) -> bool:
        return len({node if by_node else layout.domain_of[node] for node in members}) > 1

    sets = [[layout.node_of[gpu] for gpu in group] for group in groups.values()] or [ours]
    rails = tuple(sorted({layout.rail_of[gpu] for group in groups.values() for gpu in group}))
    # A name that the design does not give may be a prefix, which stands for any plane.
    asked = [layout.adapters.get(name) for name in said["adapters_asked"] or ()]
    planes = tuple(sorted({one[1] for one in asked if one})) if all(asked) else ()
    across = any(map(crosses, sets))
    planes = planes if across and planes != layout.planes else ()
    known = [] if layout.problem else list(groups.values())
    other_adapters = across and bool(asked) and all(asked) and not {*rails} <= {one[0] for one in asked if one}
    kept_to = rails if rails != layout.rails else ()
    return Run(said, tuple(sorted(ours)), known, by_node, across, kept_to, planes, other_adapters)


def _placement(layout: Layout, run: Run) -> str:
    """Where the words do not tell it from another, a digest does."""
    places = sorted({layout.place_of(node) for node in run.nodes})
    whole = sum(len(layout.domains[one]) for one in {layout.domain_of[node] for node in run.nodes}) == len(run.nodes)
    words = [
        listed(places, most=3) if whole else f"{count(len(run.nodes), 'node')} of {listed(places, most=3)}",
        f"rail {ranges(run.rails)}" * bool(run.rails),
        f"plane {ranges(run.planes)}" * bool(run.planes),
        f"{len(run.groups)} groups" * (len(run.groups) > 1),
        "no NVLink between nodes" * run.by_node,
    ]
    digest = sha256("\n".join(run.nodes).encode()).hexdigest()[:6]
    return ", ".join(filter(None, words)) + f" ({digest})" * (len(places) > 3 or not whole)
