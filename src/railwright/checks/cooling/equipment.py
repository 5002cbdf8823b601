"""What equipment says of itself: pumps, filters, the coolant's level and condition, and sensors past their limits."""

from collections.abc import Iterator

import polars as pl

from railwright.checks.cooling.plant import ILL, OUT_OF_SERVICE, Case, said
from railwright.core.text import listed, number
from railwright.model.observations.cooling import COLLECTIONS, SENSORS
from railwright.model.observations.format import Row

Symptom = tuple[bool, str, Row]
"""Whether it is grave, its words, and where it stands."""

_MACHINERY = ("cooling unit", "loop", "connector", "pump", "filter", "reservoir")
_LEAST_LEVEL_PERCENT = 20
_LEVEL = "the coolant level"


def past(level: str) -> pl.Expr:
    """Of a sensor that is switched on, by its own limits or its own word."""
    value, lower, upper = pl.col("value"), pl.col(f"lower_{level}"), pl.col(f"upper_{level}")
    # Some makers fill both limits with 0 where they set none.
    outside = ((value < lower) | (value > upper)) & lower.ne_missing(upper)
    health = pl.col("health") == ("Critical" if level == "critical" else "Warning")
    return ((outside | health) & ~pl.col("state").is_in(["Absent", "Disabled"]).fill_null(False)).fill_null(False)


def alarms(case: Case) -> dict[str, list[Symptom]]:
    """Of each device. The voltages of leak detectors are judged as leaks."""
    found: dict[str, list[Symptom]] = {}
    for grave, chosen in ((True, past("critical")), (False, past("caution") & ~past("critical"))):
        for device, rows in case.last(SENSORS, chosen, pl.col("measure").ne_missing("leak_v")).items():
            for row in rows:
                value = "" if row["value"] is None else f" at {number(row['value'])} {row['unit'] or ''}".rstrip()
                words = f"{row['name']} is {'critical' if grave else 'past its warning limit'}{value}"
                found.setdefault(device, []).append((grave, words.replace(" Cel", " °C"), row))
    return found


def report(case: Case, rule: str, device: str, symptoms: list[Symptom], fix: str) -> bool:
    """One finding for them all. Tells whether it is an error."""
    grave = any(one[0] for one in symptoms)
    if symptoms:
        message = f"{device}: {listed(dict.fromkeys(words for _, words, _ in symptoms), most=4)}."
        lines = (said(row, line) for _, words, row in symptoms for line in (words, *(row.get("conditions") or ())))
        case.fault(rule, "error" if grave else "warning", device, message, fix, lines)
    return grave


def judge_equipment(case: Case, sensors: dict[str, list[Symptom]]) -> set[str]:
    """Returns the devices whose low flow and pressure have a cause already: a failed pump, or too little coolant."""
    pumpless, drained = set[str](), set[str]()
    can_fail = pl.any_horizontal(pl.col("health", "^(lower|upper)_.*$").is_not_null())
    read = set(case.rows(SENSORS).drop_nulls("value").filter("current", can_fail)["device"].unique())
    listing = case.rows(COLLECTIONS).filter(pl.col("members") > 0, kind="Sensor")
    with_sensors = {*case.rows(SENSORS).filter(can_fail)["device"].unique(), *listing["device"]}
    wet = {fault.subjects[0] for fault in case.faults if fault.rule in ("leak", "leak-detector-fault")}
    for device, role in case.plant.role.items():
        parts = [row for row in case.parts[device] if row["kind"] in _MACHINERY]
        if role != "power-shelf" and (device in read or device in sensors):
            grave = report(case, "sensor-limit", device, sensors.get(device, []), "See the device's event log.")
            case.verdict("sensors", "device", device, "fail" if grave else "pass")
        elif role != "power-shelf" and (device in with_sensors or (role == "node" and case.plant.liquid)):
            case.verdict("sensors", "device", device, "unknown")
        if not parts and role not in ("cdu", "rear-door"):
            continue
        fluid = [symptom for row in parts for symptom in _fluid(row)]
        fix = (
            "Find where coolant was lost before you fill up. Have a sample tested, and treat or change it as that says."
        )
        grave = report(case, "coolant-condition", device, fluid, fix)
        if any(row[key] is not None for row in parts for key in ("level_status", "level_percent", "coolant_quality")):
            case.verdict("coolant condition", "cooling unit", device, "fail" if grave else "pass")
        elif role == "cdu":
            case.verdict("coolant condition", "cooling unit", device, "unknown")
        if any(is_grave and words.startswith(_LEVEL) for is_grave, words, _ in fluid):
            drained.add(device)
        symptoms = [symptom for row in parts if not any(_fluid(row)) for symptom in _health(row)]
        symptoms = _without_echoes(symptoms, fluid, device in wet)
        if any(one[0] and (one[2]["kind"] == "pump" or _names_pump(one[2])) for one in symptoms):
            pumpless.add(device)
        fix = "Replace the pump; until then there may be no spare." if device in pumpless else "Service that part."
        grave = report(case, "cooling-equipment", device, symptoms, f"{fix} See the unit's event log.")
        told = any(row["health"] for row in parts if row["kind"] in ("cooling unit", "pump") or role != "cdu")
        whole = told and not case.unread(device, "Pump", (row for row in parts if row["health"]))
        # A unit that is unwell, while none of its parts that were read says why, may have a failed one that was not.
        whole &= not any(row["kind"] == "cooling unit" and not row["conditions"] for _, _, row in symptoms)
        case.verdict("cooling equipment", "cooling unit", device, "fail" if grave else "pass" if whole else "unknown")
    return pumpless | drained


def _without_echoes(symptoms: list[Symptom], fluid: list[Symptom], leaks: bool) -> list[Symptom]:
    """A unit's own health is dropped where a part of it gives a reason that is at least as grave."""
    reasons = [grave for grave, _, row in (*symptoms, *fluid) if row["kind"] != "cooling unit"] + [True] * leaks
    pump_told = any(row["kind"] == "pump" for _, _, row in symptoms)
    return [
        (grave, words, row)
        for grave, words, row in symptoms
        if row["kind"] != "cooling unit" or not reasons or grave > max(reasons) or (_names_pump(row) and not pump_told)
    ]


def _names_pump(row: Row) -> bool:
    return any("pump" in words.lower() for words in row["conditions"])


def _health(row: Row) -> Iterator[Symptom]:
    name = row["name"] if row["kind"] in row["name"].lower() else f"{row['kind']} {row['name']}"
    if row["health"] in ILL or row["rollup"] in ILL:
        grave = "Critical" in (row["health"], row["rollup"])
        causes = f" ({' '.join(row['conditions'][:3])})" * bool(row["conditions"])
        yield grave, f"{name} is {'critical' if grave else 'degraded'}{causes}", row
    elif row["kind"] in ("pump", "cooling unit") and row["state"] in OUT_OF_SERVICE:
        yield row["kind"] == "cooling unit" or row["state"] == "UnavailableOffline", f"{name} is {row['state']}", row
    elif row["rated_service_hours"] and (row["service_hours"] or 0) > row["rated_service_hours"]:
        yield False, f"{name} is past its {number(row['rated_service_hours'])} hours of service", row


def _fluid(row: Row) -> Iterator[Symptom]:
    level = row["level_percent"]
    if row["level_status"] in ILL:
        words = f"{_LEVEL} is {row['level_status']}" + (f" at {number(level)}%" if level is not None else "")
        yield row["level_status"] == "Critical", words, row
    elif row["level_status"] is None and level is not None and level < _LEAST_LEVEL_PERCENT:
        yield True, f"{_LEVEL} is down to {number(level)}%", row
    if row["coolant_quality"] in (*ILL, "Abnormal"):
        yield row["coolant_quality"] != "Warning", f"the coolant's quality is {row['coolant_quality']}", row
