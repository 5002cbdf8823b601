"""From the parts' judgements, the criteria and people's statements, to the status of each gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import polars as pl

from railwright.checks.acceptance.waivers import Attestation, Statements, Waiver
from railwright.checks.check import GATES
from railwright.checks.engine import coverage
from railwright.checks.results import Diagnosis, Verification
from railwright.core.findings import Coverage, worst_first
from railwright.core.text import listed, pattern_regex, quoted, suggest
from railwright.model.spec.criteria.gates import GatesCriteria

GateStatus = Literal["pass", "fail", "unknown", "waived"]
NOTHING_MEASURED = Diagnosis(
    "nothing-measured",
    "warning",
    (),
    "The waivers and attestations do not hold: no gate has evidence for most of its items.",
    "Give `accept` the readings and the tests too. Statements excuse gaps in the evidence, and cannot replace it.",
    "statements",
)


@dataclass(frozen=True)
class Gate:
    name: str
    status: GateStatus
    coverage: tuple[Coverage, ...]
    """By measurement alone: what is attested is still unknown here."""
    attested: dict[str, int]
    """For each check, the items without evidence that a person vouches for."""
    findings: tuple[Diagnosis, ...]
    waivers: tuple[Waiver, ...]
    """Those that apply."""
    attestations: tuple[Attestation, ...]

    @property
    def title(self) -> str:
        return GATES[self.name]

    @property
    def unmeasured(self) -> int:
        return sum(one.unknown for one in self.coverage)

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "status": self.status,
            "coverage": [one.as_dict() | {"attested": self.attested.get(one.check, 0)} for one in self.coverage],
            "findings": [finding.id for finding in self.findings],
            "waivers": [one.model_dump(mode="json") for one in self.waivers],
            "attestations": [one.model_dump(mode="json") for one in self.attestations],
        }


def gate(name: str, parts: Sequence[Verification], criteria: GatesCriteria, said: Statements, today: date) -> Gate:
    findings = worst_first(finding for part in parts for finding in part.findings)
    verdicts = pl.concat(part.verdicts for part in parts)
    unknown = verdicts.filter(status="unknown")
    attestations = tuple(
        one for one in said.attestations if one.gate == name and unknown.select(_covers(one).any()).item()
    )
    vouched = pl.any_horizontal(pl.lit(False), *map(_covers, attestations))
    attested = dict(unknown.filter(vouched).group_by("check").len().rows())
    if name in criteria.may_attest:
        unknown = unknown.filter(~vouched)

    open_ones = [finding for finding in findings if finding.severity in ("error", "unknown")]
    valid = [one for one in said.waivers if today <= one.expires]
    waivers = [one for one in valid if (own := _subjects(one, open_ones)) is not None and not one.beyond(own)]
    # A failed item that no finding names cannot be waived by one.
    unnamed = any(
        "fail" in part.verdicts["status"] and all(f.severity != "error" for f in part.findings) for part in parts
    )

    def status(waived: set[str | None]) -> GateStatus:
        if unnamed or any(finding.severity == "error" and finding.id not in waived for finding in findings):
            return "fail"
        excused = [finding for finding in findings if finding.severity == "unknown" and finding.id in waived]
        return "pass" if _enough(verdicts, unknown.filter(~_named(excused)), criteria) else "unknown"

    found = status(set())
    if found == "pass":
        waivers = []
    elif (eased := status({one.finding for one in waivers})) == "pass":
        found = "waived"
    elif whole := [one for one in valid if one.gate == name]:
        found, waivers = "waived", waivers + whole
    else:
        found = eased
    return Gate(name, found, coverage(verdicts), attested, findings, tuple(waivers), attestations)


def rests_on_statements_alone(gates: Sequence[Gate]) -> bool:
    """Whether waivers and attestations would accept a cluster of which next to nothing was measured."""
    mostly_measured = (2 * one.unmeasured < sum(check.total for check in one.coverage) for one in gates)
    return all(one.status in ("pass", "waived") for one in gates) and not any(mostly_measured)


def _subjects(waiver: Waiver, findings: Sequence[Diagnosis]) -> list[str] | None:
    own = [finding for finding in findings if finding.id == waiver.finding]
    return [name for finding in own for name in finding.subjects] if own else None


def _covers(attestation: Attestation) -> pl.Expr:
    items = [pl.col(name).str.contains(pattern_regex(one)) for one in attestation.items for name in ("item", "device")]
    check = attestation.check is None or pl.col("check").str.to_lowercase() == attestation.check.lower()
    return (pl.any_horizontal(items or [pl.col("item").is_not_null()]) & check).fill_null(False)


def _named(findings: list[Diagnosis]) -> pl.Expr:
    """The finding of all that is unknown in one check speaks for that check alone."""
    own = (
        pl.col("item").is_in(one.subjects) & (one.rule != "no-evidence" or pl.col("check") == one.topic)
        for one in findings
    )
    return pl.any_horizontal(pl.lit(False), *own)


def _enough(verdicts: pl.DataFrame, unknown: pl.DataFrame, criteria: GatesCriteria) -> bool:
    """A gate with nothing to check has no evidence either."""
    missing, totals = (dict(rows.group_by("check").len().rows()) for rows in (unknown, verdicts))
    return bool(totals) and all(
        100 * (n - missing.get(check, 0)) >= criteria.coverage * n for check, n in totals.items()
    )


def idle_statements(gates: Sequence[Gate], said: Statements, today: date, partial: bool) -> Iterator[Diagnosis]:
    """Those that no longer hold, or hold for nothing. In a batch of racks, the rest may be for other racks."""
    used = {one for found in gates for one in (*found.waivers, *found.attestations)}
    findings = [finding for found in gates for finding in found.findings]
    for waiver in (one for one in said.waivers if one not in used):
        what = waiver.finding or f"the gate {waiver.gate}"
        if waiver.expires < today:
            message = f"The waiver of {what} expired on {waiver.expires}."
            yield Diagnosis("waiver-expired", "warning", (), message, "Mend the fault, or renew the waiver.", what)
        elif more := waiver.beyond(_subjects(waiver, findings) or ()):
            message = f"The waiver of {what} does not hold: the finding also concerns {listed(more, most=3)}."
            yield Diagnosis("waiver-exceeded", "warning", (), message, "Mend those, or add them to its `items`.", what)
        elif not partial:
            yield Diagnosis(
                "waiver-unused", "info", (), f"The waiver of {what} excuses nothing.", "Remove it, or correct it.", what
            )
    checks = {found.name: [one.check for one in found.coverage] for found in gates}
    for one in (one for one in said.attestations if one not in used):
        if one.check and one.check.lower() not in map(str.lower, checks[one.gate]):
            message = f"{one.by} attests {quoted(one.check)}, but the gate {one.gate} has no such check."
            yield Diagnosis(
                "attestation-unused",
                "warning",
                (),
                message,
                suggest(one.check, checks[one.gate]),
                f"{one.gate} {one.check}",
            )
        elif one.items and not partial:
            message = f"{one.by} attests {listed(map(quoted, one.items), most=3)}, but nothing so named lacks evidence."
            fix = "Remove it, or correct it. Several items are written like [a, b]."
            yield Diagnosis("attestation-unused", "info", (), message, fix, f"{one.gate} {one.check} {one.items}")
