"""Writes the parts of docs/ that are generated from the code: what follows the marker line of each page."""

import runpy
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from typer.main import get_command

from railwright.checks.design_rules import RULES
from railwright.cli import app
from railwright.core.units import size
from railwright.evidence import formats
from railwright.evidence.checked import CHECKED
from railwright.lab import synthetic
from railwright.model.catalog import built_in
from railwright.model.spec.model import Spec
from railwright.model.spec.read import section_of

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- `make docs` writes the rest of this page. -->\n"


def table(headings: str, rows: Iterable[Iterable[object]]) -> str:
    columns = headings.split(", ")
    lines = (columns, ["---"] * len(columns), *rows)
    return "".join(f"| {' | '.join('' if cell is None else str(cell) for cell in line)} |\n" for line in lines)


def keys(model: type[BaseModel], path: str = "") -> Iterator[str]:
    rows = []
    for name, field in model.model_fields.items():
        default = (
            ""
            if field.default in (None, {}, [])
            else f"`{str(field.default).replace('True', 'true').replace('False', 'false')}`"
        )
        if not section_of(field.annotation):
            rows.append((f"`{name}`", "required" if field.is_required() else default, field.description))
    if rows:
        yield table("Key, Default, Meaning", rows)
    for name, field in model.model_fields.items():
        if section := section_of(field.annotation):
            yield f"### `{path}{name}`\n\n{field.description}\n"
            yield from keys(section, f"{path}{name}.")


def rules() -> Iterator[str]:
    yield table(
        "Rule, Severity, Designs, Fires when", ((f"`{r.name}`", r.severity, r.applies, r.description) for r in RULES)
    )


def catalog() -> Iterator[str]:
    known = built_in()
    groups = {
        "Switches": known.switches | known.console_servers,
        "Modules": known.modules,
        "Cable families": known.cables,
    }
    for title, parts in groups.items():
        rows = (
            (f"`{name}`", part.vendor, part.description, part.evidence, "; ".join(part.unconfirmed))
            for name, part in parts.items()
        )
        yield f"## {title}\n\n" + table("Name, Vendor, Description, Evidence, Unconfirmed", rows)
    systems = (
        (
            f"`{name}`",
            ", ".join(one.lacks),
            one.ecn and f"{size(one.ecn.min_bytes)} to {size(one.ecn.max_bytes)}, {one.ecn.percent}%",
            one.evidence,
            "; ".join(one.unconfirmed),
        )
        for name, one in known.systems.items()
    )
    yield "## Operating systems\n\n" + table("Name, Lacks, ECN, Evidence, Unconfirmed", systems)


def measurements() -> Iterator[str]:
    published = runpy.run_path(str(Path(__file__).with_name("measurements.py")))
    yield published["summary"]()
    yield table("Source, System, GPUs, Collective, GiB, Algorithm, Measured, Predicted, Error", published["rows"]())


def evidence() -> Iterator[str]:
    faults = (
        (subject, f"`{name}`", about)
        for subject in synthetic.KINDS
        for name, about in synthetic.faults(subject).items()
    )
    yield table("Subject, Fault, Plants", faults)
    rows = [(one.name, f"`{one.command}`".replace("|", "\\|"), CHECKED.get(one.name)) for one in formats()]
    yield "## Formats\n\nA *capture* is published output. A *fixture* is another project's test file, perhaps edited."
    yield "*By eye* means that the parser was compared with it, and not run on it.\n"
    yield table("Format, From, Checked against", (row for row in rows if row[2]))
    yield "### Not confirmed\n\nThese were written partly from memory. Try `parse` on your output first.\n"
    yield table("Format, From", (row[:2] for row in rows if not row[2]))


def flags(command: Any, path: str = "") -> Iterator[str]:
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")
    if hasattr(command, "commands"):
        return
    rows, arguments = [], [one.metavar for one in command.params if one.param_type_name == "argument"]
    for one in (one for one in command.params if "--json" not in one.opts):
        words = [one.metavar] if one.param_type_name == "argument" else [", ".join(one.opts), one.metavar]
        default = (
            "required" if one.required else "" if one.default is None or one.default is False else f"`{one.default}`"
        )
        rows.append((f"`{' '.join(filter(None, words))}`", default, one.help))
    yield f"## `{' '.join((path.strip(), *arguments))}`\n\n{command.help}\n"
    if rows:
        yield table("Argument or flag, Default, Meaning", rows)


def pages() -> dict[Path, str]:
    generated = {
        "cluster-yaml.md": keys(Spec),
        "flags.md": flags(get_command(app)),
        "rules.md": rules(),
        "catalog.md": catalog(),
        "collectives.md": measurements(),
        "evidence.md": evidence(),
    }
    return {
        DOCS / name: (DOCS / name).read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + "\n" + "\n".join(parts)
        for name, parts in generated.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
