"""The `design/` folder of a build: a manifest and Parquet tables, which is all that Railwright reads back."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from railwright.core.errors import InputError, Problem
from railwright.core.findings import Finding
from railwright.core.folder import settle
from railwright.core.version import VERSION
from railwright.model.catalog.model import Catalog
from railwright.model.design import migrations
from railwright.model.design.model import Design, Step
from railwright.model.design.tables import SCHEMAS, conform, gpus_of
from railwright.model.spec.model import Spec

FORMAT = 1
MANIFEST = "design/manifest.json"
_REBUILD = "Restore it from a copy, or delete `design/` and build again from cluster.yaml."


def _table_file(name: str) -> str:
    return f"design/{name}.parquet"


def _parquet(table: pl.DataFrame) -> bytes:
    data = io.BytesIO()
    table.write_parquet(data, statistics=False)
    return data.getvalue()


def save(design: Design, path_of: Callable[[str], Path]) -> None:
    hashes = {}
    for name, table in design.tables().items():
        data = _parquet(table)
        path_of(_table_file(name)).write_bytes(data)
        hashes[name] = sha256(data).hexdigest()
    manifest = {
        "format": FORMAT,
        "railwright": VERSION,
        "revision": design.revision,
        "spec": design.spec.model_dump(mode="json"),
        "steps": [asdict(step) for step in design.steps],
        "remarks": [asdict(remark) for remark in design.remarks],
        "tables": hashes,
        # The figures that the design was made with, whatever a later release's catalog says.
        "catalog": design.catalog.model_dump(mode="json", exclude_defaults=True),
    }
    path_of(MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def revision_in(folder: Path) -> str | None:
    """None if the folder holds no build."""
    if not (folder / MANIFEST).is_file():
        return None
    try:
        return str(json.loads((folder / MANIFEST).read_text(encoding="utf-8"))["revision"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""


def read_folder(folder: Path, *, on_demand: bool = False) -> Design:
    """Every table is held against its hash. `on_demand` leaves each one packed until it is used."""
    settle(folder)
    path = folder / MANIFEST
    if not path.is_file():
        fix = "Name a cluster.yaml, or a folder that `railwright build` wrote."
        raise InputError(Problem(f"This is not a build folder: it has no {MANIFEST}.", fix, file=str(folder)))
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            message = f"Format {manifest['format']} is newer than this Railwright, which knows {FORMAT}."
            raise InputError(Problem(message, "Upgrade it.", file=str(path)))
        return _design(folder, manifest, on_demand)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(Problem("The manifest is damaged.", _REBUILD, file=str(path))) from None


def _design(folder: Path, manifest: dict[str, Any], on_demand: bool) -> Design:
    platforms = manifest["catalog"]["platforms"]
    before_gpu_order = migrations.lacks_gpu_order(platforms)
    if before_gpu_order:
        platforms = migrations.with_gpu_order(platforms)
    catalog = Catalog.model_validate(manifest["catalog"] | {"platforms": platforms})
    about: dict[str, Any] = {
        "spec": Spec.model_validate(manifest["spec"], context=catalog),
        "catalog": catalog,
        "revision": str(manifest["revision"]),
        "steps": tuple(Step(**step) for step in manifest["steps"]),
        "remarks": tuple(Finding(**remark | {"subjects": tuple(remark["subjects"])}) for remark in manifest["remarks"]),
    }
    packed = {name: _packed(folder / _table_file(name), manifest["tables"][name]) for name in SCHEMAS}
    if before_gpu_order and (name := about["spec"].platform):
        platform, stored_gpus = catalog.platforms[name], pl.read_parquet(packed["gpus"])
        nodes = stored_gpus.drop("gpu", "rail", "nic").unique("device", keep="first", maintain_order=True)
        gpus = conform("gpus", gpus_of(platform, nodes))
        if not gpus.equals(stored_gpus):
            packed["gpus"] = _parquet(gpus)
            about["remarks"] += (migrations.gpu_order_remark(about["spec"].name, platform),)
    if on_demand:
        return _OnDemand(about, packed)
    about.update((name, _unpacked(name, data)) for name, data in packed.items())
    return Design(**about)


def _packed(path: Path, expected: str) -> bytes:
    if not path.is_file():
        raise InputError(Problem("This table is missing.", _REBUILD, file=str(path)))
    data = path.read_bytes()
    if sha256(data).hexdigest() != expected:
        raise InputError(Problem("This table is not the one that the manifest names.", _REBUILD, file=str(path)))
    return data


def _unpacked(name: str, data: bytes) -> pl.DataFrame:
    """Columns that were added since the table was stored are empty."""
    table = pl.read_parquet(data)
    return table if set(SCHEMAS[name]) <= set(table.columns) else conform(name, table)


class _OnDemand(Design):
    """Unpacking a large design's tables takes twice as long as tracing through it. Not for `dataclasses.replace`."""

    _files: dict[str, bytes]

    def __init__(self, about: dict[str, Any], packed: dict[str, bytes]) -> None:
        vars(self).update(about, _files=packed)

    def __getattr__(self, table: str) -> pl.DataFrame:
        if table not in SCHEMAS:
            raise AttributeError(table)
        vars(self)[table] = unpacked = _unpacked(table, self._files[table])
        return unpacked

    def rows_of(self, table: str, chosen: pl.Expr) -> pl.DataFrame:
        return pl.scan_parquet(self._files[table]).filter(chosen).collect()
