"""Each prediction in words, tables and a chart, for the terminal and the report alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from railwright.core.findings import Finding
from railwright.model.design.model import Design
from railwright.outputs.drawings.svg import caption
from railwright.outputs.reports.report_tables import ReportTable
from railwright.simulate.outage import Outage


@dataclass(frozen=True)
class Prediction:
    figures: dict[str, Any]
    """For programs. What never ends, or is unknown, is None."""
    facts: dict[str, str]
    """For people, by label."""
    exhibits: tuple[ReportTable, ...]
    assumptions: tuple[str, ...]
    chart: Callable[[], str]
    """As SVG."""
    findings: tuple[Finding, ...] = ()
    text: str = ""
    """Printed as it is, in the layout of another program."""


def foot(design: Design, *notes: object) -> str:
    """Of a chart, which may be passed on alone."""
    return " · ".join((caption(design), "predicted, not measured", *map(str, notes)))


def outage_names(outage: Outage | None) -> list[str]:
    return list(outage.names) if outage else []
