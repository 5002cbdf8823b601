"""The whole cluster, and each fabric."""

from collections import Counter

import polars as pl
from markupsafe import Markup
from starlette.responses import Response

from railwright.core.text import plural
from railwright.model.design.tables import FABRIC_NAMES, FABRICS
from railwright.outputs.drawings.style import Style
from railwright.outputs.drawings.tiers import draw
from railwright.web.request import Request

c = pl.col
_MOST_SWITCHES, _MOST_TENANTS, _MOST_TROUBLED = 480, 60, 48
_TIERS = ("core", "spine", "leaf", "interconnect", "management")


def overview(request: Request) -> Response:
    atlas = request.atlas
    sold = atlas.design.gpus["tenant"].drop_nulls().value_counts().sort("count", "tenant", descending=[True, False])
    return request.page(
        "overview.html",
        severities=Counter(finding.severity for finding in atlas.findings),
        worst=[finding for finding in atlas.findings[:3] if finding.severity in ("error", "warning")],
        tenants=sold.head(_MOST_TENANTS).rows(),
        more_tenants=max(sold.height - _MOST_TENANTS, 0),
        **_troubled(request, request.colouring.troubled),
        **_drawing(request, "compute", next(iter(atlas.planes), None), None),
    )


def _troubled(request: Request, rows: pl.DataFrame) -> dict[str, object]:
    """A drawing leaves most devices out, and a long list has pages. Neither may hide one that has failed."""
    names = rows["device"].head(_MOST_TROUBLED)
    return {"troubled": (names, request.colouring.painted_devices(names), rows.height - names.len())}


def _drawing(request: Request, fabric: str, plane: int | None, rail: int | None) -> dict[str, object]:
    if not (sketch := request.atlas.sketches.get((fabric, plane, rail))):
        return {"drawing": None, "paints": {}}
    colouring = request.colouring
    paints = colouring.painted_racks(sketch.names) | colouring.painted_devices(sketch.names)
    if colouring.trouble is not None:
        paints |= {gap.name: colouring.painted_together(gap.names) for gap in sketch.gaps}
    look = Style(lambda name: request.show(name) if name in paints else None, paints)
    return {"drawing": Markup(draw(sketch, request.atlas.caption, look)), "paints": paints}


def fabric(request: Request) -> Response:
    atlas, switches = request.atlas, request.atlas.design.switches
    there = [name for name in FABRICS if name in switches["fabric"]]
    name = request.choice("name", there) or next(iter(there), "compute")
    planes, rails = (atlas.planes, atlas.rails) if name == "compute" else ([], [])
    plane = int(request.choice("plane", planes) or planes[0]) if planes else None
    rail = int(word) if (word := request.choice("rail", rails)) else None
    marks = {by: request.colouring.marks(switches, by) for by in ("fabric", "plane")}
    switches = switches.filter(c("fabric") == name, c("plane") == plane if plane else True)
    if rail:
        switches = switches.filter(c("device").is_in(atlas.above_rail[rail].implode()))
    # Pod by pod, each from its spines down, and after them what belongs to no pod.
    tier = c("role").replace_strict({role: n for n, role in enumerate(_TIERS)})
    switches = switches.sort("pod", tier, nulls_last=True, maintain_order=True)
    pods = switches["pod"].drop_nulls().n_unique()
    part = request.part(switches.height, _MOST_SWITCHES)
    shown = switches.slice(part.start, part.size).group_by("pod", "role", maintain_order=True).agg("device")
    groups = {
        plural(role if role in _TIERS[:3] else f"{role} switch").capitalize()
        + f" of pod {pod}" * bool(pod and pods > 1): names
        for pod, role, names in shown.rows()
    }
    drawing = _drawing(request, name, plane, rail)
    chips = request.colouring.painted_devices(name for names in groups.values() for name in names)
    return request.page(
        "fabric.html",
        names={one: FABRIC_NAMES[one] for one in there},
        name=name,
        planes=planes,
        plane=plane,
        rails=rails,
        rail=rail,
        marks=marks,
        **_troubled(request, request.colouring.troubled.join(switches, "device", "semi", maintain_order="left")),
        groups=groups,
        chips=chips,
        part=part,
        total=switches.height,
        **drawing,
    )
