"""A folder of Parquet tables with a manifest, which appears whole or not at all and is never changed."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any

import polars as pl

from railwright.core.errors import InputError
from railwright.core.files import refuse_file
from railwright.core.folder import sha256_of
from railwright.core.version import VERSION

MANIFEST = "manifest.json"
_RESTORE = "Restore it from a copy."


def write_store(
    folder: Path, kind: str, number: int, about: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]
) -> bool:
    """False if the folder is there already. A killed writer leaves only a hidden folder, which nothing reads."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
    try:
        (partial := scratch / "store").mkdir()  # With the usual permissions, which a temporary folder lacks.
        for name, table in tables.items():
            table.write_parquet(partial / f"{name}.parquet")
        hashes = {name: sha256_of(partial / f"{name}.parquet") for name in tables}
        manifest = {"kind": kind, "format": number, "railwright": VERSION, **about, "tables": hashes}
        (partial / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        for path in (*partial.iterdir(), partial):
            _flush(path)
        partial.rename(folder)
        _flush(folder.parent)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
            raise
        return False
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return True


def _flush(path: Path) -> None:
    if os.name == "posix":
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


class Store:
    def __init__(self, folder: Path, kind: str, newest: int, keys: Mapping[str, type | UnionType]) -> None:
        """`keys` must stand in its manifest, each with its type."""
        self.folder, path = folder, folder / MANIFEST
        if not path.is_file():
            raise refuse_file(folder, f"This is not a stored {kind}: it has no {MANIFEST}.", "Check the path.")
        try:
            self.about: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
            if self.about["kind"] != kind:
                raise refuse_file(folder, f"This is not a stored {kind}.", "Check the path.")
            if self.about["format"] > newest:
                raise refuse_file(
                    path,
                    f"Format {self.about['format']} is newer than this Railwright, which knows {newest}.",
                    "Upgrade it.",
                )
            self.names = tuple(self.about["tables"].keys())
            if not all(isinstance(self.about[key], wanted) for key, wanted in keys.items()):
                raise KeyError
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise self.damaged() from None

    def damaged(self) -> InputError:
        return refuse_file(self.folder / MANIFEST, "The manifest is damaged.", _RESTORE)

    def table(self, name: str) -> pl.DataFrame:
        path = self.folder / f"{name}.parquet"
        if not path.is_file() or sha256_of(path) != self.about["tables"].get(name):
            raise refuse_file(path, "This table is missing, or not the one that the manifest names.", _RESTORE)
        return pl.read_parquet(path.read_bytes())
