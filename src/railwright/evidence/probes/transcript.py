"""Programs that do not say what they were asked are read with their command line, as a terminal shows it."""

import re
from collections.abc import Iterator

from railwright.model.observations.format import Source

_COMMAND = re.compile(
    r"[ \t]{0,16}(?:[^\s$#]{0,100}(?: [^\s$#]{1,100})?[$#]|\+) (?:sudo (?:-n )?)?(?:timeout [\d.]{1,9}s? )?"
    r"(?:/usr/s?bin/)?(ssh|curl|chronyd|chronyc|dig|ping|busybox) (.{0,2000})"
)
_STATUS = re.compile(r"exit status (\d{1,3})$")


def commands(source: Source, program: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each one's words, without quotes, and the lines that it printed."""
    words: list[str] | None = None
    lines: list[str] = []
    for line in source.lines:
        if match := _COMMAND.match(line):
            if words is not None:
                yield words, lines
            words, lines = re.sub("['\"]", "", match[2]).split() if match[1] == program else None, []
        elif words is not None and line.strip():
            lines.append(line.strip()[:500])
    if words is not None:
        yield words, lines


def exit_status(lines: list[str]) -> int | None:
    """The test plan notes one that is not 0."""
    return next((int(match[1]) for line in lines if (match := _STATUS.match(line))), None)
