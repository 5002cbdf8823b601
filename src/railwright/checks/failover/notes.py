"""What has been made of one drill so far."""

from collections import defaultdict
from dataclasses import dataclass, field

from railwright.checks.failover.choice import Drill
from railwright.checks.results import Fault
from railwright.core.findings import Status
from railwright.model.observations.format import Row

_FIXES = {
    "drill-outage": "Check that both ends see the link go down, and the BGP and LACP timers. Then repeat the drill.",
    "drill-bystander": "Look for what that traffic shares with the part: a cable, a power feed, a route or pauses.",
    "drill-job": "Read the job's errors, and check that routes to the part are withdrawn.",
    "drill-bandwidth": "Check that the links that are left are up, and that traffic is spread over them.",
    "drill-recovery": "Check that the part's links and sessions are up, and that it kept its configuration.",
    "drill-service": "Check the other servers, and that nodes are set to use them all.",
    "drill-storage": "Read the storage clients' logs, and look for what storage shares with the part.",
}


@dataclass
class Notes:
    drill: Drill
    run: str
    lacks: list[str] = field(default_factory=list)
    racks: set[str] = field(default_factory=set)
    """Those being accepted on which its job ran."""
    measurements: list[Row] = field(default_factory=list)
    _troubles: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def status(self) -> Status:
        return "fail" if self._troubles else "unknown" if self.lacks else "pass"

    @property
    def faults(self) -> list[Fault]:
        return [
            Fault(
                rule,
                "error",
                f"In the drill of {self.drill.words}, {own[0][0]}."
                + f" So it is with {len(own) - 1} more." * (len(own) > 1),
                _FIXES[rule],
                evidence=tuple(f"{file}: {words}" for words, file in own),
                subjects=(self.drill.part,),
                topic=self.drill.words * self.drill.loaded,
            )
            for rule, own in self._troubles.items()
        ]

    def trouble(self, rule: str, words: str, file: str) -> None:
        self._troubles[rule].append((words, file))

    def measured(self, metric: str, unit: str, measured: float, expected: float | None, good: bool) -> None:
        row: Row = {"test": f"drill: {self.drill.title}", "placement": self.drill.part, "conditions": ""}
        row |= {"metric": metric, "unit": unit, "higher_is_better": unit != "s", "run": self.run}
        row |= {"measured": round(measured, 3), "expected": expected, "status": "pass" if good else "fail"}
        self.measurements.append(row)
