"""`parse` and `synthesize`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright import api
from railwright.cli.options import (
    AsJson,
    DesignPath,
    Seed,
)
from railwright.cli.run import command_run


def parse(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The saved output of a command.")],
    as_json: AsJson = False,
) -> None:
    """Show what one file of evidence says. Its format is recognized from its content."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import evidence as layout

        result = api.parse(file)
        run.report(result, layout.parsed_file(result))


def synthesize(
    design: DesignPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, which gets a folder for each reading.")],
    fault: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=WHERE]", help="A fault to plant; repeat for more.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="SUBJECTS", help="Only these, such as cabling,links. Default: all.")
    ] = None,
    readings: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many readings, an hour apart.")] = 2,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Make up evidence with chosen faults, for a demonstration or a rehearsal."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import evidence as layout

        result = api.synthesize(
            design, out, fault=fault, only=only, readings=readings, seed=seed, progress=run.progress
        )
        run.report(result, layout.synthetic_evidence(result, readings))
