"""Turns the rows and columns that parsers yield into DataFrames."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from railwright.model.observations.format import Columns, Row, Table

_MISFIT = (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)
"""What Polars raises for a value that its column cannot hold."""


def numbered_frame(table: Table, pieces: Sequence[Row | Columns], numbers: Sequence[int]) -> pl.DataFrame:
    """The rows of all pieces, in order. A value that its column cannot hold, or that is not finite, is unknown.

    `numbers` gives the number of each piece's file, and becomes the last column, `number`.
    """
    rows = _from_rows(table, [piece.shared if isinstance(piece, Columns) else piece for piece in pieces])
    rows = rows.hstack([pl.Series("number", numbers, pl.Int64)])
    if Columns in set(map(type, pieces)):
        rows = _expanded(rows, pieces)
    if all(math.isfinite(column.sum()) for column in rows.get_columns() if column.dtype == pl.Float64):
        return rows
    reals = pl.col(pl.Float64)
    return rows.with_columns(pl.when(reals.is_finite()).then(reals))


def _from_rows(table: Table, rows: list[Row]) -> pl.DataFrame:
    try:
        return pl.from_dicts(rows, table.schema)
    except _MISFIT:
        return pl.DataFrame(
            [_series(name, [row.get(name) for row in rows], kind) for name, kind in table.schema.items()]
        )


def _expanded(rows: pl.DataFrame, pieces: Sequence[Row | Columns]) -> pl.DataFrame:
    """Repeats the one row that each piece has so far, and fills in the values that differ between its rows."""
    blocks = [piece if isinstance(piece, Columns) else Columns(piece, {}) for piece in pieces]
    heights = [block.height if block.values else 1 for block in blocks]
    columns = []
    for name in {name for block in blocks for name in block.values}:
        values: list[Any] = []
        for block, height in zip(blocks, heights, strict=True):
            values += block.values.get(name) or [block.shared.get(name)] * height
        columns.append(_series(name, values, rows.schema[name]))
    return rows[np.repeat(np.arange(rows.height), heights)].with_columns(columns)


def _series(name: str, values: list[Any], kind: pl.DataType) -> pl.Series:
    try:
        return pl.Series(name, values, kind)
    except _MISFIT:
        return pl.Series(name, [value if _fits(value, kind) else None for value in values], kind)


def _fits(value: object, kind: pl.DataType) -> bool:
    try:
        pl.Series([value], dtype=kind)
    except _MISFIT:
        return False
    return True
