"""Reading the arguments of the API's functions. Every fault is refused under the argument's name."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import TypeVar

from railwright.core.errors import refuse_argument
from railwright.core.text import quoted, suggest
from railwright.core.units import duration, parse_seconds

FilePath = str | PathLike[str]
Strings = str | Iterable[str] | None
"""The value of an argument that may be given several times."""
MOST_SEED = 2**32

T = TypeVar("T")


def as_list(values: Strings | FilePath) -> list[str]:
    if isinstance(values, str | PathLike):
        return [str(values)]
    return [str(value) for value in values or ()]


def flattened(values: Iterable[Strings | FilePath]) -> list[str]:
    """The items of `*arguments`, which may also be given as one list."""
    return [item for value in values for item in as_list(value)]


def split_at_commas(values: Strings) -> list[str]:
    return [word.strip() for text in as_list(values) for word in text.split(",")]


def as_text(value: str | float | None) -> str | None:
    """Lets `racks=1` and `gpus=64` stand for the strings."""
    return None if value is None else str(value)


def parsed(name: str, parse: Callable[[str], T], value: str | float) -> T:
    """Applies a parser that raises ValueError with a sentence."""
    try:
        return parse(str(value))
    except ValueError as error:
        raise refuse_argument(name, str(error)) from None


def chosen_word(name: str, word: str, choices: Sequence[str], noun: str) -> str:
    """One of `choices`, in any case."""
    choice = word.strip().lower()
    if choice not in choices:
        raise refuse_argument(name, f"{quoted(word)} is not a {noun}.", suggest(word, choices))
    return choice


def check_range(name: str, value: int | None, least: int, most: int | None = None) -> None:
    """Refuses anything but None or a whole number within the limits."""
    if value is None:
        return
    if not isinstance(value, int) or isinstance(value, bool):
        raise refuse_argument(name, f"{quoted(value)} is a {type(value).__name__}.", "Give an int.")
    if value < least or (most is not None and value > most):
        limits = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise refuse_argument(name, f"{quoted(value)} is out of range.", f"Give a whole number {limits}.")


def whole_seconds(name: str, value: str | int, least_s: int, most_s: int) -> int:
    """A time with its unit. A bare number is seconds, as in other programs' timeouts."""
    text = str(value)
    seconds = parsed(name, parse_seconds, f"{text} s" if text.strip().isdigit() else text)
    if seconds.denominator > 1 or not least_s <= seconds <= most_s:
        fix = f"Give whole seconds, from {least_s} s to {duration(most_s)}."
        raise refuse_argument(name, f"{quoted(text)} is out of range.", fix)
    return int(seconds)
