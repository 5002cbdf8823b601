"""Readers for the sheets of rack positions and prices that cluster.yaml can name in place of a list."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from railwright.core.cells import numbers, whole_numbers
from railwright.core.errors import InputError, Problem
from railwright.core.files import refuse_file
from railwright.core.sheets import Layout, Sheet, read_sheets, refuse_all
from railwright.core.text import quoted
from railwright.model.spec.currencies import CODES, MARKS, common_currency
from railwright.model.spec.records import Price
from railwright.model.spec.site import Position

_TOTAL = re.compile(r"(?i)(^|\s)(sub[ -]?|grand)?totals?(\s|[:(]|$)|^\s*(sum|(zwischen|gesamt)?summe|gesamt):?\s*$")
_WEEKS = {"w": 1, "wks": 1, "week": 1, "weeks": 1, "days": 1 / 7, "months": 52 / 12}
_RENAME = "Rename the headings in the sheet."
_POSITIONS = Layout(
    {
        "rack": ("Rack", "Rack ID", "Cabinet"),
        "default_name": ("Default name",),
        "name": ("Site name", "Rack name", "Label"),
        "hall": ("Hall", "Room", "Data hall"),
        "row": ("Row",),
        "position": ("Position", "Pos", "Slot"),
        "x_m": ("X",),
        "y_m": ("Y",),
        "x_mm": ("X mm",),
        "y_mm": ("Y mm",),
    },
    [("rack", "row", "position"), ("rack", "x_m", "y_m"), ("rack", "name"), ("rack", "x_mm", "y_mm")],
    _RENAME,
)


def rack_positions(path: Path) -> list[dict[str, Any]]:
    def read(sheet: Sheet) -> pl.DataFrame:
        # In a racks.csv that Railwright wrote, `rack` is the site's name and `default_name` identifies the rack.
        is_renamed = pl.col("default_name").is_not_null() & (pl.col("default_name") != pl.col("rack"))
        row_number = (
            pl.col("row")
            .str.to_uppercase()
            .replace({letter: str(number) for number, letter in enumerate(ascii_uppercase, 1)})
        )
        sheet = replace(sheet, rows=sheet.rows.with_columns(row_number))
        return sheet.rows.select(
            *(whole_numbers(sheet, column, column) for column in ("hall", "row", "position")),
            *(
                numbers(sheet, f"{axis}_m", {"m": 1, "mm": 0.001}).fill_null(
                    numbers(sheet, f"{axis}_mm", {"mm": 1}) / 1000
                )
                for axis in "xy"
            ),
            rack=pl.coalesce("default_name", "rack"),
            name=pl.coalesce("name", pl.when(is_renamed).then("rack")),
        )

    return _validated_rows(read_sheets(path, _POSITIONS), read, Position, "rack")


def price_list(path: Path, currency: str) -> tuple[list[dict[str, Any]], str | None]:
    """Read a price sheet. Returns the prices, and their currency if the sheet names one.

    `currency` is the one in cluster.yaml, or empty.
    """

    def read(sheet: Sheet) -> pl.DataFrame:
        # Take the upper end of a lead time range. If the heading has no unit, only cells that name a unit count.
        lead = pl.coalesce(
            "lead_weeks", pl.when(pl.col("lead").str.contains(r"(?i)\d\s*(w|wks|weeks?|days|months)$")).then("lead")
        )
        sheet = replace(sheet, rows=sheet.rows.with_columns(lead.str.replace(r"^\d+\s*[-–]\s*", "")))
        is_item, units = ~pl.col("line").is_in(sheet.total_lines), dict.fromkeys(map(str.lower, MARKS), 1.0)
        items = replace(sheet, rows=sheet.rows.with_columns(pl.when(is_item).then(pl.col("price", "lead_weeks"))))
        try:  # A total such as 1,250,000 shows that the comma in 52,000 separates thousands.
            price = numbers(sheet, "price", units)
        except InputError:
            price = numbers(items, "price", units)
        return items.rows.select("part", numbers(items, "lead_weeks", _WEEKS), price=pl.when(is_item).then(price))

    sheets = read_sheets(path, _price_layout(currency))
    sheet_currency = common_currency(sheets, currency)
    return _validated_rows(sheets, read, Price, "part", optional="price"), sheet_currency


def _price_layout(currency: str) -> Layout:
    """Describe a price sheet's headings. If it has prices in several currencies, `currency` is preferred."""
    codes = [code for code in CODES if code == currency.upper()] + ["", *CODES]
    prices = (
        *(f"{words} {code}" for words in ("Unit price", "Unit cost") for code in codes),
        "Each",
        "Net price",
        *(f"Price {code}" for code in codes),
        "Cost",
        *(f"{words} {code}" for words in ("Unit price in", "Each", "Net price", "Price in", "Cost") for code in codes),
    )
    headings = {
        "part": ("Part", "Part number", "Part no", "PN", "SKU", "Model", "Item"),
        "price": tuple(heading.strip() for heading in prices),
        "currency": ("Currency",),
        "lead_weeks": ("Lead time weeks", "Weeks"),
        "lead": ("Lead time",),
    }
    return Layout(headings, [("part", "price")], _RENAME, is_total=lambda cell: bool(_TOTAL.search(cell)))


def _validated_rows(
    sheets: list[Sheet],
    read: Callable[[Sheet], pl.DataFrame],
    model: type[BaseModel],
    key: str,
    optional: str = "",
) -> list[dict[str, Any]]:
    """Read the sheets and validate each row against `model`. Rows without a value in `optional` are skipped."""
    rows_by_key: dict[str, tuple[int, dict[str, Any]]] = {}

    def problems(sheet: Sheet) -> Iterator[Problem]:
        for line, row in zip(sheet.rows["line"], read(sheet).iter_rows(named=True), strict=True):
            if optional and row[optional] is None:
                continue
            try:
                model.model_validate(row)
            except ValidationError as error:
                if not error.errors()[0]["loc"]:
                    yield sheet.problem(line, str(error.errors()[0]["ctx"]["error"]), "")
                    continue
                column = error.errors()[0]["loc"][0]
                cause = "is empty" if row[str(column)] is None else f"cannot be {quoted(row[str(column)])}"
                yield sheet.problem(line, f"The {column} {cause}.", "Correct it.")
                continue
            earlier_line, earlier_row = rows_by_key.setdefault(row[key].lower(), (line, row))
            if earlier_row != row:
                yield sheet.problem(line, f"{row[key]} is also on row {earlier_line}, with other values.", "Keep one.")

    refuse_all(problem for sheet in sheets for problem in problems(sheet))
    if not rows_by_key:
        raise refuse_file(sheets[0].path, "There is nothing below the headings.", "Check that it is the right file.")
    return [row for _, row in rows_by_key.values()]
