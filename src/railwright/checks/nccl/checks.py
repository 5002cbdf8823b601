"""Which check a run serves, and which checks the plan sets each node. So no planned round can be left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from railwright.checks.job_zones import FULL_SHARE, zones
from railwright.checks.nccl import scales
from railwright.checks.nccl.findings import whole_nodes
from railwright.checks.nccl.judging import SECOND_JOB
from railwright.checks.nccl.layout import Layout
from railwright.checks.nccl.runs import Run


def needed(layout: Layout) -> dict[str, dict[str, int]]:
    """For each check and node: with how many different partners it must pass."""
    design, batch = layout.site.design, layout.site.batch
    whole: dict[str, Counter[str]] = {}
    for zone in zones(design):
        whole |= dict.fromkeys(zone.nodes, _planned(layout, zone.nodes))
    found = defaultdict[str, dict[str, int]](dict)
    for zone in zones(design, batch):
        own = whole[zone.nodes[0]]
        # A batch may be judged from its own plan or from that of the whole, so it needs what both have.
        if batch is not None:
            own = own & _planned(layout, zone.nodes)
        for check, times in own.items():
            found[check] |= dict.fromkeys(zone.nodes, times)
    return found


def _planned(layout: Layout, nodes: list[str]) -> Counter[str]:
    """Where nothing can be planned, the checks stay, and are unknown."""
    rounds = [] if layout.problem else scales.across(layout, nodes)
    return Counter([one.check for one in rounds] or [scales.at_scale("all-reduce", None)])


def served(layout: Layout, runs: Sequence[Run]) -> dict[str, list[tuple[Run, list[str]]]]:
    """For each check its runs, each with the nodes that it speaks for."""
    parts = [zone.nodes for zone in zones(layout.site.design, layout.site.batch)]
    zone_of = {node: number for number, nodes in enumerate(parts) for node in nodes}
    found = defaultdict[str, list[tuple[Run, list[str]]]](list)
    for run in (run for run in runs if SECOND_JOB not in run.conditions):
        taking = Counter(zone_of[node] for node in run.nodes if node in zone_of)
        full = {number for number, nodes in taking.items() if nodes >= FULL_SHARE * len(parts[number])}
        for check, nodes in _checks(layout, run, {node for number in full for node in parts[number]}):
            found[check].append((run, nodes))
    return found


def _checks(layout: Layout, run: Run, at_full_scale: set[str]) -> Iterator[tuple[str, list[str]]]:
    nodes = list(run.nodes) if run.status == "fail" else whole_nodes(layout, run.gpus)
    if len(run.rails) == 1 and not run.planes:
        yield scales.by_itself("rail", run.rails[0]), list(run.nodes)
    elif len(run.planes) == 1 and not run.rails:
        yield scales.by_itself("plane", run.planes[0]), nodes
    elif run.op and not run.rails and not run.planes:
        what = scales.EVERY_NIC if len(run.groups) > 1 else run.op
        units = len(run.nodes) if run.by_node else len({layout.domain_of[node] for node in run.nodes})
        yield scales.at_scale(what, None), [node for node in nodes if node in at_full_scale]
        if size := scales.size_of(units):
            yield scales.at_scale(what, size), nodes
