"""Progress reporting. A long operation names each step as it begins, and the caller decides how to show that."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(step: str) -> None:
    """Ignore a progress report."""
