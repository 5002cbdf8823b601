"""Writes report tables as an XLSX file."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from io import BytesIO
from typing import Any

import polars as pl

from railwright.outputs.reports.report_tables import ReportTable

_MAX_WIDTH, _MAX_HEADING_WIDTH, _LINE_POINTS = 90, 14, 15
_IDENTIFIER_COLUMNS = ("asn", "VLAN")
"""Numbers that take no thousands separator."""


def to_xlsx(title: str, footer: str, sheets: Mapping[str, Sequence[ReportTable]]) -> bytes:
    """A table without a title must be alone on its sheet, and gets a filter and frozen headings."""
    from xlsxwriter import Workbook

    data = BytesIO()
    with Workbook(data, {"in_memory": True}) as book:
        # A fixed date, so that the same design gives the same bytes.
        book.set_properties({"title": title, "comments": footer, "created": datetime(2000, 1, 1)})
        writer = _Writer(book, footer)
        for name, tables in sheets.items():
            writer.add_sheet(name, tables)
    return data.getvalue()


class _Writer:
    def __init__(self, book: Any, footer: str) -> None:
        self.book, self.footer = book, footer
        heading = {"bold": True, "bg_color": "#1f4e8c", "font_color": "#ffffff", "text_wrap": True, "valign": "vcenter"}
        self.title = book.add_format({"bold": True, "font_size": 14})
        self.note = book.add_format({"italic": True, "font_color": "#5b6675"})
        self.text_heading = book.add_format(heading)
        self.number_heading = book.add_format(heading | {"align": "center"})
        self.wrapped = book.add_format({"text_wrap": True})
        self.integer = book.add_format({"num_format": "#,##0"})
        self.decimal = book.add_format({"num_format": "#,##0.0###"})

    def add_sheet(self, name: str, tables: Sequence[ReportTable]) -> None:
        sheet = self.book.add_worksheet(name)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer(f"&L{self.footer}&C&A&RPage &P of &N")
        widths: dict[int, int] = {}
        row = 0
        for report in tables:
            table = report.table
            if report.title:
                sheet.write_string(row, 0, report.title, self.title)
                row += 1
            else:
                sheet.freeze_panes(1, 1)
                sheet.repeat_rows(0)
                sheet.autofilter(0, 0, table.height, table.width - 1)
            for index, column in enumerate(table):
                widths[index] = max(widths.get(index, 0), self._write_column(sheet, row, index, column))
            _set_row_heights(sheet, row, table)
            row += table.height + 2
            if report.note:
                sheet.write_string(row, 0, report.note, self.note)
                row += 2
        for index, width in widths.items():
            sheet.set_column(index, index, width)

    def _write_column(self, sheet: Any, top: int, index: int, column: pl.Series) -> int:
        """Writes each value as its own type, so that no text can become a formula or a link. Returns the width."""
        longest = _longest_cell(column)
        if column.dtype.is_numeric():
            heading, write, padding = self.number_heading, sheet.write_number, 4
            style = self.decimal if column.dtype.is_float() else self.integer
            if longest <= 3 or column.name in _IDENTIFIER_COLUMNS:
                style = None
        else:
            heading, write, padding = self.text_heading, sheet.write_string, 2
            style = self.wrapped if longest > _MAX_WIDTH else None
            column = column.cast(pl.String)
        sheet.write_string(top, index, column.name, heading)
        for row, value in enumerate(column.to_list(), top + 1):
            if value is not None and value != "":
                write(row, index, value, style)
        return min(_MAX_WIDTH, max(longest + padding, min(len(column.name), _MAX_HEADING_WIDTH) + 4))


def _longest_cell(column: pl.Series) -> int:
    return int(column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max(initial=0))


def _set_row_heights(sheet: Any, top: int, table: pl.DataFrame) -> None:
    """Not every spreadsheet program makes a row as high as its wrapped text."""
    if any(len(heading) > _MAX_HEADING_WIDTH for heading in table.columns):
        sheet.set_row(top, 3 * _LINE_POINTS)
    wrapped = [column.cast(pl.String) for column in table if _longest_cell(column) > _MAX_WIDTH]
    for row, cells in enumerate(zip(*wrapped, strict=True), top + 1):
        sheet.set_row(row, (1 + max(len(cell or "") for cell in cells) // (_MAX_WIDTH - 5)) * _LINE_POINTS)
