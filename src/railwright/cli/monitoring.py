"""`monitor serve` and `monitor files`. Each imports its work when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from railwright.cli.options import AsJson, DesignPath, NewFolder, Port, Subjects, parsed, whole_seconds, words_in
from railwright.cli.running import running
from railwright.core.errors import refuse
from railwright.core.files import refuse_file
from railwright.core.text import count, printable

app = typer.Typer(help="Keep watch with Prometheus and Grafana.", no_args_is_help=True)
_LOOPBACK, _PORT = "127.0.0.1", 9731
_YEAR_MINUTES = 525_600


@app.command()
def serve(
    source: DesignPath,
    evidence: Annotated[Path, typer.Argument(metavar="EVIDENCE", help="A folder that gets a folder for each reading.")],
    port: Port = _PORT,
    listen: Annotated[str, typer.Option(metavar="ADDRESS", help="There is no TLS, and no login.")] = _LOOPBACK,
    racks: Annotated[
        str | None,
        typer.Option(metavar="NUMBERS", help="Only these GPU racks, such as 1-16, and their share of the rest."),
    ] = None,
    only: Subjects = None,
    readings: Annotated[int, typer.Option(min=2, max=100, metavar="N", help="Judge this many of the latest.")] = 3,
    settle: Annotated[str, typer.Option(metavar="TIME", help="A reading must be unchanged for this long.")] = "30 s",
) -> None:
    """Judge readings as they come, and export the results to Prometheus."""
    with running(as_json=False) as run:
        import threading
        from contextlib import suppress
        from datetime import UTC, datetime

        from railwright.api.reading import opened
        from railwright.api.verifying import subject_named
        from railwright.evidence.design_index import DesignIndex
        from railwright.evidence.folders import ABOUT
        from railwright.operate.monitor.exporter import Exporter
        from railwright.operate.monitor.server import Server, watch
        from railwright.operate.monitor.shard import Shard

        def tell(words: str) -> None:
            run.show(f"{datetime.now(UTC):%FT%TZ} {printable(words)}")

        settle_s = whole_seconds("--settle", settle, 0, 86_400)
        if not evidence.is_dir():
            raise refuse_file(
                evidence, "There is no such folder.", "Make it, and collect each reading into a new one in it."
            )
        if (evidence / ABOUT).is_file():
            raise refuse_file(evidence, "This is one reading.", "Name the folder in which readings accumulate.")
        subjects = [subject_named(word, "--only") for word in words_in(only)]
        with Server(listen, port) as server:
            shard = Shard(DesignIndex(opened(source, run.progress)), racks)
            exporter = Exporter(shard, evidence, subjects, readings, settle_s, tell, cores=True)
            with server.serving(exporter), suppress(KeyboardInterrupt):
                tell(f"Serving {server.url}. A reading in {evidence} is judged once it is unchanged for {settle_s} s.")
                if not server.host.is_loopback:
                    tell("Whoever can reach that address can read the names of devices and tenants.")
                watch(exporter, threading.Event())


@app.command()
def files(
    source: DesignPath,
    out: NewFolder,
    targets: Annotated[
        list[str] | None,
        typer.Option(
            "--target", metavar="HOST:PORT", help=f"An exporter; repeat for more. Default: {_LOOPBACK}:{_PORT}."
        ),
    ] = None,
    stale_after: Annotated[
        str, typer.Option(metavar="TIME", help="Evidence that is older raises an alert.")
    ] = "60 min",
    as_json: AsJson = False,
) -> None:
    """Write alert rules from the criteria, their tests, a scrape configuration and a Grafana dashboard."""
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli import summary
        from railwright.core.folder import new_folder
        from railwright.core.units import parse_seconds
        from railwright.operate.monitor.files import files as texts_of

        minutes = parsed("--stale-after", parse_seconds, stale_after) / 60
        if minutes.denominator > 1 or not 1 <= minutes <= _YEAR_MINUTES:
            raise refuse("--stale-after", "This cannot be used.", "Give whole minutes, from 1 min to 365 d.")
        design = opened(source, run.progress)
        texts = texts_of(design, targets or [f"{_LOOPBACK}:{_PORT}"], int(minutes))
        with new_folder(out):
            for name, text in texts.items():
                (out / name).write_bytes(text.encode())
        if as_json:
            run.show_json({"ok": True, **summary.about(design), "out": str(out), "files": list(texts)})
            return
        steps = (
            ("Test the rules", f"promtool test rules {out / 'rules-test.yaml'}"),
            ("Run Prometheus", f"prometheus --config.file {out / 'prometheus.yaml'}"),
            ("Import in Grafana", str(out / "dashboard.json")),
        )
        run.show(summary.heading(design), "", f"Wrote {count(len(texts), 'file')}.", "", summary.labelled(steps))
