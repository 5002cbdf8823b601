"""Files to rows. One that cannot be read is noted, and never ends the run."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from hashlib import sha256

import polars as pl

from railwright.core.text import quoted
from railwright.evidence import formats
from railwright.model.observations.format import Format, Row, Source, Table, Unreadable

MOST_FILE_BYTES = 256_000_000
_BYTES_AT_ONCE = 8_000_000
_FILES = pl.Schema(
    {"number": pl.Int64()}
    | dict.fromkeys(("formats", "problem", "sha256"), pl.String())
    | dict.fromkeys(("ends_mid_line", "cut_off"), pl.Boolean())
)
_MALFORMED = (ValueError, KeyError, IndexError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What a parser meets when a field is not of the kind that its format promises."""


@dataclass
class Parsed:
    formats: list[str] = field(default_factory=list)
    rows: dict[Table, list[Row]] = field(default_factory=lambda: defaultdict(list))
    problem: str | None = None
    ends_mid_line: bool = False
    cut_off: bool = False
    """Its end is missing, and `rows` holds only what stood whole before that."""


@cache
def _marks() -> list[str]:
    return list(dict.fromkeys(mark for one in formats() for mark in one.signatures))


@lru_cache(maxsize=1024)
def _with_signatures(signatures: frozenset[str]) -> tuple[Format, ...]:
    return tuple(one for one in formats() if not one.signatures or not signatures.isdisjoint(one.signatures))


def _marked(sources: Sequence[Source]) -> list[tuple[Format, ...]]:
    """The formats whose signatures each holds. One pass over all the texts finds all signatures."""
    texts = pl.Series([source.text for source in sources], dtype=pl.String)
    signatures = texts.str.extract_many(_marks(), overlapping=True).list.unique().to_list()
    return [_with_signatures(frozenset(own)) for own in signatures]


def parsed(raw: bytes | str) -> Parsed:
    source = Source(raw)
    return _parsed(source, _marked([source])[0], None)


def _parsed(source: Source, marked: Sequence[Format], wanted: Collection[str] | None) -> Parsed:
    """`wanted` names tables. A format that gives none of them is recognised, but not read."""
    found = Parsed(ends_mid_line=source.ends_mid_line)
    for one in marked:
        try:
            if one.fits and not one.fits(source):
                continue
            if wanted is None or any(table.name in wanted for table in one.tables):
                for table, row in list(one.parse(source)):  # All or nothing.
                    found.rows[table].append(row)
            found.formats.append(one.name)
        except Unreadable as error:
            found.problem = str(error)
        except _MALFORMED:
            if os.environ.get("RAILWRIGHT_DEBUG"):
                raise
            found.problem = f"It looks like {one.name}, but is not laid out as that is."
    found.cut_off = source.broken_json
    if source.broken_json and not found.rows:
        found.formats, found.problem = [], "Its JSON is cut short or damaged."
    elif not found.formats and not found.problem:
        first = next((line.strip() for line in source.text[:2000].split("\n") if line.strip()), None)
        found.problem = f"Its format is not known; it starts {quoted(first)}." if first else "It is empty."
    return found


def frame(table: Table, rows: list[Row], **more: type[pl.DataType]) -> pl.DataFrame:
    """A value that does not fit its column, or is no finite number, is unknown."""
    kinds, columns = dict(table.columns) | more, []
    given = list(set[str]().union(*rows).intersection(kinds))
    cells = [row.get(name) for row in rows for name in given]  # One pass, since the rows outgrow the CPU's cache.
    for name, kind in kinds.items():
        values = cells[given.index(name) :: len(given)] if name in given else [None] * len(rows)
        try:
            column = pl.Series(name, values, kind)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            column = pl.Series(name, [value if _fits(value, kind) else None for value in values], kind)
        columns.append(column)
    reals = pl.col(pl.Float64)
    return pl.DataFrame(columns).with_columns(pl.when(reals.is_finite()).then(reals))


def _fits(value: object, kind: pl.DataType | type[pl.DataType]) -> bool:
    try:
        pl.Series([value], dtype=kind)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return False
    return not isinstance(value, float) or math.isfinite(value)


def batch(
    wanted: Collection[str], files: Sequence[tuple[int, str]], cut_off: bool = False
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """For numbered paths: what each file is, and the wanted tables, all with that `number`.

    Files that are known to be `cut_off` are read without their last line, whose last word may be half of one.
    """
    about, rows, numbers = [], defaultdict[Table, list[Row]](list), defaultdict[Table, list[int]](list)
    for (number, _), (digest, found) in zip(files, _read([path for _, path in files], wanted, cut_off), strict=True):
        formats_found = "\n".join(found.formats)
        about.append((number, formats_found, found.problem, digest, found.ends_mid_line, found.cut_off or cut_off))
        for table, own in found.rows.items():
            if table.name in wanted:
                rows[table] += own
                numbers[table] += [number] * len(own)
    tables = {
        table.name: frame(table, own).hstack([pl.Series("number", numbers[table], pl.Int64)])
        for table, own in rows.items()
    }
    # Polars would make a Series of each Python list.
    return pl.DataFrame(about, _FILES, orient="row").with_columns(pl.col("formats").str.extract_all(".+")), tables


def _read(paths: Sequence[str], wanted: Collection[str], cut_off: bool) -> list[tuple[str, Parsed]]:
    """Each file's digest and what it says. Like devices print the very same settings, which are parsed once."""
    digests, known, waiting, held = list[str](), dict[str, Parsed](), dict[str, Source](), 0
    unread = dict[int, Parsed]()
    for place, path in enumerate(paths):
        try:
            raw = _content(path)
        except Unreadable as error:
            unread[place] = Parsed(problem=str(error))
            digests.append("")
            continue
        digests.append(digest := sha256(raw).hexdigest())
        if digest not in known and digest not in waiting:
            waiting[digest], held = Source(raw), held + len(raw)
            if cut_off:
                waiting[digest] = Source(waiting[digest].text.rpartition("\n")[0] + "\n")
        if held > _BYTES_AT_ONCE:
            known, held = known | _emptied(waiting, wanted), 0
    known |= _emptied(waiting, wanted)
    return [(digest, known[digest] if digest else unread[place]) for place, digest in enumerate(digests)]


def _emptied(sources: dict[str, Source], wanted: Collection[str]) -> dict[str, Parsed]:
    """Each is taken out as it is parsed, so that its lines and documents are freed at once."""
    marked = dict(zip(sources, _marked(list(sources.values())), strict=True))
    return {digest: _parsed(sources.pop(digest), own, wanted) for digest, own in marked.items()}


def _content(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  A Path for each takes as long as the reading.
            if os.fstat(file.fileno()).st_size > MOST_FILE_BYTES:
                raise Unreadable(f"It is larger than the limit of {MOST_FILE_BYTES:,} bytes.")
            return file.read()
    except OSError as error:
        raise Unreadable(f"{error.strerror}.") from None
