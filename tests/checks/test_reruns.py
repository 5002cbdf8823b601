"""The latest try of a test counts: a rerun that ends early leaves no earlier pass standing."""

import json
import shutil

import pytest
import scale_out
from applications import judged, unknown
from evidences import written
from helpers import planned

from railwright.checks.check import all_checks
from railwright.checks.engine import Runner, read_for
from railwright.evidence.design_index import DesignIndex
from railwright.lab import synthetic

SERVERS = {"platform": "hgx-b300", "nodes": 4}


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reruns") / "made"
    synthetic.synthesize(planned(**SERVERS), folder, ["domains", "collectives", "pairs", "storage"], readings=1)
    return folder / "1"


def rerun_of(passing, folder, pattern):
    """A later reading with copies of the folders that match."""
    written(folder, {}, "2026-01-02T00:00:00Z")
    for source in passing.glob(pattern):
        shutil.copytree(source, folder / source.relative_to(passing))
    return folder


def cut(file, share):
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[: max(1, int(len(lines) * share))]))


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.8])
@pytest.mark.parametrize(
    ("runs", "part", "expected"),
    [
        ("nccl-domain-all-reduce-r001-node1*", "domains", {"all-reduce within the domain": 1}),
        ("nccl-all-all-reduce-*", "collectives", {"all-reduce at full scale": 4}),
        ("nccl-pairs-all-gather-r001-node1*", "collectives", {"all-gather in pairs": 2}),
        ("nccl-plane1-r001-node1*", "collectives", {"plane 1 by itself": 2}),
    ],
)
def test_an_nccl_rerun_that_breaks_off_makes_that_test_unknown_and_no_other(
    passing, tmp_path, runs, part, expected, share
):
    [output] = rerun_of(passing, tmp_path, f"_cluster/{runs}").glob("_cluster/*/*nccl.txt")
    cut(output, share)
    # Admission deals with output that is too short to be recognized.
    evidence = admitted(passing, tmp_path)
    for name in ("domains", "collectives"):
        assert unknown(judged(name, planned(**SERVERS), evidence=evidence)) == (expected if name == part else {})


def admitted(*folders):
    index, checks = DesignIndex(planned(**SERVERS)), [all_checks()["collectives"]]
    return Runner(checks, index, read_for(checks, index, folders)).admitted.evidence


@pytest.mark.parametrize("host_list", [True, False])
def test_an_nccl_rerun_in_a_folder_of_another_name_counts_too(passing, tmp_path, host_list):
    [run] = (rerun_of(passing, tmp_path, "_cluster/nccl-all-all-gather-*") / "_cluster").iterdir()
    run = run.rename(run.with_name("second-try-of-the-all-gather-on-every-node-of-the-cluster"))
    cut(next(run.glob("*nccl.txt")), 0.3)
    if not host_list:
        next(run.glob("*hosts.txt")).unlink()
    result = judged("collectives", planned(**SERVERS), passing, tmp_path)
    assert unknown(result)["all-gather at full scale"] == 4
    assert all(check.startswith("all-gather") for check in unknown(result))
    if host_list:
        assert any(f"{run.name}/synthetic-nccl.txt" in finding.message for finding in result.findings)


@pytest.mark.parametrize("share", [0.3, 0.8])
def test_a_rerun_of_one_of_two_jobs_counts_though_it_does_not_show_the_other(passing, tmp_path, share):
    [output] = rerun_of(passing, tmp_path, "_cluster/nccl-combined-job1-*").glob("_cluster/*/*nccl.txt")
    cut(output, share)
    result = judged("collectives", planned(**SERVERS), passing, tmp_path)
    assert unknown(result) == {"with a second job and busy storage": 2}


@pytest.mark.parametrize("how", ["cut within a test", "cut between tests", "no file"])
def test_a_round_of_pair_tests_that_ends_early_is_unknown_until_it_is_run_again(passing, tmp_path, how):
    rerun = rerun_of(passing, tmp_path / "rerun", "_cluster/pairs-*")
    again = written(shutil.copytree(rerun, tmp_path / "again"), {}, "2026-01-03T00:00:00Z")
    [output] = rerun.glob("_cluster/pairs-*bandwidth-rails/*node2.txt")
    if how == "no file":
        output.unlink()
    elif how == "cut between tests":
        output.write_text(output.read_text().rpartition("# pair:")[0])
    else:
        output.write_text(output.read_text().rpartition(" #bytes")[0])
    [alone], [after_a_pass], [repeated] = (
        scale_out.judged(planned(**SERVERS), *readings)
        for readings in ([rerun], [passing, rerun], [passing, rerun, again])
    )
    assert unknown(after_a_pass) == unknown(alone)
    assert "pairs-unfinished" in {finding.rule for finding in after_a_pass.findings}
    assert repeated.status == "pass"


def test_a_killed_rerun_of_the_pair_tests_is_unknown(passing, tmp_path):
    for output in rerun_of(passing, tmp_path, "_cluster/pairs-*latency").glob("_cluster/*/*node-*.txt"):
        output.unlink()
    [result] = scale_out.judged(planned(**SERVERS), passing, tmp_path)
    assert unknown(result) == {"GPU latency": 64}


@pytest.mark.parametrize("runtime_ms", [0, 20_000])
def test_a_rerun_of_fio_that_is_stopped_is_unknown(passing, tmp_path, runtime_ms):
    for file in rerun_of(passing, tmp_path, "r001-node2").glob("*/*fio*.json"):
        report = json.loads(file.read_text())
        for job in report["jobs"]:
            if job["job options"]["rw"] == "read":
                job["job options"] |= {"time_based": "", "runtime": "60"}
                job["read"] |= {"runtime": runtime_ms, "io_bytes": runtime_ms}
        file.write_text(json.dumps(report))
    result = judged("storage", planned(**SERVERS), passing, tmp_path)
    assert unknown(result) == {"sequential read": 1, "sequential read, all at once": 1}
