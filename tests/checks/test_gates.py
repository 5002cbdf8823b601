import json
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from evidences import DAY, written
from helpers import printed, program, railwright, write_spec
from probed import TINY

from railwright import api
from railwright.checks.acceptance.waivers import statements_in
from railwright.checks.check import GATES, all_checks
from railwright.lab import synthetic
from railwright.model.spec.criteria.gates import GATE_NAMES
from railwright.outputs.reports import acceptance

NAMES = ["physical", "recovery", "services", "rack", "scale-out", "application", "storage", "failure"]
SMALL = TINY | {"services": {"domain": "pod.internal"}}
FOR_EVER = "reason: On order., expires: 2999-01-01"


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return write_spec(tmp_path_factory.mktemp("design"), **SMALL)


@pytest.fixture(scope="module")
def design(spec):
    return api.load(spec)


def made_up(design, folder, *faults, without=()):
    synthetic.synthesize(design, folder, [kind for kind in synthetic.KINDS if kind not in without], faults)
    return folder


@pytest.fixture(scope="module")
def clean(design, tmp_path_factory):
    return made_up(design, tmp_path_factory.mktemp("clean"))


@pytest.fixture(scope="module")
def flawed(design, tmp_path_factory):
    """Two cables swapped, a host's clock adrift, and no drills."""
    return made_up(
        design, tmp_path_factory.mktemp("flawed"), "crossed-legs", "clock-unsynchronised", without=["drills"]
    )


@pytest.fixture(scope="module", autouse=True)
def _each_part_judged_once():
    """Most tests here change only statements and `criteria.gates`, which no check reads."""
    judged = {}

    def remembering(check):
        def judge(site, evidence):
            key = (check.name, site.design.revision, evidence.digest, site.batch is None or tuple(site.batch))
            if key not in judged:
                found = check.judge(site, evidence)
                judged[key] = replace(found, faults=list(found.faults), verdicts=list(found.verdicts))
            return judged[key]

        return replace(check, judge=judge)

    with pytest.MonkeyPatch.context() as patch:
        for name, check in all_checks().items():
            patch.setitem(all_checks(), name, remembering(check))
        yield


def statuses(found):
    return {gate.name: gate.status for gate in found.gates if gate.status != "pass"}


def beside(tmp_path, **files):
    """An empty reading with statements."""
    (tmp_path / "said").mkdir(exist_ok=True)
    for name, text in files.items():
        (tmp_path / f"said/{name}.yaml").write_text(f"{name}:\n" + "".join(f"  - {{{line}}}\n" for line in text))
    return tmp_path / "said"


def test_with_no_evidence_no_gate_passes(spec, tmp_path):
    done = railwright("accept", spec, tmp_path, "--json")
    answer = json.loads(done.stdout)
    assert done.exit_code == 3
    assert [(gate["name"], gate["status"]) for gate in answer["gates"]] == [(name, "unknown") for name in NAMES]
    assert all(gate["coverage"] for gate in answer["gates"])
    assert [check["check"] for check in answer["coverage"] if check["passed"]] == []
    assert list(GATES) == list(GATE_NAMES) == NAMES


def test_synthetic_evidence_shows_each_gate_and_accepts_nothing(spec, design, clean, tmp_path):
    done = railwright("accept", spec, clean, "--json", "--out", tmp_path / "report")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["ok"], answer["status"]) == (3, False, "unknown")
    assert {gate["status"] for gate in answer["gates"]} == {"pass"}
    suite = ElementTree.parse(tmp_path / "report/junit.xml").find("testsuite")
    assert (suite.get("errors"), len(suite.findall("testcase/error"))) == ("1", 1)
    assert "Not accepted" in (tmp_path / "report/acceptance.html").read_text()
    assert not api.accept(design, clean).ok


@pytest.mark.parametrize("files", [0, 1])
def test_waivers_cannot_stand_in_for_all_evidence(design, clean, tmp_path, files):
    said = beside(tmp_path, waivers=[f"gate: {gate}, {FOR_EVER}" for gate in NAMES])
    for path in sorted(clean.glob("2/*/*version.txt"))[:files]:
        written(said, {f"{path.parent.name}/version.txt": path.read_text()}, DAY)
    found = api.accept(design, said)
    assert (set(statuses(found).values()), len(statuses(found))) == ({"unknown"}, 8)
    assert "nothing-measured" in [finding.rule for finding in found.findings]


def test_full_evidence_passes_every_gate_and_says_that_it_is_synthetic(spec, clean):
    done = railwright("accept", spec, clean, "--allow-synthetic")
    assert done.exit_code == 0, done.stdout
    assert "All eight gates pass" in done.stdout
    assert "synthetic" in done.stdout


def test_a_gate_fails_or_is_unknown_by_itself(design, flawed):
    assert statuses(api.accept(design, flawed)) == {"physical": "fail", "rack": "fail", "failure": "unknown"}


def test_waivers_hold_for_their_finding_and_until_they_expire(design, flawed, tmp_path):
    before = api.accept(design, flawed)
    cables, clock = (next(f.id for f in before.gates[gate].findings if f.severity == "error") for gate in (0, 3))
    lines = [f"finding: {cables}, {FOR_EVER}", f"finding: {clock}, reason: Soon., expires: 2020-01-01"]
    found = api.accept(design, flawed, beside(tmp_path, waivers=[*lines, f"gate: storage, {FOR_EVER}"]))
    assert statuses(found) == {"physical": "waived", "rack": "fail", "failure": "unknown"}
    assert cables in [finding.id for finding in found.findings]
    assert [f.rule for f in found.findings if f.rule.startswith("waiver")] == ["waiver-expired", "waiver-unused"]
    assert found.evidence_sha256 != before.evidence_sha256
    found = api.accept(
        design,
        flawed,
        beside(tmp_path, waivers=[lines[0], *(f"gate: {g}, {FOR_EVER}" for g in ("rack", "failure"))]),
        allow_synthetic=True,
    )
    assert (found.status, found.ok) == ("waived", True)


def test_a_waiver_of_a_fault_does_not_stand_in_for_missing_evidence(design, tmp_path):
    folder = made_up(design, tmp_path / "some", "crossed-legs", without=[k for k in synthetic.KINDS if k != "cabling"])
    cables = api.accept(design, folder).findings[0].id
    found = api.accept(design, folder, beside(tmp_path, waivers=[f"finding: {cables}, {FOR_EVER}"]))
    assert found.gates[0].status == "unknown"


def test_a_waiver_for_some_items_ends_when_the_finding_spreads(design, flawed, tmp_path):
    clock = next(f for f in api.accept(design, flawed).gates[3].findings if f.severity == "error")
    for items, status, rules in ((clock.subjects[0], "waived", []), ("r009-*", "fail", ["waiver-exceeded"])):
        found = api.accept(
            design, flawed, beside(tmp_path, waivers=[f"finding: {clock.id}, items: [{items}], {FOR_EVER}"])
        )
        assert (found.gates[3].status, [f.rule for f in found.findings if "waiver" in f.rule]) == (status, rules)


def test_what_is_attested_is_never_measured_and_counts_only_if_that_was_agreed(design, flawed, tmp_path):
    said = beside(
        tmp_path,
        attestations=[f"gate: {gate}, says: Fine., by: The supplier, date: 2026-01-02" for gate in ("failure", "rack")],
    )
    agreed = api.load(write_spec(tmp_path, **SMALL, criteria={"gates": {"may_attest": ["failure", "rack"]}}))
    assert agreed.revision == design.revision
    unagreed, found = api.accept(design, flawed, said), api.accept(agreed, flawed, said)
    assert statuses(unagreed)["failure"] == "unknown"
    assert statuses(found) == {"physical": "fail", "rack": "fail"}
    assert "attested" in acceptance.verdict(replace(found, gates=found.gates[7:], allow_synthetic=True))
    for one in (unagreed, found):
        checks = one.gates[7].as_dict()["coverage"]
        assert all(check["passed"] == 0 < check["attested"] == check["total"] for check in checks)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("gate: rack, expires: 2999-01-01", "reason: This key is missing"),
        ("gate: rack, reason: Later.", "expires: This key is missing"),
        ("gate: rack, reason: Later., expires: 31/12/2999", "is not a date"),
        (f"gate: racks, {FOR_EVER}", "Did you mean rack?"),
        (FOR_EVER, "either `finding`"),
    ],
)
def test_a_waiver_needs_a_subject_a_reason_and_an_expiry(spec, tmp_path, line, says):
    archive = shutil.make_archive(tmp_path / "packed", "zip", beside(tmp_path, waivers=[line]))
    done = railwright("accept", spec, archive)
    assert (done.exit_code, says in done.stderr, "packed.zip/waivers.yaml:2" in done.stderr) == (2, True, True), (
        done.stderr
    )


@pytest.mark.slow
def test_less_than_full_coverage_passes_only_if_that_was_agreed(design, clean, tmp_path):
    shutil.copytree(clean, folder := tmp_path / "evidence")
    for path in folder.glob(f"*/{design.nodes['device'][0]}/*chrony*"):
        path.unlink()
    assert statuses(api.accept(design, folder)) == {"rack": "unknown"}
    assert api.accept(
        write_spec(tmp_path, **SMALL, criteria={"gates": {"coverage": "75%"}}), folder, allow_synthetic=True
    ).ok


@pytest.mark.slow
def test_a_copied_result_and_a_device_that_fell_silent_are_noticed(design, clean, tmp_path):
    shutil.copytree(clean, folder := tmp_path / "evidence")
    first, second = design.nodes["device"][:2]
    for path in (folder / "2" / first).glob("*fio*"):
        shutil.copy(path, folder / "2" / second)
    shutil.rmtree(folder / "2" / (leaf := design.switches["device"][0]))
    found = api.accept(design, folder)
    assert found.gates[6].status == "unknown"
    assert {f.subjects for f in found.findings if f.rule == "not-read-again"} == {(leaf,)}


def test_a_batch_of_racks_is_accepted_while_another_has_a_fault(tmp_path):
    design = api.load(write_spec(tmp_path, **SMALL | {"nodes": 8}))
    folder = made_up(design, tmp_path / "evidence", f"clock-unsynchronised={design.nodes['device'][-1]}")
    first, second = (api.accept(design, folder, racks=racks) for racks in "12")
    assert (statuses(first), statuses(second), first.racks) == ({}, {"rack": "fail", "failure": "unknown"}, ("r001",))


def test_the_report_prints_and_junit_agrees(tmp_path):
    spec = write_spec(tmp_path, **SMALL, name="<i>pod</i> & co")
    flawed = made_up(api.load(spec), tmp_path / "flawed", "crossed-legs", "clock-unsynchronised", without=["drills"])
    said = beside(tmp_path, waivers=['gate: rack, reason: "<script>alert(1)</script>", expires: 2999-01-01'])
    done = railwright("accept", spec, flawed, said, "--out", tmp_path / "report", "--json", "--allow-synthetic")
    answer = json.loads((tmp_path / "report/acceptance.json").read_text())
    assert (done.exit_code, json.loads(done.stdout)) == (1, answer)
    assert any(row["expected"] and row["measured"] for row in answer["measurements"])
    suite = ElementTree.parse(tmp_path / "report/junit.xml").find("testsuite")
    outcomes = {case.get("name"): case[0].tag for case in suite.iter("testcase") if len(case) > 1}
    assert outcomes == {"physical": "failure", "rack": "skipped", "failure": "error"}
    pdf = printed(tmp_path / "report/acceptance.html", tmp_path)
    pages = subprocess.check_output([program("pdftotext", "poppler-utils"), pdf, "-"], text=True).split("\f")[:-1]
    assert all(answer["revision"] in page and "SYNTHETIC" in page for page in pages)
    assert "<i>pod</i> & co" in pages[0]
    assert answer["evidence_sha256"] in pages[0].replace("\n", "")
    assert "<script>alert(1)</script>" in "".join(pages)


@pytest.mark.parametrize(
    "keys", [{"racks": 2}, {"platform": "dgx-b300", "nodes": 3, "architecture": "superpod-infiniband"}]
)
def test_the_whole_plan_passes_shellcheck(keys, tmp_path):
    assert railwright("test-plan", write_spec(tmp_path, **keys), "--out", tmp_path / "plan").exit_code == 0
    scripts = sorted((tmp_path / "plan").rglob("*.sh"))
    done = subprocess.run([program("shellcheck", "shellcheck"), *scripts], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    readme = (tmp_path / "plan/README.md").read_text()
    assert [script.name for script in scripts if script.name[0].isdigit() and script.name not in readme] == []
    assert len(scripts) > 8
    # A drill between the two readings would count as a flap, and sbatch alone would not wait for its job.
    assert (
        readme.index("--out before")
        < readme.index("sbatch --wait")
        < readme.index("--out after")
        < readme.index("drills.sh")
    )


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("says: Fine.\n  items:", "`items` is empty"),
        ("says: Fine.\n  check:", "`check` is empty"),
        ("says: We pulled spine #3 only", "txt:5: YAML drops this text"),
        ("says: Tested: one spine", "around text that contains a colon"),
        ("says: Fine.\n  items: [*-spine-01]", "round a pattern"),
    ],
)
def test_an_attestation_never_says_more_than_was_typed(tmp_path, lines, words):
    start = "attestations:\n- gate: failure\n  by: The supplier # and a comment\n  date: 2026-01-02\n  "
    (tmp_path / "attestations.yaml.txt").write_text(start + lines)
    with pytest.raises(api.InputError, match=words):
        statements_in({tmp_path: "monday"})


def test_an_attestation_of_items_that_are_not_there_is_told(design, tmp_path):
    said = beside(tmp_path, attestations=["gate: failure, items: 'a, b', says: Fine., by: Us, date: 2026-01-02"])
    (told,) = (one for one in api.accept(design, said).findings if one.rule == "attestation-unused")
    assert "'a, b'" in told.message


def test_an_attestation_of_one_check_covers_that_check_alone_in_any_letter_case(design, tmp_path):
    statements = beside(tmp_path, attestations=["gate: rack, check: gpu COUNT, says: Fine., by: Us, date: 2026-01-02"])
    (rack,) = (gate for gate in api.accept(design, statements).gates if gate.name == "rack")
    assert rack.attested == {"GPU count": design.nodes.height}
