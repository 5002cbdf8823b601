"""Which checks the test plan demands of each node, and which of them a run counts for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from railwright.checks.job_zones import FULL_SHARE, zones
from railwright.checks.nccl import scales
from railwright.checks.nccl.findings import whole_nodes
from railwright.checks.nccl.layout import Layout
from railwright.checks.nccl.results import SECOND_JOB
from railwright.checks.nccl.runs import Run


def needed(layout: Layout) -> dict[str, dict[str, int]]:
    """For each check and node, the number of different partners with which the node must pass."""
    design, batch = layout.index.design, layout.index.batch
    rounds_of_zone: dict[str, Counter[str]] = {}
    for zone in zones(design):
        rounds_of_zone |= dict.fromkeys(zone.nodes, _planned(layout, zone.nodes))
    partners = defaultdict[str, dict[str, int]](dict)
    for zone in zones(design, batch):
        rounds = rounds_of_zone[zone.nodes[0]]
        # A batch may have run its own plan or that of the whole cluster, so it needs only what both have.
        if batch is not None:
            rounds = rounds & _planned(layout, zone.nodes)
        for check, times in rounds.items():
            partners[check] |= dict.fromkeys(zone.nodes, times)
    return partners


def _planned(layout: Layout, nodes: list[str]) -> Counter[str]:
    """How many rounds serve each check. If none can be planned, one check remains so that the gate is unknown."""
    rounds = [] if layout.problem else scales.across(layout, nodes)
    return Counter([planned.check for planned in rounds] or [scales.at_scale("all-reduce", None)])


def served(layout: Layout, runs: Sequence[Run]) -> dict[str, list[tuple[Run, list[str]]]]:
    """The runs that count for each check, each with the nodes for which it counts."""
    zone_nodes = [zone.nodes for zone in zones(layout.index.design, layout.index.batch)]
    zone_of = {node: number for number, nodes in enumerate(zone_nodes) for node in nodes}
    runs_of_check = defaultdict[str, list[tuple[Run, list[str]]]](list)
    for run in (run for run in runs if SECOND_JOB not in run.conditions):
        taking_part = Counter(zone_of[node] for node in run.nodes if node in zone_of)
        full_zones = {number for number, nodes in taking_part.items() if nodes >= FULL_SHARE * len(zone_nodes[number])}
        for check, nodes in _checks(layout, run, {node for number in full_zones for node in zone_nodes[number]}):
            runs_of_check[check].append((run, nodes))
    return runs_of_check


def _checks(layout: Layout, run: Run, at_full_scale: set[str]) -> Iterator[tuple[str, list[str]]]:
    nodes = list(run.nodes) if run.status == "fail" else whole_nodes(layout, run.gpus)
    if len(run.rails) == 1 and not run.planes:
        yield scales.by_itself("rail", run.rails[0]), list(run.nodes)
    elif len(run.planes) == 1 and not run.rails:
        yield scales.by_itself("plane", run.planes[0]), nodes
    elif run.op and not run.rails and not run.planes:
        test = scales.EVERY_NIC if len(run.groups) > 1 else run.op
        units = len(run.nodes) if run.by_node else len({layout.domain_of[node] for node in run.nodes})
        yield scales.at_scale(test, None), [node for node in nodes if node in at_full_scale]
        if size := scales.size_of(units):
            yield scales.at_scale(test, size), nodes
