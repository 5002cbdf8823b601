"""NCCL within each NVLink domain, or within each tenant's partition of it."""

import polars as pl

from railwright.checks import fio
from railwright.checks.check import Check, Stage
from railwright.checks.job_zones import Zone, zones
from railwright.checks.nccl import rounds, runs
from railwright.checks.nccl.findings import Findings, whole_nodes
from railwright.checks.nccl.judging import judged_runs, measurements
from railwright.checks.nccl.layout import Layout, layout_of
from railwright.checks.nccl.rounds import Round
from railwright.checks.results import Result
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence

TABLES = (*runs.TABLES, *fio.TABLES)
SETTINGS = rounds.SETTINGS
OPS = ("all-reduce", "all-to-all")
"""The one reduces in the NVLink switches, and the other uses every pair of GPUs."""


def planned(layout: Layout, zone: Zone) -> list[Round]:
    domains = list(layout.by_domain(zone.nodes).values())
    return [Round(f"domain-{op}", op, "domains", domains, range(layout.per_node)) for op in OPS]


def stages(site: DesignIndex, nodes: pl.Series) -> list[Stage]:
    layout, about = layout_of(site), "NCCL within each NVLink domain, all domains at once."
    return [
        rounds.in_turn("domains", about, zone, planned(layout, zone), layout.per_node)
        for zone in ([] if layout.problem else zones(site.design, nodes))
    ]


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    layout = layout_of(site)
    own = [run for run in judged_runs(site, evidence) if run.nodes and not run.crosses]
    found = Findings(layout, own, "domains")
    partitions = {
        node: frozenset(nodes)
        for zone in zones(site.design)
        for nodes in layout.by_domain(zone.nodes).values()
        for node in nodes
    }

    def proven(run: runs.Run) -> list[str]:
        """A part of a domain does not show that the rest can reach it."""
        if run.status == "fail":
            return list(run.nodes)
        groups = (set(whole_nodes(layout, group)) for group in run.groups)
        return [node for group in groups for node in group if partitions[node] <= group]

    covering = [(run, proven(run)) for run in own]
    verdicts = [found.verdicts(f"{op} within the domain", (one for one in covering if one[0].op == op)) for op in OPS]
    return Result(list(found.all_faults()), verdicts, {"measurements": measurements(own)})


CHECK = Check("domains", "rack", TABLES, judge, stages, SETTINGS, order=3)
