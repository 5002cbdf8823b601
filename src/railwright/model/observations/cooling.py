"""Coolant, air, leaks and power from Redfish. `resource` is the reporting resource's path, or else its name."""

import polars as pl

from railwright.model.observations.format import Table

_STATUS = dict.fromkeys(("resource", "name", "health", "state"), pl.String)

PARTS = Table(
    "redfish_parts",
    _STATUS
    | dict.fromkeys(("kind", "type", "rollup", "serial", "coolant_quality", "level_status", "line_input"), pl.String)
    | dict.fromkeys(("speed_percent", "level_percent", "service_hours", "rated_service_hours"), pl.Float64)
    | {"conditions": pl.List(pl.String)},
)
COOLANT = Table(
    "coolant",
    dict.fromkeys(("resource", "loop", "type"), pl.String)
    | dict.fromkeys(("flow_l_per_min", "set_flow_l_per_min", "supply_c", "return_c", "heat_kw"), pl.Float64)
    | dict.fromkeys(("supply_kpa", "return_kpa", "delta_kpa"), pl.Float64),
)
AIR = Table(
    "environment",
    {"resource": pl.String} | dict.fromkeys(("temperature_c", "humidity_percent", "dew_point_c"), pl.Float64),
)
LEAKS = Table("leak_detectors", _STATUS | {"detector_state": pl.String})
SENSORS = Table(
    "sensors",
    _STATUS
    | {"measure": pl.String, "part": pl.Int64}  # In no maker's words; and the number of the supply or GPU.
    | {"value": pl.Float64, "unit": pl.String}
    | dict.fromkeys(("lower_critical", "lower_caution", "upper_caution", "upper_critical"), pl.Float64)
    | dict.fromkeys(("range_min", "range_max"), pl.Float64),
)
COLLECTIONS = Table(
    "redfish_collections",
    {"resource": pl.String, "kind": pl.String, "members": pl.Int64, "listed": pl.List(pl.String)},
)
SLOTS = Table(
    "slots",
    {"resource": pl.String, "slot": pl.Int64, "tray_index": pl.Int64, "topology": pl.Int64, "serial": pl.String},
)
"""A tray's position as its cable cartridges report it. `tray_index` counts a rack's compute trays from 0."""
