"""The layouts of `collect`, `parse` and `synthesize`."""

import polars as pl
from rich import box
from rich.table import Table
from rich.text import Text

from railwright import api
from railwright.cli.terminal.common import Layout, finding_list, heading, labeled
from railwright.core.text import count, listed, printable

_MOST_ROWS, _MOST_COLUMNS = 200, 9


def collection(result: "api.Collection") -> Layout:
    outcome = result.outcome
    yield from (heading(result.design), "")
    yield from finding_list(result.findings)
    summary = f"Asked {count(outcome.devices, 'device')}, and read {count(outcome.read, 'file')} into {result.out}"
    yield f"{summary}, which had {outcome.kept:,} already." if outcome.kept else f"{summary}."
    if outcome.missing:
        missing = f"{count(outcome.missing, 'file')} of {count(outcome.incomplete, 'device')}"
        yield f"Missing: {missing}, listed in {result.log}. --retry reads only those."
    else:
        yield "Nothing is missing."


def synthetic_evidence(result: "api.SyntheticEvidence", readings: int) -> Layout:
    if result.planted:
        yield from (labeled((planted.fault, planted.message) for planted in result.planted), "")
    files = count(result.file_count, "file")
    yield f"Wrote {files} of synthetic evidence to {result.out}, in {count(readings, 'reading')}."


def parsed_file(result: "api.ParsedFile") -> Layout:
    formats = f"Format: {listed(result.formats)}"
    yield formats if result.tables else f"{formats}, with no rows"
    yield from result.notes
    for name, rows in result.tables.items():
        title = f"{name}: {count(rows.height, 'row')}"
        if rows.height > _MOST_ROWS:
            title += f", of which the first {_MOST_ROWS}; --json has all"
        yield from ("", Text(title, "bold"))
        yield from _parsed_rows(rows.head(_MOST_ROWS))


def _parsed_rows(rows: pl.DataFrame) -> Layout:
    """Leaves out empty columns. A single row, or a wide table, is shown as a block of labeled lines for each row."""
    rows = rows.select(column for column in rows if column.count())
    if rows.height == 1 or rows.width > _MOST_COLUMNS:
        for position, row in enumerate(rows.iter_rows(named=True)):
            if position:
                yield ""
            yield labeled((name, _cell(value)) for name, value in row.items())
        return
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in rows.columns:
        grid.add_column(name, overflow="fold")
    for values in rows.iter_rows():
        grid.add_row(*map(_cell, values))
    yield grid


def _cell(value: object) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return f"{value:.10g}" if isinstance(value, float) else printable(str(value))
