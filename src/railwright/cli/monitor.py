"""`monitor serve` and `monitor files`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from railwright import api
from railwright.cli.group import CommandGroup
from railwright.cli.options import AsJson, DesignPath, NewFolder, Port, Subjects
from railwright.cli.run import command_run
from railwright.core.text import count, printable

app = CommandGroup("Monitor the cluster with Prometheus and Grafana.")
_LOOPBACK, _PORT = "127.0.0.1", 9731


@app.command()
def serve(
    design: DesignPath,
    evidence: Annotated[Path, typer.Argument(metavar="EVIDENCE", help="A folder that gets a folder for each reading.")],
    port: Port = _PORT,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on. There is no TLS, and no login.")
    ] = _LOOPBACK,
    racks: Annotated[
        str | None,
        typer.Option(metavar="NUMBERS", help="Only these GPU racks, such as 1-16, and their share of the rest."),
    ] = None,
    only: Subjects = None,
    readings: Annotated[
        int, typer.Option(min=2, max=100, metavar="N", help="Check this many of the latest readings.")
    ] = 3,
    settle: Annotated[str, typer.Option(metavar="TIME", help="A reading must be unchanged for this long.")] = "30 s",
) -> None:
    """Check readings as they come, and export the results to Prometheus."""
    with command_run(as_json=False) as run:
        from railwright.api.monitor import run_exporter

        run_exporter(
            design,
            evidence,
            port=port,
            listen=listen,
            racks=racks,
            only=only,
            readings=readings,
            settle=settle,
            log=lambda line: run.show(f"{datetime.now(UTC):%FT%TZ} {printable(line)}"),
            progress=run.progress,
        )


@app.command()
def files(
    design: DesignPath,
    out: NewFolder,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help=f"An exporter; repeat for more. Default: {_LOOPBACK}:{_PORT}."),
    ] = None,
    stale_after: Annotated[
        str, typer.Option(metavar="TIME", help="Evidence that is older raises an alert.")
    ] = "60 min",
    as_json: AsJson = False,
) -> None:
    """Write alert rules from the criteria, their tests, a scrape configuration and a Grafana dashboard."""
    with command_run(as_json) as run:
        from railwright.cli.terminal.common import heading, labeled

        targets = target or f"{_LOOPBACK}:{_PORT}"
        result = api.monitor_files(design, out, target=targets, stale_after=stale_after, progress=run.progress)
        next_steps = {
            "Test the rules": f"promtool test rules {out / 'rules-test.yaml'}",
            "Run Prometheus": f"prometheus --config.file {out / 'prometheus.yaml'}",
            "Import in Grafana": str(out / "dashboard.json"),
        }
        wrote = f"Wrote {count(len(result.files), 'file')}."
        run.report(result, [heading(result.design), "", wrote, "", labeled(next_steps.items())])
