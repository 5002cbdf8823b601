import subprocess
from collections import defaultdict

import pytest
from evidences import counts, errors, written
from helpers import planned, program
from scale_out import gate_of, judged, output, plan_in, results_of

from railwright.checks import counters
from railwright.lab import synthetic

HGX = {"platform": "hgx-b300", "nodes": 4}
UPLINK = "p1-leaf-001-r1to2:swp36s0"
BUSY = 400e9 / 8 * 600
"""The bytes of ten minutes at 400G."""
PLANES, UPLINKS = "balance of planes", "balance of uplinks"


def reading(design, carried):
    """The leaves' counters, from the bytes that each link has carried each way. With None a link is not read."""
    files = defaultdict(str)
    for link in design.links.filter(fabric="compute").iter_rows(named=True):
        side = "b" if link["kind"] == "node" else "a"
        if (size := carried(link)) is not None:
            for way in ("rx", "tx"):
                line = f"/sys/class/net/{link[f'{side}_port']}/statistics/{way}_bytes:{size:.0f}\n"
                files[f"{link[f'{side}_device']}/counters.txt"] += line
    return files


def readings(tmp_path, carried, *, keys=HGX, tests=None, before=lambda link: 0, until="00:20"):
    design = planned(**keys)
    return (
        written(tmp_path / "before", reading(design, before), "2026-01-01T00:00:00Z"),
        *([written(tmp_path / "tests", tests)] if tests else []),
        written(tmp_path / "after", reading(design, carried), f"2026-01-01T{until}:00Z"),
    )


def balance(tmp_path, carried, keys=HGX, **how):
    return judged(planned(**keys), *readings(tmp_path, carried, keys=keys, **how), parts=(counters,))[0]


def one_at(share):
    return lambda link: BUSY * (share if link["link"] == UPLINK else 1)


def test_the_gate_passes_on_pair_tests_and_counters_and_on_neither_alone(tmp_path):
    design = planned(**HGX)
    before, tests, after = readings(tmp_path, one_at(1), tests=results_of(design))
    result = gate_of(design, before, tests, after)
    assert (result.status, counts(result)[PLANES], counts(result)[UPLINKS]) == ("pass", (4, 0, 0), (512, 0, 0))
    for folders in ((tests,), (before, after), (tests, after), (written(tmp_path / "empty", {}),)):
        assert gate_of(design, *folders).status == "unknown"


def test_the_gate_fails_for_slow_pairs(tmp_path):
    tests = results_of(planned(**HGX), lambda pair: output(pair, 100 if "r001-node1" in pair else 390))
    assert gate_of(planned(**HGX), *readings(tmp_path, one_at(1), tests=tests)).status == "fail"


def test_a_slow_uplink_that_no_pair_shows_fails_the_gate(tmp_path):
    result = gate_of(planned(**HGX), *readings(tmp_path, one_at(0.5), tests=results_of(planned(**HGX))))
    (finding,) = result.findings
    assert (result.status, finding.rule, finding.subjects) == ("fail", "slow-uplink", (UPLINK,))
    assert "carries 50% of" in finding.message
    assert "p1-leaf-001-r1to2 (63 other uplinks fine)" in finding.message


@pytest.mark.parametrize(
    ("share", "adaptive", "failed"), [(0.79, True, 1), (0.81, True, 0), (0.5, False, 0), (0, False, 1)]
)
def test_a_hash_may_load_uplinks_unevenly_but_must_use_each(tmp_path, share, adaptive, failed):
    result = balance(tmp_path, one_at(share), HGX if adaptive else HGX | {"compute": {"adaptive_routing": False}})
    assert counts(result)[UPLINKS] == (512 - failed, failed, 0)


def test_the_uplinks_of_one_spine_make_one_finding(tmp_path):
    (finding,) = errors(balance(tmp_path, lambda link: BUSY / (1 + (link["b_device"] == "p2-spine-01"))))
    assert (finding.rule, "through p2-spine-01" in finding.message) == ("slow-uplinks", True)


def test_a_plane_that_carries_only_the_pair_tests_is_noticed(tmp_path):
    (finding,) = errors(balance(tmp_path, lambda link: BUSY * (1 if link["plane"] == 1 else 45 / 600)))
    assert (finding.rule, len(finding.subjects)) == ("idle-plane", 32)
    assert finding.message.startswith("Plane 2 carries")


@pytest.mark.parametrize(
    ("carried", "how", "planes", "uplinks"),
    [
        (lambda link: 1e6, {}, 4, 512),
        (one_at(1), {"until": "23:00"}, 0, 512),
        (lambda link: None if link["link"] in (UPLINK, "r001-node1:eth_r0_p0") else BUSY, {}, 1, 1),
        (one_at(0.5), {"before": lambda link: BUSY * (link["link"] == UPLINK)}, 0, 1),
    ],
    ids=["idle", "a light load", "not read", "cleared"],
)
def test_counters_that_show_nothing_are_unknown(tmp_path, carried, how, planes, uplinks):
    result = balance(tmp_path, carried, **how)
    assert (result.status, counts(result)[PLANES][2], counts(result)[UPLINKS][2]) == ("unknown", planes, uplinks)


def test_a_batch_needs_only_its_own_counters(tmp_path):
    keys = {"platform": "hgx-b300", "nodes": 8}
    folders = readings(tmp_path, lambda link: BUSY if link["link"].startswith("r001") else None, keys=keys)
    batch = planned(**keys).nodes.filter(rack="r001")["device"]
    (result,) = judged(planned(**keys), *folders, parts=(counters,), devices=batch)
    assert (result.status, counts(result)) == ("pass", {PLANES: (4, 0, 0)})


def test_ndr_switches_are_said_to_be_read_in_band(tmp_path):
    design = planned(platform="gb200-nvl72", racks=2, architecture="superpod-infiniband")
    ((finding,),) = (result.findings for result in judged(design, tmp_path, parts=(counters,)))
    assert (finding.severity, "ibdiagnet" in finding.fix) == ("unknown", True)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["enterprise", "superpod-infiniband"])
def test_a_synthetic_slow_uplink_is_found_from_the_switches_own_output(tmp_path, architecture):
    design = planned(racks=8, architecture=architecture)
    scene, _ = synthetic.synthesize(design, tmp_path / "e", ["pairs", "counters"], ["slow-uplink"])
    assert [finding.subjects for finding in gate_of(design, tmp_path / "e").findings] == [scene.planted[0].subjects]


@pytest.mark.parametrize("status", [0, 1])
def test_the_load_runs_on_every_node_and_tells_when_it_fails(tmp_path, status):
    srun = f'#!/bin/bash\necho "$NCCL_MNNVL_ENABLE $*" >> "$LOG"\nexit {status}\n'
    env = plan_in(tmp_path, planned(**HGX), counters, srun=srun) | {"LOAD_SECONDS": "0"}
    done = subprocess.run(["bash", "01-load.sh"], cwd=tmp_path / "plan", env=env, check=False, timeout=60)
    words = (tmp_path / "log").read_text().splitlines()[0].split()
    assert (done.returncode, words[0]) == (status, "0")
    assert {"--nodes=4", "--ntasks-per-node=8", "--nodelist=load/job-1.txt"} < set(words)
    assert (tmp_path / "plan/load/job-1.txt").read_text().split() == [f"r001-node{n}" for n in (1, 2, 3, 4)]
    subprocess.run([program("shellcheck", "shellcheck"), tmp_path / "plan/01-load.sh"], check=True)
