"""Adding tenants to a cluster.yaml without changing any other byte of the file."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from railwright.core.errors import InputError, Problem
from railwright.model.spec.document import Document, read_document


def add_tenants(path: Path, entries: Sequence[str], accept: Callable[[Path], object]) -> None:
    """Append `entries`, each a line of YAML, to the `tenants` list of a file.

    `accept` is called with a draft of the new file first, and may raise InputError to keep the old one.
    """
    path, before = path.resolve(), read_document(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    by_hand = Problem(
        "The tenant cannot be added to this file as it is written.",
        f"Add to `tenants`: {', '.join(entries)}",
        file=before.file,
    )
    try:
        lines = path.read_bytes().decode("utf-8").splitlines(keepends=True)
        draft.write_bytes("".join(_with_entries(lines, before, entries)).encode())
        after = read_document(draft).data
    except (UnicodeDecodeError, InputError):
        after = None
    try:
        expected = before.data | {"tenants": before.data.get("tenants") or []}
        # When it is read back, the file must differ only by the new entries.
        if not after or after | {"tenants": (after.get("tenants") or [])[: -len(entries)]} != expected:
            raise InputError(by_hand)
        accept(draft)
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _with_entries(lines: list[str], document: Document, entries: Sequence[str]) -> list[str]:
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    lines = [*lines[:-1], lines[-1].rstrip("\r\n") + newline]
    if not (start := document.lines.get(("tenants",))):
        return [*lines, f"tenants:{newline}", *(f"  - {entry}{newline}" for entry in entries)]
    lines[start - 1] = re.sub(r":[ \t]*(\[\s*\]|null|~)", ":", lines[start - 1], count=1)
    later = (line for path, line in document.lines.items() if len(path) == 1 and line > start)
    place = min(later, default=len(lines) + 1) - 1
    # Trailing comments and blank lines belong to the next section.
    while place > start and re.fullmatch(r"\s*(#.*)?\s*", lines[place - 1]):
        place -= 1
    dash = next((match[0] for line in lines[start:place] if (match := re.match(r" *- ", line))), "  - ")
    return [*lines[:place], *(f"{dash}{entry}{newline}" for entry in entries), *lines[place:]]
