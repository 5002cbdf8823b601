"""Adding tenants to a cluster.yaml, and leaving every other byte of it as it is."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from railwright.core.errors import InputError, Problem
from railwright.model.spec.document import Document, read_document


def add_tenants(path: Path, entries: Sequence[str], accept: Callable[[Path], object]) -> None:
    """`entries` are YAML, a line each. `accept` sees the new file first, and may raise InputError to keep the old."""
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
        old = before.data.get("tenants") or []
        # Read back, the file must differ by the new entries alone.
        if not after or after | {"tenants": (after.get("tenants") or [])[: -len(entries)]} != before.data | {
            "tenants": old
        }:
            raise InputError(by_hand)
        accept(draft)
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _with_entries(lines: list[str], document: Document, entries: Sequence[str]) -> list[str]:
    end = "\r\n" if lines[0].endswith("\r\n") else "\n"
    lines = [*lines[:-1], lines[-1].rstrip("\r\n") + end]
    if not (start := document.lines.get(("tenants",))):
        return [*lines, f"tenants:{end}", *(f"  - {entry}{end}" for entry in entries)]
    lines[start - 1] = re.sub(r":[ \t]*(\[\s*\]|null|~)", ":", lines[start - 1], count=1)
    later = (line for path, line in document.lines.items() if len(path) == 1 and line > start)
    place = min(later, default=len(lines) + 1) - 1
    # Comments and empty lines at the end belong to what follows.
    while place > start and re.fullmatch(r"\s*(#.*)?\s*", lines[place - 1]):
        place -= 1
    dash = next((found[0] for line in lines[start:place] if (found := re.match(r" *- ", line))), "  - ")
    return [*lines[:place], *(f"{dash}{entry}{end}" for entry in entries), *lines[place:]]
