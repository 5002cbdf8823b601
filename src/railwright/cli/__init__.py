"""The command line. Each command imports its work when it runs, so that `--help` starts at once."""

import gc
import signal
from pathlib import Path
from typing import Annotated

import typer

from railwright.cli import (
    accepting,
    collecting,
    comparing,
    monitoring,
    operating,
    serving,
    simulate,
    suspecting,
    verifying,
)
from railwright.cli.exporting import netbox
from railwright.cli.options import AsJson, DesignPath, NewFolder
from railwright.cli.running import running
from railwright.core.version import VERSION

app = typer.Typer(
    help="Designs the network of a GPU cluster, port by port, from one cluster.yaml.",
    epilog="Exit status: 0 good, 1 something failed, 2 bad input or usage, 3 something could not be judged, "
    "4 an I/O or internal fault.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_DESIGN, _INSPECT, _CHANGE = "Design", "Look into a design", "Change, and what exists"


def _version(asked: bool) -> None:
    if asked:
        print(f"railwright {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", metavar="", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(rich_help_panel=_DESIGN)
def init(as_json: AsJson = False) -> None:
    """Write a commented cluster.yaml here."""
    with running(as_json) as run:
        from railwright.cli import starting

        starting.init(run)


@app.command(rich_help_panel=_DESIGN)
def build(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="A cluster.yaml, or a kept design to go back to.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The build folder.")] = Path("build"),
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUPS",
            help="Some of tables, schedule, workbook, report, install and configs, with commas between. "
            "Configs is switches, hosts, services and tenants.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Plan and check a cluster, and write its order, cable schedule and report."""
    with running(as_json) as run:
        from railwright.cli import designing

        designing.build(run, spec, out, only or None)


@app.command(rich_help_panel=_INSPECT)
def check(design: DesignPath, as_json: AsJson = False) -> None:
    """Apply the design rules."""
    with running(as_json) as run:
        from railwright.cli import designing

        designing.check(run, design)


@app.command(rich_help_panel=_INSPECT)
def trace(
    design: DesignPath,
    identifier: Annotated[
        str,
        typer.Argument(
            metavar="ID", help="A GPU (r001-tray01/gpu0), device, device:port, cable label, address, serial or MAC."
        ),
    ],
    to: Annotated[
        str | None, typer.Argument(metavar="[TO]", help="A second one, to see the paths between them.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Follow any identifier, or find the paths between two."""
    with running(as_json) as run:
        from railwright.cli import tracing

        tracing.trace(run, design, identifier, to)


@app.command(rich_help_panel=_CHANGE)
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A cluster.yaml, a build folder, or one in its earlier/.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another.")],
    no_moves: Annotated[
        bool, typer.Option("--no-moves", metavar="", help="Fail if any cable, device, name or address moves.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the ordered work list to this new CSV file.")
    ] = None,
    compare_growth: Annotated[
        bool, typer.Option("--compare-growth", metavar="", help="Compare the two ways to grow above 256 racks too.")
    ] = False,
    compare_configs: Annotated[
        bool, typer.Option("--compare-configs", metavar="", help="Compare configurations above 50,000 links too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a change adds to the order, what it moves, and whose configurations it changes."""
    with running(as_json) as run:
        from railwright.cli import changing

        changing.diff(run, old, new, no_moves, out, compare_growth, compare_configs)


@app.command(rich_help_panel=_CHANGE)
def place(
    design: DesignPath,
    trays: Annotated[
        int | None, typer.Option("--trays", "--nodes", min=1, metavar="N", help="Trays, or servers.")
    ] = None,
    racks: Annotated[int | None, typer.Option("--whole-racks", min=1, metavar="N", help="That many.")] = None,
    gpus: Annotated[int | None, typer.Option(min=1, metavar="N", help="GPUs, in whole trays.")] = None,
    add: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write the proposal into cluster.yaml, for this tenant.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Propose where a tenant of a given size fits best, and show what can still be sold."""
    with running(as_json) as run:
        from railwright.cli import placing

        placing.place(run, design, {"trays": trays, "racks": racks, "gpus": gpus}, add)


@app.command("import", rich_help_panel=_CHANGE)
def import_(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A point-to-point sheet, a PTM topology.dot or an NVIDIA Air topology."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The build folder to make.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=HEADING", help="A sheet's own heading, such as a_device=From.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a design from the wire map of a cluster that exists."""
    with running(as_json) as run:
        from railwright.cli import importing

        importing.import_(run, file, out, column or [])


app.command(rich_help_panel=_CHANGE)(netbox)
app.command(rich_help_panel=_INSPECT)(serving.serve)
app.add_typer(simulate.app, name="simulate", rich_help_panel="Try it out")
app.command(rich_help_panel="Try it out")(comparing.compare)
twin = typer.Typer(help="Boot the design's routing with real FRR on this machine.", no_args_is_help=True)
app.add_typer(twin, name="twin", rich_help_panel="Try it out")
Fabrics = Annotated[
    list[str] | None,
    typer.Option("--fabric", metavar="NAMES", help="Some of compute, converged and oob. Default: compute."),
]
Plane = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only this plane of the compute fabric.")]
Racks = Annotated[
    str | None, typer.Option(metavar="NUMBERS", help="Only these racks, such as 1-2, and all above them.")
]


@twin.command("test")
def twin_test(
    design: DesignPath,
    fabrics: Fabrics = None,
    plane: Plane = None,
    racks: Racks = None,
    every_failure: Annotated[
        bool, typer.Option("--every-failure", metavar="", help="Fail each link and switch, not one of a kind.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Boot it, check it, break it on purpose, and remove it."""
    with running(as_json) as run:
        from railwright.cli.twinning import Choice, test

        test(run, Choice(design, fabrics, plane, racks), every_failure)


@twin.command("up")
def twin_up(design: DesignPath, fabrics: Fabrics = None, plane: Plane = None, racks: Racks = None) -> None:
    """Boot it, and open a shell in it. It lasts as long as that shell."""
    with running(as_json=False) as run:
        from railwright.cli.twinning import Choice, up

        up(run, Choice(design, fabrics, plane, racks))


@twin.command("export")
def twin_export(
    design: DesignPath,
    to: Annotated[str, typer.Option(metavar="LAB", help="containerlab or air.")],
    out: NewFolder,
    fabrics: Fabrics = None,
    plane: Plane = None,
    racks: Racks = None,
    as_json: AsJson = False,
) -> None:
    """Write the same part for containerlab or NVIDIA Air."""
    with running(as_json) as run:
        from railwright.cli.twinning import Choice, export

        export(run, Choice(design, fabrics, plane, racks), to, out)


_REAL = "Real devices"
app.command(rich_help_panel=_REAL)(collecting.collect)
app.command(rich_help_panel=_REAL)(verifying.parse)
app.add_typer(verifying.app, name="verify", rich_help_panel=_REAL)
app.command(rich_help_panel=_REAL)(verifying.synthesize)
_OPERATE = "Accept and operate"
app.command(rich_help_panel=_OPERATE)(accepting.test_plan)
app.command(rich_help_panel=_OPERATE)(accepting.accept)
app.command(rich_help_panel=_OPERATE)(suspecting.suspects)
app.add_typer(monitoring.app, name="monitor", rich_help_panel=_OPERATE)
app.add_typer(operating.baseline, name="baseline", rich_help_panel=_OPERATE)
app.add_typer(operating.history, name="history", rich_help_panel=_OPERATE)


def main() -> None:
    # Imports make a great many lasting objects, which the default threshold scans again and again.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that temporary files are removed then too.
    try:
        app(prog_name="railwright")
    finally:
        gc.freeze()  # Nor need they be scanned on the way out.
