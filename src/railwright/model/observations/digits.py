"""Counts and numbers that are printed as plain digits."""


def whole(value: object) -> int | None:
    """Anything else is unknown, such as `N/A`, or the -1 that stands for no NUMA node."""
    text = str(value)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None
