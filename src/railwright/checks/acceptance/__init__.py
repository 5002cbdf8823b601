"""Eight gates, each judged from evidence against criteria that were agreed beforehand."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from hashlib import sha256

import polars as pl

from railwright.checks import admission
from railwright.checks.acceptance.gates import (
    NOTHING_MEASURED,
    Gate,
    GateStatus,
    gate,
    idle_statements,
    rests_on_statements_alone,
)
from railwright.checks.acceptance.waivers import Statements
from railwright.checks.admission import accounting, admit
from railwright.checks.consequences import diagnoses
from railwright.checks.engine import concluded
from railwright.checks.parts import GATES, MEASUREMENTS, module_of
from railwright.checks.results import Diagnosis, Verification
from railwright.core.findings import worst_first
from railwright.core.progress import Progress, silent
from railwright.evidence import SUBJECTS
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.design.model import Design
from railwright.model.observations.format import Table

_RUN_THE_PLAN = "Run this gate's scripts from `railwright test-plan`, and give `accept` their folder too."


@dataclass(frozen=True, eq=False)
class Acceptance:
    """`gates`, `findings`, `status`, `ok`, `synthetic` and `evidence_sha256` are public; the rest is not."""

    gates: tuple[Gate, ...]
    findings: tuple[Diagnosis, ...]
    synthetic: bool
    evidence_sha256: str
    design: Design
    judged_on: date
    racks: tuple[str, ...] | None
    devices: pl.Series | None
    """Of a batch."""
    readings: tuple[tuple[str, datetime | None, int], ...]
    """Each one's name, time and number of files."""
    parts: dict[str, Verification]
    allow_synthetic: bool

    @property
    def refused_as_synthetic(self) -> bool:
        """Synthetic evidence shows each gate's status, but accepts nothing unless that was asked for."""
        return self.synthetic and not self.allow_synthetic

    @property
    def status(self) -> GateStatus:
        order: tuple[GateStatus, ...] = ("fail", "unknown", "waived", "pass")
        statuses = [one.status for one in self.gates]
        if self.refused_as_synthetic:
            statuses.append("unknown")
        return min(statuses, key=order.index)

    @property
    def ok(self) -> bool:
        """Every gate has passed, or is waived."""
        return self.status in ("pass", "waived")

    @property
    def measurements(self) -> pl.DataFrame:
        """With each one's `gate`."""
        found = (
            self.parts[part].tables["measurements"].with_columns(gate=pl.lit(name))
            for name, (_, parts) in GATES.items()
            for part in parts
            if "measurements" in self.parts[part].tables
        )
        schema = {**MEASUREMENTS, "gate": pl.String()}
        return pl.concat([pl.DataFrame(schema=schema), *found], how="diagonal_relaxed").select(*schema)


def tables() -> set[Table]:
    of_parts = (table for _, parts in GATES.values() for part in parts for table in module_of(part).TABLES)
    return {*of_parts, *admission.TABLES}


def _packed(part: Verification) -> Verification:
    """A large design has millions of verdicts, in a few dozen words."""
    words = pl.col("check", "unit", "status", "state")
    return replace(part, verdicts=part.verdicts.with_columns(words.cast(pl.Categorical)))


def accepted(
    site: DesignIndex,
    evidence: Evidence,
    said: Statements,
    now: datetime,
    allow_synthetic: bool = False,
    progress: Progress = silent,
) -> Acceptance:
    """Judges the eight gates: for the site's batch, if it has one."""
    devices, today, criteria = site.batch, now.date(), site.criteria.gates
    admitted, judged, gates = admit(site, evidence, now, tables(), dated=True), dict[str, Verification](), []
    for name, (title, parts) in GATES.items():
        progress(f"Judging the gate {title}")
        for part in parts:
            found = admitted.judge(site, module_of(part).judge, drills=part == "drills")
            remedy = None if part in SUBJECTS else _RUN_THE_PLAN
            judged[part] = concluded(part, site, evidence.synthetic, found, devices, remedy)
        gates.append(gate(name, [judged[part] for part in parts], criteria, said, today))
        judged |= {part: _packed(judged[part]) for part in parts}
    about_evidence = [*admitted.faults, *accounting.unused(evidence, tables())]
    others = [*diagnoses(site, about_evidence), *idle_statements(gates, said, today, devices is not None)]
    if rests_on_statements_alone(gates):
        gates = [
            gate(name, [judged[part] for part in parts], criteria, Statements(), today)
            for name, (_, parts) in GATES.items()
        ]
        others.append(NOTHING_MEASURED)
    findings = worst_first((*(finding for gate in gates for finding in gate.findings), *others))
    digest = sha256(f"{evidence.digest}{said.digest}".encode()).hexdigest() if said.digest else evidence.digest
    racks = None if devices is None else site.design.nodes.filter(pl.col("device").is_in(devices.implode()))["rack"]
    files = dict(evidence.files.group_by("reading").len().rows())
    readings = tuple((one.name, one.taken, files.get(place, 0)) for place, one in enumerate(evidence.readings))
    batch = None if racks is None else tuple(racks.unique(maintain_order=True))
    return Acceptance(
        tuple(gates),
        findings,
        evidence.synthetic,
        digest,
        site.design,
        today,
        batch,
        devices,
        readings,
        judged,
        allow_synthetic,
    )
