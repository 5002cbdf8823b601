import json
import shutil

import pytest
from helpers import planned

from railwright import api
from railwright.model.design.revision import revision_of
from railwright.model.design.store import read_folder
from railwright.model.design.trace import follow
from railwright.model.spec.model import Spec
from railwright.model.spec.services import Software


def test_a_build_reads_back_whole(built):
    loaded, design = api.load(built), planned(racks=8)
    assert (loaded.revision, loaded.spec, loaded.catalog, loaded.steps) == (
        design.revision,
        design.spec,
        design.catalog,
        design.steps,
    )
    assert all(table.equals(design.tables()[name]) for name, table in loaded.tables().items())


def test_a_later_column_or_setting_that_is_not_used_leaves_the_revision():
    class Later(Software):
        later: str | None = None

    class LaterSpec(Spec):
        software: Later = Later()

    design = planned(racks=2)
    spec = LaterSpec.model_validate(design.spec.model_dump(mode="json"))
    tables = design.tables() | {"links": design.links.with_columns(later=None)}
    assert revision_of(spec, design.catalog, tables) == design.revision
    assert revision_of(spec, design.catalog, tables | {"links": design.links.with_columns(later=1)}) != design.revision
    used = spec.model_copy(update={"software": Later(later="set")})
    assert revision_of(used, design.catalog, tables) != design.revision


def test_the_revision_follows_the_tables_alone():
    revision = planned(racks=2).revision
    assert planned(racks=2, spares={"modules": "5%"}, name="other").revision == revision
    assert planned(racks=2, media={"prefer": "single-mode"}).revision != revision


def newer(folder):
    path = folder / "design/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "Format 99 is newer"),
        (lambda folder: (folder / "design/manifest.json").write_text("{"), "manifest is damaged"),
        (lambda folder: (folder / "design/links.parquet").write_text("x"), "not the one that the manifest names"),
        (lambda folder: (folder / "design/gpus.parquet").unlink(), "table is missing"),
        (lambda folder: shutil.rmtree(folder / "design"), "not a build folder"),
    ],
)
def test_a_damaged_folder_is_refused(built, tmp_path, damage, message):
    damage(shutil.copytree(built, tmp_path / "copy"))
    with pytest.raises(api.InputError, match=message):
        api.load(tmp_path / "copy")
    with pytest.raises(api.InputError, match=message):
        read_folder(tmp_path / "copy", on_demand=True)


@pytest.mark.parametrize(
    "identifiers", [("r001-tray01/gpu0",), ("p1-leaf-001-r1",), ("r001",), ("r001-tray01/gpu0", "r008-tray18/gpu3")]
)
def test_a_folder_that_is_read_on_demand_traces_like_the_plan(built, identifiers):
    assert follow(read_folder(built, on_demand=True), *identifiers) == follow(planned(racks=8), *identifiers)
