"""Long operations name each step as it begins; the caller decides how to show that."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(step: str) -> None:
    """Shows nothing."""
