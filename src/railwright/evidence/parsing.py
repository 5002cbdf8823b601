"""Recognizes each file's formats and runs their parsers. An unreadable file is noted, and never ends the run."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256

import polars as pl

from railwright.core.text import quoted
from railwright.evidence import formats, known_tables
from railwright.evidence.frames import numbered_frame
from railwright.model.observations.format import Columns, Format, Row, Source, Table, Unreadable

MOST_FILE_BYTES = 256_000_000
_BYTES_AT_ONCE = 8_000_000
_FILES = pl.Schema(
    {"number": pl.Int64()}
    | dict.fromkeys(("formats", "problem", "sha256"), pl.String())
    | dict.fromkeys(("ends_mid_line", "cut_off"), pl.Boolean())
)
_MALFORMED = (ValueError, KeyError, IndexError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What a parser raises when a field is not of the kind that its format promises."""


@dataclass(slots=True)
class Parsed:
    """What the parsers made of one file."""

    formats: list[str] = field(default_factory=list)
    rows: dict[Table, list[Row | Columns]] = field(default_factory=lambda: defaultdict(list))
    problem: str | None = None
    ends_mid_line: bool = False
    cut_off: bool = False
    """The file's end is missing, and `rows` holds only what was complete before that."""


def parsed(raw: bytes | str) -> Parsed:
    """Parses one file's content in every format that it holds."""
    source = Source(raw)
    return _parsed(source, _candidates([source])[0], set(known_tables()))


def frame(table: Table, rows: Sequence[Row | Columns], **more: type[pl.DataType]) -> pl.DataFrame:
    """One file's rows of a table. `more` adds empty columns."""
    empty_columns = {name: pl.lit(None, kind) for name, kind in more.items()}
    return numbered_frame(table, rows, [0] * len(rows)).drop("number").with_columns(**empty_columns)


def batch(
    wanted: Collection[str], files: Sequence[tuple[int, str]], cut_off: bool = False
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """Parses numbered paths. Returns a row for each file, and the `wanted` tables, all with the file's `number`.

    Files that are known to be `cut_off` are read without their last line, whose last word may be half of one.
    """
    wanted_tables = {table for table in known_tables() if table.name in wanted}
    outcomes = _parse_files([path for _, path in files], wanted_tables, cut_off)
    file_rows = []
    pieces, numbers = defaultdict[Table, list[Row | Columns]](list), defaultdict[Table, list[int]](list)
    for (number, _), (digest, outcome) in zip(files, outcomes, strict=True):
        format_names = "\n".join(outcome.formats)  # Polars would make a Series of each Python list.
        is_cut_off = outcome.cut_off or cut_off
        file_rows.append((number, format_names, outcome.problem, digest, outcome.ends_mid_line, is_cut_off))
        for table, rows in outcome.rows.items():
            pieces[table] += rows
            numbers[table] += [number] * len(rows)
    tables = {
        table.name: numbered_frame(table, rows, numbers[table])
        for table, rows in pieces.items()
        if table.name in wanted
    }
    summary = pl.DataFrame(file_rows, _FILES, orient="row").with_columns(pl.col("formats").str.extract_all(".+"))
    return summary, tables


def _parse_files(paths: Sequence[str], wanted: Set[Table], cut_off: bool) -> list[tuple[str, Parsed]]:
    """Each file's digest and outcome. Similar devices print identical settings, which are parsed once."""
    digests, outcomes, unreadable = list[str](), dict[str, Parsed](), dict[int, Parsed]()
    waiting, waiting_bytes = dict[str, Source](), 0
    for index, path in enumerate(paths):
        try:
            raw = _content(path)
        except Unreadable as error:
            unreadable[index] = Parsed(problem=str(error))
            digests.append("")
            continue
        digest = sha256(raw).hexdigest()
        digests.append(digest)
        if digest not in outcomes and digest not in waiting:
            source = Source(raw)
            waiting[digest] = Source(source.text.rpartition("\n")[0] + "\n") if cut_off else source
            waiting_bytes += len(raw)
        if waiting_bytes > _BYTES_AT_ONCE:
            outcomes |= _drain(waiting, wanted)
            waiting_bytes = 0
    outcomes |= _drain(waiting, wanted)
    return [(digest, outcomes[digest] if digest else unreadable[index]) for index, digest in enumerate(digests)]


def _content(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  A Path for each file takes as long as the read.
            if os.fstat(file.fileno()).st_size > MOST_FILE_BYTES:
                raise Unreadable(f"It is larger than the limit of {MOST_FILE_BYTES:,} bytes.")
            return file.read()
    except OSError as error:
        raise Unreadable(f"{error.strerror}.") from None


def _drain(sources: dict[str, Source], wanted: Set[Table]) -> dict[str, Parsed]:
    """Parses and removes each source, so that its lines and documents are freed at once."""
    candidates = dict(zip(sources, _candidates(list(sources.values())), strict=True))
    return {digest: _parsed(sources.pop(digest), likely, wanted) for digest, likely in candidates.items()}


def _candidates(sources: Sequence[Source]) -> list[tuple[Format, ...]]:
    """For each source, the formats whose signatures it holds. One pass over all the texts finds all signatures."""
    known_formats = formats()
    signatures = list({signature for known in known_formats for signature in known.signatures})

    @cache
    def formats_with(present: frozenset[str]) -> tuple[Format, ...]:
        return tuple(
            known for known in known_formats if not known.signatures or not present.isdisjoint(known.signatures)
        )

    texts = pl.Series([source.text for source in sources], dtype=pl.String)
    present_by_source = texts.str.extract_many(signatures, overlapping=True).list.unique().to_list()
    return [formats_with(frozenset(present)) for present in present_by_source]


def _parsed(source: Source, candidates: Sequence[Format], wanted: Set[Table]) -> Parsed:
    """A format that gives none of the `wanted` tables is recognized, but not parsed."""
    outcome = Parsed(ends_mid_line=source.ends_mid_line)
    for candidate in candidates:
        try:
            if candidate.fits and not candidate.fits(source):
                continue
            if not wanted.isdisjoint(candidate.tables):
                for table, row in list(candidate.parse(source)):  # A parser that fails leaves no rows.
                    outcome.rows[table].append(row)
            outcome.formats.append(candidate.name)
        except Unreadable as error:
            outcome.problem = str(error)
        except _MALFORMED:
            if os.environ.get("RAILWRIGHT_DEBUG"):
                raise
            outcome.problem = f"It looks like {candidate.name}, but does not have that format's layout."
    outcome.cut_off = source.broken_json
    if source.broken_json and not outcome.rows:
        outcome.formats, outcome.problem = [], "Its JSON is cut short or damaged."
    elif not outcome.formats and not outcome.problem:
        first_line = source.text[:2000].lstrip().partition("\n")[0].strip()
        outcome.problem = f"Its format is not known; it starts {quoted(first_line)}." if first_line else "It is empty."
    return outcome
