"""The pages of findings, of gates, and of the acceptance report."""

from collections import Counter
from typing import get_args

import polars as pl
from starlette.responses import Response

from railwright.checks.check import GATES
from railwright.core.errors import refuse
from railwright.core.findings import Severity
from railwright.core.text import quoted
from railwright.outputs.reports.acceptance import verdict
from railwright.web.request import Request, html

_PAGE_SIZE, _MAX_RELATED, _MAX_RELATED_EXPANDED = 40, 12, 400


def related_findings(request: Request, names: pl.Series, host: str | None = None) -> dict[str, object]:
    indexes = request.view_model.health.findings_about(names, host)
    limit = _MAX_RELATED_EXPANDED if request.get("findings") else _MAX_RELATED
    shown = [request.view_model.findings[index] for index in indexes[:limit]]
    return {"findings": shown, "more_findings": len(indexes) - len(shown)}


def findings(request: Request) -> Response:
    selected, acceptance = request.view_model.findings, request.view_model.health.acceptance
    if wanted := request.get("id"):
        selected = tuple(finding for finding in selected if wanted.startswith(finding.rule) and finding.id == wanted)
        if not selected:
            raise refuse("", f"There is no finding {quoted(wanted)} now.", "It may have been fixed.")
    if gate := request.choice("gate", GATES if acceptance else ()):
        selected = next(entry.findings for entry in (acceptance.gates if acceptance else ()) if entry.name == gate)
    counts = Counter(finding.severity for finding in selected)
    if severity := request.choice("severity", get_args(Severity)):
        selected = tuple(finding for finding in selected if finding.severity == severity)
    part = request.paginate(len(selected), _PAGE_SIZE)
    shown = selected[part.start : part.start + part.size]
    return request.page("findings.html", findings=shown, counts=counts, severity=severity, gate=gate, part=part)


def gates(request: Request) -> Response:
    acceptance = request.view_model.health.acceptance
    return request.page("gates.html", acceptance=acceptance, verdict=acceptance and verdict(acceptance), titles=GATES)


def report(request: Request) -> Response:
    if not (page := request.view_model.health.report):
        raise refuse(
            "", "There is no evidence to report on.", "Name its folders after the design, in `railwright serve`."
        )
    return html(page)
