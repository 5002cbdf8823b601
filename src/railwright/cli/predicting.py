"""What the commands that predict share: reading quantities, and showing the answer."""

import json
from collections.abc import Callable
from pathlib import Path

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from railwright.cli import summary
from railwright.cli.running import Run, status_of
from railwright.core.errors import refuse
from railwright.core.text import number
from railwright.model.design.model import Design
from railwright.outputs.drawings.svg import is_ours
from railwright.outputs.reports.predictions import Prediction
from railwright.outputs.reports.report_tables import ReportTable


def show(run: Run, design: Design | None, prediction: Prediction, plot: Path | None) -> None:
    if plot:
        draw(prediction.chart, plot)
    run.status = status_of(prediction.findings)
    if run.as_json:
        about = summary.about(design) if design else {}
        findings = [finding.as_dict() for finding in prediction.findings]
        answer = {"ok": not run.status, **about, **prediction.figures}
        json.dumps(answer, allow_nan=False)  # Other parsers refuse Infinity.
        run.show_json(answer | {"findings": findings, "assumptions": prediction.assumptions})
        return
    parts: list[RenderableType] = [summary.heading(design), ""] if design else []
    parts += [prediction.text, ""] * bool(prediction.text)
    parts += [summary.labelled(prediction.facts.items()), ""] * bool(prediction.facts)
    for exhibit in prediction.exhibits:
        parts += [Text(exhibit.title, "bold"), table(exhibit)]
        if exhibit.note:
            parts += [Text(exhibit.note, "dim"), ""]
    assumed = (("Assumes" * (not row), Text(words, "dim")) for row, words in enumerate(prediction.assumptions))
    run.show(*parts, *summary.findings(prediction.findings), summary.labelled(assumed), *[f"Drew {plot}"] * bool(plot))


def table(exhibit: ReportTable) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading, kind in exhibit.table.schema.items():
        shown.add_column(heading, justify="right" if kind.is_numeric() else "left", overflow="fold")
    for row in exhibit.table.iter_rows():
        shown.add_row(*(number(cell, 3) if isinstance(cell, int | float) else cell or "-" for cell in row))
    return shown


def draw(chart: Callable[[], str], path: Path) -> None:
    if path.suffix.lower() != ".svg":
        raise refuse("--plot", f"Plots are SVG, but the name is {path.name}.", "End it with .svg.")
    if path.exists() and not is_ours(path):
        raise refuse("--plot", f"{path} exists, and is no plot of Railwright's.", "Choose another name.")
    path.write_text(chart(), encoding="utf-8")
