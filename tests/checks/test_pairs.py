import subprocess
from collections import Counter

import polars as pl
import pytest
from evidences import counts, errors, written
from helpers import planned, program, railwright
from scale_out import BANDWIDTH, HEAD, LATENCY, judged, made_up, output, plan_in, results_of, rounds_of

from railwright import api
from railwright.checks import counters, pairs
from railwright.evidence.design_index import DesignIndex
from railwright.simulate.latency import one_way_us

HGX = {"platform": "hgx-b300", "nodes": 4}
INFINIBAND = {"platform": "dgx-b300", "nodes": 3, "architecture": "superpod-infiniband"}
NODE, PORT, LINK = "r001-node2", ("r001-node2", "roce_r2_p1"), "r001-node2:eth_r2_p1"
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
export ROUND=$$
while read -r host; do SLURMD_NODENAME=$host "$@" & done < pairs/hosts.txt
wait
"""
# A client gets a result only from a server that was started on that host and TCP port. Some must try twice.
PERFTEST = """#!/bin/bash
echo "$HERE ${0##*/} $*" >> "$LOG"
for word; do case $word in --ib-dev=*) adapter=${word#*=} ;; --port=*) port=${word#*=} ;; esac; done
server=${!#}
if [ "$server" = -- ]; then : > "$LOG-$ROUND-$HERE-$port"; exit; fi
until [ -e "$LOG-$ROUND-$server-$port" ]; do sleep 0.2; done
[ "$port" != 18515 ] || [ -e "$LOG-$ROUND-$HERE-tried" ] ||
  { : > "$LOG-$ROUND-$HERE-tried"; echo "Couldn't connect to $server:$port" >&2; exit 1; }
figure=FINE
[ "$HERE $adapter" != "r001-node2 ib_r2" ] || figure=SLOW
echo "initializing CUDA
TEXT"
"""


def stand_in(title, table, fine, slow):
    text = HEAD.format(title=title, adapter="$adapter") + table.format(size=1048576, figure="$figure")
    return PERFTEST.replace("TEXT", text).replace("FINE", fine).replace("SLOW", slow)


def by_hand(tmp_path, *readings, keys=HGX, **how):
    folders = [written(tmp_path / str(number), files) for number, files in enumerate(readings)]
    return judged(planned(**keys), *folders, **how)[0]


def slowed(is_slow, gbps=200, keys=HGX):
    return results_of(planned(**keys), lambda pair: output(pair, gbps if is_slow(pair) else 390))


def touches(*ports):
    return lambda pair: pair[:2] in ports or pair[2:] in ports


@pytest.mark.parametrize("keys", [HGX, INFINIBAND, {"racks": 1}, {"racks": 4, "compute": {"oversubscription": 2}}])
def test_in_each_of_a_few_rounds_every_node_link_sends_once_and_receives_once(keys):
    links = planned(**keys).links.filter(fabric="compute", kind="node")
    ports = Counter((host, port.replace("eth_", "roce_")) for host, port in links.select("a_device", "a_port").rows())
    rounds = rounds_of(planned(**keys))
    assert 3 <= len(rounds) <= 5
    for own in rounds.values():
        assert Counter(pair[:2] for pair in own) == Counter(pair[2:] for pair in own) == ports
        assert all(pair[0] != pair[2] for pair in own)
    assert all(pair[1] != pair[3] for pair in rounds["bandwidth-rails"])


def test_pairs_keep_to_one_plane_and_one_tenant():
    design = planned(racks=1, tenants=[{"name": "red", "racks": [1], "trays": "1-6"}])
    for host, adapter, server, far in (pair for own in rounds_of(design).values() for pair in own):
        assert (adapter[-2:], int(host[-2:]) <= 6) == (far[-2:], int(server[-2:]) <= 6)


def test_no_job_spans_tenants_or_unsold_racks_and_none_overwrites_another():
    design = planned(platform="hgx-b300", nodes=8, tenants=[{"name": "red", "racks": [1], "trays": "1-2"}])
    for part in (pairs, counters):
        stages = part.stages(DesignIndex(design), design.nodes["device"])
        assert [stage.files[stage.hosts].split() for stage in stages] == [
            ["r001-node1", "r001-node2"],
            ["r001-node3", "r001-node4"],
            [f"r002-node{n}" for n in (1, 2, 3, 4)],
        ]
    stages = pairs.stages(DesignIndex(design), design.nodes["device"])
    assert len({stage.script.split("new_run ")[1].split()[0] for stage in stages}) == 3


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ran")
    env = plan_in(
        folder,
        planned(**INFINIBAND),
        pairs,
        srun=SRUN,
        ib_write_bw=stand_in("Write BW", BANDWIDTH, "780.5", "400.25"),
        ib_read_lat=stand_in("Read Latency", LATENCY, "4.5", "4.5"),
    )
    env |= {"PERFTEST_WAIT_S": "0", "PERFTEST_OPTIONS": "--use_cuda_dmabuf"}
    subprocess.run(["bash", "01-pairs.sh"], cwd=folder / "plan", env=env, check=True, timeout=300)
    return folder


def test_the_plan_runs_and_its_output_is_judged(ran):
    (result,) = judged(planned(**INFINIBAND), ran / "evidence")
    (finding,) = errors(result)
    assert finding.subjects == ("r001-node2:ib_r2",)
    assert "is slow when it sends" in finding.message
    assert (counts(result)["GPU bandwidth"], counts(result)["GPU latency"]) == ((23, 1, 0), (24, 0, 0))


def test_the_scripts_pass_shellcheck(ran):
    subprocess.run([program("shellcheck", "shellcheck"), *(ran / "plan").rglob("*.sh")], check=True)


def test_each_port_is_tested_on_its_own_gpu(ran):
    for line in (ran / "log").read_text().splitlines():
        rail = line.split("--ib-dev=ib_r")[1][0]
        # perftest refuses these two in the other order.
        assert line.index(f"--use_cuda={rail} ") < line.index("--use_cuda_dmabuf")


@pytest.mark.parametrize("tool", ["ib_write_bw", "ib_read_lat"])
def test_the_real_perftest_takes_the_options(ran, tool):
    """Debian's is built without CUDA. Given no adapter, it ends before it opens a socket."""
    words = next(line.split() for line in (ran / "log").read_text().splitlines() if tool in line)
    options = [word for word in words[2:] if word.startswith("--") and "cuda" not in word and "ib-dev" not in word]
    command = [program(tool, "perftest"), "--ib-dev=no-such-adapter", "--tclass=106", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert "Unable to find the Infiniband/RoCE device" in done.stderr


def test_the_expectation_and_the_peers_stand_beside_the_measurement(tmp_path):
    result = by_hand(tmp_path, results_of(planned(**HGX)))
    assert (result.status, result.findings) == ("pass", ())
    rows = result.tables["measurements"].filter(metric="bandwidth")
    # 4,096 bytes of payload take 82 more on the wire.
    assert rows.select("measured", "expected", "peers").unique().rows() == [(390, round(400 * 4096 / 4178, 2), 390)]


def test_a_cluster_that_is_slow_everywhere_fails_though_all_peers_agree(tmp_path):
    result = by_hand(tmp_path, slowed(lambda pair: True, 340))
    assert (len(errors(result)), counts(result)["GPU bandwidth"]) == (1, (0, 64, 0))


@pytest.mark.parametrize(("gbps", "failed"), [(370, 1), (371, 0)])
def test_peers_show_what_the_expectation_lets_through(tmp_path, gbps, failed):
    """90% of 392 is 353, and 95% of 390 is 370.5."""
    assert counts(by_hand(tmp_path, slowed(touches(PORT), gbps)))["GPU bandwidth"] == (64 - failed, failed, 0)


def test_a_slow_link_is_named_with_what_is_ruled_out(tmp_path):
    (finding,) = by_hand(tmp_path, slowed(touches(PORT))).findings
    assert (finding.rule, finding.subjects) == ("slow-link", (LINK,))
    assert "200 Gb/s, where 392.1 is expected" in finding.message
    assert "NIC 3 of r001-node2 (1 other link fine)" in finding.message
    assert finding.message.count("p2-leaf-001-r3to4 (7 other links fine)") == 1


@pytest.mark.parametrize(
    ("is_slow", "part", "links"),
    [
        (touches(PORT, (NODE, "roce_r2_p0")), "NIC 3 of r001-node2", 2),
        (lambda pair: NODE in pair, "through r001-node2 are slow", 16),
        (lambda pair: {"roce_r2_p1", "roce_r3_p1"} & {*pair}, "through p2-leaf-001-r3to4 are slow", 8),
    ],
)
def test_links_that_share_a_part_make_one_finding(tmp_path, is_slow, part, links):
    (finding,) = errors(by_hand(tmp_path, slowed(is_slow)))
    assert (finding.rule, len(finding.subjects), part in finding.message) == ("slow-part", links, True)


def test_thin_uplinks_fail_their_own_leaf_and_no_other(tmp_path):
    below = {"roce_r2_p1", "roce_r3_p1"}
    result = by_hand(tmp_path, slowed(lambda pair: (pair[1] in below) != (pair[3] in below)))
    assert ["the uplinks of p2-leaf-001-r3to4" in finding.message for finding in errors(result)] == [True]
    assert result.verdicts.filter(status="fail")["item"].to_list() == ["p2-leaf-001-r3to4"]


def test_rails_without_routes_are_not_blamed_on_the_links(tmp_path):
    _, result = made_up(planned(**HGX), tmp_path / "e", "rails-apart=1")
    assert ["between the rails of plane 1" in finding.message for finding in errors(result)] == [True]
    assert set(result.verdicts.filter(status="fail")["check"]) == {"paths between rails"}


def test_a_plane_that_passes_nothing_fails(tmp_path):
    def dead(figure, title):
        return lambda pair: output(pair, None if pair[1].endswith("p1") else figure, title)

    result = by_hand(tmp_path, results_of(planned(**HGX), dead(390, "Write BW"), dead(5, "Read Latency")))
    assert ["32 of 32 links tested through plane 2" in finding.message for finding in errors(result)] == [True]


def test_a_late_link_is_found(tmp_path):
    files = results_of(planned(**HGX), latency=lambda p: output(p, 9 if touches(PORT)(p) else 5, "Read Latency"))
    assert [(finding.rule, finding.subjects) for finding in by_hand(tmp_path, files).findings] == [
        ("late-link", (LINK,))
    ]


@pytest.mark.parametrize(
    ("infiniband", "switches", "published_us"), [(0, 1, 3.6), (0, 3, 5.6), (1, 1, 2.8), (1, 3, 3.7)]
)
def test_the_model_of_latency_gives_deepseeks_table(infiniband, switches, published_us):
    assert one_way_us(switches, 0, infiniband) == pytest.approx(published_us)


@pytest.mark.parametrize(("title", "ways"), [("Read Latency", 2), ("Write Latency", 1)])
def test_the_latency_expected_of_a_pair_follows_its_switches_and_cables(tmp_path, title, ways):
    design = planned(racks=1)
    pair = ("r001-tray01", "roce_r0_p0", "r001-tray02", "roce_r1_p0")
    result = judged(design, written(tmp_path, {"_cluster/a/out.txt": output(pair, 5, title, size=8)}))[0]
    links = design.links.join(design.cables.select("cable", "length_m"), on="cable")
    own = links.filter(pl.col("link").is_in(["r001-tray01:eth_r0_p0", "r001-tray02:eth_r1_p0"]))
    metres = sum(own["length_m"]) + sum(links.filter(a_device=leaf)["length_m"].mean() for leaf in own["b_device"])
    assert metres > 8
    # Three switches, and light that needs 5.05 ns a metre.
    assert result.tables["measurements"]["expected"].to_list() == [
        pytest.approx(ways * (5.6 + metres * 0.00505), abs=0.01)
    ]


@pytest.mark.parametrize(("criteria", "failed"), [({}, 64), ({"fabric": {"latency": "0.04 ms"}}, 0)])
def test_links_that_are_all_late_alike_fail_unless_the_criteria_allow_it(tmp_path, criteria, failed):
    files = results_of(planned(**HGX), latency=lambda pair: output(pair, 30, "Read Latency"))
    result = by_hand(tmp_path, files, keys=HGX | {"criteria": criteria})
    assert counts(result)["GPU latency"] == (64 - failed, failed, 0)


def test_host_memory_does_not_pass_for_gpudirect(tmp_path):
    def ran_on(figure, title):
        return lambda pair: output(pair, figure, title, cuda=pair[0] != NODE)

    result = by_hand(tmp_path, results_of(planned(**HGX), ran_on(390, "Write BW"), ran_on(5, "Read Latency")))
    assert counts(result)["GPU bandwidth"] == counts(result)["GPU latency"] == (48, 0, 16)
    assert "pairs-host-memory" in {finding.rule for finding in result.findings}


def test_a_server_on_host_memory_voids_its_clients_result(tmp_path):
    pair = (*PORT, "r001-node3", PORT[1])
    server = "* Waiting for client to connect... *\n" + output(pair, 390, cuda=False).split("\n", 1)[1]
    files = {"_cluster/a/hosts": "r001-node3\nr001-node2\n", "_cluster/a/client.txt": output(pair, 390)}
    assert by_hand(tmp_path / "a", files).tables["measurements"].height == 1
    assert by_hand(tmp_path / "b", files | {"_cluster/a/server.txt": server}).tables["measurements"].is_empty()


def test_memory_that_cannot_be_registered_fails(tmp_path):
    def refused(pair):
        return "# pair: {} {} -> {} {}\n".format(*pair) + "initializing CUDA\nCouldn't allocate MR with error=14\n"

    files = results_of(planned(**HGX), lambda pair: refused(pair) if pair[0] == NODE else output(pair, 390))
    assert [(finding.rule, len(finding.subjects)) for finding in errors(by_hand(tmp_path, files))] == [
        ("no-gpudirect", 16)
    ]


@pytest.mark.parametrize(
    "text",
    [
        lambda pair: output(pair, 390) * (pair[:2] != PORT),
        lambda pair: output(pair, 390) * (pair[2:] != PORT),
        lambda pair: output(pair, 390) * (pair[1] == pair[3]),
        lambda pair: output(pair, 390, size=4096),
        lambda pair: output(pair, 390).split(" #bytes")[0],
    ],
    ids=["never sends", "never receives", "one rail", "small messages", "cut short"],
)
def test_partial_evidence_never_passes(tmp_path, text):
    assert by_hand(tmp_path, results_of(planned(**HGX), text)).status == "unknown"


def test_the_later_reading_counts(tmp_path):
    good, bad = results_of(planned(**HGX)), slowed(touches(PORT))
    retest = {name: text for name, text in good.items() if "leaf" in name}
    broken = {"_cluster/a/out.txt": output((*PORT, "r001-node3", PORT[1]), 390).split(" #bytes")[0]}
    orders = ((bad, retest), (good, bad), (good, broken))
    assert [by_hand(tmp_path / str(n), *one).status for n, one in enumerate(orders)] == ["pass", "fail", "unknown"]


def test_a_batch_passes_on_its_own_plan_and_the_whole_does_not(tmp_path):
    keys = {"platform": "hgx-b300", "nodes": 8}
    batch = planned(**keys).nodes.filter(rack="r001")["device"]
    files = results_of(planned(**keys), nodes=batch)
    assert by_hand(tmp_path, files, keys=keys, devices=batch).status == "pass"
    assert counts(by_hand(tmp_path, files, keys=keys))["GPU bandwidth"] == (64, 0, 64)


def test_a_lone_node_is_unknown(tmp_path):
    result = by_hand(tmp_path, {}, keys={"platform": "hgx-b300", "nodes": 1})
    assert (result.status, [finding.rule for finding in result.findings]) == ("unknown", ["no-partner"])


def exactly_three(design, folder, seed=0):
    planted, result = made_up(design, folder, *["slow-node-link"] * 3, seed=seed)
    assert sorted(finding.subjects for finding in result.findings) == sorted(fault.subjects for fault in planted)
    assert counts(result)["GPU bandwidth"][1:] == (3, 0)
    assert result.tables["measurements"].filter(metric="bandwidth", status="pass")["measured"].std() > 0


@pytest.mark.parametrize(
    "keys",
    [
        {"racks": 1, "compute": {"adaptive_routing": False}, "naming": {"devices": {"node": "{rack}-c{ru}"}}},
        {"racks": 4, "compute": {"oversubscription": 2}},
        {"platform": "gb200-nvl72", "racks": 2, "architecture": "superpod-infiniband"},
    ],
)
def test_three_slow_links_are_found_in_noise(tmp_path, keys):
    exactly_three(planned(**keys), tmp_path / "e")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["enterprise", "superpod-infiniband"])
@pytest.mark.parametrize("seed", [1, 2])
def test_three_slow_links_are_found_in_64_racks(tmp_path, architecture, seed):
    exactly_three(planned(racks=64, architecture=architecture), tmp_path / "e", seed)


def test_an_imported_design_is_judged(tmp_path):
    links = planned(**HGX).links.filter(fabric="compute")
    links.select(pl.col("^[ab]_(device|port)$")).write_csv(tmp_path / "map.csv")
    assert railwright("import", tmp_path / "map.csv", "--out", tmp_path / "out").exit_code == 0
    exactly_three(api.load(tmp_path / "out"), tmp_path / "e")


def test_the_plan_for_eight_racks_covers_all_1152_links():
    assert {len({pair[:2] for pair in own}) for own in rounds_of(planned(racks=8)).values()} == {1152}
