"""Wire map readers for sheets, NVIDIA Air JSON and DOT. The content decides the format; all give the same table."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from railwright.core.cells import numbers, whole_numbers
from railwright.core.errors import Problem
from railwright.core.files import decode, decoded, read_bytes, refuse_file
from railwright.core.sheets import MOST_BYTES, Layout, Sheet, printable, read_sheets, refuse_all
from railwright.core.text import quoted
from railwright.model.spec.records import WIREMAP_FIELDS

MOST_GRAPH_BYTES = 100_000_000
"""About a million links. JSON and DOT are parsed whole, which takes many times the file's size in memory."""
_SIDES = {
    "a": ("SRC", "Source", "From", "A", "Local", "A side"),
    "b": ("DST", "Destination", "Dest", "To", "B", "Z", "Remote", "Z side", "B side"),
}
_END = {
    "device": ("NAME", "device", "device name", "host", "host name", "node", ""),
    "port": ("HCA_PORT", "PORT", "interface"),
    "rack": ("RACK",),
    "ru": ("U", "RU", "unit"),
    "module": ("TRANSCEIVER", "module", "optic"),
    "cage": ("CAGE",),
    "socket": ("SOCKET",),
    "role": ("ROLE",),
    "model": ("MODEL",),
}
_HEADINGS = {
    f"{side}_{name}": [
        heading for word in words for start in starts for heading in (f"{start}_{word}", f"{word}_{start}")
    ]
    for side, starts in _SIDES.items()
    for name, words in _END.items()
} | {
    "cable": ["CABLE_LABEL", "Label", "Cable ID"],
    "length_m": ["CABLE_LENGTH", "Length", "Cable length m"],
    "length_ft": ["Length ft", "Cable length ft"],
    "medium": ["CABLE_TYPE", "Media"],
    "part": ["CABLE_PART", "Cable part number", "Cable PN"],
    "fabric": ["FABRIC"],
    "plane": ["PLANE"],
    "rail": ["RAIL"],
    "speed_gbps": ["SPEED"],
}
_SOCKETS = ("a_socket", "b_socket")
_SOCKET_NUMBERS = {word: number for number, letter in enumerate("abcd", 1) for word in (letter, str(number))}
_NUMBERS = {"length_m": pl.Float64} | dict.fromkeys(
    ("a_ru", "b_ru", *_SOCKETS, "plane", "rail", "speed_gbps"), pl.Int64
)
_SCHEMA = {"tab": pl.String, "line": pl.Int64} | {name: _NUMBERS.get(name, pl.String) for name in WIREMAP_FIELDS}
_ENDS = ("a_device", "a_port", "b_device", "b_port")
_SPEEDS = dict.fromkeys(("g", "gb", "gbe", "gbps", "gb/s"), 1.0) | {"t": 1000.0, "m": 0.001}
_INFINIBAND = {"EDR": "100", "HDR": "200", "NDR": "400", "XDR": "800"}
FOOT_M = 0.3048
_DOT_TOKEN = re.compile(r'/\*.*?\*/|//[^\n]*|#[^\n]*|"((?:[^"\\\n]|\\.)*)"|(--|->|[\w./]+(?:-[\w./]+)*|\S)', re.DOTALL)
_DOT_START = re.compile(
    r"(?:\s|/\*.*?\*/|//[^\n]*\n|#[^\n]*\n)*+(strict\s+)?(di)?graph\b[^\n,;]*\s*\{", re.DOTALL | re.IGNORECASE
)


@dataclass(frozen=True)
class WireMap:
    path: Path
    counted_in: str
    """What the `line` column counts: rows, lines or links."""
    links: pl.DataFrame
    devices: dict[str, dict[str, str]] = field(default_factory=dict)
    """The devices that the file declares, with their `os` or `function`."""
    not_cables: tuple[str, ...] = ()
    skipped_tabs: tuple[str, ...] = ()

    def cite(self, row: Mapping[str, Any]) -> str:
        return f"{self.counted_in} {row['line']}" + (f" of {row['tab']}" if row["tab"] else "")

    def problem(self, row: Mapping[str, Any], message: str, fix: str) -> Problem:
        if self.counted_in == "link":
            return Problem(message, fix, self.cite(row), str(self.path))
        return Sheet(self.path, row["tab"], self.links).problem(row["line"], message, fix)


def read_wire_map(path: Path, columns: Mapping[str, str]) -> WireMap:
    raw = read_bytes(path, MOST_BYTES)
    start = decode(raw[:100_000]).text
    if read := _air if start.lstrip().startswith("{") else _dot if _DOT_START.match(start) else None:
        if len(raw) > MOST_GRAPH_BYTES:
            message = f"The file is larger than the limit of {MOST_GRAPH_BYTES:,} bytes for JSON and DOT."
            raise refuse_file(path, message, "Give the links as a CSV file.")
        wire_map = read(decoded(raw, path), path)
    else:
        del raw
        wire_map = _sheets(path, columns)
    incomplete = wire_map.links.filter(pl.any_horizontal(pl.col(_ENDS).is_null())).iter_rows(named=True)
    fix = "Give a device and a port at both ends, or remove it."
    refuse_all(
        wire_map.problem(row, f"The {next(name for name in _ENDS if not row[name])} is empty.", fix)
        for row in incomplete
    )
    if wire_map.links.is_empty():
        raise refuse_file(path, "The file holds no link.", "Check that it is the right file.")
    return wire_map


def _table(rows: list[tuple[object, ...]]) -> pl.DataFrame:
    given = pl.DataFrame(rows, {name: _SCHEMA[name] for name in ("line", *_ENDS)}, orient="row")
    given = given.with_columns(printable(pl.col(_ENDS)).replace("", None))
    return pl.concat([pl.DataFrame(schema=_SCHEMA), given], how="diagonal")


def _sheets(path: Path, columns: Mapping[str, str]) -> WireMap:
    heading_hint = "Map yours to fields, like a_device=HEADING, with the column option or under `corrections.columns`."
    tables = []
    for sheet in read_sheets(path, Layout(_HEADINGS, [_ENDS], heading_hint, columns, every_tab=True)):
        # Rows that name no end at all are totals and notes.
        sheet = replace(sheet, rows=sheet.rows.filter(pl.any_horizontal(pl.col(_ENDS).is_not_null())))
        sheet = replace(
            sheet, rows=sheet.rows.with_columns(pl.col("speed_gbps").str.to_uppercase().replace(_INFINIBAND))
        )
        typed = sheet.rows.with_columns(
            *(whole_numbers(sheet, name, "u", "ru") for name in ("a_ru", "b_ru")),
            *(_sockets(sheet, name) for name in _SOCKETS),
            *(whole_numbers(sheet, name, name, name[0]) for name in ("plane", "rail")),
            numbers(sheet, "length_m", {"m": 1, "ft": FOOT_M})
            .fill_null(numbers(sheet, "length_ft", {"ft": 1}) * FOOT_M)
            .round(3),
            numbers(sheet, "speed_gbps", _SPEEDS, like="400G").round().cast(pl.Int64),
            tab=pl.lit(sheet.tab),
        )
        not_positive = typed.filter(pl.any_horizontal(pl.col("length_m", "speed_gbps") <= 0))["line"]
        refuse_all(
            sheet.problem(line, "The length or speed is not above zero.", "Correct it, or leave it empty.")
            for line in not_positive
        )
        tables.append(typed.select(*_SCHEMA))
    return WireMap(path, "row", pl.concat(tables), skipped_tabs=sheet.skipped)


def _sockets(sheet: Sheet, name: str) -> pl.Expr:
    """Parse a socket column, which holds numbers as in the cable schedule or letters as on a label."""
    number = pl.col(name).str.to_lowercase().replace_strict(_SOCKET_NUMBERS, default=None, return_dtype=pl.Int64)
    wrong = sheet.rows.filter(pl.col(name).is_not_null(), number.is_null()).select("line", name)
    refuse_all(
        sheet.problem(line, f"{quoted(text)} is not a socket.", "Write 1 to 4 or a to d, or leave it empty.")
        for line, text in wrong.iter_rows()
    )
    return number


def _air(text: str, path: Path) -> WireMap:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"This is not valid JSON: {getattr(error, 'msg', 'it is nested too deeply')}."
        raise refuse_file(path, cause, "Export the topology again.", getattr(error, "lineno", None)) from None
    content = document.get("content", document)
    if not (
        isinstance(content, dict)
        and isinstance(content.get("links"), list)
        and isinstance(content.get("nodes", {}), dict)
    ):
        raise refuse_file(
            path, "This JSON is not an NVIDIA Air topology.", "It needs `nodes` and `links`, alone or under `content`."
        )
    rows: list[tuple[object, ...]] = []
    not_cables = []
    for number, entry in enumerate(content["links"], 1):
        pair = entry if isinstance(entry, list) and len(entry) == 2 else []
        ends = [str(end.get(key) or "") for end in pair if isinstance(end, dict) for key in ("node", "interface")]
        if len(ends) == 2 and any(isinstance(end, str) for end in pair):
            not_cables.append(":".join(ends))
        else:
            rows.append((number, *(ends + [""] * 4)[:4]))
    nodes = content.get("nodes", {}).items()
    devices = {
        name: {
            key: str(attributes[key])
            for key in ("os", "function")
            if isinstance(attributes, dict) and attributes.get(key)
        }
        for name, attributes in nodes
    }
    return WireMap(path, "link", _table(rows), devices, tuple(not_cables))


def _dot_tokens(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each DOT token as (line number, text, whether it is a name)."""
    line, at = 1, 0
    for match in _DOT_TOKEN.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        if match[1] is not None:
            yield line, match[1].replace('\\"', '"'), True
        elif match[2]:
            yield line, match[2], bool(re.match(r"[\w./]", match[2]))


def _dot(text: str, path: Path) -> WireMap:
    """Parse the subset of DOT that PTM and Air use: nodes with attributes, and edges between `"host":"port"` ends."""
    tokens = [*_dot_tokens(text), *[(0, "", False)] * 4]
    rows: list[tuple[object, ...]] = []
    devices: dict[str, dict[str, str]] = {}
    depth, at = 0, next(place for place, (_, word, is_name) in enumerate(tokens) if word == "{" and not is_name)

    def punctuation(offset: int = 0) -> str | None:
        _, word, is_name = tokens[at + offset]
        return None if is_name else word

    def read_end() -> tuple[str, str]:
        nonlocal at
        if punctuation() is not None:
            raise refuse_file(
                path,
                f"A name should stand where {quoted(punctuation())} does.",
                'Write `"a":"swp1" -- "b":"swp2"`.',
                line,
            )
        device, _, port = tokens[at][1].partition(":")
        if punctuation(1) == ":" and punctuation(2) is None:
            device, port, at = tokens[at][1], tokens[at + 2][1], at + 2
        at += 1
        return device, port

    while line := tokens[at][0]:
        if punctuation() in ("{", "}", ";", ","):
            depth, at = depth + {"{": 1, "}": -1}.get(tokens[at][1], 0), at + 1
        elif punctuation(1) == "=" or tokens[at][1] == "subgraph":
            at += 3 if punctuation(1) == "=" else 1 + (punctuation(1) is None)
        else:
            first, attributes = read_end(), dict[str, str]()
            if is_edge := punctuation() in ("--", "->"):
                at += 1
                rows.append((line, *first, *read_end()))
            if punctuation() == "[":
                while tokens[at][0] and punctuation() != "]":
                    if punctuation() == "=":
                        attributes[tokens[at - 1][1]] = tokens[at + 1][1]
                    at += 1
                at += 1
            if not is_edge and first[0] not in ("graph", "node", "edge"):
                devices[first[0]] = attributes
    if depth:
        raise refuse_file(path, "The graph's braces do not match.", "Is the file cut short?")
    return WireMap(path, "line", _table(rows), devices)
