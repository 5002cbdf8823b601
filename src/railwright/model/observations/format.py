"""What a parser is given, and what it returns."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import polars as pl

from railwright.core.files import decode

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,32}[ -/]{0,4}[@-~]|\][^\x07\x1b]{0,256}(?:\x07|\x1b\\)|[()][0-9A-B]|[=>])")
_PAGER = re.compile(r" ?--More-- ?(?:\x08+ +\x08+|\r +\r)?")
_JSON_START = re.compile(r"\n[ \t]*(?=\{\s*[\"}]|\[\s*[{\[\]\"])")
"""A pattern that starts with a character is found many times faster than one that starts with `^`."""
_DECODER = json.JSONDecoder()
_MOST_BROKEN_DOCUMENTS = 8

Row = dict[str, Any]
_View = TypeVar("_View")


@dataclass(frozen=True, eq=False)
class Table:
    """A neutral table. A column that a row leaves out is unknown, which is never zero."""

    name: str
    columns: Mapping[str, pl.DataType | type[pl.DataType]]


Rows = Iterator[tuple[Table, Row]]


class Unreadable(ValueError):
    """The format is known, but this file cannot be read in it. The message says why, in a sentence."""


class Source:
    """One file, without what a terminal or an editor added: colours, a pager's prompts, CRLF, no-break spaces."""

    def __init__(self, raw: bytes | str) -> None:
        text = raw if isinstance(raw, str) else decode(raw).text
        if "\x1b" in text:
            text = _ESCAPES.sub("", text)
        if "--More--" in text:
            text = _PAGER.sub("", text)
        if "\r" in text:
            text = re.sub(r"\r+\n?", "\n", text)
        self.text = text.replace("\u00a0", " ").removeprefix("\ufeff")
        self.broken_json = False
        self._views: dict[object, object] = {}

    def seen_by(self, look: Callable[["Source"], _View]) -> _View:
        """What several formats in one file all start from is worked out once. None of them may change it."""
        if look not in self._views:
            self._views[look] = look(self)
        return cast(_View, self._views[look])

    @property
    def ends_mid_line(self) -> bool:
        """Whether the last line has no line end, and is neither a prompt nor the end of a JSON or XML document."""
        last_line = self.text[self.text.rfind("\n") + 1 :].strip()
        return bool(last_line) and last_line[-1] not in "}]>$#"

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def documents(self) -> list[Any]:
        """Each JSON object or list that starts a line, whatever prompts and warnings stand between them."""
        found, text, at, broken = [], "\n" + self.text, 1, 0
        while broken < _MOST_BROKEN_DOCUMENTS and (start := _JSON_START.search(text, at - 1)):
            try:
                document, at = _DECODER.raw_decode(text, start.end())
                found.append(document)
            except (ValueError, RecursionError) as error:
                # What was read of a broken document is skipped, so that none of its parts passes for a whole.
                at = max(getattr(error, "pos", len(text)), start.end() + 1)
                broken, self.broken_json = broken + 1, True
        return found


@dataclass(frozen=True)
class Format:
    name: str
    command: str
    """That prints it, for the manual."""
    tables: tuple[Table, ...]
    signatures: tuple[str, ...]
    """A file in this format holds at least one of these. Every file is searched for them, so keep them few.

    Without any, `fits` is asked of every file. None may be empty: polars then fails on text beyond ASCII.
    """
    parse: Callable[[Source], Iterable[tuple[Table, Row]]]
    fits: Callable[[Source], bool] | None = None
    """Where the signatures are not proof."""
