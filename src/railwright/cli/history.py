"""`history add`, `history trends` and `history rates`."""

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
    Plot,
)
from railwright.cli.run import command_run
from railwright.core.errors import refuse

app = CommandGroup("Store readings of links, and find trends and failure rates.")
History = Annotated[Path, typer.Argument(metavar="HISTORY", help="The history's folder.")]


@app.command()
def add(design: DesignPath, history: History, evidence: Evidence, as_json: AsJson = False) -> None:
    """Store readings. The first one creates the folder."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import history as layout

        result = api.history_add(design, history, *evidence, all_cores=True, progress=run.progress)
        run.report(result, layout.added(result))


@app.command()
def trends(
    design: DesignPath,
    history: History,
    days: Annotated[
        int, typer.Option(min=1, max=36_500, metavar="N", help="How far to look back from the latest reading.")
    ] = 30,
    link: Annotated[str | None, typer.Option(metavar="ID", help="Show this link's lanes, reading by reading.")] = None,
    plot: Plot = None,
    show_all: AllFindings = False,
    as_json: AsJson = False,
) -> None:
    """Find the links that are getting worse."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import history as layout
        from railwright.cli.terminal.verdicts import verification

        if link is not None:
            lanes = api.history_link(design, history, link, days=days, plot=plot, progress=run.progress)
            run.report(lanes, layout.link(lanes), unknown=True)
        elif plot:
            raise refuse("--plot", "A plot is of one link.", "Name it with --link.")
        else:
            result = api.history_trends(design, history, days=days, progress=run.progress)
            run.report(result, verification(result, show_all), unknown=result.status == "unknown")


@app.command()
def rates(
    design: DesignPath,
    history: History,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new CSV file, for `simulate failure --rates`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count failures by part and medium."""
    with command_run(as_json) as run:
        from railwright.cli.terminal import history as layout

        result = api.history_rates(design, history, out=out, progress=run.progress)
        run.report(result, layout.rates(result), unknown=True)
