"""The words and layouts that the formats for cabling share."""

import re
from collections.abc import Callable, Iterator

from railwright.core.macs import normal_mac
from railwright.model.observations.cabling import NEIGHBOURS
from railwright.model.observations.format import Row, Source, Table

_PLAIN_MAC = re.compile(r"(?!00:00:00:00:00:00|ff:ff:ff:ff:ff:ff)[0-9a-f]{2}(?::[0-9a-f]{2}){5}").fullmatch
_SPEED = re.compile(r"(?:a-)?(\d{1,9}(?:\.\d{1,3})?) ?(?:([GMT])(?:b/s|bps|b)?)?", re.IGNORECASE).fullmatch
_RULE = re.compile(r" *-[-…]*(?: +-[-…]*)+ *").fullmatch
_UNTOLD = frozenset(("", "null", "not advertised", "Not Advertised", "Not received", "N/A", "-"))
_STATES = {"up": True, "down": False}


def word(value: object) -> str | None:
    """Without quotes, and nothing where the device says that it was not told."""
    text = str(value).strip().strip('"') if isinstance(value, str | int) else ""
    return None if text in _UNTOLD else text


def mac(text: str | None) -> str | None:
    if not text or not 12 <= len(text) <= 17:
        return None
    return text if _PLAIN_MAC(text) else normal_mac(text)


def guid(digits: str) -> str:
    return "0x" + digits.lower().removeprefix("0x").replace(":", "").zfill(16)


def gbps(value: object) -> float | None:
    """A bare number is in Mb/s. A port without a link may print 0, or all ones in 16 or 32 bits."""
    match = _SPEED(str(value))
    if not match or match[1] in ("65535", "4294967295"):
        return None
    return float(match[1]) * {"G": 1000, "T": 1e6}.get((match[2] or "M").upper(), 1) / 1000 or None


def is_up(value: object) -> bool | None:
    return _STATES.get(str(value).lower())


def fec(value: object) -> str | None:
    """`auto` says what was asked for, and not what runs."""
    text = str(value).lower()
    kinds = (("544", "rs544"), ("528", "rs528"), ("rs", "rs"), ("baser", "baser"), ("fc", "baser"), ("off", "off"))
    found = next((kind for part, kind in kinds if part in text), None)
    return found or ("off" if isinstance(value, str) and text in ("none", "disabled") else None)


def neighbour(
    port: str | None, name: str | None, port_id: str | None, description: str | None = None, chassis: str | None = None
) -> tuple[Table, Row]:
    return NEIGHBOURS, {
        "port": port,
        "peer": name,
        "peer_port": port_id,
        "peer_port_description": description,
        "peer_port_mac": mac(port_id),
        "peer_chassis_mac": mac(chassis),
    }


def has_key(*keys: str) -> Callable[[Source], bool]:
    return lambda source: any(key in one for one in source.documents if isinstance(one, dict) for key in keys)


def ruled(source: Source, *needed: str) -> Iterator[dict[str, str]]:
    """The rows of each table that has those headings, and a run of dashes under each. Cells may be empty."""
    columns: list[tuple[str, slice]] = []
    lines = source.lines
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if "--" in following and _RULE(following):
            starts = [run.start() for run in re.finditer(r"\S+", following)][:64]
            cuts = map(slice, starts, [*starts[1:], None])
            columns = [(line[cut].strip().lower(), cut) for cut in cuts]
            if not set(needed) <= dict(columns).keys():
                columns = []
        elif not line.strip() or is_prompt(line):
            columns = []
        elif columns and not line.lstrip().startswith("--"):
            yield {heading: line[cut].strip() for heading, cut in columns}


def is_prompt(line: str) -> bool:
    first = line.split(None, 1)[0] if line.strip() else ""
    return any(sign in first for sign in "#$>")


def under(source: Source, heading: re.Pattern[str]) -> Iterator[str]:
    """The lines of each table with that heading. It ends at a blank line, a total or a prompt."""
    within = rows = False
    for line in source.lines:
        text = line.strip()
        if heading.match(text):
            within, rows = True, False
        elif within and text.strip("-+ "):
            within, rows = not (text.startswith("Total ") or is_prompt(text)), True
            if within:
                yield text
        elif rows and not text:
            within = False
