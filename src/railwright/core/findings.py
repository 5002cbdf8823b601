"""What every check reports: its findings, and how many items it covered."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar

Severity = Literal["error", "warning", "unknown", "info"]
Status = Literal["pass", "fail", "unknown"]
_WORST_FIRST: tuple[Severity, ...] = ("error", "warning", "unknown", "info")


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    subjects: tuple[str, ...]
    message: str
    fix: str
    topic: str = ""
    """What tells this finding from others of its rule. The subjects do, when it is empty."""

    @property
    def id(self) -> str:
        """The id lasts between runs: it depends on what the finding is about, never on its wording or figures."""
        about = self.topic or "\n".join(sorted(self.subjects))
        return f"{self.rule}-{hashlib.sha256(about.encode()).hexdigest()[:10]}"

    @property
    def harm(self) -> tuple[float, ...]:
        """What ranks findings of one severity, the weightiest figure first. Empty where none is known."""
        return ()

    def as_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "rule": self.rule,
            "severity": self.severity,
            "subjects": list(self.subjects),
            "message": self.message,
            "fix": self.fix,
        }


@dataclass(frozen=True)
class Coverage:
    """How many of the items that one check demands passed, failed, or could not be judged."""

    check: str
    unit: str
    total: int
    passed: int
    failed: int
    unknown: int
    states: dict[str, int] = field(default_factory=dict)
    """Finer counts, such as of the links that are `dark`."""

    @property
    def status(self) -> Status:
        if self.failed:
            return "fail"
        return "unknown" if self.unknown else "pass"

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"status": self.status}


F = TypeVar("F", bound=Finding)


def worst_first(findings: Iterable[F]) -> tuple[F, ...]:
    """By severity, then by harm. Equals keep their order."""
    by_harm = sorted(findings, key=lambda finding: finding.harm, reverse=True)
    return tuple(sorted(by_harm, key=lambda finding: _WORST_FIRST.index(finding.severity)))
