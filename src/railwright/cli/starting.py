"""`init`."""

import os
from pathlib import Path

from railwright.cli.running import Run
from railwright.core.errors import InputError, Problem
from railwright.model.spec.template import SCHEMA_FILE, json_schema_text, starter

_SPEC_FILE = "cluster.yaml"


def init(run: Run) -> None:
    if os.path.lexists(_SPEC_FILE):
        raise InputError(Problem("This file exists already.", "Edit it, or start in another folder.", file=_SPEC_FILE))
    files = {_SPEC_FILE: starter()} | ({} if os.path.lexists(SCHEMA_FILE) else {SCHEMA_FILE: json_schema_text()})
    for name, text in files.items():
        with Path(name).open("x", encoding="utf-8") as file:
            file.write(text)
    if run.as_json:
        run.show_json({"ok": True, "files": list(files)})
    else:
        schema = f", and {SCHEMA_FILE} for your editor" if SCHEMA_FILE in files else ""
        run.show(f"Wrote {_SPEC_FILE}{schema}.", f"Edit it, then run: railwright build {_SPEC_FILE} --out build")
