"""`verify`, with a command for each subject."""

from pathlib import Path
from typing import Annotated

import typer

from railwright import api
from railwright.cli.group import CommandGroup
from railwright.cli.options import (
    AllFindings,
    AsJson,
    DesignPath,
    Evidence,
)
from railwright.cli.run import command_run

app = CommandGroup("Check what real devices report against the design, and name the repairs.")
Racks = Annotated[
    str | None, typer.Option(metavar="NUMBERS", help="Only these GPU racks and their links, such as 1-2.")
]


def _verify(
    subject: str, design: Path, evidence: list[Path], racks: str | None, out: Path | None, show_all: bool, as_json: bool
) -> None:
    with command_run(as_json) as run:
        from railwright.cli.terminal import verdicts as layout

        result = api.verify(subject, design, *evidence, racks=racks, out=out, all_cores=True, progress=run.progress)
        run.report(result, layout.verification(result, show_all), unknown=result.status == "unknown")


@app.command()
def cabling(
    design: DesignPath,
    evidence: Evidence,
    racks: Racks = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a repair work sheet for each rack in this new folder.")
    ] = None,
    show_all: AllFindings = False,
    as_json: AsJson = False,
) -> None:
    """Find miscabled and dark links, their causes, and the fewest moves that fix them."""
    _verify("cabling", design, evidence, racks, out, show_all, as_json)


def _add_subject(subject: str, description: str) -> None:
    def command(
        design: DesignPath,
        evidence: Evidence,
        racks: Racks = None,
        show_all: AllFindings = False,
        as_json: AsJson = False,
    ) -> None:
        _verify(subject, design, evidence, racks, None, show_all, as_json)

    app.command(subject, help=description)(command)


_add_subject("links", "Find links that are up but not healthy, and the part to clean or swap.")
_add_subject("hosts", "Check GPUs, their NICs and NUMA nodes, QoS markings, versions and clocks.")
_add_subject("nvlink", "Check NVLinks, domains and partitions, and IMEX.")
_add_subject("cooling", "Check coolant, dew point, leaks and power shelves.")
