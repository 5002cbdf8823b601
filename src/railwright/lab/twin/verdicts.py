"""Running the sequence of tests, and turning what did not hold into findings."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from railwright.core.findings import Coverage, Finding
from railwright.core.progress import Progress
from railwright.core.text import count
from railwright.lab.twin.failover_tests import CHECKS, planned_steps
from railwright.lab.twin.lab import Lab
from railwright.lab.twin.machine import Machine, lacking_for_boot
from railwright.lab.twin.part import Part
from railwright.lab.twin.steps import Expected, Step

CANNOT_SHOW = "The twin runs FRR on Linux. It shows nothing of vendor syntax, PFC, adaptive routing or speed."
_LOOK = "`railwright twin up` gives a shell in the same part, to look."


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...]
    coverage: tuple[Coverage, ...]
    failures: tuple[str, ...]
    """Those that were staged."""
    memory_bytes: int


class TwinError(OSError):
    """The lab itself broke, which says nothing of the design."""


def test(part: Part, lab: Lab, every_failure: bool, progress: Progress) -> Outcome:
    steps, findings = planned_steps(part, lab, every_failure), []
    planned = Counter(expected.check for step in steps for expected in step.expected)
    if planned["boot"] and (packages := lacking_for_boot()):
        steps = [step for step in steps if step.expected[0].check != "boot"]
        findings.append(
            Finding(
                "twin-boot",
                "unknown",
                (),
                "No node was booted, for want of programs.",
                f"Install {' '.join(packages)}.",
                "programs",
            )
        )
    judged, failed, staged, memory_bytes = Counter[str](), Counter[str](), [], 0

    def judge(step: Step, wrong: list[Expected], used_bytes: int) -> None:
        nonlocal memory_bytes
        memory_bytes = max(memory_bytes, used_bytes)
        judged.update(expected.check for expected in step.expected)
        failed.update(expected.check for expected in wrong)
        findings.extend(_findings(step, wrong))
        if step.down:
            staged.append(step.title)

    run(Machine(part, lab), steps, judge, progress)
    coverage = tuple(
        Coverage(
            check,
            unit,
            planned[check],
            judged[check] - failed[check],
            failed[check],
            planned[check] - judged[check],
        )
        for check, unit in CHECKS.items()
        if planned[check]
    )
    return Outcome(tuple(findings), coverage, tuple(staged), memory_bytes)


def run(
    machine: Machine,
    steps: list[Step],
    judge: Callable[[Step, list[Expected], int], None],
    progress: Progress,
    shell: bool = False,
) -> None:
    progress("Booting under User-Mode Linux" if machine.guest_bytes else "Booting")
    for event in machine.events(steps, shell):
        if "broken" in event:
            raise TwinError(f"The twin could not be set up: {event['broken']}")
        if "starts" in event:
            progress(steps[event["starts"]].title)
        elif "wrong" in event:
            step = steps[event["step"]]
            judge(step, [step.expected[place] for place in event["wrong"]], event["memory_bytes"])
        else:
            return
    raise TwinError("The twin ended before its work was done; it may have run out of memory")


def _findings(step: Step, wrong: list[Expected]) -> list[Finding]:
    by_check = defaultdict(list)
    for expected in wrong:
        by_check[expected.check].append(expected)
    findings = []
    for check, unmet in by_check.items():
        message = unmet[0].says
        if step.down or check == "recovery":
            message = f"{step.title}: {message}"
        if len(unmet) > 1:
            total = sum(expected.check == check for expected in step.expected)
            message += f", and so with {len(unmet) - 1:,} more of {count(total, CHECKS[check])}"
        ends = Counter(end for expected in unmet for end in (expected.subject, expected.far_end) if end)
        subjects = tuple(end for end, _ in ends.most_common())
        findings.append(Finding(f"twin-{check}", "error", subjects, f"{message}.", _LOOK, step.title))
    return findings
