"""Conversion of table columns to the NumPy arrays that bandwidth figures and predictions are computed on."""

import numpy as np
import polars as pl

from railwright.core.arrays import Ints, Reals


def ints(column: pl.Series) -> Ints:
    return column.to_numpy().astype(np.int64)


def reals(column: pl.Series) -> Reals:
    return column.to_numpy().astype(np.float64)


def places_in(names: pl.Series, column: pl.Series, absent: int | None = None) -> Ints:
    """Return each value's index in `names`. If `absent` is given, it replaces values that are null or not found."""
    places = column.cast(pl.Enum(names), strict=absent is None).to_physical().cast(pl.Int64)
    return ints(places if absent is None else places.fill_null(absent))


def dense(table: pl.DataFrame, *columns: str | pl.Expr) -> Ints:
    """Number the distinct values of the columns from 0, and return each row's number."""
    return ints(table.select(pl.struct(*columns).rank("dense") - 1).to_series())
