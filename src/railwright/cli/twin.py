"""`twin test`, `twin up` and `twin export`."""

import signal
from typing import Annotated

import typer

from railwright import api
from railwright.cli.group import CommandGroup
from railwright.cli.options import AsJson, DesignPath, NewFolder, choice
from railwright.cli.run import command_run
from railwright.core.text import count

app = CommandGroup("Boot the design's routing with real FRR on this machine.")
Fabrics = Annotated[
    list[str] | None,
    choice(
        words=("compute", "converged", "oob"),
        metavar="NAMES",
        help="Some of compute, converged and oob. Default: compute.",
    ),
]
Plane = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only this plane of the compute fabric.")]
Racks = Annotated[
    str | None, typer.Option(metavar="NUMBERS", help="Only these racks, such as 1-2, and the switches above them.")
]


@app.command()
def test(
    design: DesignPath,
    fabric: Fabrics = None,
    plane: Plane = None,
    racks: Racks = None,
    every_failure: Annotated[
        bool, typer.Option("--every-failure", help="Fail every link and switch, not just one of each kind.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Boot the twin, check it, run failover tests, and remove it."""
    with command_run(as_json) as run:
        from railwright.api.twin import run_twin_test
        from railwright.cli.terminal import twin as layout

        result = run_twin_test(
            design, fabric=fabric, plane=plane, racks=racks, every_failure=every_failure, progress=run.progress
        )
        run.report(result, layout.test(result), unknown=result.status == "unknown")


@app.command()
def up(design: DesignPath, fabric: Fabrics = None, plane: Plane = None, racks: Racks = None) -> None:
    """Boot the twin, and open a shell in it. The twin lasts as long as that shell."""
    with command_run(as_json=False) as run:
        from railwright.api.twin import open_twin_shell

        def on_ready(lines: list[str]) -> None:
            run.show(*lines)
            signal.signal(signal.SIGINT, lambda *_: None)  # From here on, Ctrl-C is the shell's.

        open_twin_shell(design, fabric=fabric, plane=plane, racks=racks, on_ready=on_ready, progress=run.progress)


@app.command()
def export(
    design: DesignPath,
    to: Annotated[str, choice(words=("containerlab", "air"), metavar="LAB", help="containerlab or air.")],
    out: NewFolder,
    fabric: Fabrics = None,
    plane: Plane = None,
    racks: Racks = None,
    as_json: AsJson = False,
) -> None:
    """Write the twin as a lab for containerlab or NVIDIA Air."""
    with command_run(as_json) as run:
        lab = api.twin_export(design, out, to=to, fabric=fabric, plane=plane, racks=racks, progress=run.progress)
        wrote = f"Wrote {count(len(lab.files), 'file')} to {out}: {lab.part}. Start from {out / lab.files[0]}"
        run.report(lab, [wrote])
