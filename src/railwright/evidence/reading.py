"""Readings in time order, as tables that say where each row came from."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

import polars as pl

from railwright.core.files import refuse_file
from railwright.core.parallel import mapped
from railwright.core.progress import Progress, silent
from railwright.core.text import count
from railwright.core.units import ceil_div
from railwright.evidence import archives, known_tables, parsing
from railwright.evidence.folders import SYNTHETIC, Reading, files_of, readings_in
from railwright.model.design.tables import look_up
from railwright.model.observations.format import Table

_LEAST_FILES_AT_ONCE, _MOST_BATCHES = 500, 129
"""Each batch pays for a frame of every table. The first is read alone, and the rest divide evenly among the cores."""
_NUMBERS_OF_A_READING = 1 << 32
_ORIGIN = ("reading", "taken", "device", "run", "file")


@dataclass(frozen=True, eq=False)
class Evidence:
    readings: tuple[Reading, ...]
    files: pl.DataFrame
    """`reading` (from 0), `taken`, `device`, `port`, `run`, `file`, its `formats`, its `problem` if it has one, and
    whether it `ends_mid_line`, is `cut_off`, and is `current`."""
    _tables: dict[str, pl.DataFrame]
    """The parsers' rows, each with its file's `number`. Admission marks those that are `current`."""

    @property
    def synthetic(self) -> bool:
        return any(reading.synthetic for reading in self.readings)

    @property
    def digest(self) -> str:
        """Of every file's name and content, and the times. It is the same for a folder and an archive of it."""
        lines = self.files.select("reading", pl.col("taken").dt.epoch("s"), "name", "sha256").write_csv()
        return sha256(lines.encode()).hexdigest()

    def only(self, reading: int) -> "Evidence":
        files = self.files.filter(reading=reading).with_columns(reading=pl.lit(0, pl.Int64), file="name")
        own = pl.col("number").is_in(files["number"].implode())
        number = pl.col("number") % _NUMBERS_OF_A_READING
        tables = {name: rows.filter(own).with_columns(number) for name, rows in self._tables.items()}
        return Evidence((self.readings[reading],), files.with_columns(number), tables)

    def unpacked(self) -> dict[str, pl.DataFrame]:
        """All that `packed` needs, to be stored."""
        return {"files": self.files} | {name: rows.drop("current", strict=False) for name, rows in self._tables.items()}

    @staticmethod
    def packed(reading: Reading, tables: dict[str, pl.DataFrame]) -> "Evidence":
        files = tables["files"].with_columns(current=True, cut_off=False)
        return Evidence((reading,), files, {name: rows for name, rows in tables.items() if name != "files"})

    @staticmethod
    def joined(singles: Sequence["Evidence"]) -> "Evidence":
        """Of one reading each."""
        parts = defaultdict[str, list[pl.DataFrame]](list)
        for place, one in enumerate(singles):
            for name, rows in one.unpacked().items():
                own = rows.with_columns(pl.col("number") + place * _NUMBERS_OF_A_READING)
                if name == "files":
                    own = own.with_columns(
                        reading=pl.lit(place, pl.Int64), file=f"{one.readings[0].name}/" + pl.col("name")
                    )
                parts[name].append(own)
        tables = {name: pl.concat(rows, how="diagonal_relaxed") for name, rows in parts.items()}
        return Evidence(tuple(one.readings[0] for one in singles), tables.pop("files"), tables)

    def table(self, table: Table) -> pl.DataFrame:
        """The current rows, each with its `reading`, `taken`, `device`, `run` and `file`.

        A `port` that the output does not name is its folder's.
        """
        rows = self.raw(table)
        return self._with_origin(table, rows.filter("current")).drop("current")

    def history(self, table: Table) -> pl.DataFrame:
        """The rows of every reading, for counters and trends. Only those that are `current` may let an item pass."""
        return self._with_origin(table, self.raw(table))

    def raw(self, table: Table) -> pl.DataFrame:
        """The parsers' rows with their file's `number`, and whether they are `current`."""
        rows = self._tables.get(table.name)
        rows = parsing.frame(table, [], number=pl.Int64) if rows is None else rows
        return rows if "current" in rows.columns else rows.with_columns(current=pl.lit(True))

    def with_rows(self, tables: dict[str, pl.DataFrame]) -> "Evidence":
        """The same files, with other raw rows for the named tables."""
        return replace(self, _tables=self._tables | tables)

    @property
    def tables(self) -> list[Table]:
        """Those that were asked for, and that some file gave."""
        return [table for table in known_tables() if table.name in self._tables]

    def _with_origin(self, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        rows = look_up(rows, self.files.select("number", *_ORIGIN, folder="port"), "number")
        if "port" in table.columns:
            rows = rows.with_columns(port=pl.coalesce("port", "folder"))
        return rows.select(*_ORIGIN, "current", *table.columns)

    def outside_drills(self) -> "Evidence":
        """What was measured while a part was down on purpose says nothing of the cluster as it stands."""
        # The test plan names each drill's folder so, which tells one whose log is lost.
        of_a_drill = pl.col("formats").list.contains("drill-log") | pl.col("run").str.starts_with("drill-")
        drills = self.files.filter(of_a_drill).drop_nulls("run")
        others = self.files.join(drills, on=["reading", "run"], how="anti")
        return self.of_files(others["number"]) if drills.height else self

    def of_files(self, numbers: pl.Series) -> "Evidence":
        """The files with these numbers."""
        return self.without_files(self.files["number"].filter(~self.files["number"].is_in(numbers.implode())))

    def without_files(self, numbers: pl.Series) -> "Evidence":
        """The files that have none of these numbers. A table that loses no row is shared, not copied."""
        if numbers.is_empty():
            return self
        lost = pl.col("number").is_in(numbers.implode())
        tables = {
            name: rows.remove(lost) if rows.select(lost.any()).item() else rows for name, rows in self._tables.items()
        }
        return Evidence(self.readings, self.files.remove(lost), tables)


def read_evidence(
    paths: Sequence[Path],
    tables: Collection[Table],
    is_device: Callable[[str], object],
    progress: Progress = silent,
    cores: bool = False,
    beside: Callable[[dict[Path, str]], object] | None = None,
    only: Callable[[str], bool] = lambda device: True,
) -> Evidence:
    """`cores` starts other processes, which only a program that guards its `__main__` may do.

    `beside` is given the folders and their names while archives are still unpacked, to read what lies at their top.
    """
    with ExitStack() as scratch:
        readings, tops = list[Reading](), {}
        for path in paths:
            if not path.exists():
                raise refuse_file(path, "There is no such folder.", "Check the path.")
            folder = path
            if not path.is_dir():
                progress(f"Unpacking {path.name}")
                archives.unpack(path, folder := Path(scratch.enter_context(tempfile.TemporaryDirectory())))
            readings += readings_in(folder, str(path), is_device)
            tops[folder] = str(path)
        if beside:
            beside(tops | {reading.folder: reading.name for reading in readings})
        readings = _each_once(readings)
        _in_order(readings)
        files, paths_of_files = _listed(readings, only)
        progress(f"Reading {count(files.height, 'file')}")
        said, parts = _parsed(paths_of_files, tables, cores)
    within = pl.col("reading").replace_strict(dict(enumerate(f"{r.name}/" for r in readings)), return_dtype=pl.String)
    about = said.hstack(files).with_columns(file=within + pl.col("name") if len(readings) > 1 else "name", current=True)
    made_up = set(about.filter(pl.col("name").str.contains(f"/{SYNTHETIC}[^/]*$"))["reading"])
    readings = [replace(r, synthetic=r.synthetic or place in made_up) for place, r in enumerate(readings)]
    # A table's parts are freed before the next is sorted.
    found = {name: pl.concat(parts.pop(name)).sort("number", maintain_order=True) for name in list(parts)}
    return Evidence(tuple(readings), about, found)


def _listed(readings: Sequence[Reading], only: Callable[[str], bool]) -> tuple[pl.DataFrame, list[str]]:
    """Whose each file is, and its path."""

    def text(value: str | None) -> str | None:
        return value if not value or value.isascii() else value.encode(errors="replace").decode()

    rows, paths = [], []
    for place, reading in enumerate(readings):
        for file in files_of(reading):
            if file.device is None or only(file.device):
                rows.append((place, file.taken, text(file.device), text(file.port), text(file.run), text(file.name)))
                paths.append(file.path)
    schema = {"reading": pl.Int64(), "taken": pl.Datetime("us", "UTC")} | dict.fromkeys(
        ("device", "port", "run", "name"), pl.String()
    )
    return pl.DataFrame(rows, pl.Schema(schema), orient="row"), paths


def _parsed(
    paths: Sequence[str], tables: Collection[Table], cores: bool
) -> tuple[pl.DataFrame, dict[str, list[pl.DataFrame]]]:
    """What each file is, in their order, and the parts of each table."""
    numbered, batches = list(enumerate(paths)), min(ceil_div(len(paths), _LEAST_FILES_AT_ONCE) or 1, _MOST_BATCHES)
    # Dealt in turn, so that the first batch tells how long the others will take.
    work, hands = partial(parsing.batch, {one.name for one in tables}), [numbered[n::batches] for n in range(batches)]
    done = mapped(work, hands) if cores else list(map(work, hands))
    if cut_off := _cut_mid_line(pl.concat(about for about, _ in done)):
        whole = ~pl.col("number").is_in(cut_off)
        done = [(about.filter(whole), {name: rows.filter(whole) for name, rows in by.items()}) for about, by in done]
        done.append(work([(number, paths[number]) for number in cut_off], cut_off=True))
    parts = defaultdict[str, list[pl.DataFrame]](list)
    for _, found in done:
        for name, rows in found.items():
            parts[name].append(rows)
    return pl.concat(about for about, _ in done).sort("number"), parts


def _cut_mid_line(files: pl.DataFrame) -> list[int]:
    """The files that end in the middle of a line, although at least half of those in their format do not.

    Output that is pasted into an editor often lacks its last line end. Then the files beside it lack theirs too.
    """
    if not files["ends_mid_line"].any():
        return []
    by_format = files.select("number", "formats", "ends_mid_line").explode("formats").drop_nulls("formats")
    unusual = pl.col("ends_mid_line") & (pl.col("ends_mid_line").mean().over("formats") <= 0.5)
    return by_format.filter(unusual)["number"].unique().sort().to_list()


def _each_once(readings: list[Reading]) -> list[Reading]:
    """A folder that is named twice, or also as part of another, is one reading."""
    by_place: dict[Path, Reading] = {}
    for reading in readings:
        by_place.setdefault(reading.folder.resolve(), reading)
    return list(by_place.values())


def _in_order(readings: list[Reading]) -> None:
    for earlier, later in pairwise((reading.taken, reading.name) for reading in readings if reading.taken):
        if earlier[0] > later[0]:
            message = f"It was taken at {later[0]:%F %T}, before {earlier[1]} at {earlier[0]:%F %T}."
            raise refuse_file(Path(later[1]), message, "Name the readings in time order, the oldest first.")
