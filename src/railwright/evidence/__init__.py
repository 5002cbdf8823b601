"""What real devices print, as neutral tables. Each subject's package lists its `FORMATS` and its `ASKS`."""

from functools import cache
from importlib import import_module

from railwright.model.observations.command import Command
from railwright.model.observations.format import Format, Table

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


def asks(subject: str) -> tuple[Command, ...]:
    return tuple(import_module(f"{__name__}.{subject}").COMMANDS)
