"""Coolant, leaks and power shelves."""

import polars as pl

from railwright.checks.check import Check
from railwright.checks.cooling.coolant import judge_coolant
from railwright.checks.cooling.decline import judge_decline
from railwright.checks.cooling.equipment import alarms, judge_equipment
from railwright.checks.cooling.gaps import without_passes_on_gaps
from railwright.checks.cooling.leaks import judge_leaks
from railwright.checks.cooling.plant import Case, Plant
from railwright.checks.cooling.shelves import judge_shelves
from railwright.checks.cooling.slots import judge_slots
from railwright.checks.results import VERDICTS, Fault, Result
from railwright.evidence import cooling
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.facts.cooling_loops import cdus_of

TABLES = cooling.TABLES


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    case = Case(Plant(site), evidence)
    sensors = alarms(case)
    judge_leaks(case)
    tables = {
        "coolant": judge_coolant(case, judge_equipment(case, sensors)),
        "tray_cooling": judge_decline(case),
        "power_shelves": judge_shelves(case, sensors),
    }
    judge_slots(case)
    if not case.plant.named("cdu"):
        _without_cdu(case)
    verdicts = without_passes_on_gaps(case, pl.DataFrame(case.verdicts, VERDICTS, orient="row"))
    return Result(case.faults, [verdicts], tables)


def _without_cdu(case: Case) -> None:
    plant, name = case.plant, case.plant.design.spec.name
    if plant.platform and not plant.liquid:
        message = "These servers are cooled by air, so they have no coolant to check."
        case.faults.append(Fault("air-cooled", "info", message, "Nothing to do.", topic="design"))
        if not case.verdicts:
            case.verdicts.append(("coolant", "design", name, None, "pass", "air-cooled"))
        return
    message = "The design has no CDU, so the coolant is not judged."
    fix = (
        "Add the CDUs to the wire map, and import it again."
        if plant.platform
        else "Name the `platform`, add any CDUs to the wire map, and import it again."
    )
    case.faults.append(Fault("no-cdu", "unknown", message, fix, subjects=(name,), topic="design"))
    case.verdicts.append(("coolant", "design", name, None, "unknown", None))


CHECK = Check(
    "cooling", "physical", TABLES, judge, beyond_batch=lambda index, devices: cdus_of(index.design, devices), order=3
)
