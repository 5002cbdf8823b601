"""Applying the design rules."""

from dataclasses import dataclass, field

from railwright.api.designs import Source, load
from railwright.api.results import Json, finding_dicts, has_errors, name_and_revision
from railwright.checks.design_rules import judge
from railwright.checks.design_rules.verdict import Verdict
from railwright.core.findings import Finding, worst_first
from railwright.core.progress import Progress, silent
from railwright.facts.design_facts import DesignFacts
from railwright.model.design.model import Design


@dataclass(frozen=True)
class Check:
    """The result of the design rules. Public: `ok`, `findings` and `rules`."""

    rules: tuple[Verdict, ...]
    """Each rule's result, and how much it covered."""
    design: Design = field(repr=False, compare=False)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of all rules, the worst first."""
        return worst_first(finding for rule in self.rules for finding in rule.findings)

    @property
    def ok(self) -> bool:
        """No finding is an error."""
        return not has_errors(self.findings)

    def as_dict(self) -> Json:
        rules = [
            {
                "rule": rule.rule,
                "status": rule.status,
                "unit": rule.unit,
                "total": rule.judged + rule.unknown,
                "unknown": rule.unknown,
            }
            for rule in self.rules
        ]
        findings = finding_dicts(self.findings)
        return {"ok": self.ok, **name_and_revision(self.design), "findings": findings, "rules": rules}


def check(design: Source, *, progress: Progress = silent) -> Check:
    """Applies the design rules."""
    design = load(design, progress=progress)
    return Check(judge(DesignFacts(design)), design)
