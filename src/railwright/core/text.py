"""Wording shared by messages and reports."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

_PLURALS = {
    "leaf": "leaves",
    "switch": "switches",
    "address": "addresses",
    "assembly": "assemblies",
    "prefix": "prefixes",
    "shelf": "shelves",
    "entry": "entries",
    "priority": "priorities",
}


def count(number: int, noun: str) -> str:
    """`count(1152, "compute leaf")` is "1,152 compute leaves"."""
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    *before, last = noun.split(" ")
    return " ".join([*before, _PLURALS.get(last, f"{last}s")])


def number(value: float, places: int = 2) -> str:
    """Thousands separated, without trailing zeros."""
    text = f"{value:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def listed(items: Iterable[object], word: str = "and", most: int = 12) -> str:
    names = [str(item) for item in items]
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


def shortened(lines: Sequence[str], most: int) -> tuple[str, ...]:
    """The first of them, and then how many are left."""
    return (*lines[:most], f"and {len(lines) - most:,} more") if len(lines) > most else tuple(lines)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1, cutoff=0.6)
    return by_lower_case[close[0]] if close else None


def suggest(word: str, choices: Sequence[str]) -> str:
    """The remedy for a word that is not among the choices."""
    if close := nearest(word, choices):
        return f"Did you mean {close}?"
    return f"Choose from {listed(choices, 'or', most=24)}."


def label(name: str) -> str:
    """Any text as one label of a DNS name, which also suits a folder. It may be empty."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub("[^a-z0-9]+", "-", plain)[:63].strip("-")


def ranges(numbers: Iterable[int]) -> str:
    """`1-3, 7`."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def pattern_regex(pattern: str) -> str:
    """For a name in which `*` stands for anything and letter case makes no difference. Polars reads it too."""
    pieces = (re.sub(r"([\\.+?()|\[\]{}^$])", r"\\\1", piece) for piece in re.split(r"\*+", pattern))
    return f"(?i)^{'.*'.join(pieces)}$"


def quoted(value: object) -> str:
    """User text inside a message: short, on one line, control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def printable(text: str) -> str:
    """With control characters spelled out, so that a device's text cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
