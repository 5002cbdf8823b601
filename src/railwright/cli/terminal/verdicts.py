"""The layouts of `verify` and `accept`, which baselines and history share."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from railwright import api
from railwright.cli.run import with_flags
from railwright.cli.terminal.common import (
    STYLES,
    SYNTHETIC,
    Layout,
    heading,
    labeled,
    severity_label,
    status_label,
    totals,
    under_label,
)
from railwright.core import units
from railwright.core.findings import Coverage
from railwright.core.text import count, listed, printable, shortened

_MOST_FINDINGS, _MOST_FINDINGS_WITH_GATES, _MOST_LINES = 20, 10, 4


def verification(result: "api.Verification", show_all: bool) -> Layout:
    yield from _heading(result)
    yield from diagnoses(result.findings, None if show_all else _MOST_FINDINGS)
    if result.coverage:
        yield labeled((status_label(check.status, check.check), _coverage_words(check)) for check in result.coverage)
    else:
        yield f"This design has nothing to check for {result.subject}."
    yield ""
    yield from map(with_flags, result.notes)
    yield Text.assemble((result.status, STYLES[result.status]), f": {totals(result.findings)}")


def acceptance(result: "api.Acceptance", out: Path | None, show_all: bool) -> Layout:
    yield from _heading(result)
    if show_all:
        yield from diagnoses(result.findings, None)
    else:
        waived = {waiver.finding for gate in result.gates for waiver in gate.waivers}
        serious = (finding for finding in result.findings if finding.severity in ("error", "warning"))
        yield from diagnoses([finding for finding in serious if finding.id not in waived], _MOST_FINDINGS_WITH_GATES)
    yield labeled((status_label(gate.status, gate.title, "not dim"), _gate_words(gate)) for gate in result.gates)
    yield ""
    yield Text.assemble((result.verdict, STYLES[result.status]), (f" Evidence {result.evidence_sha256[:12]}", "dim"))
    if out:
        yield f"Report: {(out / 'acceptance.html').resolve()}"


def diagnoses(findings: Sequence["api.Diagnosis"], most: int | None) -> Layout:
    """Each finding with where to go, what was seen, its harm and what to do."""
    if not findings:
        return
    rows: list[tuple[str | Text, str | Text]] = []
    for finding in findings[:most]:
        rows.append((severity_label(finding), Text.assemble(printable(finding.message), (f" [{finding.id}]", "dim"))))
        rows += under_label("  where", map(printable, shortened([str(place) for place in finding.places], _MOST_LINES)))
        rows += under_label("  seen", map(printable, shortened(finding.evidence, _MOST_LINES)))
        if finding.gpus_affected or finding.lost_gbps:
            rows.append(("  harm", harm(finding)))
        rows += [("  do", printable(finding.fix)), ("", "")]
    yield labeled(rows)
    if most and len(findings) > most:
        yield from (f"And {len(findings) - most:,} more; `--all` prints them.", "")


def harm(finding: "api.Diagnosis") -> str:
    phrases = []
    if finding.lost_gbps:
        phrases.append(f"costs {units.bandwidth(finding.lost_gbps)} of GPU bandwidth")
    if finding.gpus_affected:
        phrases.append(f"affects {finding.whose_gpus(most=4)}")
    if finding.gpus_cut_off:
        phrases.append(f"{finding.gpus_cut_off:,} cut off or not to be relied on")
    return "; ".join(phrases)


def _heading(result: "api.Verification | api.Acceptance") -> Layout:
    yield heading(result.design)
    if result.synthetic:
        yield Text(SYNTHETIC, "bold yellow")
    yield ""


def _coverage_words(check: Coverage) -> str:
    statuses = _counts({"pass": check.passed, "fail": check.failed, "unknown": check.unknown})
    words = f"{count(check.total, check.unit)}: {statuses}"
    return f"{words} ({states})" if (states := _counts(check.states)) else words


def _counts(items_by_state: dict[str, int]) -> str:
    return ", ".join(f"{items:,} {state}" for state, items in items_by_state.items() if items)


def _gate_words(gate: "api.Gate") -> str:
    if not gate.coverage:
        return "this design gives nothing to check"
    total = sum(check.total for check in gate.coverage)
    words = f"{total - gate.unmeasured:,} of {count(total, 'item')} measured"
    if failed := sum(check.failed for check in gate.coverage):
        words += f", {failed:,} failed"
    if gate.attested:
        words += f"; {sum(gate.attested.values()):,} attested"
    if gate.waivers:
        words += f"; {count(len(gate.waivers), 'waiver')}"
    if gate.unmeasured:
        words += (
            f"; evidence is missing for {listed((check.check for check in gate.coverage if check.unknown), most=3)}"
        )
    return words
