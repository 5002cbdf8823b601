"""A build over an earlier one loses no design, and says what it takes away."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from helpers import ROOT, planned, railwright, snapshot, write_spec

from railwright import api
from railwright.api.build_files import Writer
from railwright.core.folder import RECORD
from railwright.model.design.earlier import kept_designs

RED = [{"name": "red", "racks": 1, "trays": "1-6"}]
BLUE = [{"name": "blue", "racks": 1, "trays": "1-6"}]
SMALL = {"platform": "hgx-b300", "nodes": 4}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "build"


def answer(*arguments):
    return json.loads(railwright(*arguments, "--json").stdout)


def present_files(folder):
    """Without the kept designs, and the record that lists them."""
    return {name: data for name, data in snapshot(folder).items() if not name.startswith(("earlier/", RECORD))}


def with_mac(folder, last_byte, **keys):
    (folder / "macs.csv").write_text(f"Device,BMC MAC\nr001-node1,02:00:00:00:00:{last_byte:02x}\n")
    return write_spec(folder, **SMALL | keys, inventory={"files": "macs.csv"})


def test_a_handover_is_announced_and_its_steps_and_rollback_survive(tmp_path, out):
    first = api.build(write_spec(tmp_path, racks=1, tenants=RED), out, only="tables,configs")
    assert (first.replaced, first.earlier, first.removed) == (None, (), ())
    before = present_files(out)

    built = answer("build", write_spec(tmp_path, racks=1, tenants=BLUE), "--out", out, "--only", "tables,configs")
    kept = out / f"earlier/001-{first.design.revision}"
    (loss,) = (finding for finding in built["findings"] if finding["rule"] == "tenant-loses-nodes")
    trays = [f"r001-tray0{tray}" for tray in range(1, 7)]
    assert (loss["severity"], loss["subjects"]) == ("warning", trays)
    assert loss["message"].startswith("red loses 6 trays to blue") and f"diff {kept} {out}" in loss["fix"]
    assert built["replaced"] == built["earlier"][0]["path"] == str(kept)
    assert built["removed"] == sorted(name for name in before if name.startswith("tenants/red/"))
    assert not any("nothing moved" in note for note in built["notes"])
    assert built["files"] == sorted(present_files(out))

    steps = answer("diff", kept, out)["tenants"]["steps"]
    assert [step["devices"] for step in steps if step["action"] == "wipe"] == [trays]
    assert answer("trace", kept, "r001-tray01")["facts"]["tenant"] == "red"
    assert answer("build", kept, "--out", out, "--only", "tables,configs")["ok"]
    assert present_files(out) == before
    assert [design.revision for design in kept_designs(out)] == [built["revision"], first.design.revision]


def test_five_revisions_are_kept_and_neither_rebuilds_nor_inventories_push_one_out(tmp_path, out):
    revisions = []
    for nodes in range(1, 8):
        built = api.build(with_mac(tmp_path, 0, nodes=nodes), out, only="tables")
        revisions.insert(0, built.design.revision)
    assert [design.revision for design in built.earlier] == revisions[1:6]
    assert any(note.startswith(f"Removed earlier/001-{revisions[6]}") for note in built.notes)
    assert len(list((out / "earlier").iterdir())) == 5
    assert abs(built.earlier[0].replaced - datetime.now(UTC)) < timedelta(minutes=5)

    before = snapshot(out)
    assert api.build(tmp_path / "cluster.yaml", out, only="tables").replaced is None
    assert snapshot(out) == before

    for last_byte in range(1, 6):
        built = api.build(with_mac(tmp_path, last_byte, nodes=7), out, only="tables")
    assert [design.revision for design in built.earlier] == [revisions[0]] * 3 + revisions[1:6]
    assert api.trace(built.replaced, "02:00:00:00:00:04").facts["device"] == "r001-node1"
    assert [api.load(design.path).nodes.height for design in built.earlier] == [7, 7, 7, 6, 5, 4, 3, 2]


def test_going_back_and_forth_keeps_each_design_once(out):
    for nodes in (1, 2, 3, 2, 3, 2, 3):
        built = api.build(planned(**SMALL | {"nodes": nodes}), out, only="tables")
    assert [api.load(design.path).nodes.height for design in built.earlier] == [2, 3, 1]


def test_only_keeps_the_files_that_still_hold_and_names_the_others(tmp_path, out):
    api.build(with_mac(tmp_path, 1), out)
    before = present_files(out)
    built = api.build(with_mac(tmp_path, 2), out, only="tables")
    api.build(tmp_path / "cluster.yaml", tmp_path / "fresh")
    fresh, after = present_files(tmp_path / "fresh"), present_files(out)

    assert set(built.removed) == before.keys() - after.keys()
    assert {name.rpartition("/")[2] for name in built.removed} == {"kea-dhcp4.conf", "design.xlsx"}
    assert all(before[name] != fresh[name] for name in built.removed)
    assert after.items() < fresh.items()
    (note,) = (note for note in built.notes if note.startswith("Removed"))
    assert "kea-dhcp4.conf" in note and "`only=workbook,services`" in note
    # A group that is there in part is not taken for the whole.
    assert answer("diff", out, tmp_path / "fresh")["configs"] == []
    assert api.build(tmp_path / "cluster.yaml", out, only="tables").removed == ()
    api.build(tmp_path / "cluster.yaml", out, only="workbook,services")
    assert present_files(out) == fresh


@pytest.mark.parametrize("own_file", [False, True])
def test_only_serves_no_configuration_of_the_tenant_before(tmp_path, out, own_file):
    api.build(planned(racks=1, tenants=RED), out, only="configs")
    if own_file:
        (out / "notes.txt").write_text("Ours.")
    api.build(planned(racks=1, tenants=[RED[0] | {"trays": "1-4"}]), out, only="tables")
    api.build(planned(racks=1, tenants=[RED[0] | {"trays": "1-4"}]), tmp_path / "fresh", only="configs")
    served = snapshot(out / "configs")
    assert served.items() < snapshot(tmp_path / "fresh/configs").items()
    assert "r001-mgmt1/startup.yaml" in served and "conv-leaf-001a/startup.yaml" not in served
    assert all(any(folder.iterdir()) for folder in out.rglob("*") if folder.is_dir())


def test_a_failed_build_leaves_the_kept_designs_as_they_were(out, monkeypatch):
    for nodes in (1, 2):
        api.build(planned(**SMALL | {"nodes": nodes}), out, only="tables")
    before = snapshot(out)

    def disk_full(*_):
        raise OSError("No space left")

    monkeypatch.setattr(Writer, "keep_valid", disk_full)
    with pytest.raises(OSError, match="No space"):
        api.build(planned(**SMALL), out, only="tables")
    assert snapshot(out) == before


def test_a_folder_of_the_first_release_is_kept_whole_and_builds_again(tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/format-1/rack/built", tmp_path / "build")
    stored, revision = snapshot(out / "design"), api.load(out).revision
    kept = api.build(planned(**SMALL), out, only="tables").replaced
    assert stored.items() < snapshot(kept / "design").items()
    assert api.build(kept, out, only="tenants").design.revision == revision
    assert "\nblue,t9," in (out / "tenants.csv").read_text()


def test_a_design_that_cannot_be_read_is_kept_too(out):
    api.build(planned(**SMALL), out, only="tables")
    (out / "design/links.parquet").unlink()
    manifest = (out / "design/manifest.json").read_bytes()
    built = api.build(planned(**SMALL), out, only="tables")
    assert (built.replaced / "design/manifest.json").read_bytes() == manifest


def test_no_build_writes_into_a_kept_design(out):
    api.build(planned(**SMALL), out, only="tables")
    kept = api.build(planned(racks=1), out, only="tables").replaced
    before = snapshot(out)
    with pytest.raises(api.InputError, match="This is a kept design"):
        api.build(planned(racks=1), kept, only="tables")
    assert snapshot(out) == before
