"""Spelling tables as an XLSX file.

This takes as long as the rest of a small build, so it runs in a process of its own beside that. It therefore imports
nothing of Railwright's, and takes plain lists and dictionaries.
"""

import pickle
import subprocess
import sys
from datetime import datetime
from io import BytesIO
from typing import Any, TypedDict

_WIDEST, _WIDEST_HEADING, _LINE_POINTS = 90, 14, 15


class Column(TypedDict):
    heading: str
    kind: str
    """`text`, `whole`, `real`, or `plain` for a number that takes no separators."""
    longest: int
    values: list[Any]


class Table(TypedDict):
    title: str
    """Empty for a sheet's only table, which then gets a filter and frozen headings."""
    columns: list[Column]
    note: str


def spelled_apart(title: str, footer: str, sheets: dict[str, list[Table]]) -> bytes:
    try:
        work = pickle.dumps((title, footer, sheets))
        return subprocess.run([sys.executable, "-P", __file__], input=work, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):  # As in an embedded Python. Any real fault now shows itself.
        return spelled(title, footer, sheets)


def spelled(title: str, footer: str, sheets: dict[str, list[Table]]) -> bytes:
    from xlsxwriter import Workbook

    data = BytesIO()
    with Workbook(data, {"in_memory": True}) as book:
        # A fixed date, so that the same design gives the same bytes.
        book.set_properties({"title": title, "comments": footer, "created": datetime(2000, 1, 1)})
        writer = _Writer(book, footer)
        for name, tables in sheets.items():
            writer.sheet(name, tables)
    return data.getvalue()


class _Writer:
    def __init__(self, book: Any, footer: str) -> None:
        self.book, self.footer = book, footer
        heading = {"bold": True, "bg_color": "#1f4e8c", "font_color": "#ffffff", "text_wrap": True, "valign": "vcenter"}
        self.title = book.add_format({"bold": True, "font_size": 14})
        self.note = book.add_format({"italic": True, "font_color": "#5b6675"})
        self.heading = {False: book.add_format(heading), True: book.add_format(heading | {"align": "center"})}
        self.wrapped = book.add_format({"text_wrap": True})
        self.numbers = {
            "whole": book.add_format({"num_format": "#,##0"}),
            "real": book.add_format({"num_format": "#,##0.0###"}),
        }

    def sheet(self, name: str, tables: list[Table]) -> None:
        sheet = self.book.add_worksheet(name)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer(f"&L{self.footer}&C&A&RPage &P of &N")
        widths: dict[int, int] = {}
        row = 0
        for table in tables:
            columns, height = table["columns"], len(table["columns"][0]["values"])
            if table["title"]:
                sheet.write_string(row, 0, table["title"], self.title)
                row += 1
            else:
                sheet.freeze_panes(1, 1)
                sheet.repeat_rows(0)
                sheet.autofilter(0, 0, height, len(columns) - 1)
            for place, column in enumerate(columns):
                widths[place] = max(widths.get(place, 0), self._column(sheet, row, place, column))
            _make_room(sheet, row, columns)
            row += height + 2
            if table["note"]:
                sheet.write_string(row, 0, table["note"], self.note)
                row += 2
        for place, width in widths.items():
            sheet.set_column(place, place, width)

    def _column(self, sheet: Any, row: int, place: int, column: Column) -> int:
        """Writes each value as its own type, so that no text can become a formula or a link. Returns the width."""
        numeric, longest = column["kind"] != "text", column["longest"]
        sheet.write_string(row, place, column["heading"], self.heading[numeric])
        # Most cells need no style, and are written faster without one.
        if numeric:
            style, write = self.numbers.get(column["kind"]) if longest > 3 else None, sheet.write_number
        else:
            style, write = self.wrapped if longest > _WIDEST else None, sheet.write_string
        for offset, value in enumerate(column["values"], row + 1):
            if value is not None and value != "":
                write(offset, place, value, style)
        return min(_WIDEST, max(longest + 2 + 2 * numeric, min(len(column["heading"]), _WIDEST_HEADING) + 4))


def _make_room(sheet: Any, row: int, columns: list[Column]) -> None:
    """Not every spreadsheet program makes a row as high as its wrapped text."""
    if any(len(column["heading"]) > _WIDEST_HEADING for column in columns):
        sheet.set_row(row, 3 * _LINE_POINTS)
    wrapped = [column["values"] for column in columns if column["longest"] > _WIDEST]
    for offset, cells in enumerate(zip(*wrapped, strict=True), row + 1):
        sheet.set_row(offset, (1 + max(len(cell or "") for cell in cells) // (_WIDEST - 5)) * _LINE_POINTS)


if __name__ == "__main__":
    import gc

    gc.disable()
    sys.stdout.buffer.write(spelled(*pickle.load(sys.stdin.buffer)))
