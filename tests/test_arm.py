"""The trays are Arm. Debian's Python for arm64 runs the package with that processor's own wheels, under QEMU."""

import json
import os
import subprocess
import sys

import pytest
from debian import debian_root
from helpers import ROOT, program, railwright, snapshot, write_spec

pytestmark = pytest.mark.slow
PLATFORMS = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_17", "_2_24", "_2_28", "_2_34")]


@pytest.fixture(scope="module")
def on_arm(tmp_path_factory):
    qemu, packages = program("qemu-aarch64", "qemu-user"), tmp_path_factory.mktemp("packages")
    root = debian_root("bookworm", "python3", "libstdc++6", architecture="arm64")
    wheels = tmp_path_factory.mktemp("wheels")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, ROOT], check=True)
    for_arm = [*PLATFORMS, "--python-version=3.11", "--only-binary=:all:", "--target", packages]
    wanted = f"{next(wheels.glob('*.whl'))}[collect]"
    subprocess.run([*pip, "install", *for_arm, "--constraint", ROOT / "constraints.txt", wanted], check=True)

    def run(*words, folder):
        command = [qemu, "-L", root, root / "usr/bin/python3", *words]
        # With one core it starts no workers, which the kernel could not run without QEMU.
        return subprocess.run(
            [program("taskset", "util-linux"), "-c", str(min(os.sched_getaffinity(0))), *map(str, command)],
            cwd=folder,
            env={"PYTHONPATH": str(packages), "HOME": str(folder), "PYTHONUTF8": "1"},
            capture_output=True,
            text=True,
            check=False,
        )

    assert run("-c", "import platform; print(platform.machine())", folder=packages).stdout == "aarch64\n"
    return lambda *words, folder: run("-m", "railwright", *words, folder=folder)


def test_a_build_has_the_same_bytes_and_revision(on_arm, tmp_path):
    spec = write_spec(tmp_path, racks=2, tenants=[{"name": "red", "racks": 1, "trays": "1-6"}])
    done = on_arm("build", spec, "--out", "arm", "--json", folder=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    here = json.loads(railwright("build", spec, "--out", tmp_path / "here", "--json").stdout)
    assert json.loads(done.stdout)["revision"] == here["revision"]
    theirs, ours = (
        {
            name: data
            for name, data in snapshot(tmp_path / one).items()
            if str(name).endswith(".csv") or "configs" in str(name)
        }
        for one in ("arm", "here")
    )
    assert len(ours) > 100
    assert theirs == ours


def test_the_same_evidence_gets_the_same_verdict(on_arm, tmp_path):
    spec = write_spec(tmp_path, platform="hgx-b300", nodes=4)
    faults = ("--fault", "bad-lane", "--fault", "slow-node-link")
    assert railwright("synthesize", spec, "--out", tmp_path / "evidence", *faults).exit_code == 0
    done = on_arm("accept", spec, "evidence", "--allow-synthetic", "--json", folder=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    theirs, ours = (
        json.loads(done.stdout),
        json.loads(railwright("accept", spec, tmp_path / "evidence", "--allow-synthetic", "--json").stdout),
    )
    assert (theirs["gates"], theirs["evidence_sha256"]) == (ours["gates"], ours["evidence_sha256"])


def test_the_collector_loads_and_tells_a_closed_port(on_arm, tmp_path):
    spec = write_spec(tmp_path, platform="hgx-b300", nodes=1)
    (tmp_path / "hosts.csv").write_text("device,address,bmc\n*,127.0.0.1:1,127.0.0.1:1\n")
    asked = ("--only", "cabling", "--device", "r001-node1", "--hosts", "hosts.csv", "--user", "nobody")
    done = on_arm("collect", spec, "--out", "read", *asked, "--json", folder=tmp_path)
    assert done.returncode == 3, done.stdout + done.stderr
    assert [one["rule"] for one in json.loads(done.stdout)["findings"]] == ["collect-unreachable"]
