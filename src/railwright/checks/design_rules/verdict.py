"""What a design rule is, and how much of a design it covered."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from railwright.checks.results import Fault, Result
from railwright.core.findings import Finding, Severity
from railwright.core.text import listed
from railwright.facts.design_facts import DesignFacts
from railwright.model.design.model import Design


def violation(topic: str, subjects: tuple[str, ...], message: str, fix: str) -> Fault:
    """A fault that takes its name and severity from its rule. `topic` distinguishes the faults of one rule."""
    return Fault("", "error", message, fix, subjects=subjects, topic=topic)


def about(subjects: pl.Series, wording: str, fix: str) -> list[Fault]:
    """One fault about all `subjects`, if there are any. `wording` has a place for the first few."""
    if subjects.is_empty():
        return []
    return [violation("all", tuple(subjects), wording.format(listed(subjects, most=3)), fix)]


def counted(judged: int, faults: Iterable[Fault], unknown: int = 0) -> Result:
    """A rule's result: how many items it judged, what it found, and for how many it lacks a figure."""
    return Result(faults, judged=judged, unknown=unknown)


@dataclass(frozen=True)
class Verdict:
    """One rule's line in the report of `check`."""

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
    """The kind of item that the rule judges, such as `cable`."""
    apply: Callable[[DesignFacts], Result]
    """Its docstring describes the rule in the manual."""
    applies: Literal["planned", "imported", "always"] = "planned"

    @property
    def description(self) -> str:
        return " ".join((self.apply.__doc__ or "").split())

    def judge(self, facts: DesignFacts) -> Verdict:
        result = self.apply(facts)
        findings = tuple(
            Finding(self.name, self.severity, fault.subjects, fault.message, fault.fix, fault.topic)
            for fault in result.faults
        )
        status: Literal["pass", "fail", "warning", "info", "unknown"]
        if findings:
            status = "fail" if self.severity == "error" else self.severity
        else:
            status = "pass" if result.judged and not result.unknown else "unknown"
        return Verdict(self.name, status, self.unit, result.judged, result.unknown, findings)


def remarked(
    name: str, description: str, judged: Callable[[Design], int] = lambda _: 1
) -> Callable[[DesignFacts], Result]:
    """The function of a rule whose faults only planning or importing can see, and leave in `design.remarks`."""

    def apply(facts: DesignFacts) -> Result:
        remarks = (remark for remark in facts.design.remarks if remark.rule == name)
        faults = [violation(remark.topic, remark.subjects, remark.message, remark.fix) for remark in remarks]
        return counted(judged(facts.design), faults)

    apply.__doc__ = description
    return apply
