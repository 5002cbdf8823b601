"""Making a build folder from a wire map."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from railwright.api.arguments import FilePath, Strings, as_list
from railwright.api.builds import SOURCE, Build, write_build
from railwright.api.results import has_errors
from railwright.api.starter import SPEC_FILE
from railwright.core.errors import ArgumentProblem, InputError, refuse_argument
from railwright.core.folder import Staging
from railwright.core.progress import Progress, silent
from railwright.core.text import quoted, suggest
from railwright.model.catalog import built_in
from railwright.model.spec.model import FORMAT, Spec
from railwright.model.spec.read import read_spec
from railwright.model.spec.records import WIREMAP_FIELDS
from railwright.model.spec.values import Name
from railwright.plan.importers.inventory import with_inventory
from railwright.plan.importers.wiremap import imported

_SUFFIXES = (".xlsx", ".xls", ".dot", ".json")
"""The copy of any other file ends in .txt: it is verbatim, so a spreadsheet would run a name that starts with `=`."""
_COLUMN_EXAMPLE = "Write it like a_device=From."
_STARTER = """\
format: {format}
name: {name}
wiremap: {wiremap}
# platform: gb300-nvl72       # gives each node its GPUs

# Correct here what the wire map does not say, or what was inferred wrongly. `*` stands for anything.
# Then run, in this folder: railwright build cluster.yaml --out .
corrections:
{columns}#   devices:
#     "leaf-*": {{role: leaf, fabric: compute, plane: 1, model: SN5600}}
#   links:
#     "node-*:eth1": {{fabric: compute, rail: 1, speed: 400G}}
"""


def import_wire_map(file: FilePath, out: FilePath, *, column: Strings = None, progress: Progress = silent) -> Build:
    """Makes a build folder from the wire map of an existing cluster: a sheet, a PTM topology.dot or an Air topology.

    `column` maps a field to a sheet's own heading, as in "a_device=From". A cluster.yaml that is already in `out` stays
    as it is, and its corrections apply. The folder is written even if a finding is an error, and `ok` is then False.
    """
    file, out, columns = Path(file), Path(out), _columns(column)
    has_spec = (out / SPEC_FILE).is_file()
    if has_spec:
        spec_file = read_spec(out / SPEC_FILE)
        spec = spec_file.spec
        names_its_copy = spec.wiremap and Path(spec.wiremap).name == spec.wiremap
        if not names_its_copy or not columns.items() <= spec.corrections.columns.items():
            message = "This file is in the way: it does not describe such an import."
            fix = "Edit it to suit, or choose another `out`."
            raise InputError(ArgumentProblem(message, fix, file=str(out / SPEC_FILE)))
        with spec_file.locating():
            design = with_inventory(imported(spec, spec_file.catalog, file, progress), out)
    else:
        spec = _first_spec(file, out, columns)
        design = imported(spec, built_in(), file, progress)

    def stage_source(staging: Staging) -> None:
        shutil.copyfile(file, staging.path(SOURCE, str(spec.wiremap)))
        if not has_spec:
            staging.gift(SPEC_FILE).write_text(_starter(spec), encoding="utf-8")

    build = write_build(design, out, None, progress, stage_source)
    return replace(build, ok=not has_errors(build.findings))


def _columns(mappings: Strings) -> dict[str, str]:
    """The sheet's heading for each field, from texts such as `a_device=From`."""
    columns, problems = {}, []
    for mapping in as_list(mappings):
        field, equals, heading = (part.strip() for part in mapping.partition("="))
        if not equals:
            problems.append(ArgumentProblem(f"{quoted(mapping)} has no `=`.", _COLUMN_EXAMPLE, "column"))
        elif field not in WIREMAP_FIELDS:
            problems.append(
                ArgumentProblem(f"{quoted(field)} is not a field.", suggest(field, WIREMAP_FIELDS), "column")
            )
        columns[field] = heading
    if problems:
        raise InputError(*problems)
    return columns


def _cluster_name(file: Path, out: Path) -> str:
    """Names the cluster after its folder, since many wire maps share one file name and baselines go by the name."""
    try:
        return TypeAdapter[str](Name).validate_python(out.resolve().name)
    except ValidationError:
        return "".join(letter for letter in file.stem if letter.isprintable()).strip()[:64] or "imported"


def _first_spec(file: Path, out: Path, columns: Mapping[str, str]) -> Spec:
    name = _cluster_name(file, out)
    copy = "wiremap" + (file.suffix.lower() if file.suffix.lower() in _SUFFIXES else ".txt")
    try:
        return Spec.model_validate({"name": name, "wiremap": copy, "corrections": {"columns": dict(columns)}})
    except ValidationError:
        raise refuse_argument("column", "A heading is empty or too long.", _COLUMN_EXAMPLE) from None


def _starter(spec: Spec) -> str:
    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    columns = f"  columns: {text(spec.corrections.columns)}\n" if spec.corrections.columns else ""
    return _STARTER.format(format=FORMAT, name=text(spec.name), wiremap=spec.wiremap, columns=columns)
