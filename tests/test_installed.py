"""Installed as users install it, without extras, and run away from the checkout.

RAILWRIGHT_PYTHONS names further interpreters, with the separator of PATH between them.
"""

import importlib.util
import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from helpers import ROOT, missing, program

PYTHONS = [sys.executable, *filter(None, os.environ.get("RAILWRIGHT_PYTHONS", "").split(os.pathsep))]
PIP, OFFLINE = (sys.executable, "-m", "pip", "--disable-pip-version-check"), ("--no-deps", "--no-index")


def run(*command, folder, status=0, **variables):
    variables = os.environ | {"PYTHONPATH": ""} | variables  # Or it might find the checkout.
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=variables, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def git():
    if not (ROOT / ".git").exists():
        missing("Needs a git clone of the repository, not an archive of it.")
    return program("git", "git")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if not importlib.util.find_spec("hatchling"):
        missing("Needs hatchling, to build the wheel without the network: pip install hatchling")
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, "--no-build-isolation", ROOT, folder=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_source(wheel):
    tracked = run(git(), "ls-files", folder=ROOT / "src").splitlines()
    assert set(tracked) - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_the_wheel_alone_starts_and_builds_a_cluster(tmp_path, wheel):
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", "site", wheel, folder=tmp_path)
    # -S reads no .pth file, and so no editable install. The dependencies are then named by their folder.
    path = os.pathsep.join((str(tmp_path / "site"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")))
    for line in ("init", "build cluster.yaml --out build"):
        run(sys.executable, "-S", "site/bin/railwright", *line.split(), folder=tmp_path, PYTHONPATH=path)
    assert (tmp_path / "build/report.html").stat().st_size > 10_000


@pytest.mark.slow
@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_and_extras_are_asked_for(tmp_path, wheel, python, source):
    if source == "git":
        git()
    run(python, "-m", "venv", "venv", folder=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", wheel if source == "wheel" else f"git+{ROOT.as_uri()}", folder=tmp_path)

    def railwright(line, **more):
        return run(tmp_path / "venv/bin/railwright", *line.split(), folder=tmp_path, **more)

    railwright("init")
    railwright("build cluster.yaml --out build")
    assert (tmp_path / "build/report.html").stat().st_size > 10_000
    assert "Step" in railwright("simulate job build --model deepseek-v3")
    (tmp_path / "small.yaml").write_text("name: a\nplatform: hgx-b300\nnodes: 4\n")
    railwright("synthesize small.yaml --out evidence")
    assert "All eight gates pass" in railwright("accept small.yaml evidence --out report --allow-synthetic")
    # Should an extra be there after all, these reach nothing but a closed port on loopback.
    (tmp_path / "hosts.csv").write_text("device,address\nr001-node1,127.0.0.1:1\n")
    for line, extra in (
        ("collect small.yaml --out read --only hosts --device r001-node1 --hosts hosts.csv", "collect"),
        ("netbox small.yaml --url http://127.0.0.1:1", "netbox"),
        ("simulate failure small.yaml --monte-carlo --dask tcp://127.0.0.1:1", "dask"),
    ):
        assert f"railwright[{extra}]" in railwright(line, status=2, NETBOX_TOKEN="unused")
