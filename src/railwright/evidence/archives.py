"""Unpacking an archive of evidence into a folder of our own: plain files only, inside it, and within bounds."""

import bz2
import errno
import gzip
import io
import lzma
import shutil
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from railwright.core.files import refuse_file
from railwright.core.text import quoted
from railwright.core.units import ceil_div, size

MOST_BYTES, MOST_ENTRIES = 10_000_000_000, 1_000_000
"""A full reading has some 2,700 entries for each rack."""
MOST_RATIO, ALWAYS_BYTES = 400, 100_000_000
"""Repetitive output packs to about a hundredth."""
_ENTRY_BYTES = 4096
"""What a file or a folder takes on disk, however small."""
_MOST_DEPTH, _MOST_HEADER_BYTES, _CHUNK_BYTES = 12, 1_000_000, 1 << 16
_UNPACK_YOURSELF = "If you trust it, unpack it yourself and name the folder."
_ZIP_DIRECTORY_ENTRY = b"PK\x01\x02"
"""The signature that starts each entry of a zip archive's central directory."""
_DECOMPRESSORS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\x00": lzma.LZMAFile,
    b"\x5d\x00\x00": lzma.LZMAFile,
}
"""By the bytes that a compressed file starts with."""
_DAMAGED: tuple[type[Exception], ...] = (
    tarfile.TarError,
    zipfile.BadZipFile,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    RuntimeError,
    ValueError,
    OSError,
)
if sys.version_info >= (3, 14):
    from compression import zstd

    _DECOMPRESSORS[b"\x28\xb5\x2f\xfd"] = zstd.ZstdFile
    _DAMAGED += (zstd.ZstdError,)


class _TarHeader(io.RawIOBase):
    """A tar stream from which only one entry's header may be read.

    tarfile reads long names, extended headers and maps of sparse files into memory whole, however large they are.
    """

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream, self._left_bytes = stream, _MOST_HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= self._left_bytes:
            raise tarfile.TarError
        self._left_bytes -= size
        return self._stream.read(size)

    def tell(self) -> int:
        return self._stream.tell()


class _ZipDirectory(io.FileIO):
    """A zip archive that counts the entries of its directory as they are read, before zipfile holds them all."""

    def read(self, size: int | None = -1) -> bytes:
        content = super().read(size)
        _refuse_many(Path(self.name), content.count(_ZIP_DIRECTORY_ENTRY))
        return content


class _Entry(NamedTuple):
    name: str
    size_bytes: int
    """What has to be expanded to get past the entry."""
    content: Iterator[bytes] | None
    """A plain file's bytes, in chunks. Links, devices and folders have none."""

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in self.name.replace("\\", "/").split("/") if part not in ("", "."))


def unpack(archive: Path, into: Path) -> None:
    """Unpacks a tar or zip archive. It is measured first, so that nothing is written if it exceeds a limit."""
    try:
        into.mkdir(exist_ok=True)
        needed, free = _measured_bytes(archive), shutil.disk_usage(into).free
        if needed > free:
            message = f"It unpacks to {size(needed)}, and the temporary folder has room for {size(free)}."
            raise refuse_file(archive, message, "Set TMPDIR to a folder with more room.")
        for entry in _entries(archive):
            if entry.content and entry.parts:
                path = into.joinpath(*entry.parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    file.writelines(entry.content)
    except _DAMAGED as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EDQUOT):
            raise
        message = "This is neither a folder nor a whole tar or zip archive without a password."
        raise refuse_file(archive, message, "`railwright parse` reads a single file.") from None


def _measured_bytes(archive: Path) -> int:
    """The disk space that the unpacked archive will take. Refuses an archive that exceeds a limit."""
    room = min(MOST_BYTES, ALWAYS_BYTES + MOST_RATIO * archive.stat().st_size)
    used, folders = 0, set[int]()  # Hashes, as a name may be very long.
    for number, entry in enumerate(_entries(archive), 1):
        name, parts = entry.name, entry.parts
        if ".." in parts or name.startswith(("/", "\\")) or "\0" in name:
            message = f"The entry {quoted(name)} does not stay in the archive's folder."
            raise refuse_file(archive, message, "Pack it again.")
        if len(parts) > _MOST_DEPTH:
            message = f"The entry {quoted(name)} is deeper than the limit of {_MOST_DEPTH} levels."
            raise refuse_file(archive, message, _UNPACK_YOURSELF)
        _refuse_many(archive, number)
        used += entry.size_bytes
        folders.update(hash(parts[:depth]) for depth in range(1, len(parts)))
        if entry.content:
            used += _ENTRY_BYTES
        elif parts:
            folders.add(hash(parts))
        if used + _ENTRY_BYTES * len(folders) > room:
            limit = "the limit" if room == MOST_BYTES else "the limit for its size"
            raise refuse_file(archive, f"It unpacks to more than {room:,} bytes, {limit}.", _UNPACK_YOURSELF)
    return used + _ENTRY_BYTES * len(folders)


def _refuse_many(archive: Path, entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise refuse_file(archive, f"It has more than the limit of {MOST_ENTRIES:,} entries.", _UNPACK_YOURSELF)


def _entries(archive: Path) -> Iterator[_Entry]:
    with archive.open("rb") as file:
        start = file.read(tarfile.BLOCKSIZE)
    if start.startswith(b"PK") and zipfile.is_zipfile(archive):
        yield from _zip_entries(archive)
        return
    decompressor = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    # The name of a plain tar archive's first entry may start like a compressed file.
    is_plain = start[257:262] == b"ustar"
    with archive.open("rb") if is_plain or not decompressor else decompressor(archive) as stream:
        yield from _tar_entries(stream)


def _zip_entries(archive: Path) -> Iterator[_Entry]:
    with _ZipDirectory(archive) as file, zipfile.ZipFile(file) as packed:

        def chunks(entry: zipfile.ZipInfo) -> Iterator[bytes]:
            with packed.open(entry) as content:  # zipfile gives no more of an entry than its stated size.
                while chunk := content.read(_CHUNK_BYTES):
                    yield chunk

        for entry in packed.infolist():
            if entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16):
                yield _Entry(entry.filename, 0, None)
            elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile expands bzip2 and LZMA in memory, however little is asked for.
                raise refuse_file(archive, "It is a zip archive that is not deflated.", "Pack it with zip or tar.")
            else:
                yield _Entry(entry.filename, entry.file_size, chunks(entry))


def _tar_entries(stream: io.BufferedIOBase) -> Iterator[_Entry]:
    """Each header is read by a `TarFile` of its own, because a `TarFile` keeps every header that it has read."""

    def chunks(size_bytes: int) -> Iterator[bytes]:
        for done_bytes in range(0, size_bytes, _CHUNK_BYTES):
            yield stream.read(min(_CHUNK_BYTES, size_bytes - done_bytes))

    start = 0
    while member := next(iter(tarfile.TarFile(fileobj=_TarHeader(stream))), None):
        if member.size < 0 or member.issparse():
            raise tarfile.TarError
        end = stream.tell()
        if not (member.isdir() or member.issym() or member.islnk() or member.isdev()):
            end += ceil_div(member.size, tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE
        # Long headers, and entries that are skipped, have to be expanded too.
        if member.isreg():
            yield _Entry(member.name, max(member.size, end - start - _ENTRY_BYTES), chunks(member.size))
        else:
            yield _Entry(member.name, end - start, None)
        # Only forward: to go back, a compressed stream starts again from its beginning.
        if stream.tell() < end:
            stream.seek(end - 1)
            if not stream.read(1):
                raise EOFError
        start = end
