"""Parsed files of evidence as tables, in the form that is stored as Parquet and used again."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What the parsers made of some files. Every table is sorted by `number`, which stands for a file.

    A snapshot depends only on the files' content and the parsers' code. It holds no name, time or device, so those
    are always taken from the folder as it is now.
    """

    files: pl.DataFrame
    """Each file's `number`, `formats`, `problem` and `sha256`, and whether it `ends_mid_line` or is `cut_off`."""
    tables: dict[str, pl.DataFrame]
    """The parsers' rows by table name. A table without rows is absent."""

    @staticmethod
    def merged(parts: list["Snapshot"]) -> "Snapshot":
        """Joins snapshots of different files. It empties `parts`, so that only one table is held twice at a time."""
        files = _sorted([part.files for part in parts])
        pieces = defaultdict[str, list[pl.DataFrame]](list)
        while parts:
            for name, rows in parts.pop(0).tables.items():
                pieces[name].append(rows)
        return Snapshot(files, {name: _sorted(pieces.pop(name)) for name in sorted(pieces)})

    def without(self, numbers: Collection[int]) -> "Snapshot":
        """The snapshot of all other files."""
        left_out = pl.col("number").is_in(numbers)
        tables = {name: rows.remove(left_out) for name, rows in self.tables.items()}
        return Snapshot(self.files.remove(left_out), {name: rows for name, rows in tables.items() if rows.height})

    def between(self, first: int, last: int) -> "Snapshot":
        """The snapshot of the files from number `first` to `last`, without copying a row."""

        def sliced(rows: pl.DataFrame) -> pl.DataFrame:
            return rows[rows["number"].search_sorted(first, "left") : rows["number"].search_sorted(last, "right")]

        tables = {name: sliced(rows) for name, rows in self.tables.items()}
        return Snapshot(sliced(self.files), {name: rows for name, rows in tables.items() if rows.height})


def _sorted(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(pieces, rechunk=False)
    return rows.rechunk() if rows["number"].is_sorted() else rows.sort("number", maintain_order=True)
