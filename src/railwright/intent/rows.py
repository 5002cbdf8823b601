"""Fast conversion of table rows to Python values."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

_ROWS_AT_ONCE = 50_000


def streamed(rows: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Yield a table's rows as tuples, several times faster than `iter_rows`."""
    for part in rows.iter_slices(_ROWS_AT_ONCE):
        yield from zip(*(column.to_list() for column in part), strict=True)


def grouped(rows: pl.DataFrame, key: str = "device") -> dict[str, list[Any]]:
    """Group the rows by `key`. Each row is a tuple of the other columns, or a plain value if there is only one."""
    groups: dict[str, list[Any]] = defaultdict(list)
    rest = rows.drop(key)
    for name, row in zip(rows[key].to_list(), streamed(rest) if rest.width > 1 else rest.to_series(), strict=True):
        groups[name].append(row)
    return groups
