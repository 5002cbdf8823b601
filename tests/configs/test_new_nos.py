"""A new network OS is one folder: tests/toy_nos/toy, which CONTRIBUTING.md shows. Nothing else names it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, rows_of, write_spec

from railwright.model.catalog import built_in, nos_folders
from railwright.nos import switch_systems

TOYS = ROOT / "tests/toy_nos"
CLUSTER = {
    "platform": "hgx-b300",
    "nodes": 4,
    "compute": {"switch": "TOY-64", "planes": 1, "bandwidth_per_gpu": "400G"},
}


def run(*arguments, nos_path=TOYS):
    """In a process of its own, since the systems are discovered once."""
    command = [sys.executable, "-m", "railwright", *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | {"RAILWRIGHT_NOS_PATH": str(nos_path)}, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    done = run("build", write_spec(folder, **CLUSTER), "--out", folder / "build")
    assert done.returncode == 0, done.stderr
    return folder / "build"


@pytest.fixture(scope="module")
def peers(build):
    """For each toy switch, the device and port that each of its ports is cabled to."""
    switches = {row["device"]: {} for row in rows_of(build / "devices.csv") if row["os"] == "toy"}
    for link in rows_of(build / "links.csv"):
        for near, far in ("ab", "ba"):
            if link["fabric"] == "compute" and link[f"{near}_device"] in switches:
                switches[link[f"{near}_device"]][link[f"{near}_port"]] = link[f"{far}_device"], link[f"{far}_port"]
    return switches


def test_build_writes_its_config(build, peers):
    assert peers
    for switch, ports in peers.items():
        lines = (build / "configs" / switch / "toy.conf").read_text().splitlines()
        assert lines[0] == f"hostname {switch}"
        assert set(lines[2:]) == {
            f"interface {port} speed 400G description {peer}" for port, (peer, _) in ports.items()
        }
        assert "port1/1" in ports


def test_the_collect_script_runs_its_command(build, tmp_path):
    assert run("collect", build, "--script", tmp_path / "collect.sh").returncode == 0
    assert "ask typed peers.txt 'show peers'" in (tmp_path / "collect.sh").read_text()


def test_its_output_verifies_the_cabling(build, peers, tmp_path):
    leaf = next(iter(peers))
    swapped = peers[leaf] | {"port1/1": peers[leaf]["port2/1"], "port2/1": peers[leaf]["port1/1"]}
    (tmp_path / leaf).mkdir()
    lines = (f"{port} sees {peer} on {peer_port}\n" for port, (peer, peer_port) in swapped.items())
    (tmp_path / leaf / "peers.txt").write_text("ToyOS peers\n" + "".join(lines))
    report = json.loads(run("verify", "cabling", build, tmp_path, "--json").stdout)
    assert (report["coverage"][0]["passed"], report["coverage"][0]["failed"]) == (len(swapped) - 2, 2)
    assert [finding["rule"] for finding in report["findings"] if finding["severity"] == "error"] == ["swapped-cables"]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("catalog.yaml", "most_mtu: 9216", "most_mtu: 9", "catalog.yaml: systems.toy.most_mtu"),
        ("catalog.yaml", "port_names:", "port_names: [", "catalog.yaml: The file is not valid YAML"),
        ("__init__.py", 'name="toy"', 'name="other"', "does not register the network OS toy"),
    ],
)
def test_a_broken_folder_is_named(tmp_path, file, old, new, message):
    path = shutil.copytree(TOYS, tmp_path / "nos") / "toy" / file
    path.write_text(path.read_text().replace(old, new))
    done = run("build", write_spec(tmp_path, **CLUSTER), "--out", tmp_path / "build", nos_path=tmp_path / "nos")
    assert done.returncode == 2
    assert message in " ".join(done.stderr.split())


def test_the_catalog_and_the_registry_agree():
    assert set(built_in().port_names) == set(nos_folders())
    assert set(built_in().systems) == {system.name for system in switch_systems() if system.config_files}


def test_a_build_imports_no_parser(tmp_path):
    arguments = ["build", write_spec(tmp_path, platform="hgx-b300", nodes=2), "--out", tmp_path / "build"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "railwright", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0 and "railwright.nos.cumulus.config" in done.stderr
    assert not [name for name in ("parsers", "link_health", "lldpd", "shared.cabling") if f".{name}\n" in done.stderr]
