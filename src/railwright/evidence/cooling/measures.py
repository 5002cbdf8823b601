"""Sensor names. Makers differ: `ps1_output_power` and `p0_pout` are both a supply's output."""

import re
from functools import lru_cache

_SUPPLY = r"(?:psu|ps|p|power_?supply)_?(\d{1,2})_?"
_SHELF = r"(?:chassis|total|shelf)_"
_NAMES = (
    ("supply_input_v", _SUPPLY + r"(?:vin|input_?voltage|voltage_?in)"),
    ("supply_output_w", _SUPPLY + r"(?:pout|output_?power|power_?out)"),
    ("supply_input_w", _SUPPLY + r"(?:pin|input_?power|power_?in)"),
    ("shelf_output_w", _SHELF + r"(?:output_power|power_out)"),
    ("shelf_input_w", _SHELF + r"(?:input_power|power_in)"),
    ("shelf_output_a", _SHELF + r"(?:output_current|current_out)"),
    ("shelf_load_percent", r"(?:chassis|power|shelf|total)_load"),
    # TEMP_1 is the distance to the limit, which falls as the GPU warms.
    ("gpu_c", r"(?:hgx_)?gpu_?(?:sxm_)?(\d{1,2})_temp(?:_0)?"),
    ("gpu_w", r"(?:hgx_)?gpu_?(?:sxm_)?(\d{1,2})_power(?:_0)?"),
)
_UNITS = {"v": ("V",), "w": ("W",), "a": ("A",), "c": ("Cel", "C"), "percent": ("%",)}


@lru_cache(4096)
def measure_of(name: str, unit: str | None) -> tuple[str | None, int | None]:
    """What a sensor measures, in no maker's words, and the number of its power supply or GPU."""
    plain_name = re.sub(r"[\s-]+", "_", name[:100].lower())
    if "leak" in plain_name and unit in ("V", None):
        return "leak_v", None
    for measure, pattern in _NAMES:
        match = re.fullmatch(r"(?:power_|voltage_|current_|temperature_)??" + pattern, plain_name)
        if match and unit in (None, *_UNITS[measure.rpartition("_")[2]]):
            return measure, int(match[1]) if match.groups() else None
    return None, None
