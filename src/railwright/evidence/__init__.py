"""What real devices print, as neutral tables. Each subject's package lists its `FORMATS` and its `ASKS`."""

from functools import cache
from importlib import import_module

from railwright.evidence.format import Ask, Format, Table

SUBJECTS = ("cabling", "links", "hosts", "nvlink", "cooling")


@cache
def formats() -> tuple[Format, ...]:
    packages = (import_module(f"{__name__}.{name}") for name in (*SUBJECTS, "performance", "probes"))
    return tuple(one for package in packages for one in package.FORMATS)


@cache
def known_tables() -> tuple[Table, ...]:
    return tuple(dict.fromkeys(table for one in formats() for table in one.tables))


def formats_of(subject: str) -> tuple[Format, ...]:
    return tuple(import_module(f"{__name__}.{subject}").FORMATS)


def asks(subject: str) -> tuple[Ask, ...]:
    return tuple(import_module(f"{__name__}.{subject}").ASKS)
