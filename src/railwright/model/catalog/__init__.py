"""Hardware, network operating systems and reference architectures, as data."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from railwright.core.files import refuse_file
from railwright.model.catalog.model import Catalog

NOS_PATH_VARIABLE = "RAILWRIGHT_NOS_PATH"
_NOS_CATALOG = "catalog.yaml"


@cache
def nos_folders() -> dict[str, Path]:
    """The folder of each switch operating system, by the system's name. `mlnx_os/` holds `mlnx-os`.

    These are the folders with a catalog.yaml, in `railwright/nos` and in each directory of RAILWRIGHT_NOS_PATH.
    Where two have one name, the first counts.
    """
    outside = [Path(path).absolute() for path in os.environ.get(NOS_PATH_VARIABLE, "").split(os.pathsep) if path]
    folders: dict[str, Path] = {}
    for parent in (Path(__file__).parents[2] / "nos", *outside):
        for file in sorted(parent.glob(f"*/{_NOS_CATALOG}")):
            folders.setdefault(file.parent.name.replace("_", "-"), file.parent)
    return folders


@cache
def built_in() -> Catalog:
    """The catalog's data files, joined with the entries that each network operating system brings."""
    files = sorted(Path(__file__).with_name("data").glob("*.yaml"))
    files += [folder / _NOS_CATALOG for folder in nos_folders().values()]
    sections: dict[str, dict[str, Any]] = {}
    origins: dict[tuple[object, ...], Path] = {}
    for file in files:
        for section, entries in _sections_of(file).items():
            sections.setdefault(section, {}).update(entries)
            origins[(section,)] = file
            origins |= {(section, name): file for name in entries}
    try:
        return Catalog.model_validate(sections)
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        raise refuse_file(origins[first["loc"][:2]], message, "Correct this catalog entry.") from None


def _sections_of(file: Path) -> dict[str, dict[str, Any]]:
    fix = "Write it as sections, such as `port_names`, each with entries by name."
    try:
        sections = YAML(typ="safe").load(file)
    except YAMLError as error:
        raise refuse_file(file, f"The file is not valid YAML: {' '.join(str(error).split())}", fix) from None
    if not isinstance(sections, dict) or not all(isinstance(entries, dict) for entries in sections.values()):
        raise refuse_file(file, "The file is not laid out as a catalog.", fix)
    return sections
