"""The failures, missing evidence and measurements that have been noted for one failover test."""

from collections import defaultdict
from dataclasses import dataclass, field

from railwright.checks.failover.choice import FailoverTest
from railwright.checks.results import Fault
from railwright.core.findings import Status
from railwright.model.observations.format import Row

_FIXES = {
    "drill-outage": "Check that both ends see the link go down, and the BGP and LACP timers. Then repeat the test.",
    "drill-bystander": "Look for what that traffic shares with the part: a cable, a power feed, a route or pauses.",
    "drill-job": "Read the job's errors, and check that routes to the part are withdrawn.",
    "drill-bandwidth": "Check that the links that are left are up, and that traffic is spread over them.",
    "drill-recovery": "Check that the part's links and sessions are up, and that it kept its configuration.",
    "drill-service": "Check the other servers, and that nodes are set to use them all.",
    "drill-storage": "Read the storage clients' logs, and look for what storage shares with the part.",
}


@dataclass
class Notes:
    drill: FailoverTest
    run: str
    missing: list[str] = field(default_factory=list)
    racks: set[str] = field(default_factory=set)
    """The racks being accepted on which the test's job ran."""
    measurements: list[Row] = field(default_factory=list)
    _failures: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def status(self) -> Status:
        return "fail" if self._failures else "unknown" if self.missing else "pass"

    @property
    def faults(self) -> list[Fault]:
        return [self._fault(rule, failures) for rule, failures in self._failures.items()]

    def _fault(self, rule: str, failures: list[tuple[str, str]]) -> Fault:
        message = f"In the failover test of {self.drill.words}, {failures[0][0]}."
        if len(failures) > 1:
            message += f" The same goes for {len(failures) - 1} more."
        lines = tuple(f"{file}: {words}" for words, file in failures)
        topic = self.drill.words if self.drill.loaded else ""
        return Fault(rule, "error", message, _FIXES[rule], evidence=lines, subjects=(self.drill.part,), topic=topic)

    def fail(self, rule: str, words: str, file: str) -> None:
        self._failures[rule].append((words, file))

    def measured(self, metric: str, unit: str, measured: float, expected: float | None, good: bool) -> None:
        row: Row = {"test": f"drill: {self.drill.title}", "placement": self.drill.part, "conditions": ""}
        row |= {"metric": metric, "unit": unit, "higher_is_better": unit != "s", "run": self.run}
        row |= {"measured": round(measured, 3), "expected": expected, "status": "pass" if good else "fail"}
        self.measurements.append(row)
