"""The links of a large design are examined in slices, which changes no result."""

from helpers import planned
from probed import TINY

from railwright import api
from railwright.checks import links
from railwright.lab import synthetic

FAULTS = ("noisy-module", "flapping-link", "dirty-connector", "roce-discards", "repaired-link", "fec-tail")


def test_slices_give_the_same_findings_and_coverage(tmp_path, monkeypatch):
    design = planned(**TINY)
    synthetic.synthesize(design, tmp_path / "e", ["links", "pairs", "storage"], FAULTS, readings=3)
    for path in (tmp_path / "e/3/r001-node4").rglob("*mlxlink*"):
        path.unlink()
    whole = api.verify("links", design, tmp_path / "e")
    monkeypatch.setattr(links, "MOST_LINKS_AT_ONCE", 17)
    sliced = api.verify("links", design, tmp_path / "e")

    def summary(verification):
        findings = {(f.id, f.severity, f.lost_gbps, frozenset(f.subjects)) for f in verification.findings}
        return findings, {coverage.check: coverage for coverage in verification.coverage}

    assert summary(sliced) == summary(whole)
    assert {"shared-part", "link-unhealthy", "one-end-read"} <= {finding.rule for finding in whole.findings}
