"""Values as tools print them, and the port that a pasted command names."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from railwright.model.observations.format import Row, Rows, Source, Table

NO_LIGHT_DBM = -40.0
"""A module reports power in steps of 0.1 µW."""
_NUMBER = re.compile(r"[-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3})?", re.ASCII)
_WHOLE = re.compile(r"\d[\d,]{0,26}(?!\S)", re.ASCII)
_POWER = re.compile(r"(-?inf|-?\d{1,9}(?:\.\d{1,20})?) {0,3}(dbm|mw)", re.ASCII)
_POWERS_KEPT = 4096
"""Modules share their limits, and print what they measure in hundredths of a dB."""
_TOOLS = ("mlxlink ", "ethtool ", "nv show ", "fec-histogram ")
_PORT = r"([A-Za-z0-9/][\w./:-]{0,60})"
_COMMAND = re.compile(
    rf"\b(?:mlxlink (?:.{{0,200}} )?(?:-d|--device) +{_PORT}|ethtool +(?:--?[A-Za-z-]{{1,30}} +){{1,5}}{_PORT}"
    rf"|nv show (?:interface|platform transceiver) +{_PORT}|fec-histogram +{_PORT})"
)


def real(value: object) -> float | None:
    """The number that a text starts with."""
    found = _NUMBER.match(str(value).lstrip())
    return number if found and math.isfinite(number := float(found[0])) else None


def whole(value: object) -> int | None:
    text = str(value).strip()
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    found = _WHOLE.match(text)
    return number if found and (number := int(found[0].replace(",", ""))) < 2**63 else None


def ber(value: object) -> float | None:
    """NVIDIA's `15E-255` stands for no errors."""
    number = real(value)
    return None if number is None or not 0 <= number <= 1 else 0.0 if number < 1e-200 else number


def seconds(minutes: object) -> float | None:
    return None if (number := real(minutes)) is None or number < 0 else number * 60


def from_milliwatts(power: float | None) -> float | None:
    return None if power is None else round(10 * math.log10(power), 2) if power > 1e-4 else NO_LIGHT_DBM


def dbm(value: object) -> float | None:
    """Of `0.86 mW / -0.64 dBm`, either half of it, or a bare number."""
    return _dbm(str(value)[:100].lower())


@lru_cache(_POWERS_KEPT)
def _dbm(text: str) -> float | None:
    powers = {unit: float(number) for number, unit in _POWER.findall(text)}
    if "dbm" in powers:
        return max(powers["dbm"], NO_LIGHT_DBM)
    return from_milliwatts(powers["mw"]) if powers else real(text)


def words(value: object) -> str | None:
    text = value.strip() if isinstance(value, str) else ""
    return None if text.lower() in ("", "n/a", "none", "unknown") else text


def speed_gbps(value: object) -> float | None:
    found = re.match(r"(\d{1,7}(?:\.\d{1,3})?) ?([MGT])", str(value).strip())
    return float(found[1]) * {"M": 0.001, "G": 1, "T": 1000}[found[2]] if found else None


def fec(value: object) -> Row:
    """The kind, as the table of ports names it, and the bad symbols that a codeword survives."""
    text = str(value or "").strip().lower()
    for signatures, kind, symbols in (
        (("544",), "rs544", 15),
        (("546",), "rs", 15),
        (("528",), "rs528", 7),
        (("272", "271", "llrs"), "rs", 7),
        (("firecode", "fire-code", "baser", "base-r"), "baser", None),
        (("no fec", "no-fec", "no_fec", "none", "off", "disabled"), "off", None),
        (("rs", "reed"), "rs", None),
    ):
        if any(mark in text for mark in signatures):
            return {"fec": kind, "correctable_symbols": symbols}
    return {}


def is_copper(*descriptions: object) -> bool | None:
    """mlxlink has one name for active copper and active optical cables, which tells neither."""
    text = " ".join(map(str, descriptions)).lower().replace("active copper / optics", "")
    return True if "copper" in text or "passive" in text else False if "optic" in text or " nm" in text else None


def pairs(lines: Iterable[str]) -> dict[str, str]:
    """Of lines like `Name : value`, with the names in lower case and single spaces."""
    split = (line.partition(":") for line in lines)
    return {" ".join(name.lower().split()): value.strip() for name, colon, value in split if colon}


def counted(fields: Mapping[str, Any], names: Mapping[str, str]) -> Row:
    """`names` gives the column of each field. A later field wins."""
    given = ((column, whole(fields[name])) for name, column in names.items() if name in fields)
    return {column: number for column, number in given if number is not None}


def sections(source: Source) -> list[tuple[str | None, Source]]:
    """The text after each command line that names a port."""
    if not any(tool in source.text for tool in _TOOLS):
        return [(None, source)]
    return [(port, Source("\n".join(lines))) for port, lines in blocks(source.lines, _COMMAND, _TOOLS)]


def blocks(
    lines: Iterable[str], head: re.Pattern[str], signatures: tuple[str, ...] = ()
) -> list[tuple[str | None, list[str]]]:
    """The lines after each heading, under the name in it; first those before any heading.

    `signatures`, of which a heading holds one, spare the other lines a slow pattern.
    """
    found: list[tuple[str | None, list[str]]] = [(None, [])]
    for line in lines:
        if (not signatures or any(map(line.__contains__, signatures))) and (named := head.search(line.strip()[:400])):
            found.append((named[named.lastindex or 0], []))
        else:
            found[-1][1].append(line)
    return found


def by_lane(table: Table, whose: Row, **columns: list[Any]) -> Rows:
    for lane in range(max(map(len, columns.values()))):
        known = {name: values[lane] for name, values in columns.items() if lane < len(values)}
        if any(value is not None for value in known.values()):
            yield table, {**whose, "lane": lane, **known}


def numbered(table: Table, whose: Row, rows: Mapping[int, Row], column: str = "lane") -> Rows:
    for number, row in sorted(rows.items()):
        if number >= 0 and any(value is not None for value in row.values()):
            yield table, {**whose, column: number, **row}
