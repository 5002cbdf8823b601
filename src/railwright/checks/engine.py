"""Evidence to findings with repairs. Each subject's module has the `TABLES` that it reads, and a function `judge`."""

from collections.abc import Iterator
from datetime import datetime
from importlib import import_module
from typing import get_args

import polars as pl

from railwright.checks.admission import Admission, admit
from railwright.checks.consequences import diagnoses
from railwright.checks.results import VERDICTS, Coverage, Fault, Judged, Status, Verification
from railwright.core.text import count, listed
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.facts.cooling_loops import cdus_of
from railwright.model.observations.format import Table


def tables_of(subject: str) -> tuple[Table, ...]:
    """The tables that a subject's checks read."""
    return tuple(import_module(f"railwright.checks.{subject}").TABLES)


def judged_subject(subject: str, site: DesignIndex, admitted: Admission) -> Judged:
    """A subject's faults and verdicts, with the faults of the evidence itself."""
    judged = admitted.judge(site, import_module(f"railwright.checks.{subject}").judge)
    about_evidence = (one for one in admitted.faults if one.rule != "not-read-again" or one.topic == subject)
    return Judged([*judged.faults, *about_evidence], judged.verdicts, judged.tables)


def verified(subject: str, site: DesignIndex, evidence: Evidence, now: datetime) -> Verification:
    """Judges one subject: of the site's batch, if it has one."""
    judged = judged_subject(subject, site, admit(site, evidence, now, tables_of(subject)))
    return concluded(subject, site, evidence.synthetic, judged, site.batch)


def concluded(
    subject: str,
    site: DesignIndex,
    synthetic: bool,
    judged: Judged,
    devices: pl.Series | None,
    remedy: str | None = None,
) -> Verification:
    """`remedy` is for missing evidence that `collect` does not bring."""
    faults = list(judged.faults)
    verdicts = pl.concat([pl.DataFrame(schema=VERDICTS), *judged.verdicts], how="diagonal_relaxed").select(
        VERDICTS.names()
    )
    tables = dict(judged.tables)
    if devices is not None:
        if subject == "cooling":
            devices = pl.concat([devices, cdus_of(site.design, devices)])
        faults, verdicts = _within(site, devices, faults, verdicts)
        ids = pl.col("finding").is_in([fault.id for fault in faults])
        tables = {name: rows.filter(ids) if "finding" in rows.columns else rows for name, rows in tables.items()}
    faults += [*_silence(site, verdicts, faults, remedy)]
    return Verification(subject, diagnoses(site, faults), coverage(verdicts), synthetic, verdicts, tables)


def coverage(verdicts: pl.DataFrame) -> tuple[Coverage, ...]:
    def of(check: object, unit: object, rows: pl.DataFrame) -> Coverage:
        passed, failed, unknown = (int(rows.filter(status=status)["len"].sum()) for status in get_args(Status))
        states = dict(rows.drop_nulls("state").group_by("state").agg(pl.col("len").sum()).sort("state").rows())
        return Coverage(str(check), str(unit), passed + failed + unknown, passed, failed, unknown, states)

    counted = verdicts.group_by("check", "unit", "status", "state", maintain_order=True).len()
    return tuple(of(key[0], key[1], rows) for key, rows in counted.partition_by("check", "unit", as_dict=True).items())


def _within(
    site: DesignIndex, devices: pl.Series, faults: list[Fault], verdicts: pl.DataFrame
) -> tuple[list[Fault], pl.DataFrame]:
    chosen = pl.col("device").is_in(devices.implode())
    links = site.ends.filter(chosen)["link"]
    ours = {*devices, *links}
    verdicts = verdicts.filter(chosen | pl.col("item").is_in(links.implode()) | pl.col("device").is_null())
    # What fails here keeps its finding, wherever that sends you.
    failed = set(verdicts.filter(status="fail")["item"])
    kept = [
        fault
        for fault in faults
        if not (about := [*fault.links, *fault.nodes, *([] if fault.links else (name for name, _ in fault.at))])
        or not ours.isdisjoint(about)
        or not failed.isdisjoint(fault.subjects)
    ]
    return kept, verdicts


def _silence(site: DesignIndex, verdicts: pl.DataFrame, faults: list[Fault], remedy: str | None) -> Iterator[Fault]:
    """One finding for all that is unknown, and that no other finding names."""
    named = list({name for fault in faults if fault.severity == "unknown" for name in (*fault.links, *fault.subjects)})
    silent = ~pl.col("item").is_in(named) & (pl.col("status") == "unknown")
    for blinds in {fault.blinds for fault in faults if fault.blinds}:
        names = list({name for fault in faults if fault.blinds == blinds for name in fault.about})
        blind = pl.col("check").is_in(blinds) & pl.any_horizontal(pl.col("item", "device").is_in(names))
        silent &= ~blind.fill_null(False)
    # By row numbers, since a copy of millions of verdicts would be the peak of a large design's memory.
    numbered = verdicts.lazy().with_row_index().filter(silent)
    checks = numbered.group_by("check", "unit", maintain_order=True).agg("index").collect()
    for check, unit, rows in zip(*checks, strict=True):
        items = verdicts["item"].gather(rows).to_list()
        devices = verdicts["device"].gather(rows).drop_nulls().unique(maintain_order=True).to_list()
        title = check[0].upper() + check[1:]
        message = f"{title}: too little evidence for {count(len(items), unit)}: {listed(items, most=3)}."
        whose = "both their ends" if unit == "link" else listed(devices, most=3) or "their devices"
        fix = remedy or f"Collect it from {whose}."
        yield Fault("no-evidence", "unknown", message, fix, subjects=site.shared(items), topic=check)
