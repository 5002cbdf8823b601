"""Real FRR, on the compute fabric: a sound design passes, and each planted fault is found where it was put."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import planned, program, railwright, write_spec
from labs import in_lab, judged

from railwright.intent import Intent
from railwright.lab.twin import machine, verdicts
from railwright.lab.twin.lab import lab_of
from railwright.lab.twin.part import chosen_part

SMALL = {"racks": 1, "compute": {"planes": 1, "oversubscription": 9}}
TENANTS = [{"name": "red", "racks": 1, "trays": "1-6"}, {"name": "blue", "racks": 1, "trays": "7-9"}]


@pytest.fixture(autouse=True)
def _frr(tmp_path):
    in_lab("true", tmp_path, vtysh="frr", nft="nftables", sysctl="procps")


def test_two_racks_route_and_outlast_a_link_a_leaf_a_spine_and_a_plane(tmp_path):
    counts, failures = judged(tmp_path, racks=2)
    # 144 GPUs on each of 2 planes, an uplink for each, and a session at both of its ends.
    assert counts["sessions"] == 144 * 2 * 2
    assert counts.keys() == {"sessions", "ecmp", "host-routes", "rails", "planes", "mtu", "failures", "recovery"}
    assert [re.search("link|leaf|spine|plane", title)[0] for title in failures] == ["link", "leaf", "spine", "plane"]


def with_faults(*faults, **keys):
    part = chosen_part(Intent(planned(**SMALL, **keys)), ["compute"], None, None)
    lab = lab_of(part)
    for box, name, pattern, replacement in faults:
        lab.files[box][name], made = re.subn(pattern, replacement, lab.files[box][name], flags=re.MULTILINE)
        assert made
    outcome = verdicts.test(part, lab, False, lambda _: None)
    assert not outcome.failures and {one.check: one.status for one in outcome.coverage}["failures"] == "unknown"
    return {finding.rule: finding for finding in outcome.findings}


def test_a_wrong_asn_is_found():
    found = with_faults(
        ("p1-leaf-001-r2", "frr.conf", r"(neighbor swp\S+ remote-as) \d+(?![\s\S]*remote-as)", r"\1 65001")
    )
    assert found.keys() == {"twin-sessions", "twin-ecmp"}
    (link,) = found["twin-sessions"].subjects
    assert link.startswith("p1-leaf-001-r2:")


def test_a_missing_route_a_small_mtu_and_a_missing_filter_are_each_found():
    found = with_faults(
        ("r001-tray12", "network.sh", r"^route add .*\n", ""),
        ("r001-tray14", "network.sh", r"^route add .* dev eth_r2_p0 .*\n", ""),
        ("p1-leaf-001-r1", "network.sh", r"(alias r001-tray03:\S+ mtu) \d+", r"\1 1500"),
        ("p1-leaf-001-r3", "network.sh", r'^ *iifname "swp4s0" .*\n', ""),
        tenants=TENANTS,
    )
    assert found.keys() == {"twin-host-routes", "twin-rails", "twin-mtu", "twin-tenants"}
    routeless = found["twin-host-routes"].subjects
    assert [subject for subject in routeless if not subject.startswith("r001-tray12:")] == ["r001-tray14:eth_r2_p0"]
    assert found["twin-rails"].subjects[0].startswith("r001-tray12:")
    assert {subject.partition(":")[0] for subject in found["twin-mtu"].subjects} == {"r001-tray03", "p1-leaf-001-r1"}
    assert found["twin-tenants"].subjects == (
        planned(**SMALL).links.filter(b_device="p1-leaf-001-r3", b_port="swp4s0")["link"].item(),
    )


def _descendants(pid):
    children = [int(one) for task in Path(f"/proc/{pid}/task").glob("*/children") for one in task.read_text().split()]
    return [*children, *(one for child in children for one in _descendants(child))]


def test_a_shell_reaches_every_box_but_not_the_machine_and_a_kill_leaves_nothing(tmp_path):
    def traces():
        links = subprocess.check_output([program("ip", "iproute2"), "-brief", "link"])
        return links, Path("/proc/mounts").read_text(), Path("/run/twin").exists(), sorted(tmp_path.iterdir())

    command = [sys.executable, "-m", "railwright", "twin", "up", write_spec(tmp_path, **SMALL)]
    before, pipes = traces(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, env=os.environ | {"TMPDIR": str(tmp_path)}) as twin:
        try:
            twin.stdin.write(
                "on p1-leaf-001-r1 vtysh -c 'show version'; echo links: $(ip -brief link | cut -c-2); echo end\n"
            )
            twin.stdin.flush()
            said = "".join(iter(lambda: twin.stdout.readline() or "end\n", "end\n"))
            inside = _descendants(twin.pid)
        finally:
            twin.send_signal(signal.SIGKILL)
    assert "FRRouting" in said and "links: lo\n" in said and len(inside) > 10
    deadline = time.monotonic() + 60
    while (left := [pid for pid in inside if Path(f"/proc/{pid}/exe").exists()]) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not left and traces() == before


def test_what_the_machine_lacks_is_said_before_anything_starts(tmp_path, monkeypatch):
    path = write_spec(tmp_path, racks=8)
    monkeypatch.setattr(machine, "neighbor_limits", lambda: {"net.ipv4.neigh.default.gc_thresh3": 1024})
    done = railwright("twin", "test", path, "--plane", 1)
    assert done.exit_code == 2 and "gc_thresh3=3456" in done.output
    monkeypatch.setenv("RAILWRIGHT_FRR_ROOT", str(tmp_path))
    done = railwright("twin", "test", path, "--racks", 1)
    assert done.exit_code == 2 and "apt-get install frr" in done.output
    monkeypatch.setattr(machine, "available_bytes", lambda: 10**9)
    done = railwright("twin", "test", path)
    assert done.exit_code == 2 and "1 GB are free" in " ".join(done.output.split())


@pytest.mark.slow
def test_a_whole_plane_of_eight_racks(tmp_path):
    assert judged(tmp_path, "--plane", 2, racks=8)[0]["sessions"] == 576 * 2


@pytest.mark.slow
def test_three_tiers_route_after_every_single_failure(tmp_path):
    catalog = {
        "switches": {"tiny": {"like": "SN5600", "cages": [{"kind": "osfp-sn5600", "count": 2}]}},
        "platforms": {"single": {"like": "hgx-b300", "gpus_per_node": 1}},
    }
    compute = {"switch": "tiny", "rails_per_leaf": 1, "planes": 1, "bandwidth_per_gpu": "400G"}
    keys = {"platform": "single", "racks": None, "nodes": 12, "compute": compute, "catalog": catalog}
    # Switches of 4 ports: 6 leaves, 6 spines and 4 cores, with 12 links below each tier.
    assert len(judged(tmp_path, "--every-failure", **keys)[1]) == 16 + 12 + 24
