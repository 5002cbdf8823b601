"""`test-plan` and `accept`. Each imports its work when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from railwright.cli.options import AsJson, Batch, DesignPath, Everything, Evidence, NewFolder
from railwright.cli.running import running


def test_plan(
    design: DesignPath,
    out: NewFolder,
    racks: Batch = None,
    as_json: AsJson = False,
) -> None:
    """Write the scripts that test the cluster, and that make the evidence for accepting it."""
    with running(as_json) as run:
        from railwright.cli import gating

        gating.test_plan(run, design, out, racks)


def accept(
    design: DesignPath,
    evidence: Evidence,
    racks: Batch = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report, as HTML, JSON and JUnit, in this new folder.")
    ] = None,
    allow_synthetic: Annotated[
        bool, typer.Option("--allow-synthetic", metavar="", help="Let synthetic evidence exit 0, as in a rehearsal.")
    ] = False,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Judge the eight gates."""
    with running(as_json) as run:
        from railwright.cli import gating

        gating.accept(run, design, evidence, racks, out, everything, allow_synthetic)
