"""What many answers share: the design's heading, statuses and findings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from railwright.checks.design_rules.verdict import Verdict
from railwright.cli.layout import labelled as labelled
from railwright.core.findings import Finding
from railwright.core.text import count, printable
from railwright.model.design.model import Design

STYLES = {
    "error": "bold red",
    "fail": "bold red",
    "warning": "bold yellow",
    "waived": "bold yellow",
    "unknown": "bold magenta",
    "info": "cyan",
    "pass": "green",
}


def heading(design: Design) -> Text:
    made = (
        f"from {design.spec.wiremap}" if design.imported else f"{design.platform.title} · {design.architecture.title}"
    )
    return Text.assemble((design.name, "bold"), (f"  {made} · revision {design.revision}", "dim"))


def about(design: Design) -> dict[str, Any]:
    """The heading, for programs."""
    return {"name": design.name, "revision": design.revision}


def status_label(status: str, what: str, style: str = "") -> Text:
    """For the first column of `labelled`, which is dim. `style` is that of `what`."""
    return Text.assemble((f"{status:8}", f"not dim {STYLES[status]}"), (what, style))


def totals(found: Sequence[Finding]) -> str:
    return ", ".join(count(sum(one.severity == word for one in found), word) for word in ("error", "warning"))


def as_printable(found: Iterable[Finding]) -> tuple[Finding, ...]:
    """For findings that quote a device or a server."""
    return tuple(replace(one, message=printable(one.message), fix=printable(one.fix)) for one in found)


def severity(finding: Finding) -> Text:
    return Text(finding.severity, f"not dim {STYLES[finding.severity]}")


def findings(found: tuple[Finding, ...]) -> list[RenderableType]:
    rows = (
        (
            severity(finding),
            Text.assemble(finding.message, " ", (f"{finding.fix} [{finding.rule}]", "dim")),
        )
        for finding in found
    )
    return [labelled(rows), ""] if found else []


def findings_in_brief(found: tuple[Finding, ...]) -> list[RenderableType]:
    """Of each rule that only informs, the first finding."""
    firsts = {finding.rule: finding for finding in reversed(found)}
    shown = tuple(finding for finding in found if finding.severity != "info" or firsts[finding.rule] is finding)
    rest = [f"`railwright check` and the report have {len(found) - len(shown)} more like these.", ""]
    return findings(shown) if shown == found else [*findings(shown)[:-1], *rest]


def coverage(verdicts: tuple[Verdict, ...]) -> Table:
    table = Table.grid(padding=(0, 2))
    for verdict in verdicts:
        status = verdict.status
        unknown = f"; {verdict.unknown:,} more lack a figure to judge by" if verdict.unknown else ""
        table.add_row(
            Text(status, STYLES[status]), verdict.rule, Text(count(verdict.judged, verdict.unit) + unknown, "dim")
        )
    return table
