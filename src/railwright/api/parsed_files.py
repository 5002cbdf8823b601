"""Parsing one file of evidence, to see what Railwright reads in it."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from railwright.api.arguments import FilePath
from railwright.api.results import Json, row_dicts
from railwright.core.files import read_bytes, refuse_file
from railwright.evidence import parsing


@dataclass(frozen=True, eq=False)
class ParsedFile:
    """What one file says. Public: `ok`, `formats`, `notes`, and `tables`, whose names and columns may change."""

    formats: tuple[str, ...]
    tables: dict[str, pl.DataFrame]
    notes: tuple[str, ...]
    ok = True

    def as_dict(self) -> Json:
        tables = {name: row_dicts(table) for name, table in self.tables.items()}
        return {"ok": self.ok, "formats": list(self.formats), "tables": tables, "notes": list(self.notes)}


def parse(file: FilePath) -> ParsedFile:
    """Parses the saved output of one command. Its format is recognized from its content."""
    content = parsing.parsed(read_bytes(Path(file), parsing.MOST_FILE_BYTES))
    if content.problem and not content.formats:
        raise refuse_file(Path(file), content.problem, "The manual's page on evidence lists the formats.")
    tables = {table.name: parsing.frame(table, rows) for table, rows in content.rows.items()}
    return ParsedFile(tuple(content.formats), tables, (content.problem,) if content.problem else ())
