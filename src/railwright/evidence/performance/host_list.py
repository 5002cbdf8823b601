"""The hosts of a run, one to a line, as Slurm and mpirun take them."""

import re

from railwright.model.observations.format import Rows, Source
from railwright.model.observations.performance import HOST_LIST

_HOST = re.compile(r"([A-Za-z][\w.-]{0,252}+)(?:[ \t]+(?:max[-_])?slots=\d{1,4}){0,2}", re.ASCII)
_ENTRY = re.compile(r"^[^\S\n]*+([^#\n].*)", re.MULTILINE)
"""A line that is neither empty nor a comment."""


def fits(source: Source) -> bool:
    """The format has no signature. A name without a digit is more likely a word of some error message."""
    has_hosts = False
    for entry in _ENTRY.finditer(source.text):
        host = _HOST.fullmatch(entry[1].rstrip())
        if not host or not re.search(r"\d", host[1]):
            return False
        has_hosts = True
    return has_hosts


def parse(source: Source) -> Rows:
    for entry in _ENTRY.findall(source.text):
        yield HOST_LIST, {"host": entry.split()[0]}
