"""Stored readings and baselines count only for what they were read from."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from helpers import railwright, write_spec

from railwright import api

SERVERS = {"platform": "hgx-b300", "nodes": 2}


def make_real(folder, days_ago):
    """Takes the marks off synthetic evidence, and dates it."""
    for path in list(folder.rglob("synthetic-*")):
        path.rename(path.with_name(path.name.removeprefix("synthetic-")))
    day = f"{datetime.now(UTC) - timedelta(days=days_ago):%F}"
    for path in folder.rglob("reading.yaml"):
        path.write_text(path.read_text().replace("synthetic: true\n", "").replace("2026-01-01", day))


def history_of(spec, days_ago=None, only_nodes=False):
    evidence, history = spec.parent / "evidence", spec.parent / "history"
    railwright("synthesize", spec, "--out", evidence, "--only", "links", "--readings", 3)
    if only_nodes:
        for path in [path for path in evidence.glob("*/*/**/*") if path.is_file() and "-node" not in str(path)]:
            path.unlink()
    if days_ago:
        make_real(evidence, days_ago)
    assert railwright("history", "add", spec, history, evidence).exit_code == 0
    return history


def trend_coverage(spec, history):
    done = railwright("history", "trends", spec, history, "--json")
    return done.exit_code, json.loads(done.stdout)["coverage"][0]


@pytest.mark.parametrize(
    ("days_ago", "status", "state"), [(400, 3, "not read lately"), (2, 0, "steady"), (None, 0, "steady")]
)
def test_old_readings_are_not_steady_unless_they_are_synthetic(tmp_path, days_ago, status, state):
    spec = write_spec(tmp_path, **SERVERS)
    exit_code, coverage = trend_coverage(spec, history_of(spec, days_ago))
    assert (exit_code, coverage["states"]) == (status, {state: coverage["total"]})


@pytest.mark.parametrize("only_nodes", [False, True])
def test_a_recabled_link_does_not_inherit_the_readings_of_its_name(tmp_path, only_nodes):
    spec = write_spec(tmp_path, **SERVERS)
    old, history = api.load(spec), history_of(spec, only_nodes=only_nodes)
    write_spec(tmp_path, **SERVERS, grow_to=128)
    links = api.load(spec).links
    links = links.filter(links["fabric"].is_in(["compute", "converged"]))
    unchanged = links.join(old.links, on=["link", "b_device", "b_port"], how="semi")
    assert unchanged.height < links.join(old.links, on="link", how="semi").height
    if only_nodes:
        unchanged = unchanged.filter(unchanged["a_device"].str.contains("-node"))
    exit_code, coverage = trend_coverage(spec, history)
    assert (exit_code, coverage["passed"]) == (3, unchanged.height)


def test_real_and_synthetic_runs_are_not_compared(tmp_path):
    spec = write_spec(tmp_path, **SERVERS)
    for kind in ("real", "synthetic"):
        railwright("synthesize", spec, "--out", tmp_path / kind)
        if kind == "real":
            make_real(tmp_path / kind, days_ago=2)
        assert railwright("baseline", "save", spec, tmp_path / kind, "--out", tmp_path / f"of-{kind}").exit_code == 0
    for before, later in (("real", "synthetic"), ("synthetic", "real")):
        done = railwright("baseline", "compare", spec, tmp_path / f"of-{before}", tmp_path / later)
        assert done.exit_code == 2
        assert f"is of {before} evidence, and the later run is {later}" in done.stderr
