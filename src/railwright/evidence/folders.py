"""The layout of evidence: which files a reading has, whose they are, and when it was taken."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from railwright.core.errors import InputError, Problem
from railwright.core.files import read_bytes
from railwright.core.text import quoted
from railwright.evidence.choice import Choice, choice_in
from railwright.model.design.model import Design
from railwright.model.spec.document import read_document

ABOUT, CLUSTER, SYNTHETIC = "reading.yaml", "_cluster", "synthetic"
"""A file whose name starts with the last is made up, wherever it has been copied to."""
RECORD = "design-record.csv"
"""Holds `design.record.record_of` the design for which a reading was taken."""
UNFINISHED = ".collecting"
"""Lies in a reading until `collect` has ended."""
_NOT_EVIDENCE = ("__MACOSX", "Thumbs.db", "desktop.ini")
_MOST_DEPTH, _MOST_RECORD_BYTES = 8, 1_000_000_000
_ONLY_A_TIME = re.compile(rb"taken: ([\d:TZ.+-]{10,40})\r?\n")
_LIKE = "Write it like `taken: 2026-03-01T08:30:00Z`."


@dataclass(frozen=True)
class Reading:
    name: str
    folder: Path
    taken: datetime | None
    synthetic: bool = False
    cluster: str | None = None
    revision: str | None = None
    """With `cluster`, the design that it was taken for. A folder that was filled by hand may name neither."""
    partial: bool = False
    """It is meant to hold only some devices or commands, so earlier readings stand for the rest."""
    choice: Choice | None = field(default=None, compare=False)
    record: bytes = field(default=b"", repr=False)


class File(NamedTuple):
    path: str
    name: str
    """Within its reading."""
    device: str | None
    port: str | None
    run: str | None
    taken: datetime | None


def design_lines(design: Design) -> str:
    """The lines of a reading.yaml that name the design."""
    return f'cluster: {json.dumps(design.name, ensure_ascii=False)}\nrevision: "{design.revision}"\n'


def folder_name(name: str) -> str:
    """Of a device or a port."""
    spelled = quote(name, safe=" :+,=@()")
    return f"%{ord(spelled[0]):02X}{spelled[1:]}" if spelled.startswith((".", "_")) else spelled


def readings_in(folder: Path, name: str, is_device: Callable[[str], object], depth: int = 0) -> list[Reading]:
    """A folder is one reading, unless it only wraps one, or holds several that each say when they were taken."""
    inner = [entry for entry in _entries(folder) if entry.is_dir()]
    is_one = any(entry.name == CLUSTER or is_device(unquote(entry.name)) for entry in inner)
    dated = all(Path(entry, ABOUT).is_file() for entry in inner)
    if inner and not is_one and not (folder / ABOUT).is_file() and (dated or len(inner) == 1) and depth < 3:
        named = ((Path(entry), f"{name}/{entry.name}" if len(inner) > 1 else name) for entry in inner)
        found = [reading for path, own in named for reading in readings_in(path, own, is_device, depth + 1)]
        if len(inner) > 1 or any(
            is_device(unquote(e.name)) or e.name == CLUSTER for r in found for e in _entries(r.folder)
        ):
            return sorted(found, key=lambda reading: reading.taken or datetime.min.replace(tzinfo=UTC))
    reading, choice = _about(folder, name), choice_in(folder)
    record = read_bytes(folder / RECORD, _MOST_RECORD_BYTES) if (folder / RECORD).is_file() else b""
    return [
        replace(reading, cluster=reading.cluster or (choice.name if choice else None), choice=choice, record=record)
    ]


def files_of(reading: Reading) -> Iterator[File]:
    """A device's or a run's folder may say by itself when it was read."""
    for top in _entries(reading.folder):
        if not top.is_dir():
            continue
        for entry in _entries(top) if top.name == CLUSTER else [top]:
            name = f"{CLUSTER}/{entry.name}" if top.name == CLUSTER else entry.name
            device, run = (None, unquote(entry.name)) if top.name == CLUSTER else (unquote(entry.name), None)
            if not entry.is_dir():
                yield File(entry.path, name, None, None, "", reading.taken)
                continue
            taken = _about(Path(entry), f"{reading.name}/{name}").taken or reading.taken
            for path, parts in _below(entry, ()):
                port = unquote("/".join(parts[:-1])) if device and len(parts) > 1 else None
                yield File(path, "/".join((name, *parts)), device, port, run, taken)


def _below(folder: os.DirEntry[str], parts: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for entry in _entries(folder):
        if entry.is_file() and entry.name != ABOUT:
            yield entry.path, (*parts, entry.name)
        elif entry.is_dir(follow_symlinks=False) and len(parts) < _MOST_DEPTH:
            yield from _below(entry, (*parts, entry.name))


def _entries(folder: Path | os.DirEntry[str]) -> list[os.DirEntry[str]]:
    """Folders and plain files: reading a pipe would never end."""
    with os.scandir(folder) as entries:
        kept = (e for e in entries if not e.name.startswith(".") and e.name not in _NOT_EVIDENCE)
        return sorted((entry for entry in kept if entry.is_dir() or entry.is_file()), key=lambda entry: entry.name)


def _about(folder: Path, name: str) -> Reading:
    """What the folder's reading.yaml says. Keys that `Reading` lacks are the writer's own."""
    path, shown = folder / ABOUT, f"{name}/{ABOUT}"
    if not path.is_file():
        return Reading(name, folder, None)
    with path.open("rb") as file:  # There may be one for each of 100,000 devices.
        if match := _ONLY_A_TIME.fullmatch(file.read(100)):
            return Reading(name, folder, _time(match[1].decode(), shown, 1))
    try:
        document = read_document(path)
        if document.problems:
            raise InputError(*document.problems)
    except InputError as error:
        raise InputError(*(replace(problem, file=shown) for problem in error.problems)) from None
    data = {} if document.data is None else document.data
    if not isinstance(data, dict):
        raise InputError(Problem("The file holds no `key: value` lines.", _LIKE, file=shown, line=1))
    keys = {key.lower(): key for key in data}
    key = next((keys[word] for word in ("taken", "taken_at", "time", "timestamp", "date") if word in keys), None)
    taken = None if key is None or data[key] is None else _time(str(data[key]), shown, document.line_of((key,)))
    values = {word: str(data[key]).strip() for word, key in keys.items() if data[key] is not None}
    synthetic, partial = (values.get(word, "").lower() in ("true", "yes") for word in (SYNTHETIC, "partial"))
    return Reading(name, folder, taken, synthetic, values.get("cluster"), values.get("revision"), partial)


def _time(text: str, file: str, line: int | None) -> datetime:
    """Without a zone it is UTC."""
    try:
        time = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(Problem(f"{quoted(text)} is not a time.", _LIKE, "taken", file, line)) from None
