"""The twin: a design's routing, booted with real FRR on this machine or exported for another lab."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from railwright.api.arguments import FilePath, Strings, check_range, chosen_word, parsed, split_at_commas
from railwright.api.designs import Source, load
from railwright.api.results import Json, WrittenFiles, as_json, finding_dicts, name_and_revision
from railwright.core.findings import Status
from railwright.core.progress import Progress, silent
from railwright.core.text import listed
from railwright.intent import Intent
from railwright.lab.twin import export, verdicts
from railwright.lab.twin.failover_tests import CHECKS, planned_steps
from railwright.lab.twin.machine import Machine, fitting_lab
from railwright.lab.twin.part import Part, chosen_part
from railwright.lab.twin.steps import Expected, Step
from railwright.model.design.tables import FABRICS
from railwright.model.spec.values import numbers_in

_MOST_FAULTS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class TwinFiles(WrittenFiles):
    part: Part


@dataclass(frozen=True, eq=False)
class TwinTest:
    part: Part
    outcome: verdicts.Outcome

    @property
    def status(self) -> Status:
        statuses = {check.status for check in self.outcome.coverage}
        if "fail" in statuses:
            return "fail"
        return "unknown" if "unknown" in statuses else "pass"

    @property
    def ok(self) -> bool:
        return self.status == "pass"

    @property
    def notes(self) -> list[str]:
        covered = {check.check for check in self.outcome.coverage}
        if absent := [check for check in CHECKS if check not in covered]:
            return [f"This part gives nothing to check for {listed(absent, most=len(CHECKS))}.", verdicts.CANNOT_SHOW]
        return [verdicts.CANNOT_SHOW]

    def as_dict(self) -> Json:
        return as_json(
            {
                "ok": self.ok,
                **name_and_revision(self.part.intent.design),
                "findings": finding_dicts(self.outcome.findings),
                "coverage": [check.as_dict() for check in self.outcome.coverage],
                "failures": self.outcome.failures,
                "memory_bytes": self.outcome.memory_bytes,
                "notes": self.notes,
            }
        )


def twin_export(
    design: Source,
    out: FilePath,
    *,
    to: str,
    fabric: Strings = None,
    plane: int | None = None,
    racks: str | int | None = None,
    progress: Progress = silent,
) -> TwinFiles:
    """Writes part of the design as a lab into the new folder `out`. `to` is "containerlab" or "air" (NVIDIA Air).

    `fabric` names some of "compute" (the default), "converged" and "oob". `plane` and `racks` narrow the part. The
    result is a `WrittenFiles`.
    """
    lab_files = export.FORMS[chosen_word("to", to, list(export.FORMS), "kind of lab")]
    part, out = _part(design, fabric, plane, racks, progress), Path(out)
    return TwinFiles(part.intent.design, out, tuple(export.write(lab_files(part), out)), part)


def run_twin_test(
    design: Source, *, fabric: Strings, plane: int | None, racks: str | None, every_failure: bool, progress: Progress
) -> TwinTest:
    """Boots the twin, checks it, runs its failover tests, and removes it."""
    part = _part(design, fabric, plane, racks, progress)
    return TwinTest(part, verdicts.test(part, fitting_lab(part), every_failure, progress))


def open_twin_shell(
    design: Source,
    *,
    fabric: Strings,
    plane: int | None,
    racks: str | None,
    on_ready: Callable[[list[str]], None],
    progress: Progress,
) -> None:
    """Boots the twin, gives `on_ready` its state in words, and runs a shell in it. The twin ends with that shell."""
    part = _part(design, fabric, plane, racks, progress)
    lab = fitting_lab(part)

    def booted(_step: Step, unmet: list[Expected], _memory_bytes: int) -> None:
        faults = [f"{expectation.says}." for expectation in unmet[:_MOST_FAULTS_SHOWN]]
        on_ready([f"Up: {part}.", *faults, verdicts.CANNOT_SHOW])

    verdicts.run(Machine(part, lab), planned_steps(part, lab, False)[:1], booted, progress, shell=True)


def _part(design: Source, fabric: Strings, plane: int | None, racks: str | int | None, progress: Progress) -> Part:
    check_range("plane", plane, 1)
    fabrics = [chosen_word("fabric", word, FABRICS, "fabric") for word in split_at_commas(fabric)] or ["compute"]
    rack_numbers = None
    if racks is not None:
        rack_numbers = {number for span in parsed("racks", numbers_in, racks) for number in span}
    return chosen_part(Intent(load(design, progress=progress)), fabrics, plane, rack_numbers)
