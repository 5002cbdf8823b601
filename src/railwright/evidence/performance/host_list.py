"""The hosts of a run, one to a line, as Slurm and mpirun take them."""

import re
from collections.abc import Iterator

from railwright.model.observations.format import Row, Source, Table
from railwright.model.observations.performance import HOST_LIST

_HOST = re.compile(r"([A-Za-z][\w.-]{0,252})(?:[ \t]+(?:max[-_])?slots=\d{1,4}){0,2}", re.ASCII)


def _lines(source: Source) -> Iterator[str]:
    return (line for line in map(str.strip, source.lines) if line and not line.startswith("#"))


def fits(source: Source) -> bool:
    """It has no mark of its own. Without a digit, a name is more likely a word of some error."""
    start = source.text[:100].lstrip()[:1]
    if not (start.isalpha() or start == "#"):
        return False
    names = (_HOST.fullmatch(line) for line in _lines(source))
    return any(_lines(source)) and all(name and re.search(r"\d", name[1]) for name in names)


def parse(source: Source) -> Iterator[tuple[Table, Row]]:
    return ((HOST_LIST, {"host": line.split()[0]}) for line in _lines(source))
