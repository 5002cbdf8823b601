"""The coolant that a CDU sends to its racks: against the dew point, the design's temperature and flow, and pressure."""

import math

import polars as pl

from railwright.checks.cooling.plant import Case, known, said
from railwright.core.text import count, number
from railwright.model.observations.cooling import AIR
from railwright.model.observations.format import Row

_FLOW_ERROR = 0.05
"""What a flow meter may be off."""
_FIGURES = ("supply_c", "dew_point_c", "flow_l_per_min", "needed_l_per_min", "supply_kpa")


def dew_point_c(air_c: float, humidity_percent: float) -> float:
    """By the Magnus formula, with the constants of Alduchov and Eskridge."""
    gamma = math.log(humidity_percent / 100) + 17.625 * air_c / (243.04 + air_c)
    return 243.04 * gamma / (17.625 - gamma)


def judge_coolant(case: Case, explained: set[str]) -> pl.DataFrame:
    """The low flow and pressure of a CDU in `explained` belong to the finding about their cause."""
    plant, figures = case.plant, []
    airs = {device: dew for device, rows in case.last(AIR).items() if (dew := _dew_points(rows))}
    hall, by_rack = [one for dew in airs.values() for one in dew], dict[str | None, list[tuple[float, str]]]()
    for device, dew in airs.items():
        by_rack.setdefault(plant.rack.get(device), []).extend(dew)
    for device in plant.named("cdu", "rear-door"):
        is_cdu = plant.role[device] == "cdu"
        # A door has only the building's water. A CDU's primary side is lagged, and may well be colder than the air.
        loop = [row for row in case.coolant[device] if not is_cdu or row["loop"] != "primary"]
        if not is_cdu and not loop:
            continue
        racks = filter(None, (plant.rack[device], *plant.racks_of(device)))
        near = [*airs.get(device, ()), *airs.get("", ()), *(one for rack in racks for one in by_rack.get(rack, ()))]
        found = _condensation(case, device, loop, max(near or hall, default=None))
        if is_cdu:
            _temperature(case, device, loop)
            found |= _flow(case, device, loop, device in explained) | _pressure(case, device, loop, device in explained)
        figures.append({"device": device} | found)
    return pl.DataFrame(figures, {"device": pl.String} | dict.fromkeys(_FIGURES, pl.Float64))


def _dew_points(rows: list[Row]) -> list[tuple[float, str]]:
    found = []
    for row in rows:
        air, humidity = row["temperature_c"], row["humidity_percent"]
        if row["dew_point_c"] is not None:
            found.append((row["dew_point_c"], said(row, f"dew point {number(row['dew_point_c'], 1)} °C")))
        # A hygrometer that reads 0% is dead.
        if air is not None and humidity is not None and -40 < air < 80 and 0.1 <= humidity <= 100:
            words = f"air at {number(air, 1)} °C and {number(humidity, 1)}% humidity"
            found.append((dew_point_c(air, humidity), said(row, words)))
    return found


def _condensation(case: Case, device: str, loop: list[Row], dew: tuple[float, str] | None) -> Row:
    supplies = known(loop, "supply_c")
    figures = {"supply_c": supplies[0]["supply_c"] if supplies else None, "dew_point_c": dew and round(dew[0], 2)}
    if not supplies or not dew:
        case.verdict("dew point", "cooling unit", device, "unknown")
        return figures
    supply, margin = supplies[0]["supply_c"], float(case.plant.limits.dew_point_margin)
    if fails := supply < dew[0] + margin:
        where = "below" if supply < dew[0] else f"within {number(margin)} °C of"
        message = f"{device} has coolant at {number(supply, 1)} °C, {where} the dew point of {dew[0]:.1f} °C."
        fix = (
            f"Raise the supply to {math.ceil((dew[0] + margin) * 10) / 10} °C or more, or dry the air. "
            "Look for water on hoses and manifolds."
        )
        lines = (said(supplies[0], f"supply {number(supply, 1)} °C"), dew[1])
        case.fault("condensation", "error", device, message, fix, lines)
    case.verdict("dew point", "cooling unit", device, "fail" if fails else "pass")
    return figures


def _temperature(case: Case, cdu: str, loop: list[Row]) -> None:
    if not (supplies := known(loop, "supply_c")):
        case.verdict("coolant temperature", "CDU", cdu, "unknown")
        return
    supply, planned = supplies[-1]["supply_c"], float(case.plant.design.spec.cooling.supply)
    if fails := supply > planned + float(case.plant.limits.supply_margin):
        message = f"{cdu} sends coolant at {number(supply, 1)} °C. The flow was planned for {number(planned)} °C."
        fix = "Check its set point and the building's water. If this is meant, set `cooling.supply` to it."
        case.fault("coolant-warm", "error", cdu, message, fix, [said(supplies[-1], f"supply {number(supply, 1)} °C")])
    case.verdict("coolant temperature", "CDU", cdu, "fail" if fails else "pass")


def _flow(case: Case, cdu: str, loop: list[Row], explained: bool) -> Row:
    # The same coolant passes a supply and a return.
    outlets = [row for row in loop if row["type"] != "Return"]
    outlets = list({row["resource"]: row for row in (outlets if known(outlets, "flow_l_per_min") else loop)}.values())
    meters, planned = known(outlets, "flow_l_per_min"), case.plant.needed_l_per_min(cdu)
    flow = sum(row["flow_l_per_min"] for row in meters) if meters else None
    needed = planned or sum(row["set_flow_l_per_min"] or 0 for row in outlets) or None
    lines = [said(row, f"flow {number(row['flow_l_per_min'], 1)} L/min") for row in meters]
    read = [row for row in case.coolant[cdu] if row["flow_l_per_min"] is not None]
    partly = len(meters) < len(outlets) or case.unread(cdu, "CoolantConnector", read)
    if flow is not None and needed and flow >= needed * (1 - _FLOW_ERROR):
        case.verdict("coolant flow", "CDU", cdu, "pass")
    elif flow is None or partly:
        case.verdict("coolant flow", "CDU", cdu, "unknown")
    elif not needed and flow > 0:
        message = f"{cdu} gives {number(flow, 1)} L/min, but neither the design nor a set point tells what is needed."
        fix = "Set `criteria.cooling.rack_flow` to the figure of the rack's maker."
        case.fault("coolant-flow", "unknown", cdu, message, fix, lines)
        case.verdict("coolant flow", "CDU", cdu, "unknown")
    else:
        message = f"{cdu} gives {number(flow, 1)} L/min."
        if needed:
            whose = f"The need of its {count(len(case.plant.racks_of(cdu)), 'rack')}" if planned else "Its set point"
            message += f" {whose} is {number(needed, 1)} L/min."
        if not explained:
            fix = "Check the pumps' set point, the filters, and that every valve and coupling is fully open."
            case.fault("coolant-flow", "error", cdu, message, fix, lines)
        case.verdict("coolant flow", "CDU", cdu, "fail")
    return {"flow_l_per_min": flow, "needed_l_per_min": needed}


def _pressure(case: Case, cdu: str, loop: list[Row], explained: bool) -> Row:
    if not (gauges := known(loop, "supply_kpa")):
        case.verdict("coolant pressure", "CDU", cdu, "unknown")
        return {}
    least, most = float(case.plant.limits.min_pressure), float(case.plant.limits.max_pressure)
    high, low = gauges[-1]["supply_kpa"] > most, gauges[0]["supply_kpa"] < least
    gauge = gauges[-1 if high else 0]
    if high or (low and not explained):
        words = f"{number(gauge['supply_kpa'])} kPa"
        message = f"{cdu} sends coolant at {words}, outside {number(least)} to {number(most)} kPa."
        fix = (
            "Look for a shut valve or a blocked line, and check the relief valve."
            if high
            else "Look for lost coolant, fill the loop, and check its expansion vessel."
        )
        case.fault("coolant-pressure", "error", cdu, message, fix, [said(gauge, f"supply {words}")])
    case.verdict("coolant pressure", "CDU", cdu, "fail" if high or low else "pass")
    return {"supply_kpa": gauge["supply_kpa"]}
