"""`test-plan` and `accept`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright import api
from railwright.cli.options import (
    AllFindings,
    AsJson,
    Batch,
    DesignPath,
    Evidence,
    NewFolder,
)
from railwright.cli.run import command_run
from railwright.core.text import count


def test_plan(design: DesignPath, out: NewFolder, racks: Batch = None, as_json: AsJson = False) -> None:
    """Write the scripts that test the cluster, and that make the evidence for accepting it."""
    with command_run(as_json) as run:
        from railwright.cli.terminal.common import heading, labeled

        plan = api.write_test_plan(design, out, racks=racks, progress=run.progress)
        wrote = f"Wrote {count(len(plan.files), 'file')}. Start from {out / 'README.md'}"
        run.report(plan, [heading(plan.design), "", labeled(plan.stages.items()), "", wrote])


def accept(
    design: DesignPath,
    evidence: Evidence,
    racks: Batch = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report, as HTML, JSON and JUnit, in this new folder.")
    ] = None,
    allow_synthetic: Annotated[
        bool, typer.Option("--allow-synthetic", help="Let synthetic evidence exit 0, as in a rehearsal.")
    ] = False,
    show_all: AllFindings = False,
    as_json: AsJson = False,
) -> None:
    """Judge the eight acceptance gates."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import verdicts as layout

        result = api.accept(
            design,
            *evidence,
            racks=racks,
            out=out,
            allow_synthetic=allow_synthetic,
            all_cores=True,
            progress=run.progress,
        )
        run.report(result, layout.acceptance(result, out, show_all), unknown=result.status == "unknown")
