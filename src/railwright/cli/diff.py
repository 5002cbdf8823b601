"""`diff`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright import api
from railwright.cli.options import (
    AsJson,
    api_arguments,
)
from railwright.cli.run import command_run


def diff(
    context: typer.Context,
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="A cluster.yaml, a build folder, or a design in its earlier/ folder.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The design to compare with it.")],
    no_moves: Annotated[
        bool, typer.Option("--no-moves", help="Fail if any cable, device, name or address moves.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the ordered work list to this new CSV file.")
    ] = None,
    compare_growth: Annotated[
        bool, typer.Option("--compare-growth", help="Compare the two ways to grow even above 256 racks.")
    ] = False,
    compare_configs: Annotated[
        bool, typer.Option("--compare-configs", help="Compare the configurations even above 50,000 links.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a change adds to the bill of materials, what it moves, and whose configurations it changes."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import diff as layout

        result = api.diff(**api_arguments(context), progress=run.progress)
        run.report(result, layout.diff(result, out))
