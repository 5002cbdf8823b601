"""Numbers in a sheet's cells, in whichever way its author writes them."""

import re
from collections.abc import Iterator, Mapping

import polars as pl

from railwright.core.errors import Problem
from railwright.core.sheets import Sheet, refuse_all
from railwright.core.text import quoted

_WITH_POINT = re.compile(r"-?(?:\d{1,12}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.\d{1,12})?|-?\.\d{1,12}", re.ASCII)
_WITH_COMMA = re.compile(r"-?(?:\d{1,12}|[1-9]\d{0,2}(?:\.\d{3}){1,3})(?:,\d{1,12})?", re.ASCII)
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d{1,15})?[eE][+-]?0?\d", re.ASCII)
_PARTS = re.compile(r"([^\d.,-]*)([\d.,-]+)([^\d]*)")


def numbers(sheet: Sheet, column: str, units: Mapping[str, float] | None = None, like: str = "12.5") -> pl.Series:
    """A column as numbers. `units` gives the words that may stand beside one, in lower case, each with its factor.

    `1,234` is read with the decimal mark that the column's other cells use. If they show none, it is refused.
    """
    factors = {"": 1.0, **(units or {})}
    cells = (
        sheet.rows.drop_nulls(column).unique(column, keep="first", maintain_order=True).select(column, "line").rows()
    )
    candidates_by_text = {text: _candidates(text, factors) for text, _ in cells}
    decimal_marks = {mark for candidates in candidates_by_text.values() if len(candidates) == 1 for mark in candidates}

    def possible_values(text: str) -> set[float]:
        candidates = candidates_by_text[text]
        return {
            value
            for mark, value in candidates.items()
            if len(candidates) == 1 or len(decimal_marks) != 1 or mark in decimal_marks
        }

    def problems() -> Iterator[Problem]:
        for text, row in cells:
            if not (values := possible_values(text)):
                yield sheet.problem(
                    row, f"The {column} {quoted(text)} is not a number that we can read.", f"Write it like {like}."
                )
            elif len(values) > 1:
                message = f"The {column} {quoted(text)} could be {min(values):g} or {max(values):g}."
                yield sheet.problem(
                    row, message, "Write it without a thousands separator, or with two or four decimals."
                )

    refuse_all(problems())
    return sheet.rows[column].replace_strict(
        {text: possible_values(text).pop() for text in candidates_by_text}, default=None, return_dtype=pl.Float64
    )


def whole_numbers(sheet: Sheet, column: str, *words: str) -> pl.Series:
    """A column as whole numbers. `words` may stand beside the number, as in `U11` or `Tray 3`."""
    values = numbers(sheet, column, dict.fromkeys(words, 1.0), like="12")
    invalid = sheet.rows.filter((values != values.round()) | (values < 0)).select(column, "line").rows()
    refuse_all(
        sheet.problem(row, f"The {column} {quoted(text)} is not a whole number.", "Write it like 12.")
        for text, row in invalid
    )
    return values.cast(pl.Int64)


def _candidates(text: str, factors: Mapping[str, float]) -> dict[str, float]:
    """The value that a cell would have under each decimal mark that fits it."""
    if _SCIENTIFIC.fullmatch(text):
        return {"," if "," in text else ".": float(text.replace(",", "."))}
    match = _PARTS.fullmatch(re.sub(r"[\s'’]", "", text))
    if not match or (factor := factors.get((match[1] + match[3]).lower())) is None:
        return {}
    digits, candidates = match[2], {}
    if _WITH_POINT.fullmatch(digits):
        candidates["."] = float(digits.replace(",", "")) * factor
    if _WITH_COMMA.fullmatch(digits):
        candidates[","] = float(digits.replace(".", "").replace(",", ".")) * factor
    return candidates
