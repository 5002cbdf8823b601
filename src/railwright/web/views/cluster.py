"""The overview page, and the page of each fabric."""

from collections import Counter

import polars as pl
from markupsafe import Markup
from starlette.responses import Response

from railwright.core.text import plural
from railwright.model.design.tables import FABRIC_NAMES, FABRICS
from railwright.outputs.drawings.style import Style
from railwright.outputs.drawings.tiers import draw
from railwright.web.request import Request

col = pl.col
_MAX_SWITCHES, _MAX_TENANTS, _MAX_TROUBLED = 480, 60, 48
_TIERS = ("core", "spine", "leaf", "interconnect", "management")


def overview(request: Request) -> Response:
    view_model = request.view_model
    sold = (
        view_model.design.gpus["tenant"].drop_nulls().value_counts().sort("count", "tenant", descending=[True, False])
    )
    return request.page(
        "overview.html",
        severities=Counter(finding.severity for finding in view_model.findings),
        worst=[finding for finding in view_model.findings[:3] if finding.severity in ("error", "warning")],
        tenants=sold.head(_MAX_TENANTS).rows(),
        more_tenants=max(sold.height - _MAX_TENANTS, 0),
        **_troubled(request, request.coloring.troubled),
        **_drawing(request, "compute", next(iter(view_model.planes), None), None),
    )


def _troubled(request: Request, rows: pl.DataFrame) -> dict[str, object]:
    """Lists the devices in trouble, which an abridged drawing or a paginated list could otherwise hide."""
    names = rows["device"].head(_MAX_TROUBLED)
    return {"troubled": (names, request.coloring.painted_devices(names), rows.height - names.len())}


def _drawing(request: Request, fabric: str, plane: int | None, rail: int | None) -> dict[str, object]:
    if not (sketch := request.view_model.sketches.get((fabric, plane, rail))):
        return {"drawing": None, "paints": {}}
    coloring = request.coloring
    paints = coloring.painted_racks(sketch.names) | coloring.painted_devices(sketch.names)
    if coloring.trouble_from is not None:
        paints |= {gap.name: coloring.painted_together(gap.names) for gap in sketch.gaps}
    style = Style(lambda name: request.show(name) if name in paints else None, paints)
    return {"drawing": Markup(draw(sketch, request.view_model.caption, style)), "paints": paints}


def fabric(request: Request) -> Response:
    view_model, switches = request.view_model, request.view_model.design.switches
    present = [name for name in FABRICS if name in switches["fabric"]]
    name = request.choice("name", present) or next(iter(present), "compute")
    planes, rails = (view_model.planes, view_model.rails) if name == "compute" else ([], [])
    plane = int(request.choice("plane", planes) or planes[0]) if planes else None
    rail = int(word) if (word := request.choice("rail", rails)) else None
    marks = {by: request.coloring.marks(switches, by) for by in ("fabric", "plane")}
    switches = switches.filter(col("fabric") == name, col("plane") == plane if plane else True)
    if rail:
        switches = switches.filter(col("device").is_in(view_model.above_rail[rail].implode()))
    # Pod by pod, each from its spines down, and after them what belongs to no pod.
    tier = col("role").replace_strict({role: n for n, role in enumerate(_TIERS)})
    switches = switches.sort("pod", tier, nulls_last=True, maintain_order=True)
    pods = switches["pod"].drop_nulls().n_unique()
    part = request.paginate(switches.height, _MAX_SWITCHES)
    shown = switches.slice(part.start, part.size).group_by("pod", "role", maintain_order=True).agg("device")
    groups = {}
    for pod, role, names in shown.rows():
        title = plural(role if role in _TIERS[:3] else f"{role} switch").capitalize()
        groups[f"{title} of pod {pod}" if pod and pods > 1 else title] = names
    drawing = _drawing(request, name, plane, rail)
    chips = request.coloring.painted_devices(name for names in groups.values() for name in names)
    return request.page(
        "fabric.html",
        names={key: FABRIC_NAMES[key] for key in present},
        name=name,
        planes=planes,
        plane=plane,
        rails=rails,
        rail=rail,
        marks=marks,
        **_troubled(request, request.coloring.troubled.join(switches, "device", "semi", maintain_order="left")),
        groups=groups,
        chips=chips,
        part=part,
        total=switches.height,
        **drawing,
    )
