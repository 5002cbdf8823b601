"""Quantities as people write them, and as we print them.

Parsers return exact fractions, so that rounding a count up never hinges on a binary float. They raise ValueError with a
sentence for the user.
"""

import re
import unicodedata
from collections.abc import Mapping
from fractions import Fraction

from railwright.core.text import number, quoted

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([^\d\s.,].*)?", re.ASCII)
_RATIO = re.compile(rf"({_NUMBER})(?:\s*:\s*({_NUMBER}))?", re.ASCII)
_SPEED_UNIT = re.compile(r"([MGTmgt])(?:(bE|be|BE)|(b|B|bit|Bit)(/s|ps)?)?")
_GIGA = {"m": Fraction(1, 1000), "g": Fraction(1), "t": Fraction(1000)}
_METERS = {"m": Fraction(1), "cm": Fraction(1, 100), "mm": Fraction(1, 1000), "km": Fraction(1000)}
_METERS["ft"] = Fraction("0.3048")
_GIGABYTES = {"GB": Fraction(1), "TB": Fraction(1000), "GiB": Fraction(2**30, 10**9), "TiB": Fraction(2**40, 10**9)}
_BYTES = {"B": 1, "kB": 1000, "KB": 1000, "KiB": 1024, "MB": 10**6, "MiB": 2**20}
_WATTS = {"W": Fraction(1), "kW": Fraction(1000), "kw": Fraction(1000), "KW": Fraction(1000), "MW": Fraction(10**6)}
_SECONDS: dict[str, Fraction | int] = {"ms": Fraction(1, 1000), "s": 1, "min": 60, "h": 3600, "d": 86_400}
_SECONDS["us"] = Fraction(1, 10**6)
_SPELLED = {
    "us": "(?-i:\u03bcs)|[u\u03bc]secs?|microseconds?",
    "ms": "msecs?|milliseconds?",
    "s": "secs?|seconds?",
    "min": "(?-i:m)|mins?|minutes?",
    "h": "hrs?|hours?",
    "d": "days?",
    "m": "meters?|metres?",
    "ft": "feet|foot",
    "C": "(°|deg) ?c|celsius",
    "kPa": "kpa",
    "bar": "bars?|barg",
    "psi": "psig?",
    "L/min": "l/min|lpm",
    "L/s": "l/s",
    "GPM": "gpm",
}
"""Other spellings of a unit, in any letter case."""


def ceil_div(amount: int | Fraction, step: int | Fraction) -> int:
    return int(-(-amount // step))


def round_up(amount: int, step: int) -> int:
    return ceil_div(amount, step) * step


def _split(text: str, kind: str, example: str) -> tuple[Fraction, str]:
    match = _QUANTITY.fullmatch(" ".join(text.split()))
    if not match:
        comma = " Use a point for decimals, and no thousands separator." if "," in text else ""
        raise ValueError(f"{quoted(text)} is not {kind}.{comma} Write it like {example}.")
    value, unit = Fraction(match[1]), match[2] or ""
    if value and not unit:
        raise ValueError(f"{quoted(text)} has no unit. Write it like {example}.")
    return value, unit


def _convert(text: str, kind: str, example: str, units: Mapping[str, Fraction | int]) -> Fraction:
    value, unit = _split(text, kind, example)
    normalized = unicodedata.normalize("NFKC", unit)  # Word processors write ℃ and m³.
    spelled = (
        symbol for symbol in units if symbol in _SPELLED and re.fullmatch(_SPELLED[symbol], normalized, re.IGNORECASE)
    )
    unit_symbol = next(spelled, normalized)
    if unit and unit_symbol not in units:
        raise ValueError(f"{quoted(unit)} is not a unit of {kind.removeprefix('a ')}. Write it like {example}.")
    return value * units.get(unit_symbol, 0)


def parse_gbps(text: str) -> Fraction:
    """`400G`, `400 Gb/s` and `400GbE` are bits; only `GB/s` is bytes."""
    example = "400G, 12.5 Gb/s or 2 GB/s"
    value, unit = _split(text, "a bandwidth", example)
    if not unit:
        return value
    if unit in _METERS:
        raise ValueError(f"{quoted(text)} is a length, not a bandwidth. Write it like {example}.")
    match = _SPEED_UNIT.fullmatch(unit)
    if not match:
        raise ValueError(f"{quoted(unit)} is not a unit of bandwidth. Write it like {example}.")
    in_bytes = match[3] == "B"
    if in_bytes and not match[4]:
        prefix = match[1].upper()
        raise ValueError(
            f"{quoted(text)} is a size in bytes, not a bandwidth. "
            f"Write {number(float(value))}{prefix} for bits a second, or {prefix}B/s if you mean bytes."
        )
    return value * _GIGA[match[1].lower()] * (8 if in_bytes else 1)


def parse_metres(text: str) -> Fraction:
    return _convert(text, "a length", "7 m", _METERS)


def parse_watts(text: str) -> Fraction:
    return _convert(text, "a power", "30 kW", _WATTS)


def parse_gigabytes(text: str) -> Fraction:
    return _convert(text, "a size", "279 GB", _GIGABYTES)


def parse_bytes(text: str) -> Fraction:
    return _convert(text, "a size", "150 kB", _BYTES)


def parse_amount_bytes(text: str) -> Fraction:
    """The size of a message or a checkpoint. A bare `K`, `M` or `G` is binary, as in nccl-tests."""
    units: dict[str, int] = {"B": 1, "kB": 1000}
    for power, letter in enumerate("KMGTP", 1):
        units |= {f"{letter}B": 1000**power} | dict.fromkeys((f"{letter}iB", letter, letter.lower()), 1024**power)
        units[f"{letter.lower()}ib"] = 1024**power
    return _convert(text, "a size", "16 GiB or 8 TB", units)


def parse_seconds(text: str) -> Fraction:
    return _convert(text, "a time", "120 s, 30 min or 4 h", _SECONDS)


def parse_minutes(text: str) -> Fraction:
    return _convert(text, "a time", "30 min or 4 h", _SECONDS) / 60


def parse_days(text: str) -> Fraction:
    return _convert(text, "a time", "30 d", _SECONDS) / 86_400


def parse_milliseconds(text: str) -> Fraction:
    return _convert(text, "a time", "300 ms", _SECONDS) * 1000


def parse_microseconds(text: str) -> Fraction:
    return _convert(text, "a time", "20 us", _SECONDS) * 10**6


def parse_percent(text: str) -> Fraction:
    return _convert(text, "a share", "2%", {"%": Fraction(1)})


def parse_decibels(text: str) -> Fraction:
    return _convert(text, "a loss", "0.35 dB", {"dB": Fraction(1), "db": Fraction(1)})


def parse_celsius(text: str) -> Fraction:
    return _convert(text, "a temperature", "30 C", {"C": 1})


def parse_kilopascals(text: str) -> Fraction:
    units: dict[str, Fraction | int] = {"kPa": 1, "MPa": 1000, "bar": 100, "psi": Fraction("6.894757")}
    return _convert(text, "a pressure", "300 kPa or 3 bar", units)


def parse_litres_per_minute(text: str) -> Fraction:
    """A flow rate. GPM is in US gallons."""
    units = {"L/min": Fraction(1), "L/s": Fraction(60), "m3/h": Fraction(50, 3), "GPM": Fraction("3.785411784")}
    return _convert(text, "a flow", "130 L/min", units)


def parse_floor_load(text: str) -> Fraction:
    """A floor load in kg/m2."""
    by_weight = {"kg/m2": Fraction(1)}
    by_force = dict.fromkeys(("kPa", "kN/m2"), 1000 / Fraction("9.80665"))
    return _convert(text, "a floor load", "2500 kg/m2", by_weight | by_force | {"psf": Fraction("4.882428")})


def parse_ratio(text: str) -> Fraction:
    match = _RATIO.fullmatch(text.strip())
    if not match or not Fraction(match[1]) or not Fraction(match[2] or 1):
        raise ValueError(f"{quoted(text)} is not a ratio above zero. Write it like 2, 1.5 or 5:3.")
    return Fraction(match[1]) / Fraction(match[2] or 1)


def decimal(value: Fraction) -> str:
    """A number in the form that the parsers above read back."""
    return number(float(value), 9).replace(",", "")


def exact_ratio(ratio: Fraction) -> str:
    return f"{ratio.numerator}:{ratio.denominator}"


def ratio(value: float) -> str:
    return f"{number(value)}:1"


def bandwidth(gbps: float) -> str:
    return f"{number(gbps / 1000)} Tb/s" if gbps >= 1000 else f"{number(gbps)} Gb/s"


def power(watts: float) -> str:
    if watts >= 1e6:
        return f"{watts / 1e6:,.2f} MW"
    return f"{number(watts / 1000, 1)} kW" if watts >= 1000 else f"{number(watts, 1)} W"


def duration(seconds: float) -> str:
    steps = ((172_800, 86_400, "days"), (7200, 3600, "h"), (600, 60, "min"), (1, 1, "s"), (1e-3, 1e-3, "ms"))
    scale, unit = next(((scale, unit) for from_s, scale, unit in steps if seconds >= from_s), (1e-6, "µs"))
    return f"{number(seconds / scale, 2 if seconds < 10 * scale else 1)} {unit}"


def size(size_bytes: float) -> str:
    if size_bytes >= 1e15:
        return f"{number(size_bytes / 1e15, 1)} PB"
    if size_bytes >= 1e12:
        return f"{number(size_bytes / 1e12, 1)} TB"
    if size_bytes >= 1e9:
        return f"{number(size_bytes / 1e9, 1)} GB"
    return f"{number(size_bytes / 1e6, 1)} MB" if size_bytes >= 1e6 else f"{number(size_bytes / 1000, 1)} kB"
