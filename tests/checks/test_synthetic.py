"""Synthetic evidence tells one story: a fault of cabling shows in the link counters too."""

import pytest
from helpers import planned
from probed import TINY

from railwright import api
from railwright.lab import synthetic


@pytest.mark.parametrize("switch", [{}, {"os": "sonic"}, {"switch": "7060X6-64PE"}], ids=["cumulus", "sonic", "eos"])
def test_faults_of_cabling_leave_no_conflicting_evidence(tmp_path, switch):
    design = planned(**TINY | {"compute": TINY["compute"] | switch})
    faults = ["dark-link", "wrong-speed", "wrong-fec", "dead-module", "wrong-port"]
    synthetic.synthesize(design, tmp_path / "evidence", ["links", "cabling"], faults, readings=1)
    rules = {finding.rule for finding in api.verify("cabling", design, tmp_path / "evidence").findings}
    assert "conflicting-evidence" not in rules
    assert {"wrong-speed", "wrong-port"} <= rules
