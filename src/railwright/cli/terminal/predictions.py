"""The layout of `simulate` and `compare`."""

from pathlib import Path

from rich.text import Text

from railwright import api
from railwright.cli.terminal.common import (
    Layout,
    finding_list,
    heading,
    labeled,
    table,
    under_label,
)


def prediction(result: "api.Prediction", plot: Path | None) -> Layout:
    if result.design:
        yield from (heading(result.design), "")
    if result.text:
        yield from (result.text, "")
    if result.facts:
        yield from (labeled(result.facts.items()), "")
    for report_table in result.tables:
        yield from (Text(report_table.title, "bold"), table(report_table.table))
        if report_table.note:
            yield from (Text(report_table.note, "dim"), "")
    yield from finding_list(result.findings)
    yield labeled(under_label("Assumes", result.assumptions))
    if plot:
        yield f"Drew {plot}"
