"""`accept` keeps what the checks said of large evidence, and never uses that once anything has changed."""

from datetime import UTC, datetime, timedelta

import pytest
from evidences import DAY, written
from helpers import planned
from probed import TINY

from railwright.checks.acceptance import accepted, verifications
from railwright.checks.acceptance.waivers import Statements
from railwright.checks.check import all_checks
from railwright.checks.engine import read_for
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.batches import devices_in_racks

CLOCK = "System time : 0.{}0000 seconds fast of NTP time\nLeap status : Normal\n"
NOW = datetime.fromisoformat(DAY).replace(tzinfo=UTC)


@pytest.fixture
def accept(tmp_path, monkeypatch):
    """Returns the acceptance, and whether any check ran for it."""
    monkeypatch.setattr(verifications, "LEAST_FILES_TO_KEEP", 1)
    monkeypatch.setenv("RAILWRIGHT_CACHE", str(tmp_path / "cache"))
    written(tmp_path / "e", {"r001-node1/clock": CLOCK.format("250"), "r001-node2/clock": CLOCK.format("001")}, DAY)

    def run(now=NOW, racks=None, **keys):
        design, steps = planned(**TINY | keys), []
        index = DesignIndex(design, racks and devices_in_racks(design, racks))
        evidence = read_for(all_checks().values(), index, [tmp_path / "e"])
        return accepted(index, evidence, Statements(), now, progress=steps.append), bool(steps)

    return run


def test_a_second_run_judges_nothing_and_says_the_same(accept):
    (first, first_judged), (second, second_judged) = accept(), accept(NOW + timedelta(days=1))
    assert (first_judged, second_judged, first.status) == (True, False, "fail")
    assert (second.findings, second.gates) == (first.findings, first.gates)
    assert [repr(f.as_dict()) for f in second.findings] == [repr(f.as_dict()) for f in first.findings]
    for name, verification in first.parts.items():
        assert second.parts[name].verdicts.equals(verification.verdicts)
        assert all(second.parts[name].tables[table].equals(rows) for table, rows in verification.tables.items())


@pytest.mark.parametrize(
    "change",
    [
        {"criteria": {"hosts": {"clock_offset": "300 ms"}}},
        {"nodes": 5},
        {"racks": "1"},
        {"now": NOW + timedelta(days=31)},
    ],
    ids=["criteria", "design", "batch", "age"],
)
def test_other_inputs_are_judged_anew(accept, change):
    accept()
    assert accept(**change)[1]


@pytest.mark.parametrize(
    ("file", "text"), [("r001-node1/clock", CLOCK.format("002")), ("reading.yaml", f"taken: {DAY}\ncluster: other\n")]
)
def test_edited_evidence_is_judged_anew(accept, tmp_path, file, text):
    accept()
    (tmp_path / "e" / file).write_text(text)
    assert accept()[0].status == "unknown"


def test_a_damaged_store_only_costs_time(accept, tmp_path):
    first, _ = accept()
    (findings,) = (tmp_path / "cache").rglob("findings.parquet")
    findings.write_bytes(b"")
    assert accept()[0].findings == first.findings
    assert not accept()[1]
