"""A new check is one module: tests/toy_check/kernel.py, which CONTRIBUTING.md shows."""

import sys

import pytest
from evidences import DAY, written
from helpers import ROOT, planned
from probed import TINY

from railwright import api, checks
from railwright.checks.check import all_checks

OUTPUT = {"r001-node1/uname.txt": "Linux 6.8.0-45-generic\n", "r001-node2/uname.txt": "Linux 5.15.0-91-generic\n"}


@pytest.fixture(autouse=True)
def _with_the_toy(monkeypatch):
    """As if the module lay in src/railwright/checks/."""
    monkeypatch.setattr(checks, "__path__", [*checks.__path__, str(ROOT / "tests/toy_check")])
    all_checks.cache_clear()
    yield
    all_checks.cache_clear()
    sys.modules.pop("railwright.checks.kernel", None)


def test_verify_runs_it(tmp_path):
    verification = api.verify("kernel", planned(**TINY), written(tmp_path, OUTPUT, DAY))
    (coverage,) = verification.coverage
    assert (coverage.passed, coverage.failed, coverage.unknown) == (1, 1, 2)
    assert [(finding.rule, finding.subjects) for finding in verification.findings] == [
        ("old-kernel", ("r001-node2",)),
        ("no-evidence", ("r001-node3", "r001-node4")),
    ]
    assert verification.findings[0].places[0].rack == "r001"


def test_its_gate_fails_by_it(tmp_path):
    gates = {gate.name: gate for gate in api.accept(planned(**TINY), written(tmp_path, OUTPUT, DAY)).gates}
    assert (gates["rack"].status, gates["rack"].coverage[-1].check) == ("fail", "kernel")
    assert [finding.rule for finding in gates["rack"].findings if finding.severity == "error"] == ["old-kernel"]


def test_admission_holds_for_it(tmp_path):
    verification = api.verify("kernel", planned(**TINY), written(tmp_path, OUTPUT, "2020-01-01"))
    assert verification.coverage[0].passed == 0
