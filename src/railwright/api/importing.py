"""Making a build folder from a wire map."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from railwright.api.building import SOURCE, Build, build_reviewed
from railwright.core.errors import InputError, Problem
from railwright.core.folder import Staging
from railwright.core.progress import Progress
from railwright.core.text import quoted, suggest
from railwright.facts.design_facts import DesignFacts
from railwright.model.catalog import built_in
from railwright.model.spec.model import FORMAT, Spec
from railwright.model.spec.read import read_spec
from railwright.model.spec.records import WIREMAP_FIELDS
from railwright.model.spec.values import Name
from railwright.plan.importers.inventory import with_inventory
from railwright.plan.importers.wiremap import imported

SPEC_FILE = "cluster.yaml"
_SUFFIXES = (".xlsx", ".xls", ".dot", ".json")
"""The copy of any other file ends in .txt: it is verbatim, so a spreadsheet would run a name that starts with `=`."""
_STARTER = """\
format: {format}
name: {name}
wiremap: {wiremap}
# platform: gb300-nvl72       # gives each node its GPUs

# Mend here what the wire map does not say, or what was inferred wrongly. `*` stands for anything.
# Then run, in this folder: railwright build cluster.yaml --out .
corrections:
{columns}#   devices:
#     "leaf-*": {{role: leaf, fabric: compute, plane: 1, model: SN5600}}
#   links:
#     "node-*:eth1": {{fabric: compute, rail: 1, speed: 400G}}
"""


def import_wire_map(file: Path, out: Path, columns: Mapping[str, str], progress: Progress) -> Build:
    """A cluster.yaml that is already in the folder is the user's: it stays as it is, and its corrections apply."""
    if unknown := [name for name in columns if name not in WIREMAP_FIELDS]:
        raise InputError(
            *(Problem(f"{quoted(name)} is not a field.", suggest(name, WIREMAP_FIELDS), "--column") for name in unknown)
        )
    if again := (out / SPEC_FILE).is_file():
        own = read_spec(out / SPEC_FILE)
        spec = own.spec
        if (
            not spec.wiremap
            or Path(spec.wiremap).name != spec.wiremap
            or not columns.items() <= spec.corrections.columns.items()
        ):
            message = "This file is in the way: it does not describe such an import."
            raise InputError(Problem(message, "Edit it to suit, or choose another `--out`.", file=str(out / SPEC_FILE)))
        with own.locating():
            design = with_inventory(imported(spec, own.catalog, file, progress), out)
    else:
        spec = _first_spec(file, out, columns)
        design = imported(spec, built_in(), file, progress)

    def add_source(staging: Staging) -> None:
        shutil.copyfile(file, staging.path(SOURCE, str(spec.wiremap)))
        if not again:
            staging.gift(SPEC_FILE).write_text(_starter(spec), encoding="utf-8")

    return build_reviewed(DesignFacts(design), out, None, progress, add_source)


def _name(file: Path, out: Path) -> str:
    """The folder's, since many clusters' wire maps share one file name, and baselines are bound to this."""
    try:
        return TypeAdapter[str](Name).validate_python(out.resolve().name)
    except ValidationError:
        return "".join(letter for letter in file.stem if letter.isprintable()).strip()[:64] or "imported"


def _first_spec(file: Path, out: Path, columns: Mapping[str, str]) -> Spec:
    name = _name(file, out)
    copy = "wiremap" + (file.suffix.lower() if file.suffix.lower() in _SUFFIXES else ".txt")
    try:
        return Spec.model_validate({"name": name, "wiremap": copy, "corrections": {"columns": dict(columns)}})
    except ValidationError:
        raise InputError(
            Problem("A heading is empty or too long.", "Write it like a_device=From.", "--column")
        ) from None


def _starter(spec: Spec) -> str:
    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    columns = f"  columns: {text(spec.corrections.columns)}\n" if spec.corrections.columns else ""
    return _STARTER.format(format=FORMAT, name=text(spec.name), wiremap=spec.wiremap, columns=columns)
