"""One accepted run, and later ones that differ from it in a single figure."""

from dataclasses import replace

import polars as pl
import pytest
from helpers import planned, railwright

from railwright import api
from railwright.evidence.design_index import DesignIndex
from railwright.lab import synthetic
from railwright.operate import baselines
from railwright.operate.baselines import regressions

c = pl.col
LINK = "r001-node1:eth_r0_p0"
OWN = (c("link") == LINK) & (c("device") == "r001-node1")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    design, folder = planned(platform="hgx-b300", nodes=2), tmp_path_factory.mktemp("run")
    synthetic.synthesize(design, folder / "evidence")
    return api.accept(design, folder / "evidence")


def changed(run, part, table, where, **values):
    rows = run.parts[part].tables[table]
    assert rows.filter(where).height
    rows = rows.with_columns(pl.when(where).then(pl.lit(v)).otherwise(k).alias(k) for k, v in values.items())
    tables = {**run.parts[part].tables, table: rows}
    return replace(run, parts=run.parts | {part: replace(run.parts[part], tables=tables)})


def findings(folder, before, now):
    baselines.save(before, folder)
    return regressions.compared(DesignIndex(now.design), baselines.open_baseline(folder, "test"), now).findings


def test_each_lane_is_held_against_itself(run, tmp_path):
    before, now = (changed(run, "links", "lanes", OWN & (c("lane") == 2), ber=ber) for ber in (1e-12, 1e-10))
    (found,) = findings(tmp_path, before, now)
    assert (found.rule, found.subjects, "lane 2" in found.evidence[0]) == ("link-regression", (LINK,), True)


def test_a_link_that_is_down_does_not_pass_by_its_quiet_counters(run, tmp_path):
    (found,) = findings(tmp_path, run, changed(run, "links", "ports", OWN, up=False))
    assert (found.rule, found.evidence) == ("link-regression", (f"{LINK} is down",))


@pytest.mark.parametrize(("seconds", "rules"), [(0.2, []), (3.0, ["regression"])])
def test_an_outage_where_there_was_none(run, tmp_path, seconds, rules):
    where = (c("unit") == "s") & c("unit").is_first_distinct()
    before, now = (changed(run, "drills", "measurements", where, measured=value) for value in (0.0, seconds))
    assert [one.rule for one in findings(tmp_path, before, now)] == rules


@pytest.mark.parametrize(("was", "severity"), [("pass", "error"), ("waived", "warning")])
def test_a_gate_that_fails_now(run, tmp_path, was, severity):
    before, now = (replace(run, gates=(replace(run.gates[0], status=one), *run.gates[1:])) for one in (was, "fail"))
    assert [(one.severity, one.subjects) for one in findings(tmp_path, before, now)] == [(severity, ("physical",))]


def test_every_kind_of_version_is_kept_and_a_gap_is_told(run, tmp_path):
    names = ["cumulus", "nic-firmware", "dpu-firmware", "driver", "cuda", "nccl", "bmc", "slurm"]
    found = findings(tmp_path / "a", run, changed(run, "hosts", "versions", c("component").is_in(names), version="9"))
    assert sorted(one.message.split()[0] for one in found if one.rule == "version-changed") == sorted(names)
    without = changed(run, "hosts", "versions", c("component") == "nccl", component="ofed")
    assert [baselines.unrecorded(one, one.parts["hosts"].tables["versions"]) for one in (run, without)] == [
        [],
        ["NCCL"],
    ]
    assert ("nccl",) in [one.subjects for one in findings(tmp_path / "b", without, run) if one.rule == "not-compared"]


@pytest.mark.parametrize(
    ("worse", "rule"),
    [
        ({"paused_share": 0.05}, "more-congestion"),
        ({"roce_ecn_marked_packets": 50_000}, "more-congestion"),
        ({"roce_tx_discards": 1000}, "link-regression"),
        ({"link_recoveries": 1000}, "link-regression"),
    ],
)
def test_queues_congestion_and_retrainings_are_held_against_the_baseline(run, tmp_path, worse, rule):
    before = changed(run, "links", "ports", OWN, roce_tx_packets=10**6, **dict.fromkeys(worse, 0))
    (found,) = findings(tmp_path, before, changed(before, "links", "ports", OWN, **worse))
    assert (found.rule, found.subjects) == (rule, (LINK,))


@pytest.mark.parametrize(
    ("before", "now", "rules"),
    [(100, 200, []), (100, 201, ["more-retries"]), (0, 100, []), (0, 101, ["more-retries"]), (None, 999, [])],
)
def test_rdma_retries_may_double(run, tmp_path, before, now, rules):
    runs = (changed(run, "links", "ports", OWN, rdma_retries_per_h=value) for value in (before, now))
    assert [(one.rule, one.subjects) for one in findings(tmp_path, *runs)] == [(rule, (LINK,)) for rule in rules]


def test_missing_retries_are_asked_of_the_node(run, tmp_path):
    (found,) = findings(tmp_path, run, changed(run, "links", "ports", OWN, rdma_retries_per_h=None))
    assert (found.rule, found.subjects, found.fix) == ("no-evidence", (LINK,), "Collect it from r001-node1.")


def test_saving_says_where_retries_are_missing(run, tmp_path, monkeypatch):
    (tmp_path / "cluster.yaml").write_text("name: test\nplatform: hgx-b300\nnodes: 2\n")
    for name, one in (("whole", run), ("gap", changed(run, "links", "ports", OWN, rdma_retries_per_h=None))):
        monkeypatch.setattr(
            "railwright.api.baselines.accept", lambda *_, one=one, **__: replace(one, allow_synthetic=True)
        )
        done = railwright("baseline", "save", tmp_path / "cluster.yaml", tmp_path, "--out", tmp_path / name)
        assert (done.exit_code, "no RDMA retries of 1 node link" in done.stdout) == (0, name == "gap")


def test_a_baseline_without_retries_says_so(run, tmp_path):
    (found,) = findings(tmp_path, changed(run, "links", "ports", pl.lit(True), rdma_retries_per_h=None), run)
    assert (found.rule, found.subjects) == ("not-compared", ("RDMA retries",))


def test_collective_time_and_storage_latency_are_in_the_baseline(run, tmp_path):
    kept = baselines.save(run, tmp_path)["measurements"]
    assert kept.filter(gate="application", higher_is_better=True).height
    assert kept.filter(metric="99th percentile", gate="storage", higher_is_better=False).height
