"""Fail something, and see who suffers."""

import polars as pl
from starlette.responses import Response

from railwright.core.errors import InputError
from railwright.model.design.tables import FABRIC_NAMES, look_up
from railwright.outputs.reports.predictions import failure
from railwright.web.request import Request
from railwright.web.views.places import hall_drawing

c = pl.col
_MOST_RACKS = 120


def fail(request: Request) -> Response:
    atlas = request.atlas
    if atlas.can_fail and not request.imagined:
        return request.page("fail.html", facts=None, examples=_examples(request), problems=())
    try:
        found, colouring = request.outage
    except InputError as error:
        return request.page("fail.html", facts=None, examples={}, problems=error.problems)
    hit = colouring.troubled.drop_nulls().group_by("rack", maintain_order=True).agg(c("value").max(), devices=pl.len())
    hit = hit.sort("value", "devices", descending=True, maintain_order=True)
    racks, plan = hit["rack"].head(_MOST_RACKS), dict[str, object](drawing=None)
    if atlas.halls:
        worst = look_up(hit.head(1), atlas.racks, "rack")["hall"]
        usual = worst[0] if worst.len() else next(iter(atlas.halls))
        plan = hall_drawing(request, int(request.choice("hall", atlas.halls) or usual))
    return request.page(
        "fail.html",
        problems=(),
        facts=failure.facts(atlas.design, found),
        job=found.job,
        exhibits=failure.exhibits(found),
        assumptions=failure.assumed(atlas.design, found),
        racks=racks,
        chips=colouring.painted_racks(racks),
        more_racks=hit.height - racks.len(),
        **plan,
    )


def _examples(request: Request) -> dict[str, str]:
    """The first of each kind that the design has."""
    design = request.atlas.design
    switches = design.switches.unique(["fabric", "role"], keep="first", maintain_order=True)
    found = {"Link": design.links["link"], "Rack": design.nodes["rack"].drop_nulls()}
    for name, fabric, role in switches.select("device", "fabric", "role").rows():
        found[f"{FABRIC_NAMES.get(fabric, 'A')} {role}"] = pl.Series([name])
    found["CDU"] = design.devices.filter(role="cdu")["device"]
    found["Plane"] = pl.Series([f"plane:{plane}" for plane in request.atlas.planes])
    return {what: names[0] for what, names in found.items() if names.len()}
