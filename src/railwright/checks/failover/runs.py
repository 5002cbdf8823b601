"""The evidence of each failover test, by phase: before, during or after the failure."""

import re
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import unquote

from railwright.checks import fio
from railwright.checks.failover.choice import UNDER_LOAD
from railwright.core.text import label
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.cabling import INFINIBAND, PORTS
from railwright.model.observations.format import Row, Table
from railwright.model.observations.performance import FIO, NCCL_RANKS, NCCL_RESULTS, NCCL_RUNS
from railwright.model.observations.probes import DNS_ANSWERS, DRILL_EVENTS, PING_GAPS, PINGS, TIME_SOURCES

_AS_READ = (PINGS, PING_GAPS, PORTS, INFINIBAND, NCCL_RUNS, NCCL_RANKS, NCCL_RESULTS, DNS_ANSWERS, TIME_SOURCES)
TABLES = (DRILL_EVENTS, *_AS_READ, *fio.TABLES)
_PHASE = re.compile(r"(?<![a-z])(before|during|after)(?![a-z])")


@dataclass(frozen=True)
class Run:
    name: str
    part: str
    times: dict[str, float]
    rows: dict[Table, list[Row]]

    @property
    def loaded(self) -> bool:
        return label(UNDER_LOAD) in self.name

    def of(self, table: Table, phase: str) -> list[Row]:
        """A table's rows of one phase, which the file's name gives, or its folder's within the run."""
        return [row for row in self.rows[table] if _PHASE.findall(self.within(row).lower())[:1] == [phase]]

    def within(self, row: Row) -> str:
        return unquote(str(row["file"]).rpartition("_cluster/")[2].partition("/")[2])

    def device_of(self, index: DesignIndex, row: Row) -> str | None:
        """The device whose name ends the row's file name, or is its folder's name."""
        path = self.within(row)
        tails = (path[match.end() :] for match in re.finditer(r"^|[-_/]", path))
        return next(filter(None, map(index.device_named, (*tails, path.rpartition("/")[0]))), None)


def latest_runs(index: DesignIndex, evidence: Evidence) -> list[Run]:
    """The latest run for each part, with and without the second load."""
    times = defaultdict[tuple[int, str, str], dict[str, float]](dict)
    events = evidence.table(DRILL_EVENTS).drop_nulls("run").sort("reading", "at_s")
    for reading, name, part, event, at_s in events.select("reading", "run", "part", "event", "at_s").rows():
        times[reading, name, index.device_named(part) or part][event] = at_s
    rows_by_run = defaultdict[tuple[int, str], dict[Table, list[Row]]](lambda: defaultdict(list))
    run_evidence = evidence.of_files(evidence.files.join(events, on=["reading", "run"], how="semi")["number"])
    # A copy of one node's report does not speak for another.
    storage = fio.tests_in(index, run_evidence.of_files(run_evidence.files.unique("sha256", keep="first")["number"]))
    tables = {table: run_evidence.table(table).drop("taken") for table in _AS_READ} | {FIO: storage}
    for table, rows in tables.items():
        for row in rows.iter_rows(named=True):
            rows_by_run[row["reading"], row["run"]][table].append(row)
    runs = (
        Run(name, part, event_times, rows_by_run[reading, name]) for (reading, name, part), event_times in times.items()
    )
    return list({(run.part, run.loaded): run for run in runs}.values())
