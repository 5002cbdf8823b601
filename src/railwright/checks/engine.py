"""The one runner of checks: for `verify`, `accept`, history, the exporter and the explorer."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import polars as pl

from railwright.checks import admission
from railwright.checks.check import Check
from railwright.checks.consequences import diagnoses
from railwright.checks.results import VERDICTS, Fault, Result, Verification
from railwright.core.findings import Coverage, Status
from railwright.core.progress import Progress, silent
from railwright.core.text import count, listed
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence, read_evidence
from railwright.model.observations.format import Table

_RUN_THE_PLAN = "Run this gate's scripts from `railwright test-plan`, and give `accept` their folder too."


def tables_of(checks: Collection[Check]) -> set[Table]:
    return {table for check in checks for table in check.tables}


def read_for(
    checks: Collection[Check],
    index: DesignIndex,
    paths: Sequence[Path],
    progress: Progress = silent,
    cores: bool = False,
    beside: Callable[[dict[Path, str]], object] | None = None,
    only: Callable[[str], bool] = lambda device: True,
) -> Evidence:
    """Reads what these checks and the rules of admission need. The other arguments are those of `read_evidence`."""
    tables = {*tables_of(checks), *admission.TABLES}
    return read_evidence(paths, tables, index.device_named, progress, cores, beside, only)


class Runner:
    """Admits evidence once, and then runs any of `checks` on what counts.

    With `dated`, evidence that has no time counts as out of date.
    """

    def __init__(
        self,
        checks: Collection[Check],
        index: DesignIndex,
        evidence: Evidence,
        now: datetime | None = None,
        dated: bool = False,
    ) -> None:
        self.index, self.synthetic = index, evidence.synthetic
        self.admitted = admission.admit(index, evidence, now or datetime.now(UTC), tables_of(checks), dated)

    def result(self, check: Check, with_evidence_faults: bool = True) -> Result:
        """Runs one check. `with_evidence_faults` adds what admission has left out."""
        admitted = self.admitted
        result = check.judge(self.index, admitted.with_drills if check.reads_failover_tests else admitted.evidence)
        if admitted.expired:
            verdicts = [rows.with_columns(pl.col("status").replace("pass", "unknown")) for rows in result.verdicts]
            result = replace(result, verdicts=verdicts)
        if with_evidence_faults:
            faults = (fault for fault in admitted.faults if fault.rule != "not-read-again" or fault.topic == check.name)
            result = replace(result, faults=[*result.faults, *faults])
        return result

    def verification(self, check: Check, with_evidence_faults: bool = True) -> Verification:
        """Runs one check and concludes it, for the index's batch if it has one."""
        devices = self.index.batch
        if devices is not None and check.beyond_batch:
            devices = pl.concat([devices, check.beyond_batch(self.index, devices)])
        remedy = _RUN_THE_PLAN if check.stages else None
        result = self.result(check, with_evidence_faults)
        return concluded(check.name, self.index, self.synthetic, result, devices, remedy)


def concluded(
    subject: str,
    index: DesignIndex,
    synthetic: bool,
    result: Result,
    devices: pl.Series | None,
    remedy: str | None = None,
) -> Verification:
    """Narrows a result to `devices`, names what is unknown, and works out each fault's place and cost.

    `remedy` is the advice for missing evidence that `collect` does not bring.
    """
    faults, tables = list(result.faults), dict(result.tables)
    verdicts = pl.concat([pl.DataFrame(schema=VERDICTS), *result.verdicts], how="diagonal_relaxed")
    verdicts = verdicts.select(VERDICTS.names())
    if devices is not None:
        faults, verdicts = _within(index, devices, faults, verdicts)
        is_kept = pl.col("finding").is_in([fault.id for fault in faults])
        tables = {name: rows.filter(is_kept) if "finding" in rows.columns else rows for name, rows in tables.items()}
    faults += [*_missing_evidence(index, verdicts, faults, remedy)]
    return Verification(subject, diagnoses(index, faults), coverage(verdicts), synthetic, verdicts, tables)


def coverage(verdicts: pl.DataFrame) -> tuple[Coverage, ...]:
    def of_check(check: object, unit: object, rows: pl.DataFrame) -> Coverage:
        passed, failed, unknown = (int(rows.filter(status=status)["len"].sum()) for status in get_args(Status))
        states = dict(rows.drop_nulls("state").group_by("state").agg(pl.col("len").sum()).sort("state").rows())
        return Coverage(str(check), str(unit), passed + failed + unknown, passed, failed, unknown, states)

    counted = verdicts.group_by("check", "unit", "status", "state", maintain_order=True).len()
    return tuple(
        of_check(key[0], key[1], rows) for key, rows in counted.partition_by("check", "unit", as_dict=True).items()
    )


def _within(
    index: DesignIndex, devices: pl.Series, faults: list[Fault], verdicts: pl.DataFrame
) -> tuple[list[Fault], pl.DataFrame]:
    chosen = pl.col("device").is_in(devices.implode())
    links = index.ends.filter(chosen)["link"]
    in_batch = {*devices, *links}
    verdicts = verdicts.filter(chosen | pl.col("item").is_in(links.implode()) | pl.col("device").is_null())
    # An item that fails in the batch keeps its finding, even if the cause lies outside.
    failed = set(verdicts.filter(status="fail")["item"])
    kept = [
        fault
        for fault in faults
        if not (about := [*fault.links, *fault.nodes, *([] if fault.links else (name for name, _ in fault.at))])
        or not in_batch.isdisjoint(about)
        or not failed.isdisjoint(fault.subjects)
    ]
    return kept, verdicts


def _missing_evidence(
    index: DesignIndex, verdicts: pl.DataFrame, faults: list[Fault], remedy: str | None
) -> Iterator[Fault]:
    """One finding per check for all items that are unknown, and that no other finding explains."""
    named = list({name for fault in faults if fault.severity == "unknown" for name in (*fault.links, *fault.subjects)})
    unexplained = ~pl.col("item").is_in(named) & (pl.col("status") == "unknown")
    for blinds in {fault.blinds for fault in faults if fault.blinds}:
        names = list({name for fault in faults if fault.blinds == blinds for name in fault.about})
        blind = pl.col("check").is_in(blinds) & pl.any_horizontal(pl.col("item", "device").is_in(names))
        unexplained &= ~blind.fill_null(False)
    # By row numbers, since a copy of millions of verdicts would be the peak of a large design's memory.
    numbered = verdicts.lazy().with_row_index().filter(unexplained)
    checks = numbered.group_by("check", "unit", maintain_order=True).agg("index").collect()
    for check, unit, rows in zip(*checks, strict=True):
        items = verdicts["item"].gather(rows).to_list()
        devices = verdicts["device"].gather(rows).drop_nulls().unique(maintain_order=True).to_list()
        title = check[0].upper() + check[1:]
        message = f"{title}: too little evidence for {count(len(items), unit)}: {listed(items, most=3)}."
        whose = "both their ends" if unit == "link" else listed(devices, most=3) or "their devices"
        fix = remedy or f"Collect it from {whose}."
        yield Fault("no-evidence", "unknown", message, fix, subjects=index.shared(items), topic=check)
