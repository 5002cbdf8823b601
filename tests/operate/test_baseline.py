import json
import re
import shutil

import pytest
from helpers import railwright, write_spec
from probed import TINY

from railwright import api
from railwright.lab import synthetic


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accepted")
    spec = write_spec(folder, **TINY)
    synthetic.synthesize(api.load(spec), folder / "evidence")
    done = railwright("baseline", "save", spec, folder / "evidence", "--out", folder / "baseline")
    assert done.exit_code == 0, done.stdout
    return spec, folder / "baseline", folder / "evidence"


def compared(spec, baseline, evidence):
    done = railwright("baseline", "compare", spec, baseline, evidence, "--json")
    answer = json.loads(done.stdout)
    return done.exit_code, [finding["rule"] for finding in answer["findings"]], answer


def later(spec, folder, *faults):
    synthetic.synthesize(api.load(spec), folder, wanted=faults)
    return folder


def test_the_same_run_has_no_regression(accepted):
    status, rules, answer = compared(*accepted)
    assert (status, rules, answer["synthetic"]) == (0, [], True)
    assert {row["change"] for row in answer["measurements"]} <= {0, None}
    assert all(check["passed"] for check in answer["coverage"]) and len(answer["coverage"]) == 4


def test_regressions_and_version_drift(accepted, tmp_path):
    spec, baseline, _ = accepted
    status, rules, answer = compared(
        spec, baseline, later(spec, tmp_path / "later", "bad-lane", "slow-node-link", "firmware-drift")
    )
    assert (status, set(rules)) == (1, {"regression", "link-regression", "version-changed"})
    assert len({row["device"] for row in answer["versions"]}) == 1
    assert answer["versions"][0]["component"] in next(f["fix"] for f in answer["findings"] if f["rule"] == "regression")
    assert all(abs(row["change"]) > 0.1 for row in answer["measurements"] if row["worse"])


@pytest.mark.slow
def test_unlike_runs_are_not_compared(accepted, tmp_path):
    spec, baseline, evidence = accepted
    shutil.copytree(evidence, tmp_path / "later")
    for path in (tmp_path / "later").rglob("_cluster/*/*"):
        if "busbw" in (text := path.read_text()):
            path.write_text(re.sub(r"(?m)^( *)(\d{9,}) ", lambda size: f"{size[1]}{int(size[2]) * 3} ", text))
    status, rules, _ = compared(spec, baseline, tmp_path / "later")
    assert (status, set(rules)) == (3, {"no-evidence", "not-compared"})


def test_only_an_accepted_run_is_stored_and_nothing_is_overwritten(accepted, tmp_path):
    spec, baseline, evidence = accepted
    assert railwright("baseline", "save", spec, tmp_path, "--out", tmp_path / "new").exit_code == 3
    assert not (tmp_path / "new").exists()
    assert "exists already" in railwright("baseline", "save", spec, evidence, "--out", baseline).stderr
    assert "not a stored baseline" in railwright("baseline", "compare", spec, evidence, evidence).stderr
    shutil.copytree(baseline, tmp_path / "newer")
    manifest = tmp_path / "newer/manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    assert "newer than this Railwright" in railwright("baseline", "compare", spec, tmp_path / "newer", evidence).stderr


@pytest.mark.slow
def test_the_first_group_of_an_upgrade_is_bounded_and_spares_the_tenants(tmp_path):
    spec = write_spec(tmp_path, racks=4, tenants=[{"name": "red", "racks": [1, 2, 4]}])
    group = json.loads(railwright("baseline", "first-group", spec, "--json").stdout)
    assert (group["rack"], group["gpus"], len(group["nvlink_switches"]), group["tenants"]) == ("r003", 72, 9, [])
    by_kind = {one["kind"]: one for one in group["switches"]}
    leaf, spine = by_kind["compute nodes leaf SN5600"], by_kind["compute spine SN5600"]
    assert (leaf["lost_gbps"], len(leaf["drain"]), spine["drain"]) == (36 * 400, 36, [])
    assert sum(one["alike"] for one in group["switches"]) == api.load(spec).switches.height
    assert "Rack r003" in railwright("baseline", "first-group", spec).stdout
