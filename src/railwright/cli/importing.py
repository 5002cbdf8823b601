"""`import`."""

from pathlib import Path

from railwright.api.importing import SPEC_FILE, import_wire_map
from railwright.cli import overview, summary
from railwright.cli.designing import answer, written
from railwright.cli.running import Run, status_of
from railwright.core.errors import InputError, Problem
from railwright.core.text import count, quoted


def import_(run: Run, file: Path, out: Path, mappings: list[str]) -> None:
    if wrong := [mapping for mapping in mappings if "=" not in mapping]:
        raise InputError(
            *(Problem(f"{quoted(text)} has no `=`.", "Write it like a_device=From.", "--column") for text in wrong)
        )
    columns = {name.strip(): heading.strip() for name, _, heading in (mapping.partition("=") for mapping in mappings)}
    built = import_wire_map(file, out, columns, run.progress)
    run.status = status_of(built.findings)
    design = built.design
    if run.as_json:
        figures = {"summary": overview.wire_map_figures(design)}
        run.show_json(answer(design, not run.status, built.findings) | written(built, out) | figures)
    else:
        wrote = f"Wrote {count(len(built.files), 'file')} to {out}"
        run.show(
            *overview.wire_map_overview(design),
            *summary.findings(built.findings),
            *built.notes,
            wrote,
            f"Corrections go in {out / SPEC_FILE}",
        )
