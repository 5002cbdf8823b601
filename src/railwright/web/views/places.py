"""From a hall to a rack to a device's faceplate."""

import polars as pl
from markupsafe import Markup
from starlette.responses import Response

from railwright.model.design.tables import look_up, natural
from railwright.model.design.trace.find import Subject
from railwright.model.design.trace.model import in_words
from railwright.outputs.drawings.elevation import elevation
from railwright.outputs.drawings.faceplate import Cage, Port, faceplate
from railwright.web.request import Request
from railwright.web.views.findings import about

c = pl.col
_MOST_CHIPS = 600
_PLAIN_FACTS = ("device", "rack", "x_m", "y_m", "default_name")


def hall_drawing(request: Request, hall: int) -> dict[str, object]:
    plan = request.atlas.halls[hall]
    paints = request.colouring.painted_racks(plan.racks["rack"])
    halls = request.options(request.atlas.halls, request.colouring.marks(request.atlas.racks, "hall"))
    drawing = Markup(plan.drawn(request.atlas.caption, request.look(paints)))
    return {"drawing": drawing, "paints": paints, "hall": hall, "halls": halls}


def floor(request: Request) -> Response:
    atlas = request.atlas
    if not atlas.halls:  # A wire map has racks at most, and no floor.
        racks = atlas.racks["rack"]
        names = racks if racks.len() else atlas.design.devices.sort(natural("device"))["device"]
        part = request.part(names.len(), _MOST_CHIPS)
        names = names.slice(part.start, part.size)
        paints = (request.colouring.painted_racks if racks.len() else request.colouring.painted_devices)(names)
        return request.page("floor.html", drawing=None, names=names, paints=paints, part=part, hall=None, halls=())
    hall = int(request.choice("hall", atlas.halls) or next(iter(atlas.halls)))
    return request.page("floor.html", **hall_drawing(request, hall))


def _facts(subject: Subject) -> dict[str, str]:
    facts = {name: value for name, value in subject.facts.items() if name not in _PLAIN_FACTS and value is not None}
    return in_words({name: f"{value:,}" if name in ("gpus", "nodes") else value for name, value in facts.items()})


def _about_all(request: Request, subject: Subject, devices: pl.Series) -> dict[str, object]:
    """The findings of a rack or a group, of its devices, and of the links that end in those or cross them."""
    ends = request.atlas.links.select("link", "a_device", "b_device")
    own = ends.filter(pl.any_horizontal(c("a_device", "b_device").is_in(devices.implode())))
    crossing = request.atlas.design.paths.select("link", "to_device").filter(c("to_device").is_in(devices.implode()))
    return about(request, pl.concat([pl.Series([subject.name]), devices, own["link"], crossing["link"]]))


def rack(request: Request, subject: Subject) -> Response:
    atlas = request.atlas
    row = atlas.racks.filter(rack=subject.name).row(0, named=True)
    devices = atlas.design.devices.filter(rack=subject.name)
    paints = request.colouring.painted_devices(devices["device"])
    drawing = elevation(row, devices.to_dicts(), atlas.caption, request.look(paints)) if devices["ru"].count() else ""
    near = (
        atlas.racks.filter(hall=row["hall"], row=row["row"]).sort("position")["rack"].to_list() if atlas.halls else []
    )
    return request.page(
        "rack.html",
        subject=subject,
        facts=_facts(subject),
        drawing=Markup(drawing),
        paints=paints,
        others=devices.filter(c("ru").is_null())["device"],
        row=request.colouring.painted_racks(near) if near else {},
        near=near,
        **_about_all(request, subject, devices["device"]),
    )


def group(request: Request, subject: Subject) -> Response:
    """A tenant, an NVLink domain, or the devices that share an address or a serial."""
    devices = request.atlas.design.devices.filter(c("device").is_in(list(subject.members)))
    part = request.part(devices.height, _MOST_CHIPS)
    shown = devices.slice(part.start, part.size)
    return request.page(
        "group.html",
        subject=subject,
        facts=_facts(subject),
        racks=shown.group_by("rack", maintain_order=True).agg("device").rows(),
        paints=request.colouring.painted_devices(shown["device"]),
        part=part,
        **_about_all(request, subject, devices["device"]),
    )


def _ports(request: Request, subject: Subject) -> pl.DataFrame:
    """Its links, each seen from this device. A panel is no end of those that cross it."""
    design, name = request.atlas.design, subject.name
    links = request.atlas.links.filter(c("link").is_in(subject.links["link"].implode()))
    own = c("a_device") == name

    def end(column: str, near: bool) -> pl.Expr:
        return pl.when(own == near).then(f"a_{column}").otherwise(f"b_{column}")

    rows = links.with_columns(
        **{column: end(column, True) for column in ("cage", "port")},
        peer=end("device", False),
        peer_port=end("port", False),
    )
    if rows.height and not rows.select((own | (c("b_device") == name)).any()).item():
        crossing = design.paths.filter(to_device=name).select("link", cage="to_port", port="to_port")
        rows = rows.drop("cage", "port").join(crossing.unique("link"), "link")
    cages = design.cages.filter(device=name).select("cage", "module", fields="ports", cage_w="power_w")
    rows = look_up(rows.with_columns(cage=pl.coalesce("cage", "port")), cages, "cage")
    return rows.sort(natural("cage"), natural("port"))


def _cages(request: Request, subject: Subject, ports: pl.DataFrame) -> tuple[list[Cage], int]:
    """And the number of rows that they stand in."""
    design = request.atlas.design
    used = {
        cage: Cage(
            cage,
            [Port(row["link"], f"{row['port']} to {row['peer']}:{row['peer_port']}") for row in rows],
            rows[0]["fields"] or 1,
        )
        for cage, rows in ports.rows_by_key("cage", named=True).items()
    }
    for device, port, cord in design.consoles.filter(server=subject.name).select("device", "port", "cable").rows():
        used[port] = Cage(port, [Port(cord, f"{port} to the console of {device}")])
    if not (model := design.catalog.switches.get(str(subject.facts.get("model")))):
        return list(used.values()), 1 if len(used) <= 16 else 2
    numbered = [used.pop(str(n), Cage(str(n))) for n in range(1, model.cage_count + 1)]
    return [*numbered, *used.values()], min(2 * model.height_ru, 4)


def device(request: Request, subject: Subject) -> Response:
    atlas, ports = request.atlas, _ports(request, subject)
    paints, (cages, rows) = request.colouring.painted_links(ports), _cages(request, subject, ports)
    title = " · ".join(str(word) for word in (subject.name, subject.facts.get("model")) if word)
    drawing = faceplate(title, f"{atlas.caption} · a schematic", cages, rows, request.look(paints)) if cages else ""
    gpus = atlas.design.gpus.filter(device=subject.name)["gpu"]
    return request.page(
        "device.html",
        subject=subject,
        facts=_facts(subject),
        drawing=Markup(drawing),
        paints=paints,
        ports=ports.to_dicts(),
        gpus=gpus,
        checks=atlas.health.checks_of_device(subject.name),
        **about(request, pl.concat([pl.Series([subject.name]), gpus, ports["link"]])),
    )
