"""Checks the coolant that a CDU supplies against the dew point and the planned temperature, flow and pressure."""

import math

import polars as pl

from railwright.checks.cooling.plant import CoolingAudit, cite, sorted_by
from railwright.core.text import count, number
from railwright.model.observations.cooling import AIR
from railwright.model.observations.format import Row

_FLOW_METER_TOLERANCE = 0.05
_FIGURES = ("supply_c", "dew_point_c", "flow_l_per_min", "needed_l_per_min", "supply_kpa")


def dew_point_c(air_c: float, humidity_percent: float) -> float:
    """The dew point by the Magnus formula, with the constants of Alduchov and Eskridge."""
    gamma = math.log(humidity_percent / 100) + 17.625 * air_c / (243.04 + air_c)
    return 243.04 * gamma / (17.625 - gamma)


def judge_coolant(audit: CoolingAudit, explained: set[str]) -> pl.DataFrame:
    """The low flow and pressure of a CDU in `explained` belong to the finding about their cause."""
    plant, figures = audit.plant, []
    dew_points = {device: dew for device, rows in audit.by_device(AIR).items() if (dew := _dew_points(rows))}
    in_hall = [point for dew in dew_points.values() for point in dew]
    by_rack: dict[str | None, list[tuple[float, str]]] = {}
    for device, dew in dew_points.items():
        by_rack.setdefault(plant.rack.get(device), []).extend(dew)
    for device in plant.named("cdu", "rear-door"):
        is_cdu = plant.role[device] == "cdu"
        # A door has only facility water. A CDU's primary side is insulated, and may well be colder than the air.
        loop = [row for row in audit.coolant[device] if not is_cdu or row["loop"] != "primary"]
        if not is_cdu and not loop:
            continue
        racks = filter(None, (plant.rack[device], *plant.racks_of(device)))
        nearby = [
            *dew_points.get(device, ()),
            *dew_points.get("", ()),
            *(point for rack in racks for point in by_rack.get(rack, ())),
        ]
        measured = _condensation(audit, device, loop, max(nearby or in_hall, default=None))
        if is_cdu:
            _temperature(audit, device, loop)
            measured |= _flow(audit, device, loop, device in explained)
            measured |= _pressure(audit, device, loop, device in explained)
        figures.append({"device": device} | measured)
    return pl.DataFrame(figures, {"device": pl.String} | dict.fromkeys(_FIGURES, pl.Float64))


def _dew_points(rows: list[Row]) -> list[tuple[float, str]]:
    points = []
    for row in rows:
        air, humidity = row["temperature_c"], row["humidity_percent"]
        if row["dew_point_c"] is not None:
            points.append((row["dew_point_c"], cite(row, f"dew point {number(row['dew_point_c'], 1)} °C")))
        # A hygrometer that reads 0% is dead.
        if air is not None and humidity is not None and -40 < air < 80 and 0.1 <= humidity <= 100:
            words = f"air at {number(air, 1)} °C and {number(humidity, 1)}% humidity"
            points.append((dew_point_c(air, humidity), cite(row, words)))
    return points


def _condensation(audit: CoolingAudit, device: str, loop: list[Row], dew: tuple[float, str] | None) -> Row:
    supplies = sorted_by(loop, "supply_c")
    figures = {"supply_c": supplies[0]["supply_c"] if supplies else None, "dew_point_c": dew and round(dew[0], 2)}
    if not supplies or not dew:
        audit.verdict("dew point", "cooling unit", device, "unknown")
        return figures
    supply, margin = supplies[0]["supply_c"], float(audit.plant.limits.dew_point_margin)
    if fails := supply < dew[0] + margin:
        where = "below" if supply < dew[0] else f"within {number(margin)} °C of"
        message = f"{device} has coolant at {number(supply, 1)} °C, {where} the dew point of {dew[0]:.1f} °C."
        fix = (
            f"Raise the supply to {math.ceil((dew[0] + margin) * 10) / 10} °C or more, or dry the air. "
            "Look for water on hoses and manifolds."
        )
        lines = (cite(supplies[0], f"supply {number(supply, 1)} °C"), dew[1])
        audit.fault("condensation", "error", device, message, fix, lines)
    audit.verdict("dew point", "cooling unit", device, "fail" if fails else "pass")
    return figures


def _temperature(audit: CoolingAudit, cdu: str, loop: list[Row]) -> None:
    if not (supplies := sorted_by(loop, "supply_c")):
        audit.verdict("coolant temperature", "CDU", cdu, "unknown")
        return
    supply, planned = supplies[-1]["supply_c"], float(audit.plant.design.spec.cooling.supply)
    if fails := supply > planned + float(audit.plant.limits.supply_margin):
        message = f"{cdu} sends coolant at {number(supply, 1)} °C. The flow was planned for {number(planned)} °C."
        fix = "Check its set point and the facility water. If this is meant, set `cooling.supply` to it."
        audit.fault("coolant-warm", "error", cdu, message, fix, [cite(supplies[-1], f"supply {number(supply, 1)} °C")])
    audit.verdict("coolant temperature", "CDU", cdu, "fail" if fails else "pass")


def _flow(audit: CoolingAudit, cdu: str, loop: list[Row], explained: bool) -> Row:
    # The same coolant passes a supply and a return.
    outlets = [row for row in loop if row["type"] != "Return"]
    outlets = list(
        {row["resource"]: row for row in (outlets if sorted_by(outlets, "flow_l_per_min") else loop)}.values()
    )
    meters, planned = sorted_by(outlets, "flow_l_per_min"), audit.plant.needed_l_per_min(cdu)
    flow = sum(row["flow_l_per_min"] for row in meters) if meters else None
    needed = planned or sum(row["set_flow_l_per_min"] or 0 for row in outlets) or None
    lines = [cite(row, f"flow {number(row['flow_l_per_min'], 1)} L/min") for row in meters]
    with_flow = [row for row in audit.coolant[cdu] if row["flow_l_per_min"] is not None]
    is_partly_read = len(meters) < len(outlets) or audit.unread(cdu, "CoolantConnector", with_flow)
    if flow is not None and needed and flow >= needed * (1 - _FLOW_METER_TOLERANCE):
        audit.verdict("coolant flow", "CDU", cdu, "pass")
    elif flow is None or is_partly_read:
        audit.verdict("coolant flow", "CDU", cdu, "unknown")
    elif not needed and flow > 0:
        message = f"{cdu} gives {number(flow, 1)} L/min, but neither the design nor a set point tells what is needed."
        fix = "Set `criteria.cooling.rack_flow` to the figure of the rack's maker."
        audit.fault("coolant-flow", "unknown", cdu, message, fix, lines)
        audit.verdict("coolant flow", "CDU", cdu, "unknown")
    else:
        message = f"{cdu} gives {number(flow, 1)} L/min."
        if needed:
            whose = f"The need of its {count(len(audit.plant.racks_of(cdu)), 'rack')}" if planned else "Its set point"
            message += f" {whose} is {number(needed, 1)} L/min."
        if not explained:
            fix = "Check the pumps' set point, the filters, and that every valve and coupling is fully open."
            audit.fault("coolant-flow", "error", cdu, message, fix, lines)
        audit.verdict("coolant flow", "CDU", cdu, "fail")
    return {"flow_l_per_min": flow, "needed_l_per_min": needed}


def _pressure(audit: CoolingAudit, cdu: str, loop: list[Row], explained: bool) -> Row:
    if not (gauges := sorted_by(loop, "supply_kpa")):
        audit.verdict("coolant pressure", "CDU", cdu, "unknown")
        return {}
    least, most = float(audit.plant.limits.min_pressure), float(audit.plant.limits.max_pressure)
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
        audit.fault("coolant-pressure", "error", cdu, message, fix, [cite(gauge, f"supply {words}")])
    audit.verdict("coolant pressure", "CDU", cdu, "fail" if high or low else "pass")
    return {"supply_kpa": gauge["supply_kpa"]}
