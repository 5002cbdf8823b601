"""The layout of evidence: which files a reading has, whose they are, and when it was taken."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from railwright.core.errors import InputError, Problem
from railwright.core.files import read_bytes
from railwright.core.text import quoted
from railwright.evidence.choice import Choice, choice_in
from railwright.model.design.model import Design
from railwright.model.spec.document import read_document

ABOUT, CLUSTER = "reading.yaml", "_cluster"
SYNTHETIC = "synthetic"
"""A file whose name starts with this word is synthetic, wherever it has been copied to."""
RECORD = "design-record.csv"
"""Holds `design.record.record_of` the design for which a reading was taken."""
UNFINISHED = ".collecting"
"""The marker file that a reading holds until `collect` has finished."""
_NOT_EVIDENCE = ("__MACOSX", "Thumbs.db", "desktop.ini")
_MOST_DEPTH, _MOST_WRAPPERS, _MOST_RECORD_BYTES = 8, 3, 1_000_000_000
_NAME = attrgetter("name")
_ONLY_A_TIME = re.compile(rb"taken: ([\d:TZ.+-]{10,40})\r?\n")
_TIME_EXAMPLE = "Write it like `taken: 2026-03-01T08:30:00Z`."


@dataclass(frozen=True)
class Reading:
    """One collection of evidence: a folder, with what its reading.yaml and collect.json say."""

    name: str
    folder: Path
    taken: datetime | None
    synthetic: bool = False
    cluster: str | None = None
    revision: str | None = None
    """With `cluster`, the design that it was taken for. A folder that was filled by hand may name neither."""
    partial: bool = False
    """The reading is meant to hold only some devices or commands, so earlier readings stand for the rest."""
    choice: Choice | None = field(default=None, compare=False)
    record: bytes = field(default=b"", repr=False)


class FileGroup(NamedTuple):
    """Files of one folder, which share their device, port, run and time."""

    entries: list[os.DirEntry[str]]
    prefix: str
    """The folder's path within its reading, with a final slash."""
    device: str | None
    port: str | None
    run: str | None
    taken: datetime | None


def design_lines(design: Design) -> str:
    """The lines of a reading.yaml that name the design."""
    return f'cluster: {json.dumps(design.name, ensure_ascii=False)}\nrevision: "{design.revision}"\n'


def folder_name(name: str) -> str:
    """The name of the folder that holds a device's or a port's files."""
    spelled = quote(name, safe=" :+,=@()")
    return f"%{ord(spelled[0]):02X}{spelled[1:]}" if spelled.startswith((".", "_")) else spelled


def readings_in(folder: Path, name: str, is_device: Callable[[str], object], depth: int = 0) -> list[Reading]:
    """A folder is one reading, unless it only wraps one, or holds several that each say when they were taken."""

    def has_devices(entries: list[os.DirEntry[str]]) -> bool:
        return any(entry.name == CLUSTER or is_device(unquote(entry.name)) for entry in entries)

    subfolders = [entry for entry in _entries(folder) if entry.is_dir()]
    if depth < _MOST_WRAPPERS and not (folder / ABOUT).is_file() and not has_devices(subfolders):
        readings = []
        if len(subfolders) == 1:
            wrapped = readings_in(Path(subfolders[0]), name, is_device, depth + 1)
            if any(has_devices(_entries(reading.folder)) for reading in wrapped):
                readings = wrapped
        elif all(Path(entry, ABOUT).is_file() for entry in subfolders):
            for entry in subfolders:
                readings += readings_in(Path(entry), f"{name}/{entry.name}", is_device, depth + 1)
        if readings:
            return sorted(readings, key=lambda reading: reading.taken or datetime.min.replace(tzinfo=UTC))
    reading, choice = _about(folder, name), choice_in(folder)
    record = read_bytes(folder / RECORD, _MOST_RECORD_BYTES) if (folder / RECORD).is_file() else b""
    return [
        replace(reading, cluster=reading.cluster or (choice.name if choice else None), choice=choice, record=record)
    ]


def files_of(reading: Reading, only: Callable[[str], bool] = lambda device: True) -> Iterator[FileGroup]:
    """The files of a reading, sorted by name at each level. `only` chooses among the devices' folders."""
    for folder in _entries(reading.folder):
        if folder.name == CLUSTER and folder.is_dir():
            for entry in _entries(folder):
                if entry.is_dir():
                    yield from _files_under(reading, entry, f"{CLUSTER}/{entry.name}/", None, unquote(entry.name))
                else:
                    yield FileGroup([entry], f"{CLUSTER}/", None, None, "", reading.taken)
        elif folder.is_dir() and only(device := unquote(folder.name)):
            yield from _files_under(reading, folder, f"{folder.name}/", device, None)


def _files_under(
    reading: Reading, top: os.DirEntry[str], prefix: str, device: str | None, run: str | None
) -> list[FileGroup]:
    """The files of a device's or a run's folder, whose own reading.yaml may say when they were read."""
    top_entries, taken = _entries(top), reading.taken
    # A file system that ignores case opens Reading.yaml under that name too.
    if any(entry.name.lower() == ABOUT for entry in top_entries):
        taken = _about(Path(top), f"{reading.name}/{prefix[:-1]}").taken or taken

    groups = []

    def walk(entries: list[os.DirEntry[str]], subfolder: str) -> None:
        port = unquote(subfolder[:-1]) if device and subfolder else None
        files: list[os.DirEntry[str]] | None = None
        for entry in entries:
            if not entry.is_file():
                files = None  # The files after a folder form a group of their own, which keeps the order.
                if subfolder.count("/") < _MOST_DEPTH and not entry.is_symlink():
                    walk(_entries(entry), f"{subfolder}{entry.name}/")
            elif entry.name != ABOUT:
                if files is None:
                    files = []
                    groups.append(FileGroup(files, prefix + subfolder, device, port, run, taken))
                files.append(entry)

    walk(top_entries, "")
    return groups


def _entries(folder: Path | os.DirEntry[str]) -> list[os.DirEntry[str]]:
    """The folders and plain files in a folder, sorted by name. Pipes are left out: reading one would never end."""
    with os.scandir(folder) as listing:
        entries = [
            entry
            for entry in listing
            if entry.name[0] != "." and entry.name not in _NOT_EVIDENCE and (entry.is_file() or entry.is_dir())
        ]
    entries.sort(key=_NAME)
    return entries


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
        raise InputError(Problem("The file holds no `key: value` lines.", _TIME_EXAMPLE, file=shown, line=1))
    keys = {key.lower(): key for key in data}
    key = next((keys[word] for word in ("taken", "taken_at", "time", "timestamp", "date") if word in keys), None)
    taken = None if key is None or data[key] is None else _time(str(data[key]), shown, document.line_of((key,)))
    values = {word: str(data[key]).strip() for word, key in keys.items() if data[key] is not None}
    synthetic, partial = (values.get(word, "").lower() in ("true", "yes") for word in (SYNTHETIC, "partial"))
    return Reading(name, folder, taken, synthetic, values.get("cluster"), values.get("revision"), partial)


def _time(text: str, file: str, line: int | None) -> datetime:
    """Parses an ISO 8601 time. A time without a zone is UTC."""
    try:
        time = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(Problem(f"{quoted(text)} is not a time.", _TIME_EXAMPLE, "taken", file, line)) from None
