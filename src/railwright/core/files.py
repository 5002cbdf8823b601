"""Reading the files that people save."""

import codecs
import os
from pathlib import Path

from railwright.core.errors import InputError, Problem


def refuse_file(path: Path, message: str, fix: str, line: int | None = None) -> InputError:
    return InputError(Problem(message, fix, file=str(path), line=line))


def is_taken(folder: Path) -> bool:
    """Something other than an empty folder is there."""
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


def read_bytes(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so the reading is bounded too.
            raw = file.read(most + 1) if os.fstat(file.fileno()).st_size <= most else None
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise refuse_file(path, "There is no such file.", "Check the path.") from None
    except IsADirectoryError:
        raise refuse_file(path, "This is a folder.", "Name the file itself.") from None
    if raw is None or len(raw) > most:
        raise refuse_file(path, f"The file is larger than the limit of {most:,} bytes.", "Is it the right file?")
    return raw


def decoded(raw: bytes, path: Path) -> str:
    """With plain line ends and spaces: text pasted from a web page or a mail has no-break ones."""
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
    raise refuse_file(path, "This is not a text file in a known encoding.", "Save it as UTF-8.")
