"""`baseline save`, `baseline compare` and `baseline first-group`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright import api
from railwright.cli.group import CommandGroup
from railwright.cli.options import (
    AllFindings,
    AsJson,
    Batch,
    DesignPath,
    Evidence,
    NewFolder,
)
from railwright.cli.run import command_run

app = CommandGroup("Store an accepted run, and compare later runs with it.")


@app.command()
def save(design: DesignPath, evidence: Evidence, out: NewFolder, racks: Batch = None, as_json: AsJson = False) -> None:
    """Store a run with its software versions, if every gate accepts it."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import baseline as layout

        result = api.baseline_save(design, *evidence, out=out, racks=racks, all_cores=True, progress=run.progress)
        run.report(result, layout.saved(result), unknown=result.acceptance.status == "unknown")


@app.command()
def compare(
    design: DesignPath,
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="The baseline's folder.")],
    evidence: Evidence,
    racks: Batch = None,
    show_all: AllFindings = False,
    as_json: AsJson = False,
) -> None:
    """Show a later run's regressions and changed versions, like for like."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import verdicts as layout

        result = api.baseline_compare(design, baseline, *evidence, racks=racks, all_cores=True, progress=run.progress)
        run.report(result, layout.verification(result, show_all), unknown=result.status == "unknown")


@app.command()
def first_group(design: DesignPath, as_json: AsJson = False) -> None:
    """Propose a canary: the nodes and switches to upgrade first."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import baseline as layout

        result = api.baseline_first_group(design, progress=run.progress)
        run.report(result, layout.canary(result))
