import json
import resource
import shutil
import subprocess
import sys

import pytest
from helpers import railwright, snapshot, write_spec

START = "name: a\nplatform: gb300-nvl72\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


def test_a_new_users_first_minutes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert railwright("init").exit_code == 0
    assert railwright("init").exit_code == 2
    done = railwright("build", "cluster.yaml", "--out", "build")
    assert done.exit_code == 0
    assert f"Report: {tmp_path}/build/report.html" in done.stdout
    assert "230.4 Tb/s one-way" in done.stdout
    assert "0 errors, 0 warnings" in railwright("check", "build").stdout
    assert "p2-leaf-001-r1:swp1s0" in railwright("trace", "build", "r001-tray01/gpu1").stdout
    assert "216 equal paths" in railwright("trace", "cluster.yaml", "r001-tray01/gpu0", "r008-tray01/gpu0").stdout
    assert "r002-tray18:eth_r0_p0" in railwright("trace", "build", "p1-leaf-001-r1").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "raks: 8", "Did you mean racks?"),
        (START + "racks: 8\nstorage: {bandwidth_per_gpu: 7 kW}", "not a unit of bandwidth"),
        (START + "racks: 8\ncompute: {spines: 2}", "cluster.yaml:4 compute.spines: 2 spines offer 256 ports"),
        (START + "racks: 8\naddressing: {compute: 10.9.0.0/24}", "Give a /20 or larger"),
        (START + "racks: 4097", "limit of 4,096 racks"),
        (START + "racks: 8\n" + BOMB, "aliases expanded"),
    ],
)
def test_bad_input_exits_2_and_leaves_the_build(built, tmp_path, text, message):
    out = shutil.copytree(built, tmp_path / "out")
    (tmp_path / "cluster.yaml").write_text(text)
    before = snapshot(tmp_path)
    done = railwright("build", tmp_path / "cluster.yaml", "--out", out)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert snapshot(tmp_path) == before


def test_json_is_one_object(built, tmp_path):
    spec = write_spec(tmp_path, racks=8, compute={"oversubscription": 2})
    answer = json.loads(railwright("build", spec, "--out", tmp_path / "out", "--only", "tables", "--json").stdout)
    assert answer["summary"]["compute_bisection_one_way_gbps"] == 115_200
    assert list(answer["findings"][0]) == ["id", "rule", "severity", "subjects", "message", "fix"]
    assert json.loads(railwright("check", spec, "--json").stdout)["findings"] == answer["findings"]
    assert (
        json.loads(railwright("trace", built, "r001-tray01/gpu0", "--json").stdout)["links"][0]["b"]["port"] == "swp1s0"
    )
    refused = railwright("build", spec, "--only", "tabels", "--json")
    assert (refused.exit_code, json.loads(refused.stdout)["errors"][0]["fix"]) == (2, "Did you mean tables?")


def test_an_error_finding_exits_1(tmp_path):
    spec = write_spec(tmp_path, racks=1, media={"modules": ["MMS4X00-NS"]}, border={"distance": "300 m"})
    assert railwright("check", spec).exit_code == 1
    done = railwright("build", spec, "--out", tmp_path / "out")
    assert (done.exit_code, "Nothing was written" in done.stdout) == (1, True)


def test_the_summary_says_what_growth_adds_and_prints_names_as_they_are(tmp_path):
    spec = write_spec(tmp_path, name="[red]:smile:", racks=1, grow_to=64)
    words = " ".join(railwright("build", spec, "--out", tmp_path / "out", "--only", "tables").stdout.split())
    assert words.startswith("[red]:smile:")
    assert "adds to today's bill of materials 68 compute spines (72, not 4)" in words


def test_a_full_disk_exits_4_and_leaves_the_build(built, tmp_path):
    out, spec = shutil.copytree(built, tmp_path / "out"), write_spec(tmp_path, racks=9)
    before = snapshot(tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "railwright", "build", spec, "--out", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "free space" in done.stderr, "Traceback" in done.stderr) == (4, True, False)
    assert snapshot(tmp_path) == before


def test_help_loads_no_heavy_library():
    code = "import sys, railwright.cli; print({'polars', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_long_work_names_its_steps_on_standard_error(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["railwright.cli.run"], "_QUIET_S", 0)
    done = railwright("build", write_spec(tmp_path, racks=1), "--out", tmp_path / "out", "--only", "tables", "--json")
    assert "Choosing cables and transceivers" in done.stderr
    assert json.loads(done.stdout)["ok"]
