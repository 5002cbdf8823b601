"""Terminal transcripts. Some programs do not print what they were asked, so their command line is read too."""

import re
from collections.abc import Iterator

from railwright.model.observations.format import Source

_COMMAND = re.compile(
    r"[ \t]{0,16}(?:[^\s$#]{0,100}(?: [^\s$#]{1,100})?[$#]|\+) (?:sudo (?:-n )?)?(?:timeout [\d.]{1,9}s? )?"
    r"(?:/usr/s?bin/)?(ssh|curl|chronyd|chronyc|dig|ping|busybox) (.{0,2000})"
)
_STATUS = re.compile(r"exit status (\d{1,3})$")


def commands(source: Source, program: str) -> Iterator[tuple[list[str], list[str]]]:
    """For each run of `program`, its arguments without quotes and the lines that it printed."""
    words: list[str] | None = None
    lines: list[str] = []
    for line in source.lines:
        if ("$ " in line or "# " in line or "+ " in line) and (match := _COMMAND.match(line)):
            if words is not None:
                yield words, lines
            words = re.sub("['\"]", "", match[2]).split() if match[1] == program else None
            lines = []
        elif words is not None and line.strip():
            lines.append(line.strip()[:500])
    if words is not None:
        yield words, lines


def exit_status(lines: list[str]) -> int | None:
    """A command's exit status, which the test plan prints only if it is not 0."""
    return next((int(match[1]) for line in lines if (match := _STATUS.match(line))), None)
