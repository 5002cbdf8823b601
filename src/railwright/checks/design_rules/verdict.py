"""What a design rule is, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from railwright.core.findings import Finding, Severity
from railwright.core.text import listed
from railwright.facts.design_facts import DesignFacts
from railwright.model.design.model import Design


@dataclass(frozen=True)
class Fault:
    topic: str
    """Tells it from the rule's other faults, from run to run."""
    subjects: tuple[str, ...]
    message: str
    fix: str


def about(subjects: pl.Series, wording: str, fix: str) -> list[Fault]:
    """One fault about them all, if there are any. `wording` has a place for the first few."""
    return [Fault("all", tuple(subjects), wording.format(listed(subjects, most=3)), fix)] if subjects.len() else []


@dataclass(frozen=True)
class Seen:
    """What a rule looked at, what it could not judge for want of a figure, and what it found."""

    judged: int
    faults: list[Fault]
    unknown: int = 0


@dataclass(frozen=True)
class Verdict:
    """One rule's answer, with how much it covered."""

    rule: str
    status: Literal["pass", "fail", "warning", "info", "unknown"]
    unit: str
    judged: int
    unknown: int
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    unit: str
    """What it judges one of."""
    look: Callable[[DesignFacts], Seen]
    applies: Literal["planned", "imported", "always"] = "planned"

    @property
    def description(self) -> str:
        return " ".join((self.look.__doc__ or "").split())

    def judge(self, review: DesignFacts) -> Verdict:
        seen = self.look(review)
        findings = tuple(Finding(self.name, self.severity, f.subjects, f.message, f.fix, f.topic) for f in seen.faults)
        verdict = partial(
            Verdict, self.name, unit=self.unit, judged=seen.judged, unknown=seen.unknown, findings=findings
        )
        if findings:
            return verdict("fail" if self.severity == "error" else self.severity)
        return verdict("pass" if seen.judged and not seen.unknown else "unknown")


def remarked(
    name: str, description: str, judged: Callable[[Design], int] = lambda _: 1
) -> Callable[[DesignFacts], Seen]:
    """For a rule whose faults only planning or importing can see."""

    def look(review: DesignFacts) -> Seen:
        found = [Fault(r.topic, r.subjects, r.message, r.fix) for r in review.design.remarks if r.rule == name]
        return Seen(judged(review.design), found)

    look.__doc__ = description
    return look
