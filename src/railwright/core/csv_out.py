"""Writing CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

_FORMULA = r"^[=+\-@\t\r]"


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write a table as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""

    def inert(column: str) -> pl.Expr:
        text = pl.col(column)
        return pl.when(text.str.contains(_FORMULA)).then("'" + text).otherwise(text).alias(column)

    # The formula characters all sort before the letters, and comparing is much faster than matching.
    texts = pl.col(pl.String)
    risky = table.select(texts.filter(texts < "A").str.contains(_FORMULA).any())
    with path.open("wb") as file:
        table.with_columns(inert(column.name) for column in risky if column.any()).write_csv(file)
