"""From a table's columns to the arrays that bandwidths and predictions are worked out on."""

import numpy as np
import polars as pl

from railwright.core.arrays import Ints, Reals


def ints(column: pl.Series) -> Ints:
    return column.to_numpy().astype(np.int64)


def reals(column: pl.Series) -> Reals:
    return column.to_numpy().astype(np.float64)


def places_in(names: pl.Series, column: pl.Series, absent: int | None = None) -> Ints:
    """Each value's place among `names`. With `absent`, that stands for one which is empty or not among them."""
    places = column.cast(pl.Enum(names), strict=absent is None).to_physical().cast(pl.Int64)
    return ints(places if absent is None else places.fill_null(absent))


def dense(table: pl.DataFrame, *columns: str | pl.Expr) -> Ints:
    """Numbers the different values from 0."""
    return ints(table.select(pl.struct(*columns).rank("dense") - 1).to_series())
