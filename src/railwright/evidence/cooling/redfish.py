"""Redfish resources, alone, one after another, or expanded within their parents."""

import re
from collections.abc import Iterator
from typing import Any

from railwright.evidence.cooling.measures import measure_of
from railwright.evidence.performance.values import real, text, whole
from railwright.model.observations.cooling import AIR, COLLECTIONS, COOLANT, LEAKS, PARTS, SENSORS, SLOTS
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Row, Rows, Source

Resource = dict[str, Any]

_PARTS = {
    "CoolingUnit": "cooling unit",
    "CoolingLoop": "loop",
    "CoolantConnector": "connector",
    "Pump": "pump",
    "Filter": "filter",
    "Reservoir": "reservoir",
    "LeakDetection": "leak detection",
    "PowerSupply": "power supply",
    "Chassis": "chassis",
}
_KINDS = (*_PARTS, "LeakDetector", "Sensor", "EnvironmentMetrics", "PowerSupplyMetrics")
_TELLING = {
    "DetectorState": "LeakDetector",
    "LeakDetectorGroups": "LeakDetection",
    "SupplyTemperatureCelsius": "CoolantConnector",
    "FlowLitersPerMinute": "CoolantConnector",
    "PumpSpeedPercent": "Pump",
    "HumidityPercent": "EnvironmentMetrics",
    "ReadingUnits": "Sensor",
}
"""For an excerpt that has lost its type."""
MARKS = ('"@odata.type"', 'Celsius"', '"DetectorState"', '"ReadingUnits"', 'Percent"', 'LitersPerMinute"')
_COOLANT = {
    "flow_l_per_min": "FlowLitersPerMinute",
    "supply_c": "SupplyTemperatureCelsius",
    "return_c": "ReturnTemperatureCelsius",
    "heat_kw": "HeatRemovedkW",
    "supply_kpa": "SupplyPressurekPa",
    "return_kpa": "ReturnPressurekPa",
    "delta_kpa": "DeltaPressurekPa",
}
_AIR = {"temperature_c": "TemperatureCelsius", "humidity_percent": "HumidityPercent", "dew_point_c": "DewPointCelsius"}
_METRICS = {
    "InputVoltage": ("supply_input_v", "V"),
    "InputPowerWatts": ("supply_input_w", "W"),
    "OutputPowerWatts": ("supply_output_w", "W"),
}
_LIMITS = {f"{a.lower()}_{b.lower()}": a + b for a in ("Lower", "Upper") for b in ("Caution", "Critical")}
_MOST_DEPTH = 6


def _resources(node: object, depth: int = 0) -> Iterator[tuple[str, Resource]]:
    kind = ""
    if isinstance(node, dict):
        kind = (text(node.get("@odata.type")) or "").lstrip("#").partition(".")[0]
        kind = kind or next((name for key, name in _TELLING.items() if key in node), "")
        if kind.removesuffix("Collection") in _KINDS:
            yield kind, node
    if depth < _MOST_DEPTH and kind not in ("Sensor", "LeakDetector"):
        for key, child in node.items() if isinstance(node, dict) else enumerate(items(node)):
            if isinstance(child, dict | list) and key not in ("LeakDetectorGroups", "Status", "Links"):
                yield from _resources(child, depth + 1)


def fits(source: Source) -> bool:
    return any(True for _ in _resources(source.documents))


def parse(source: Source) -> Rows:
    for kind, found in _resources(source.documents):
        about = _about(found, kind)
        resource = {"resource": about["resource"]}
        if kind in _PARTS:
            yield PARTS, about | _part(found) | {"kind": _PARTS[kind]}
        if kind.endswith("Collection"):
            listed = [_about(section(one), "")["resource"] for one in items(found.get("Members"))]
            members = max(whole(found.get("Members@odata.count")) or 0, len(listed))
            yield COLLECTIONS, resource | {"kind": kind[:-10], "members": members, "listed": listed}
        elif kind == "CoolantConnector":
            yield COOLANT, resource | _coolant(found, about["resource"])
        elif kind == "EnvironmentMetrics":
            yield AIR, resource | {name: _reading(found, key) for name, key in _AIR.items()}
        elif kind == "LeakDetector":
            yield LEAKS, about | {"detector_state": text(found.get("DetectorState"))}
        elif kind == "LeakDetection":
            yield from _groups(found, about["resource"])
        elif kind == "Sensor":
            yield SENSORS, about | _sensor(found, about)
        elif kind == "PowerSupplyMetrics":
            number = re.search(r"(\d{1,2})/Metrics$", about["resource"])
            for key, (measure, unit) in _METRICS.items():
                row = {"measure": measure, "part": number and int(number[1]), "value": _reading(found, key)}
                yield SENSORS, about | row | {"resource": f"{about['resource']}#{key}", "name": key, "unit": unit}
        elif kind == "Chassis" and "ComputeTrayIndex" in (oem := section(found, "Oem", "Nvidia")):
            keys = {"slot": "ChassisPhysicalSlotNumber", "tray_index": "ComputeTrayIndex", "topology": "TopologyId"}
            place = {name: whole(oem.get(key)) for name, key in keys.items()}
            yield SLOTS, resource | place | {"serial": text(found.get("SerialNumber"))}


def _about(found: Resource, kind: str) -> Row:
    path, status = text(found.get("@odata.id")) or text(found.get("DataSourceUri")), section(found, "Status")
    own, name = text(found.get("Id")), text(found.get("Name")) or text(found.get("DeviceName"))
    return {
        "resource": path.rstrip("/") if path else f"{kind} {own or name or ''}".strip(),
        # An Id such as `1` says nothing, while a sensor's is the name that its maker documents.
        "name": own if own and not own.isdecimal() else name or own or kind,
        "health": text(status.get("Health")),
        "state": text(status.get("State")),
    }


def _reading(found: Resource, key: str) -> float | None:
    value = found.get(key)
    return real(value.get("Reading") if isinstance(value, dict) else value)


def _part(found: Resource) -> Row:
    status = section(found, "Status")
    conditions = (one for one in map(section, items(status.get("Conditions"))) if one.get("Severity") != "OK")
    return {
        "type": text(found.get("EquipmentType")),
        "rollup": text(status.get("HealthRollup")),
        "conditions": [text(one.get("Message")) or text(one.get("MessageId")) or "A condition." for one in conditions],
        "serial": text(found.get("SerialNumber")),
        "coolant_quality": text(found.get("CoolantQuality")),
        "level_status": text(found.get("FluidLevelStatus", found.get("CoolantLevelStatus"))),
        "level_percent": _reading(
            found, "FluidLevelPercent" if "FluidLevelPercent" in found else "CoolantLevelPercent"
        ),
        "line_input": text(found.get("LineInputStatus")),
        "speed_percent": _reading(found, "PumpSpeedPercent"),
        "service_hours": real(found.get("ServiceHours")),
        "rated_service_hours": real(found.get("RatedServiceHours")),
    }


def _coolant(found: Resource, path: str) -> Row:
    control = section(found, "FlowControlLitersPerMinute")
    return {name: _reading(found, key) for name, key in _COOLANT.items()} | {
        "loop": next((loop for loop in ("primary", "secondary") if loop in path.lower()), None),
        "type": text(found.get("CoolantConnectorType")),
        "set_flow_l_per_min": None if control.get("ControlMode") == "Disabled" else real(control.get("SetPoint")),
    }


def _groups(found: Resource, path: str) -> Rows:
    for number, group in enumerate(map(section, items(found.get("LeakDetectorGroups")))):
        if (humidity := _reading(group, "HumidityPercent")) is not None:
            yield AIR, {"resource": f"{path}#{number}", "humidity_percent": humidity}
        for one in map(section, items(group.get("Detectors"))):
            yield LEAKS, _about(one, "LeakDetector") | {"detector_state": text(one.get("DetectorState"))}


def _sensor(found: Resource, about: Row) -> Row:
    unit = text(found.get("ReadingUnits"))
    measure, part = measure_of(about["name"], unit)
    limits = {name: _reading(section(found, "Thresholds"), key) for name, key in _LIMITS.items()}
    figures = {"value": real(found.get("Reading")), "range_max": real(found.get("ReadingRangeMax"))}
    figures["range_min"] = real(found.get("ReadingRangeMin"))
    return limits | figures | {"measure": measure, "part": part, "unit": unit}
