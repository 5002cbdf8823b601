"""The log of a failover test: a line for each step, such as `2026-03-01T08:30:00Z drill down p1-spine-01`."""

import re
from datetime import UTC, datetime

from railwright.model.observations.format import Rows, Source, Unreadable
from railwright.model.observations.probes import DRILL_EVENTS

EVENTS = ("fail", "down", "restore", "up")
"""In order: the operator is told to take the part down, confirms it, is told to restore it, and confirms that."""
_LINE = re.compile(rf"^[ \t]*(\d{{4}}-\d\d-\d\dT\S{{5,30}}) drill ({'|'.join(EVENTS)}) (\S.*)", re.MULTILINE)


def fits(source: Source) -> bool:
    return bool(_LINE.search(source.text))


def parse(source: Source) -> Rows:
    for when, event, part in _LINE.findall(source.text):
        try:
            time = datetime.fromisoformat(when)
            at_s = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            raise Unreadable("A step of the failover test has no time like 2026-03-01T08:30:00Z.") from None
        yield DRILL_EVENTS, {"event": event, "part": part.strip()[:300], "at_s": at_s}
