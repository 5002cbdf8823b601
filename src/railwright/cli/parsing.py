"""`parse`."""

import json
from pathlib import Path

import polars as pl
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from railwright.cli import summary
from railwright.cli.running import Run
from railwright.core.files import read_bytes, refuse_file
from railwright.core.text import count, listed, printable
from railwright.evidence import parsing

_MOST_ROWS, _MOST_COLUMNS = 200, 9


def parse(run: Run, file: Path) -> None:
    found = parsing.parsed(read_bytes(file, parsing.MOST_FILE_BYTES))
    if found.problem and not found.formats:
        raise refuse_file(file, found.problem, "The manual's page on evidence lists the formats.")
    tables = {table.name: parsing.frame(table, rows) for table, rows in found.rows.items()}
    notes = [found.problem] if found.problem else []
    if run.as_json:
        rows = {name: json.loads(table.write_json()) for name, table in tables.items()}
        run.show_json({"ok": True, "formats": found.formats, "tables": rows, "notes": notes})
        return
    parts: list[RenderableType] = [f"Format: {listed(found.formats)}" + ", with no rows" * (not tables), *notes]
    for name, table in tables.items():
        more = f", of which the first {_MOST_ROWS}; --json has all" * (table.height > _MOST_ROWS)
        parts += ["", Text(f"{name}: {count(table.height, 'row')}{more}", "bold"), *_shown(table.head(_MOST_ROWS))]
    run.show(*parts)


def _shown(table: pl.DataFrame) -> list[RenderableType]:
    known = table.select(column for column in table if column.count())
    if known.height == 1 or known.width > _MOST_COLUMNS:
        rows = (
            summary.labelled((name, _cell(cell)) for name, cell in row.items()) for row in known.iter_rows(named=True)
        )
        parts: list[RenderableType] = [part for row in rows for part in (Text(), row)]
        return parts[1:]
    shown = Table(*known.columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in shown.columns:
        column.overflow = "fold"
    for row in known.iter_rows():
        shown.add_row(*map(_cell, row))
    return [shown]


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return "unknown" if value is None else f"{value:.10g}" if isinstance(value, float) else printable(str(value))
