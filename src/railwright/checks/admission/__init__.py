"""Which evidence counts. Every command that judges evidence admits it here first, and no check sees the rest.

What is left out is reported as a warning, and the items that it stood for are unknown wherever a check demands them.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from railwright.checks.admission import accounting, conflicts, copies, current, identities, revisions, times
from railwright.checks.results import Fault
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.format import Table
from railwright.model.observations.performance import HOST_LIST

TABLES = (*identities.TABLES, HOST_LIST)
"""What admission needs to have been read, besides the tables of the checks."""
Rule = Callable[[DesignIndex, Evidence], tuple[Evidence, Sequence[Fault]]]


@dataclass(frozen=True, eq=False)
class Admission:
    evidence: Evidence
    """The admitted evidence, without what was recorded during failover tests."""
    with_drills: Evidence
    faults: tuple[Fault, ...]
    """What was left out, and why."""
    expired: bool
    """All evidence is out of date. Its faults are still shown, but nothing passes on it."""


def admit(
    index: DesignIndex, evidence: Evidence, now: datetime, needed: Collection[Table], dated: bool = False
) -> Admission:
    """Applies the rules of admission. `needed` are the tables that the checks read.

    With `dated`, evidence that has no time counts as out of date.
    """
    faults = accounting.faults(index, evidence)
    evidence, repeated, repeats = copies.without_repeated_readings(evidence)
    # A file that is left out below still shows that its reading was meant to replace the earlier ones.
    due_readings = current.DueReadings(index, evidence, repeated)
    evidence, expired, out_of_date = times.within_age(index, evidence, now, dated)
    faults += [*repeats, *out_of_date]
    rules: tuple[Rule, ...] = (
        revisions.of_this_design,
        times.in_order,
        identities.of_their_own_devices,
        identities.without_tests_of_replaced_gpus,
        copies.without_copies,
        conflicts.without_conflicts,
    )
    for rule in rules:
        evidence, left_out = rule(index, evidence)
        faults += left_out
    evidence = due_readings.marked(evidence)
    faults += current.not_read_again(index, evidence, needed)
    return Admission(evidence.outside_drills(), evidence, tuple(faults), expired)
