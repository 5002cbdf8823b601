"""Acceptance: the test plan that makes the evidence, and the eight gates that judge it."""

from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from railwright.api.arguments import FilePath, flattened
from railwright.api.designs import Source, load
from railwright.api.results import Json, WrittenFiles, as_json, field_values
from railwright.api.verification import batch_devices
from railwright.checks import acceptance, testplan
from railwright.checks.acceptance.waivers import Statements, statements_in
from railwright.checks.check import all_checks
from railwright.checks.engine import read_for
from railwright.core.folder import new_folder
from railwright.core.progress import Progress, silent
from railwright.evidence.design_index import DesignIndex
from railwright.outputs.reports import acceptance as report
from railwright.simulate.placement import refuse_without_gpus


@dataclass(frozen=True, eq=False)
class Acceptance(acceptance.Acceptance):
    """The verdict of the eight gates.

    Public: `ok`, `status` (pass, waived, fail or unknown), `gates`, `findings`, `synthetic` and `evidence_sha256`.
    """

    @property
    def verdict(self) -> str:
        return report.verdict(self)

    def as_dict(self) -> Json:
        return as_json(report.as_dict(self))


@dataclass(frozen=True, eq=False)
class TestPlan(WrittenFiles):
    """A folder of test scripts. Public: `ok`, `out`, `files`, and `stages`, the purpose of each stage by its name."""

    stages: dict[str, str]


def accept(
    design: Source,
    *evidence: FilePath,
    racks: str | int | None = None,
    allow_synthetic: bool = False,
    out: FilePath | None = None,
    all_cores: bool = False,
    progress: Progress = silent,
) -> Acceptance:
    """Judges the eight acceptance gates on `evidence`: folders or archives of readings, the oldest first.

    `racks`, such as "1-4", accepts a batch of GPU racks. `out` is a new folder that gets the report as HTML, JSON and
    JUnit. Synthetic evidence gives each gate's status, but is `ok` only with `allow_synthetic`.
    """
    design = load(design, progress=progress)
    index, statements = DesignIndex(design, batch_devices(design, racks)), [Statements()]
    with nullcontext() if out is None else new_folder(Path(out)):
        readings = read_for(
            all_checks().values(),
            index,
            [Path(path) for path in flattened(evidence)],
            progress,
            all_cores,
            beside=lambda folders: statements.append(statements_in(folders)),
        )
        result = acceptance.accepted(index, readings, statements[-1], datetime.now(UTC), allow_synthetic, progress)
        if out is not None:
            for name, text in report.files(result).items():
                Path(out, name).write_text(text, encoding="utf-8")
    return Acceptance(**field_values(result))


def write_test_plan(
    design: Source, out: FilePath, *, racks: str | int | None = None, progress: Progress = silent
) -> TestPlan:
    """Writes the scripts that test the cluster, and make the evidence for `accept`, into the new folder `out`.

    `racks`, such as "1-4", tests only a batch of GPU racks.
    """
    design, out = load(design, progress=progress), Path(out)
    refuse_without_gpus(design)
    index, nodes = DesignIndex(design), design.nodes
    if (devices := batch_devices(design, racks)) is not None:
        nodes = nodes.filter(pl.col("device").is_in(devices.implode()))
    progress("Planning the tests")
    stages, names = testplan.stages(index, nodes["device"]), []
    batch = None if racks is None else "".join(str(racks).split())
    with new_folder(out):
        for name, text in testplan.plan_files(index, nodes["device"], stages, batch):
            path = out / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            if text.startswith("#!"):
                path.chmod(path.stat().st_mode | 0o111)
            names.append(name)
    return TestPlan(design, out, tuple(names), {stage.name: stage.about for stage in stages})
