"""Running one check on evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from railwright.api.arguments import FilePath, chosen_word, flattened
from railwright.api.designs import Source, load
from railwright.api.results import Json, field_values, finding_dicts, name_and_revision, row_dicts
from railwright.checks import results
from railwright.checks.check import all_checks, collected_checks
from railwright.checks.engine import Runner, read_for
from railwright.core.errors import refuse_argument
from railwright.core.progress import Progress, silent
from railwright.core.text import count
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.batches import devices_in_racks
from railwright.model.design.model import Design


@dataclass(frozen=True, eq=False, kw_only=True)
class Verification(results.Verification):
    """The verdict on one subject.

    Public: `ok`, `status` (pass, fail or unknown), `subject`, `synthetic`, `findings` (each a Diagnosis), `coverage`.
    """

    design: Design = field(repr=False)
    json_tables: tuple[str, ...] = ()
    """The names of the `tables` that the JSON holds."""
    notes: tuple[str, ...] = ()

    def as_dict(self) -> Json:
        return {
            "ok": self.ok,
            **name_and_revision(self.design),
            "status": self.status,
            "synthetic": self.synthetic,
            "findings": finding_dicts(self.findings),
            "coverage": [check.as_dict() for check in self.coverage],
            **{name: row_dicts(self.tables[name]) for name in self.json_tables},
        }


def with_design(
    verification: results.Verification, design: Design, json_tables: Sequence[str], notes: Sequence[str]
) -> Verification:
    """Makes the public result from the check engine's."""
    return Verification(**field_values(verification), design=design, json_tables=tuple(json_tables), notes=tuple(notes))


def verify(
    subject: str,
    design: Source,
    *evidence: FilePath,
    racks: str | int | None = None,
    out: FilePath | None = None,
    all_cores: bool = False,
    progress: Progress = silent,
) -> Verification:
    """Checks `cabling`, `links`, `hosts`, `nvlink` or `cooling` against the design.

    `evidence` is folders or archives of readings, the oldest first. `racks`, such as "1-2", checks only those GPU racks
    and their links. For cabling, `out` is a new folder that gets a repair work sheet for each rack.
    """
    subjects = collected_checks()
    subject = chosen_word("subject", subject, subjects, "subject")
    if out is not None and subject != "cabling":
        raise refuse_argument("out", "Only the cabling check writes work sheets.", "Leave this out.")
    design = load(design, progress=progress)
    verification = run_check(subject, design, evidence, batch_devices(design, racks), all_cores, progress)
    if subject != "cabling":
        return with_design(verification, design, (), ())

    notes = []
    if out is not None:
        from railwright.outputs.reports.repairs import write_worksheets  # Jinja is slow to import.

        notes.append(f"Wrote {count(write_worksheets(design, verification, Path(out)), 'work sheet')} to {out}")
    elif moves := verification.tables["moves"]["step"].n_unique():
        notes.append(
            f"Miscabled links take {count(moves, 'move')} to fix. `out=DIR` writes a work sheet for each rack."
        )
    return with_design(verification, design, ["moves"], notes)


def batch_devices(design: Design, racks: str | int | None) -> pl.Series | None:
    """The devices in these GPU racks. None stands for the whole cluster."""
    return None if racks is None else devices_in_racks(design, str(racks))


def run_check(
    subject: str,
    design: Design,
    paths: Sequence[FilePath],
    devices: pl.Series | None = None,
    all_cores: bool = False,
    progress: Progress = silent,
) -> results.Verification:
    index, check = DesignIndex(design, devices, keeps_figures=False), all_checks()[subject]
    evidence = read_for([check], index, [Path(path) for path in flattened(paths)], progress, all_cores)
    progress(f"Checking {subject}")
    return Runner([check], index, evidence).verification(check)
