"""The Parquet store: a folder of tables, with a manifest that holds each table's SHA-256.

Build folders, baselines, history and snapshots of evidence are all stored this way.
"""

import errno
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from types import UnionType
from typing import Any

import polars as pl

from railwright.core.errors import InputError
from railwright.core.files import refuse_file
from railwright.core.folder import flush
from railwright.core.version import VERSION

Frame = pl.DataFrame | pl.LazyFrame
MANIFEST = "manifest.json"
PARTIAL = ".partial-"
"""Starts the name of a store that is still being written, or whose writer was killed. Nothing reads it."""


@dataclass(frozen=True)
class StoreKind:
    """What one kind of store must hold, and how it is kept."""

    name: str | None
    """The manifest's `kind`. The manifest of a build folder has none."""
    format: int
    """The format that this release writes, and the newest that it reads."""
    keys: Mapping[str, type | UnionType] = field(default_factory=dict)
    """The keys that the manifest must have, each with its type."""
    remedy: str = "Restore it from a copy."
    is_cache: bool = False
    """A cache is private to its user. It can be made again, so writing it does not wait for the disk."""


def collected(table: Frame) -> pl.DataFrame:
    return table.collect() if isinstance(table, pl.LazyFrame) else table


def parquet_bytes(table: Frame) -> bytes:
    buffer = io.BytesIO()
    if isinstance(table, pl.LazyFrame):
        table.sink_parquet(buffer, statistics=False)  # It is never held whole.
    else:
        table.write_parquet(buffer, statistics=False)
    return buffer.getvalue()


def write_files(
    path_of: Callable[[str], Path], kind: StoreKind, about: Mapping[str, Any], tables: Mapping[str, Frame]
) -> None:
    """Writes each file of a store where `path_of` its name says. The hashes go last, or where `about` has `tables`."""
    hashes = {}
    for name, table in tables.items():
        content = parquet_bytes(table)
        path_of(f"{name}.parquet").write_bytes(content)
        hashes[name] = sha256(content).hexdigest()
    heading = {"kind": kind.name} if kind.name else {}
    manifest = {**heading, "format": kind.format, "railwright": VERSION, **about, "tables": hashes}
    path_of(MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_store(folder: Path, kind: StoreKind, about: Mapping[str, Any], tables: Mapping[str, Frame]) -> bool:
    """Makes a store that appears whole or not at all. Returns False if the folder is there already."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=folder.parent))
    try:
        staged = scratch / "store"
        staged.mkdir(0o700 if kind.is_cache else 0o777)
        write_files(staged.joinpath, kind, about, tables)
        if kind.is_cache:
            for path in staged.iterdir():
                path.chmod(0o600)
            staged.rename(folder)
        else:
            for path in (*staged.iterdir(), staged):
                flush(path)
            staged.rename(folder)
            flush(folder.parent)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
            raise
        return False
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return True


class Store:
    """An opened store. `about` is its manifest, and `names` are its tables."""

    def __init__(self, folder: Path, kind: StoreKind) -> None:
        self.folder, self._kind = folder, kind
        path = folder / MANIFEST
        if not path.is_file():
            raise refuse_file(folder, f"This is not a stored {kind.name}: it has no {MANIFEST}.", "Check the path.")
        try:
            self.about: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
            if kind.name and self.about["kind"] != kind.name:
                raise refuse_file(folder, f"This is not a stored {kind.name}.", "Check the path.")
            if self.about["format"] > kind.format:
                message = f"Format {self.about['format']} is newer than this Railwright, which knows {kind.format}."
                raise refuse_file(path, message, "Upgrade it.")
            self.names = tuple(self.about["tables"].keys())
            if not all(isinstance(self.about[key], key_type) for key, key_type in kind.keys.items()):
                raise self.damaged()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise self.damaged() from None

    def damaged(self) -> InputError:
        return refuse_file(self.folder / MANIFEST, "The manifest is damaged.", self._kind.remedy)

    def parquet(self, name: str) -> bytes:
        """The bytes of a table's file, checked against the manifest's hash."""
        if name not in self.names:
            raise self.damaged()
        path = self.folder / f"{name}.parquet"
        if not path.is_file():
            raise refuse_file(path, "This table is missing.", self._kind.remedy)
        content = path.read_bytes()
        if sha256(content).hexdigest() != self.about["tables"][name]:
            raise refuse_file(path, "This table is not the one that the manifest names.", self._kind.remedy)
        return content

    def table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.parquet(name))
