"""Writing a first cluster.yaml."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from railwright.api.arguments import FilePath
from railwright.core.files import refuse_file
from railwright.model.spec.template import SCHEMA_FILE, json_schema_text, starter

SPEC_FILE = "cluster.yaml"


@dataclass(frozen=True)
class Starter:
    """The files that `init` wrote. Public: `ok` and `files`."""

    files: tuple[str, ...]
    ok = True

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "files": list(self.files)}


def init(folder: FilePath = ".") -> Starter:
    """Writes a commented cluster.yaml into an existing folder, with its JSON schema for editors. Replaces no file."""
    folder = Path(folder)
    if os.path.lexists(folder / SPEC_FILE):
        raise refuse_file(folder / SPEC_FILE, "This file exists already.", "Edit it, or start in another folder.")
    texts = {SPEC_FILE: starter()}
    if not os.path.lexists(folder / SCHEMA_FILE):
        texts[SCHEMA_FILE] = json_schema_text()
    for name, text in texts.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    return Starter(tuple(texts))
