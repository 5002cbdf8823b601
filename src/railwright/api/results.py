"""What the API's results share."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import polars as pl

from railwright.core.findings import Finding
from railwright.model.design.model import Design

Json = dict[str, Any]


def as_json(answer: Json) -> Json:
    """The answer as a JSON parser would return it: with lists for tuples, and sharing nothing with the result."""
    copy: Json = json.loads(json.dumps(answer))
    return copy


def name_and_revision(design: Design) -> Json:
    return {"name": design.name, "revision": design.revision}


def finding_dicts(findings: Iterable[Finding]) -> list[Json]:
    return [finding.as_dict() for finding in findings]


def row_dicts(table: pl.DataFrame) -> list[Json]:
    """A table's rows, with times as text and NaN as None."""
    rows: list[Json] = json.loads(table.write_json())
    return rows


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def field_values(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass, for making a subclass of it. Unlike `asdict`, this copies nothing."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


@dataclass(frozen=True, eq=False)
class WrittenFiles:
    """A new folder of files. Public: `ok`, `out`, and `files`, the paths within it."""

    design: Design
    out: Path
    files: tuple[str, ...]
    ok = True

    def as_dict(self) -> Json:
        return {"ok": self.ok, **name_and_revision(self.design), "out": str(self.out), "files": list(self.files)}
