import pytest
from helpers import planned

from railwright.checks import consequences
from railwright.checks.consequences import diagnoses
from railwright.checks.results import Diagnosis, Fault
from railwright.cli.terminal.verdicts import harm
from railwright.core.findings import Finding, worst_first
from railwright.evidence.design_index import DesignIndex

TENANTS = [{"name": "green", "racks": [1], "trays": "1-6"}, {"name": "blue", "racks": [3]}]


def down(rule, *links, **more):
    return Fault(rule, "error", "", "", tuple(links), left=0, **more)


def test_unsold_gpus_are_not_the_tenants():
    faults = [
        down("a", "p1-leaf-001-r1:swp19s0"),
        down("b", "r001-tray01:eth_r0_p0"),
        down("c", "r002-tray01:eth_r0_p0"),
        down("d", nodes=("r001-tray06", "r001-tray07", "r003-tray01", "r003-tray02")),
    ]
    findings = {finding.rule: finding for finding in diagnoses(DesignIndex(planned(racks=8, tenants=TENANTS)), faults)}
    # The leaf serves one GPU of each of the 36 trays of racks 1 and 2. A tray has 4 GPUs.
    assert [findings[rule].whose_gpus() for rule in "abcd"] == [
        "36 GPUs (6 of green and 30 unsold)",
        "1 GPU of green",
        "1 GPU",
        "16 GPUs (8 of blue, 4 of green and 4 unsold)",
    ]
    assert findings["d"].whose_gpus(most=1) == "16 GPUs (8 of blue, 4 of 1 other tenant and 4 unsold)"
    assert "affects 36 GPUs (6 of green and 30 unsold)" in harm(findings["a"])
    assert findings["d"].as_dict()["tenant_gpus"] == [8, 4]


@pytest.mark.parametrize("too_large_to_weigh", [False, True])
def test_a_gpu_that_is_cut_off_comes_before_more_lost_bandwidth(too_large_to_weigh, monkeypatch):
    if too_large_to_weigh:
        monkeypatch.setattr(consequences, "_LINKS_TO_WEIGH", 0)
    faults = [
        down("one-plane", *(f"r001-tray0{tray}:eth_r0_p0" for tray in (1, 2, 3))),
        down("both-planes", "r002-tray01:eth_r0_p0", "r002-tray01:eth_r0_p1"),
    ]
    ranked = diagnoses(DesignIndex(planned(racks=8)), faults)
    assert [(finding.rule, finding.gpus_cut_off, finding.lost_gbps) for finding in ranked] == [
        ("both-planes", 1, 2 * 400),
        ("one-plane", 0, 3 * 400),
    ]


def test_findings_of_several_checks_rank_by_severity_and_then_by_harm():
    findings = [
        Diagnosis("warning", "warning", (), "", "", gpus_cut_off=72),
        Finding("rule", "error", (), "", ""),
        Diagnosis("slow", "error", (), "", "", lost_gbps=9000),
        Diagnosis("cut", "error", (), "", "", lost_gbps=800, gpus_cut_off=1),
    ]
    assert [finding.rule for finding in worst_first(findings)] == ["cut", "slow", "rule", "warning"]
