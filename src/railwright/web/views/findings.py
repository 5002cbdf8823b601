"""Findings with their repairs, and the gates."""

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

_ON_A_PAGE, _BESIDE_A_THING, _WHEN_ASKED = 40, 12, 400


def about(request: Request, names: pl.Series, host: str | None = None) -> dict[str, object]:
    places = request.atlas.health.findings_about(names, host)
    most = _WHEN_ASKED if request.one("findings") else _BESIDE_A_THING
    shown = [request.atlas.findings[place] for place in places[:most]]
    return {"findings": shown, "more_findings": len(places) - len(shown)}


def findings(request: Request) -> Response:
    found, judged = request.atlas.findings, request.atlas.health.judged
    if wanted := request.one("id"):
        found = tuple(one for one in found if wanted.startswith(one.rule) and one.id == wanted)
        if not found:
            raise refuse("", f"There is no finding {quoted(wanted)} now.", "It may have been mended.")
    if gate := request.choice("gate", GATES if judged else ()):
        found = next(one.findings for one in (judged.gates if judged else ()) if one.name == gate)
    counts = Counter(one.severity for one in found)
    if severity := request.choice("severity", get_args(Severity)):
        found = tuple(one for one in found if one.severity == severity)
    part = request.part(len(found), _ON_A_PAGE)
    shown = found[part.start : part.start + part.size]
    return request.page("findings.html", findings=shown, counts=counts, severity=severity, gate=gate, part=part)


def gates(request: Request) -> Response:
    judged = request.atlas.health.judged
    return request.page("gates.html", found=judged, verdict=judged and verdict(judged), titles=GATES)


def report(request: Request) -> Response:
    if not (page := request.atlas.health.report):
        raise refuse(
            "", "There is no evidence to report on.", "Name its folders after the design, in `railwright serve`."
        )
    return html(page)
