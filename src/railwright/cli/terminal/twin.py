"""The layout of `twin test`."""

from railwright.api.twin import TwinTest
from railwright.cli.terminal.common import Layout, finding_list, heading, labeled, status_label
from railwright.core import units
from railwright.core.text import count

_MOST_FAILURES_NAMED = 8


def test(result: TwinTest) -> Layout:
    outcome, rows = result.outcome, []
    for check in outcome.coverage:
        tried = count(check.passed + check.failed, check.unit)
        if check.failed:
            tried += f", {check.failed:,} wrong"
        if check.unknown:
            tried += f"; {check.unknown:,} not tried"
        rows.append((status_label(check.status, check.check), tried))
    yield heading(result.part.intent.design)
    yield from (f"{result.part}; {units.size(outcome.memory_bytes)}", "", labeled(rows), "")
    yield from finding_list(outcome.findings)
    if failed := [title.removeprefix("With ").removesuffix(" down") for title in outcome.failures]:
        parts = ", ".join(failed) if len(failed) <= _MOST_FAILURES_NAMED else count(len(failed), "part")
        yield f"Failed in turn: {parts}."
    yield from result.notes
