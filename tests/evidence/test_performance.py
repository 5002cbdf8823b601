import json

import pytest
from evidences import tables_in
from helpers import railwright, write_spec
from hypothesis import given, settings
from hypothesis import strategies as st

from railwright.evidence import formats_of, parsing
from railwright.evidence.parsing import parsed

HEAD = """\
# nThread 1 nGpus 1 minBytes 8 maxBytes 1024 step: 2(factor) warmup iters: 5 iters: 20 agg iters: 1 validation: 1
# Using devices
#  Rank  0 Group  0 Pid 11 on tray1 device  0 [0008:06:00] NVIDIA GB300
#  Rank  3 Group  0 Pid 12 on tray2 device  1 [0009:06:00] NVIDIA GB300
#       size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
"""
ROW = "  1048576  262144  float  sum  -1  104.9  10.00  15.00  0  100.0  10.49  15.73  0\n"
FOOT = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 15.365\n"


def has(row, /, **values):
    assert {key: row[key] for key in values} == values


def sample(shared, name):
    return tables_in(shared / "samples" / name)


@pytest.mark.parametrize(
    ("name", "collective", "ranks", "gib", "busbw", "average"),
    [
        ("allgather-gb300-two-domains-2.17", "all-gather", 8, 16, 357.13, 146.047),
        ("allreduce-gb200-72gpu", "all-reduce", 72, 8, 834.57, 745.53),
        ("allreduce-gb200-1440gpu", "all-reduce", 1440, 16, 405.74, 297.808),
        ("allreduce-h100-full-sweep", "all-reduce", 8, 16, 479.90, 159.151),
        ("allreduce-slurm-noise-no-average", "all-reduce", 16, 8, 189.60, None),
        ("old-layout-allreduce-a100", "all-reduce", 8, 8, 235.26, 68.4048),
        ("old-layout-allgather-a100", "all-gather", 8, 8, 223.39, 58.2651),
        ("old-layout-alltoall-a100", "all-to-all", 8, 8, 224.31, 58.6481),
    ],
)
def test_published_nccl_runs(shared, name, collective, ranks, gib, busbw, average):
    found, validated = sample(shared, f"nccl-tests/{name}.txt"), not name.startswith("old")
    (run,) = found["nccl_runs"]
    has(run, collective=collective, ranks=ranks, average_busbw_gbytes_per_s=average, failed=False, finished=True)
    has(run, validated=validated, out_of_bounds=0 if validated else None)
    has(found["nccl_results"][-1], size_bytes=gib << 30, busbw_gbytes_per_s=busbw, wrong=0 if validated else None)


def test_published_details_of_nccl_runs(shared):
    found = sample(shared, "nccl-tests/allgather-gb300-two-domains-2.17.txt")
    assert (len(found["nccl_results"]), len(found["nccl_runs"][0]["hosts"])) == (23, 2)
    has(found["nccl_results"][-1], in_place_busbw_gbytes_per_s=373.54)
    has(found["nccl_runs"][0], tests_version="2.17.6", nccl_version="2.28.9")
    found = sample(shared, "nccl-tests/failed-roce-retry-exceeded-fragment.txt")
    (run,) = found.pop("nccl_runs")
    has(run, failed=True, completion_status=12, peer="10.77.0.1", adapter="roceP2p1s0f0", error_host="node-0002")
    assert "nccl_results" not in found


def test_published_perftest(shared):
    found = sample(shared, "perftest/ib_write_bw-roce-gbits.txt")
    has(found["perftest_runs"][0], adapter="mlx5_5", local_address="10.224.4.233", remote_address="10.224.5.57", tos=41)
    has(found["perftest_bandwidth"][0], size_bytes=65536, average_gbps=98.01)
    (row,) = sample(shared, "perftest/ib_write_bw-mbytes-both-ends.txt")["perftest_bandwidth"]
    has(row, size_bytes=8388608, printed_average=24056.72, printed_unit="MB/sec")
    # The message rate says the same in other units: 3,007 messages of 8 MiB a second.
    assert row["average_gbps"] == pytest.approx(3007 * 8388608 * 8 / 1e9, rel=1e-3)
    rows = sample(shared, "perftest/ib_write_bw-all-sizes.txt")["perftest_bandwidth"]
    assert (len(rows), rows[0]["printed_average"], rows[-1]["printed_average"]) == (23, 5.30, 23240.68)
    has(sample(shared, "perftest/ib_send_lat-warnings.txt")["perftest_latency"][0], typical_us=1.27, p99_us=1.37)


def test_other_published_samples(shared):
    found = sample(shared, "nvbandwidth/v0.6-gh200.txt")
    has(found["nvbandwidth"][0], case="host_to_device_memcpy_ce", row=0, column=0, gbytes_per_s=369.36)
    has(found["nvbandwidth"][-1], gbytes_per_s=None, latency_ns=772.58)
    has(found["nvbandwidth_cases"][0], sum=1985.60, version="v0.6")
    assert {case["status"] for case in found["nvbandwidth_cases"]} == {"measured"}
    rows = sample(shared, "nvbandwidth/host-to-device-8gpu.txt")["nvbandwidth"]
    assert (len(rows), rows[0]["gbytes_per_s"]) == (8, 26.03)
    read, write = sample(shared, "fio/fio-3.16-randrw.json")["fio"]
    assert (round(read["iops"], 2), round(write["iops"], 2)) == (85138.89, 85066.13)
    has(read, kibytes_per_s=340570, block_bytes=4096, p99_latency_us=2244.608)
    peers = sample(shared, "frr/bgp-summary-unnumbered-idle.json")["bgp_peers"]
    assert [(p["peer"], p["state"], p["established"]) for p in peers] == [(f"p{n}_if", "Idle", False) for n in (0, 1)]


def test_each_sample_is_claimed_by_its_own_format_alone(shared):
    for path in (shared / "samples").glob("*/*"):
        found = parsed(path.read_bytes()).formats
        ours = path.parent.name in ("nccl-tests", "perftest", "nvbandwidth", "fio", "frr")
        assert sum(one.name in found for one in formats_of("performance")) == ours, path


def test_the_log_may_cut_a_row_and_tells_of_gpudirect():
    log = "tray1:11:11 [0] NCCL INFO Channel 00/0 : 3[1] -> 0[0] [receive] via NET/IB/0/GDRDMA\n"
    text = HEAD + log + ROW.replace("-1", "-1tray1:11:11 [0] NCCL INFO Launch mode Parallel\n") + FOOT
    found = tables_in("".join(f"[1,0]<stdout>:{line}\r\n" for line in text.split("\n")))
    assert found["nccl_results"] == tables_in(HEAD + ROW)["nccl_results"]
    has(found["nccl_runs"][0], gpudirect_rdma=True, network="IB", ranks=4, ranks_listed=2, hosts=["tray1", "tray2"])
    assert tables_in(text + log.replace("/GDRDMA", ""))["nccl_runs"][0]["gpudirect_rdma"] is False
    has(tables_in(HEAD + ROW)["nccl_runs"][0], gpudirect_rdma=None, finished=False, failed=False)


def test_runs_of_one_file_stay_apart():
    wrong = HEAD + ROW.replace("15.73  0", "15.73  1e+06") + FOOT.replace("0 OK", "1 FAILED")
    died = HEAD + "tray2: Test CUDA failure common.cu:9 'out of memory'\n"
    found = tables_in(wrong + died + "$ mpirun sendrecv_perf\n" + HEAD + ROW + FOOT)
    assert [(run["failed"], run["error_host"], run["collective"]) for run in found["nccl_runs"]] == [
        (True, None, "all-reduce"),
        (True, "tray2", None),
        (False, None, "send"),
    ]
    assert [(row["test"], row["in_place_wrong"]) for row in found["nccl_results"]] == [(1, 1_000_000), (3, 0)]


@pytest.mark.parametrize(
    ("row", "collective"),
    [
        ("4096 256 float sum -1 9 4.0 3.0 0 9 4.0 3.0 0", "reduce-scatter"),
        ("4096 256 float none -1 9 4.0 3.0 0 9 4.0 3.0 N/A", "all-to-all"),
        ("4096 256 float none -1 9 4.0 3.0 N/A 9 4.0 3.0 N/A", None),
        ("4096 1024 float none 0 9 4.0 4.0 0 9 4.0 4.0 0 2026-01-01 10:00:00", "broadcast"),
        ("4096 1024 float sum -1 9 4.0 4.0 0 9 4.0 4.0 0", None),
        ("4096 1024 float sum -1 9 4.0 6.0 0 8 10 10 1.5 9 4.0 6.0 0 8 10 10 1.5", "all-reduce"),
    ],
)
def test_the_collective_is_named_only_where_the_rows_tell(row, collective):
    found = tables_in(HEAD + row)
    assert (found["nccl_runs"][0]["collective"], found["nccl_results"][0]["in_place_time_us"]) == (collective, 9)


def test_a_prediction_is_no_measurement(tmp_path):
    printed = railwright("simulate", "collective", write_spec(tmp_path, racks=1), "--op", "all-reduce").stdout
    assert "busbw" in printed
    for text in (printed, "# Predicted by Railwright\n# size count type busbw\n" + ROW):
        found = parsing.parsed(text)
        assert (found.rows, found.problem) == ({}, "It is a prediction by Railwright, and no measurement.")
    assert len(tables_in(printed + HEAD + ROW)["nccl_results"]) == 1


def test_nccl_json():
    half = {"time": 104.9, "alg_bw": 10.0, "bus_bw": 15.0, "nwrong": None}
    report = {
        "args": ["/opt/all_gather_perf"],
        "env": ["TOKEN=hidden"],
        "nccl_version": 22705,
        "config": {"validation": 0, "devices": [{"rank": 1, "hostname": "tray1", "device": 1}]},
        "results": [
            {"size": 64, "count": 8, "type": "float", "root": "    -1", "out_of_place": half, "in_place": None}
        ],
        "out_of_bounds": {"count": 0, "okay": "true"},
        "errors": [""],
    }
    found = tables_in(json.dumps(report))
    has(
        found["nccl_runs"][0], collective="all-gather", nccl_version="2.27.5", ranks=2, out_of_bounds=None, failed=False
    )
    has(found["nccl_results"][0], busbw_gbytes_per_s=15, root=-1, in_place_busbw_gbytes_per_s=None)
    assert "hidden" not in json.dumps(found)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, len(ROW) - 4))
def test_a_row_that_is_cut_short_gives_no_figure(cut):
    assert "nccl_results" not in tables_in(HEAD + ROW[:cut])


def test_perftest_with_cuda_then_latency_then_a_failure():
    found = tables_in("""\
initializing CUDA
    RDMA_Read Bidirectional BW Test
 Dual-port : OFF   Device : roce_r1
 #bytes #iterations BW peak[MiB/sec] BW average[MiB/sec] MsgRate[Mpps]
 65536 900 0.00 1000.00 0.016
    RDMA_Write Latency Test
 #bytes #iterations t_avg[usec] tps average
 2 1500 2.50 200000.00
    RDMA_Write BW Test
 #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]
 Completion with error at client
 Failed status 12: wr_id 0 syndrom 0x81
""")
    first, second, third = found["perftest_runs"]
    has(first, operation="read", bidirectional=True, cuda_buffers=True, adapter="roce_r1")
    has(second, measures="latency", cuda_buffers=False, failed=False)
    assert third["failed"]
    assert "status 12" in third["error"]
    has(found["perftest_bandwidth"][0], average_gbps=8.388608, peak_gbps=None)
    has(found["perftest_latency"][0], test=2, average_us=2.5, typical_us=None)


@pytest.mark.parametrize(
    "text",
    [
        "#bytes #sl #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n65536 3 5000 391.0 390.0 0.74\n",
        "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps] BW Port1[Gb/sec] MsgRate Port1[Mpps]\n"
        "65536 5000 391.0 390.0 0.74 195.0 0.37\n",
    ],
)
def test_further_columns_of_perftest_shift_nothing(text):
    has(tables_in(text)["perftest_bandwidth"][0], iterations=5000, peak_gbps=391, average_gbps=390, rate_mpps=0.74)


def test_nvbandwidth_skips_what_was_not_measured():
    name, words = "device_to_device_memcpy_read_ce", "memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)"
    text = f"Running {name}.\n{words}\n  0  1\n0  N/A  7.5\n1  7.25  N/A\n"
    case = {"name": name, "status": "Passed", "bandwidth_description": words}
    report = {"nvbandwidth": {"testcases": [case | {"bandwidth_matrix": [["N/A", "7.5"], ["7.25", "N/A"]]}]}}
    rows = tables_in(text)["nvbandwidth"]
    assert [(row["row"], row["column"], row["gbytes_per_s"]) for row in rows] == [(0, 1, 7.5), (1, 0, 7.25)]
    assert tables_in(json.dumps(report))["nvbandwidth"] == rows


def test_fio_with_clients_and_a_failed_job():
    moved = {"write": {"io_bytes": 10, "bw": 1000}, "job options": {"bs": "1M"}}
    jobs = [
        moved | {"jobname": "a", "hostname": "t1"},
        {"jobname": "b", "error": 28},
        moved | {"jobname": "All clients"},
    ]
    rows = tables_in("note: a warning\n" + json.dumps({"fio version": "fio-3.36", "client_stats": jobs}))["fio"]
    has(rows[0], host="t1", direction="write", gbytes_per_s=0.001024, block_bytes=1 << 20, total=False)
    has(rows[1], error=28, gbytes_per_s=None)
    assert rows[2]["total"]


def test_bgp_of_every_vrf_and_family():
    peer = {"state": "Established", "remoteAs": "1.10", "pfxRcd": 4, "peerUptimeMsec": 5000}
    summary = {"routerId": "10.0.0.1", "as": 65001, "vrfName": "red", "peers": {"swp1": peer}}
    rows = tables_in(json.dumps({"red": {"ipv4Unicast": summary, "l2VpnEvpn": summary}}))["bgp_peers"]
    assert [row["family"] for row in rows] == ["ipv4Unicast", "l2VpnEvpn"]
    has(rows[0], vrf="red", established=True, remote_asn=65546, local_asn=65001, uptime_s=5, prefixes_sent=None)
