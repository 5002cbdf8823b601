"""Reading a table from a CSV or XLSX file as people really save it.

Separator and encoding are found from the content. Headings are matched whatever their case, spacing and punctuation,
below any title rows. Empty rows, rows of a single note, and repeated headings are passed over.
"""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import polars as pl

from railwright.core.errors import InputError, Problem
from railwright.core.files import decoded, read_bytes, refuse_file
from railwright.core.text import listed, quoted
from railwright.core.xlsx_parts import corner_beyond

MOST_BYTES = 500_000_000
MOST_UNPACKED_BYTES = 1_000_000_000
MOST_CELLS = 20_000_000
"""Calamine takes over 100 bytes for each that is filled."""
MOST_PROBLEMS = 20
_ROWS_ABOVE_HEADINGS = 50
_SEPARATORS = ",;\t|"
_NOTHING = r"(?i)^(|-+|#?n/a|n\.?a\.?|null|none|unknown|tb[dc]|\?+)$"
_DATE = "\ue000"
"""Marks a cell that the workbook holds as a date."""

Rows = Iterator[tuple[int, Sequence[str]]]


def plain(heading: object) -> str:
    return re.sub(r"[\W_]", "", str(heading).lower())


def printable(text: pl.Expr) -> pl.Expr:
    """Without colour codes and control characters, which have no place in a name and would reach the terminal."""
    return text.str.replace_all(r"\x1b\[[0-9;]*m", "").str.replace_all(r"\p{Cc}+", " ").str.strip_chars()


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of sheet may have."""

    headings: Mapping[str, Sequence[str]]
    """For each field, the headings that it goes by, the likeliest first."""
    needs: Sequence[Sequence[str]]
    """One of these sets of fields must be there. `also` stands for any further column."""
    how_to_map: str
    mapped: Mapping[str, str] = field(default_factory=dict)
    """The user's own heading for a field."""
    also: Callable[[str], bool] = lambda _: False
    """Further columns to keep, as `also <heading>`."""
    every_tab: bool = False
    """A tab with half of the headings is then a fault, not a tab of another kind."""
    is_total: Callable[[str], bool] | None = None
    """Whether a cell labels its row as a total. It counts in the first field's column, or where that is empty."""

    def find(self, cells: Sequence[str]) -> dict[str, int]:
        """The column of each field that this row has a heading for."""
        words, found = [plain(cell) for cell in cells], {}
        claimed = {plain(heading) for heading in self.mapped.values()}
        for name, known in self.headings.items():
            usual = [word for word in map(plain, (*known, name)) if word not in claimed]
            wanted = [plain(self.mapped[name])] if name in self.mapped else usual
            if word := next((word for word in wanted if word in words), None):
                found[name] = words.index(word)
        others = (place for place, cell in enumerate(cells) if place not in found.values() and self.also(cell))
        return found | {f"also {' '.join(cells[place].split())}": place for place in others}

    def missing(self, found: Mapping[str, int]) -> list[str]:
        there = {name.partition(" ")[0] for name in found}
        lacking = min(([name for name in names if name not in there] for names in self.needs), key=len)
        return lacking + [name for name in self.mapped if name not in found and name not in lacking]


@dataclass(frozen=True)
class Sheet:
    path: Path
    tab: str
    rows: pl.DataFrame
    """`line`, which is the row's number, and every field as text; null where it is empty or has no column.

    `section` is the nearest row of a single cell above.
    """
    skipped: tuple[str, ...] = ()
    """The workbook's other tabs: hidden, or without the headings."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """Each field's heading, as it is written."""
    heading_line: int = 0
    total_lines: tuple[int, ...] = ()
    """The rows that are labeled as totals."""

    @property
    def place(self) -> str:
        return f"{self.path} [{self.tab}]" if self.tab else str(self.path)

    def problem(self, row: int, message: str, fix: str) -> Problem:
        return Problem(message, fix, file=self.place, line=row)


def refuse_all(problems: Iterable[Problem]) -> None:
    """Raises if there are any, with the first few: one systematic fault can spoil every row."""
    first = list(islice(problems, MOST_PROBLEMS + 1))
    if len(first) > MOST_PROBLEMS:
        first[-1] = Problem("There are more faults.", "Mend these first.", file=first[-1].file)
    if first:
        raise InputError(*first)


def read_sheets(path: Path, layout: Layout) -> list[Sheet]:
    """Every visible tab that has the headings."""
    raw = read_bytes(path, MOST_BYTES)
    is_book = raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    sheets, misses, skipped = [], list[_Miss](), []
    for tab, rows in _tabs(raw, path) if is_book else _readings(decoded(raw, path), path):
        title, tried = "", []
        for line, cells in islice(rows, _ROWS_ABOVE_HEADINGS):
            found = layout.find(cells)
            if not (missing := layout.missing(found)):
                sheets.append(_sheet(Sheet(path, tab, pl.DataFrame()), layout, cells, found, line, title, rows))
                break
            title += " " + " ".join(cells)
            tried.append(_Miss(len(found), sum(cell != "" for cell in cells), tab, line, missing, cells))
        else:
            misses += tried
            skipped.append(tab)
        if sheets and not is_book:
            return sheets
    nearest = max(misses, key=lambda miss: miss[:2], default=None)
    if sheets and not (layout.every_tab and nearest and 2 * len(nearest.missing) <= len(layout.needs[0])):
        return [replace(sheet, skipped=tuple(skipped)) for sheet in sheets]
    if not nearest:
        raise refuse_file(path, "The file is empty.", "It needs a row of headings, and rows below it.")
    usual = {name: known[0] for name, known in layout.headings.items() if known} | dict(layout.mapped)
    wanted = listed(f"{name} ({quoted(usual[name])})" if name in usual else name for name in nearest.missing)
    seen = listed((quoted(cell) for cell in nearest.cells if cell != ""), most=10)
    message = f"No column is headed for {wanted}; this row has {seen or 'nothing'}."
    if not nearest.fields and len(misses) >= _ROWS_ABOVE_HEADINGS:
        message += f" Headings must be within the first {_ROWS_ABOVE_HEADINGS} rows."
    raise InputError(Sheet(path, nearest.tab, pl.DataFrame()).problem(nearest.line, message, layout.how_to_map))


class _Miss(NamedTuple):
    """A row that was tried as the headings."""

    fields: int
    filled: int
    tab: str
    line: int
    missing: list[str]
    cells: Sequence[str]


def _readings(text: str, path: Path) -> Iterator[tuple[str, Rows]]:
    """The text under each separator."""

    def rows(separator: str) -> Rows:
        reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 0
        try:
            for cells in reader:
                if reader.line_num > line + 1 and any(cell.count(separator) > 1 and "\n" in cell for cell in cells):
                    raise csv.Error
                yield line + 1, cells
                line = reader.line_num
        except csv.Error:
            if '"' not in text:
                message = f"A cell has more than the limit of {csv.field_size_limit():,} characters."
                raise refuse_file(path, message, "Is it the right file?", line + 1) from None
            raise refuse_file(
                path, "A quotation mark opens here and runs over other rows.", "Close it.", line + 1
            ) from None

    start = text[:20_000]
    return (("", rows(separator)) for separator in sorted(_SEPARATORS, key=start.count, reverse=True))


def _tabs(raw: bytes, path: Path) -> Iterator[tuple[str, Rows]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if raw.startswith(b"PK"):
            _refuse_large(zipfile.ZipFile(io.BytesIO(raw)), path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        for about in book.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible:
                yield about.name, iter(())
            elif (tab := book.get_sheet_by_name(about.name)).height:
                rows = ([cell if type(cell) is str else _text(cell) for cell in row] for row in tab.iter_rows())
                yield about.name, enumerate(rows, 1)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise refuse_file(path, "The workbook is damaged or has a password.", "Save it again, or as CSV.") from None


def _refuse_large(book: zipfile.ZipFile, path: Path) -> None:
    if sum(part.file_size for part in book.infolist()) > MOST_UNPACKED_BYTES:
        raise refuse_file(path, f"The workbook unpacks to more than {MOST_UNPACKED_BYTES:,} bytes.", "Save it as CSV.")
    if corner := corner_beyond(book, MOST_CELLS):
        message = f"A tab reaches to {corner}, which is more than the limit of {MOST_CELLS:,} cells."
        raise refuse_file(path, message, "Delete what lies far from the table, or save it as CSV.")


def _text(cell: object) -> str:
    if isinstance(cell, date | time | timedelta):
        return f"{_DATE}{cell}"
    if not isinstance(cell, float):
        return str(cell)
    text = f"{cell:.9f}".rstrip("0").rstrip(".")
    # A further zero shows that the point of 1.234 does not separate thousands.
    return f"{text}0" if len(text.partition(".")[2]) == 3 else text


def _cleaned(table: pl.DataFrame, headings: dict[str, str]) -> pl.DataFrame:
    """Cells as plain text or null, without the rows that are then empty or that repeat the headings."""
    cell = pl.exclude("line")
    # The apostrophe is what keeps a name from being a formula in our own sheets.
    table = table.with_columns(printable(cell).str.replace(r"^'([=+\-@])", "$1"))
    table = table.with_columns(pl.when(~cell.str.contains(_NOTHING)).then(cell).name.keep())
    again = (
        pl.nth(place).str.to_lowercase().eq_missing(heading.strip().lower())
        for place, heading in enumerate(islice(headings.values(), 2), 1)
    )
    return table.filter(~pl.all_horizontal(again), pl.any_horizontal(cell.is_not_null()))


def _sheet(
    sheet: Sheet, layout: Layout, headings: Sequence[str], found: dict[str, int], row: int, title: str, rows: Rows
) -> Sheet:
    words = [plain(cell) for cell in headings]
    if twice := [headings[place] for place in found.values() if words.count(words[place]) > 1]:
        raise InputError(sheet.problem(row, f"Two columns are headed {quoted(twice[0])}.", "Rename one."))
    width, places = len(headings), list(found.values())
    schema, lines, sections = dict.fromkeys(found, pl.String), list[int](), {0: title}
    total_lines = []

    def kept() -> Iterator[tuple[str, ...]]:
        wanted = itemgetter(*places)
        for number, cells in rows:
            if len(cells) > width and "".join(cells[width:]).strip():
                fix = "Put quotation marks round a cell that holds the separator."
                raise InputError(sheet.problem(number, f"This row has more than the {width} headed columns.", fix))
            if len(cells) - cells.count("") > 1:
                lines.append(number)
                if layout.is_total:
                    key = "".join(cells[places[0] : places[0] + 1]).strip()
                    if any(map(layout.is_total, [key] if key else cells)):
                        total_lines.append(number)
                yield wanted(cells if len(cells) >= width else [*cells, *[""] * width])
            elif note := "".join(cells).strip():
                sections[number] = note

    source = kept()
    batches = iter(lambda: list(islice(source, 20_000)), [])
    frames = [pl.DataFrame(dict(zip(found, zip(*batch, strict=True), strict=True)), schema) for batch in batches]
    table = pl.concat([pl.DataFrame(schema=schema), *frames], rechunk=True)
    own_headings = {name: headings[place] for name, place in found.items()}
    table = _cleaned(table.insert_column(0, pl.Series("line", lines, pl.Int64)), own_headings)
    absent = (pl.lit(None, pl.String).alias(name) for name in layout.headings if name not in found)
    dated = table.filter(pl.any_horizontal(pl.exclude("line").str.starts_with(_DATE)))["line"]
    message, fix = (
        "The spreadsheet has turned a cell of this row into a date.",
        "Format the column as text, and type it again.",
    )
    refuse_all(sheet.problem(line, message, fix) for line in dated)
    notes = pl.DataFrame({"line": list(sections), "section": list(sections.values())})
    table = table.with_columns(absent).join_asof(notes, on="line")
    return replace(sheet, rows=table, headings=own_headings, heading_line=row, total_lines=tuple(total_lines))
