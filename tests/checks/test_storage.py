import json
import shutil
import sys

import pytest
from applications import Cluster, judged, unknown
from evidences import errors, written
from helpers import planned, program

from railwright.lab import synthetic

TWO = {"racks": 2}
AT_ONCE = ("sequential read, all at once", "sequential write, all at once")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(planned(**TWO), tmp_path_factory.mktemp("cluster"))
    done = cluster.run("storage")
    assert (done.returncode, done.stderr) == (0, "")
    return cluster


@pytest.fixture
def results(cluster, tmp_path):
    return shutil.copytree(cluster.evidence, tmp_path / "results")


def changed(folder, files, pattern, change):
    """Each job with that pattern of access is given to `change`, with its figures."""
    paths = list(folder.glob(files))
    assert paths
    for path in paths:
        report = json.loads(path.read_text())
        for job in report["jobs"]:
            if job["job options"]["rw"] == pattern:
                change(job, job.get("read") or job["write"])
        path.write_text(json.dumps(report))


def at_rate(gbytes_per_s):
    return lambda job, figures: figures.update(bw_bytes=gbytes_per_s * 1e9)


def test_what_the_script_leaves_passes(cluster):
    result = judged("storage", planned(**TWO), cluster.evidence)
    assert (result.status, result.findings, [check.passed for check in result.coverage]) == ("pass", (), [36] * 5)
    rows = result.tables["measurements"].filter(test="sequential read", device="r002-tray05")
    # 12.5 Gb/s for each of four GPUs.
    assert sorted(rows.select("conditions", "measured", "expected", "peers").rows()) == [
        ("18 nodes at once", 5.5, 6.25, 5.5),
        ("36 nodes at once", 5.5, 6.25, 5.5),
    ]
    assert not list(cluster.storage.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="libaio")
def test_the_real_fio_runs_every_job_and_its_output_is_read(tmp_path):
    design = planned(platform="hgx-b300", nodes=1)
    cluster, brief = Cluster(design, tmp_path), {"FIO_SIZE": "1m", "FIO_SECONDS": 1, "FIO_BUSY_SECONDS": 1}
    jobs = cluster.folder / "storage/jobs.fio"
    # Flat out on a cache it would only burn processor time.
    jobs.write_text(jobs.read_text().replace("[global]", "[global]\nrate_iops=20"))
    (cluster.storage / "theirs").write_text("kept")
    for stage in ("storage", "combined"):
        done = cluster.run(stage, FIO=program("fio", "fio"), **brief)
        assert (done.returncode, done.stderr) == (0, "")
    assert [file.name for file in cluster.storage.iterdir()] == ["theirs"]
    [busy] = json.loads(next(cluster.evidence.glob("*/fio-busy.json")).read_text())["jobs"]
    assert min(busy["read"]["io_bytes"], busy["write"]["io_bytes"]) > 0
    result = judged("storage", design, cluster.evidence)
    rows = result.tables["measurements"].sort("test")
    assert rows.select("test", "size_bytes").rows() == [
        ("sequential read", 2**20),
        ("sequential write", 2**20),
        ("small random read", 4096),
    ]
    assert (rows["measured"] > 0).all()
    assert result.status == "unknown"
    assert any("less than 10 s" in finding.message for finding in result.findings)


@pytest.mark.parametrize("folder", ["", "absent", "/dev", "a:b"])
def test_the_script_needs_a_directory_that_fio_can_use(cluster, tmp_path, folder):
    done = cluster.run("storage", STORAGE_DIR=folder, EVIDENCE=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "STORAGE_DIR" in done.stderr


def test_a_slow_node_is_named(results):
    changed(results, "r002-tray05/*", "write", at_rate(3))
    [fault] = errors(judged("storage", planned(**TWO), results))
    assert (
        fault.message == "Storage is slow on r002-tray05: 3 GB/s in the sequential write, against 5.5 among its peers."
    )


def test_a_system_that_is_slow_only_for_all_at_once_is_one_finding(results):
    changed(results, "*/fio-all.json", "read", at_rate(4))
    [fault] = errors(judged("storage", planned(**TWO), results))
    # 36 x 4, and 80% of 36 x 6.25.
    assert "36 nodes at once reaches 144 GB/s, and 180 GB/s are needed" in fault.message
    assert judged("storage", planned(**TWO, criteria={"storage": {"read_per_gpu": "8G"}}), results).status == "pass"
    assert judged("storage", planned(**TWO, criteria={"storage": {"read_per_gpu": "9G"}}), results).status == "fail"


def test_slow_small_reads_fail(results):
    changed(results, "r001-tray02/*", "randread", lambda _, way: way.update(clat_ns={"percentile": {"99.000000": 6e6}}))
    assert [finding.subjects for finding in errors(judged("storage", planned(**TWO), results))] == [("r001-tray02",)]


def test_an_error_lasts_until_a_later_reading(cluster, results):
    changed(results, "r001-tray09/fio-racks.json", "write", lambda job, _: job.update(error=28))
    [fault] = errors(judged("storage", planned(**TWO), results))
    assert fault.message == "fio ended with error 28 (No space left on device) on r001-tray09."
    assert judged("storage", planned(**TWO), results, cluster.evidence).status == "pass"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda job, _: job["job options"].update(direct="0"), "direct I/O"),
        (lambda job, _: job["job options"].update(time_based="", runtime="120"), "did not come to its end"),
        (lambda _, figures: figures.update(runtime=3000), "less than 10 s"),
        (at_rate(80), "faster than the cabling"),
    ],
)
def test_a_fast_result_that_proves_nothing_is_unknown(results, change, why):
    changed(results, "*/fio-all.json", "read", change)
    result = judged("storage", planned(**TWO), results)
    assert (result.status, unknown(result)) == ("unknown", {AT_ONCE[0]: 36})
    assert any(why in finding.message for finding in result.findings)


def test_a_node_whose_fio_hung_is_unknown(results):
    (results / "r001-tray03/fio-all.json").write_text("")
    result = judged("storage", planned(**TWO), results)
    assert (result.status, unknown(result)) == ("unknown", dict.fromkeys(AT_ONCE, 1))


def test_racks_that_passed_one_by_one_have_not_passed_all_at_once(tmp_path):
    design, batches = planned(**TWO), [Cluster(planned(**TWO), tmp_path / rack, rack) for rack in "12"]
    for batch in batches:
        assert batch.run("storage").returncode == 0
    assert judged("storage", design, batches[0].evidence, racks="1").status == "pass"
    assert judged("storage", design, batches[0].evidence, racks="2").status == "unknown"
    assert unknown(judged("storage", design, *(one.evidence for one in batches))) == dict.fromkeys(AT_ONCE, 36)


def test_slow_nodes_lead_to_their_rack(tmp_path):
    design = planned(racks=4)
    synthetic.synthesize(design, tmp_path, ["storage"], ["storage-slow-rack=r003"], readings=1)
    [fault] = errors(judged("storage", design, tmp_path))
    assert "18 nodes that share rack r003" in fault.message


def test_a_published_report_of_another_job_proves_nothing(shared, tmp_path):
    text = (shared / "samples/fio/fio-3.16-randrw.json").read_text()
    result = judged("storage", planned(**TWO), written(tmp_path, {"r001-tray01/fio.json": text}))
    assert (result.status, [check.passed for check in result.coverage]) == ("unknown", [0] * 5)
    assert "storage-not-judged" in {finding.rule for finding in result.findings}
