"""Unpacking an archive of evidence into a folder of our own: plain files only, inside it, and within bounds."""

import errno
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from railwright.core.files import refuse_file
from railwright.core.text import quoted
from railwright.core.units import size

MOST_BYTES, MOST_ENTRIES = 10_000_000_000, 1_000_000
"""A full reading has some 2,700 entries for each rack."""
MOST_RATIO, ALWAYS_BYTES = 400, 100_000_000
"""Repetitive output packs to about a hundredth."""
_ENTRY_BYTES = 4096
"""What a file or a folder takes on disk, however small."""
_MOST_DEPTH, _MOST_HEADER_BYTES = 12, 1_000_000
_YOURSELF = "If it is sound, unpack it yourself and name the folder."


class _Header(tarfile.TarInfo):
    """tarfile reads long names, extended headers and maps of holes into memory whole, before it gives the entry."""

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if self.type == tarfile.GNUTYPE_SPARSE or (not self.isreg() and not 0 <= self.size <= _MOST_HEADER_BYTES):
            raise tarfile.TarError
        return super()._proc_member(tar)  # type: ignore[misc, no-any-return]

    def _proc_gnusparse_10(self, *_: object) -> None:
        raise tarfile.TarError


class _Entry(NamedTuple):
    name: str
    size_bytes: int
    content: Callable[[], IO[bytes] | None] | None
    """Links, devices and folders have none."""

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in self.name.replace("\\", "/").split("/") if part not in ("", "."))


def unpack(archive: Path, into: Path) -> None:
    """It is measured first, so that nothing is written of one that is beyond a limit."""
    try:
        into.mkdir(exist_ok=True)
        needed, free = _measured_bytes(archive), shutil.disk_usage(into).free
        if needed > free:
            message = f"It unpacks to {size(needed)}, and the temporary folder has room for {size(free)}."
            raise refuse_file(archive, message, "Set TMPDIR to a folder with more room.")
        for entry in _entries(archive):
            if entry.content and entry.parts and (content := entry.content()):
                path = into.joinpath(*entry.parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with content, path.open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EDQUOT):
            raise
        message = "This is no folder, nor a whole tar or zip archive without a password."
        raise refuse_file(archive, message, "`railwright parse` reads a single file.") from None


def _measured_bytes(archive: Path) -> int:
    """What it will take on disk."""
    room = min(MOST_BYTES, ALWAYS_BYTES + MOST_RATIO * archive.stat().st_size)
    used, folders = 0, set[int]()  # Hashes, as a name may be very long.
    for number, entry in enumerate(_entries(archive), 1):
        name, parts = entry.name, entry.parts
        if ".." in parts or name.startswith(("/", "\\")) or "\0" in name:
            message = f"The entry {quoted(name)} does not stay in the archive's folder."
            raise refuse_file(archive, message, "Pack it again.")
        if len(parts) > _MOST_DEPTH:
            message = f"The entry {quoted(name)} is deeper than the limit of {_MOST_DEPTH} levels."
            raise refuse_file(archive, message, _YOURSELF)
        _refuse_many(archive, number)
        used += entry.size_bytes + _ENTRY_BYTES * bool(entry.content)
        folders.update(hash(parts[:depth]) for depth in range(1, len(parts) + (not entry.content)))
        if used + _ENTRY_BYTES * len(folders) > room:
            limit = "the limit" if room == MOST_BYTES else "the limit for its size"
            raise refuse_file(archive, f"It unpacks to more than {room:,} bytes, {limit}.", _YOURSELF)
    return used + _ENTRY_BYTES * len(folders)


def _refuse_many(archive: Path, entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise refuse_file(archive, f"It has more than the limit of {MOST_ENTRIES:,} entries.", _YOURSELF)


def _entries(archive: Path) -> Iterator[_Entry]:
    with archive.open("rb") as file:
        # ZipFile would read the whole directory into memory before it told the count.
        end = file.read(2) == b"PK" and zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if end:
        _refuse_many(archive, end[zipfile._ECD_ENTRIES_TOTAL])  # type: ignore[attr-defined]
    return _of_zip(archive) if end else _of_tar(archive)


def _of_zip(archive: Path) -> Iterator[_Entry]:
    """zipfile gives no more of an entry than its stated size."""
    with zipfile.ZipFile(archive) as packed:
        for entry in packed.infolist():
            if entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16):
                yield _Entry(entry.filename, 0, None)
            elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile expands bzip2 and LZMA in memory, however little is asked for.
                raise refuse_file(archive, "It is a zip archive that is not deflated.", "Pack it with zip or tar.")
            else:
                yield _Entry(entry.filename, entry.file_size, partial(packed.open, entry))


def _of_tar(archive: Path) -> Iterator[_Entry]:
    with tarfile.open(archive, "r:*", tarinfo=_Header) as tar:
        while member := tar.next():
            if member.size < 0 or member.issparse():
                raise tarfile.TarError
            # Long headers, and what is skipped, have to be expanded too.
            size_bytes = max(member.size, tar.offset - member.offset - _ENTRY_BYTES * member.isreg())
            yield _Entry(member.name, size_bytes, partial(tar.extractfile, member) if member.isreg() else None)
            tar.members.clear()  # type: ignore[attr-defined]
