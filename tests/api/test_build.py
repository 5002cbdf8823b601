import pytest
from helpers import ROOT, railwright, snapshot, write_spec

from railwright import api


def test_the_same_input_gives_the_same_bytes(built, tmp_path):
    api.build(write_spec(tmp_path, racks=8), tmp_path / "again")
    assert snapshot(tmp_path / "again") == snapshot(built)


def test_only_keeps_other_groups_while_the_design_is_the_same(tmp_path):
    out = tmp_path / "out"
    assert "report.html" not in api.build(write_spec(tmp_path, racks=1), out, only="tables").files
    assert {"report.html", "links.csv"} <= set(api.build(tmp_path / "cluster.yaml", out, only=["report"]).files)
    api.build(write_spec(tmp_path, racks=2), out, only="tables")
    assert not (out / "report.html").exists()
    assert not (out / "drawings").exists()


def test_an_error_finding_writes_nothing(tmp_path):
    spec = write_spec(tmp_path, racks=1, media={"modules": ["MMS4X00-NS"]}, border={"distance": "300 m"})
    done = api.build(spec, tmp_path / "out")
    assert (done.ok, done.files, done.findings[0].rule) == (False, (), "module-reach")
    assert list(tmp_path.iterdir()) == [spec]


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_examples_build(example, tmp_path):
    assert "report.html" in api.build(example, tmp_path, only="report").files


def test_a_sale_changes_hands_although_no_cable_moves(tmp_path):
    spec, out = tmp_path / "cluster.yaml", tmp_path / "build"
    spec.write_text("name: test\nplatform: hgx-b300\nnodes: 2\n")
    api.build(spec, out, only="tables")
    assert railwright("place", spec, "--nodes", 1, "--add", "green").exit_code == 0
    notes = " ".join(api.build(spec, out, only="tables").notes)
    assert "no cable moved; nodes change hands" in notes
