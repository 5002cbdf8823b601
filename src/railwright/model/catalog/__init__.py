"""Hardware and reference architectures, as data."""

from functools import cache
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML

from railwright.model.catalog.model import Catalog


@cache
def built_in() -> Catalog:
    sections: dict[str, Any] = {}
    for file in sorted(files(__name__).joinpath("data").iterdir(), key=lambda file: file.name):
        for section, entries in YAML(typ="safe").load(file.read_text(encoding="utf-8")).items():
            sections.setdefault(section, {}).update(entries)
    return Catalog.model_validate(sections)
