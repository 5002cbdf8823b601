"""`trace`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from railwright.cli.layout import labelled
from railwright.cli.running import Run
from railwright.core.text import count, listed, number
from railwright.model.design.model import Design
from railwright.model.design.store import read_folder
from railwright.model.design.trace import follow
from railwright.model.design.trace.model import Cable, End, Link, Route, Trace, in_words, network_of, walked

_MOST_IN_FULL = 4


def trace(run: Run, source: Path, identifier: str, to: str | None) -> None:
    design = _opened(run, source)
    found = follow(design, identifier, to)
    if run.as_json:
        run.show_json({"ok": True, "name": design.name, "revision": design.revision, **asdict(found)})
    else:
        run.show(*(_between(found) if found.to else _one(found)))


def _opened(run: Run, source: Path) -> Design:
    """A build folder needs no planner, which takes a third of a second to import."""
    if source.is_dir():
        return read_folder(source, on_demand=True)
    from railwright.api.reading import opened

    return opened(source, run.progress)


def _one(found: Trace) -> list[RenderableType]:
    facts = list(in_words(found.facts).items())
    if found.members:
        facts.append(("Devices", ", ".join(found.members)))
    parts: list[RenderableType] = [Text.assemble((found.subject, "bold"), (f"  {found.kind}", "dim")), labelled(facts)]
    if len(found.links) > _MOST_IN_FULL:
        return [*parts, _in_brief(found)]
    for link in found.links:
        above = [
            ("then", f"{count(len(tier.devices), tier.role or 'device')}: {listed(tier.devices, most=2)}")
            for tier in found.onward
            if tier.switch == link.b.device
        ]
        parts += ["", Text(_network(link), "bold"), labelled([*_chain(link), *above])]
    return parts


def _network(link: Link) -> str:
    speed = f"{link.speed_gbps} Gb/s each way" if link.speed_gbps else "speed unknown"
    parts = [network_of(link), speed]
    if link.loss_db:
        parts.append(f"{link.loss_db} dB lost")
    if link.inferred:
        parts.append(f"inferred: {link.inferred}")
    return " · ".join(parts)


def _end(end: End) -> Text:
    place = [end.rack and f"rack {end.rack}", end.ru and f"unit {end.ru}", end.cage and f"cage {end.cage}"]
    details = [*place, end.socket and f"socket {end.socket}", end.module, end.address, end.mac]
    return Text.assemble(f"{end.device}:{end.port}  ", (", ".join(str(detail) for detail in details if detail), "dim"))


def _cable(cable: Cable) -> Iterator[tuple[str, str | Text]]:
    route = f" for a route of {number(cable.routed_m)} m" if cable.routed_m else ""
    length = f"{number(cable.length_m)} m{route}" if cable.length_m else None
    details = ", ".join(str(detail) for detail in (cable.part, cable.medium, length) if detail)
    yield "cable", Text.assemble(cable.cable + (f" leg {cable.leg}" if cable.leg else ""), (f"  {details}", "dim"))
    if cable.to:
        yield "panel", cable.to


def _chain(link: Link) -> list[tuple[str, str | Text]]:
    gpus = [("GPU", ", ".join(link.gpus))] * bool(link.gpus)
    return [
        *gpus,
        ("end A", _end(link.a)),
        *(row for cable in link.cables for row in _cable(cable)),
        ("end B", _end(link.b)),
    ]


def _in_brief(found: Trace) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("Port", "Address", "Gb/s each way", "Cable", "To"):
        table.add_column(
            title, overflow="fold", justify="right" if "Gb" in title else "left", max_width=8 if "Gb" in title else None
        )
    for link in found.links:
        near, far = (link.b, link.a) if link.b.device == found.facts.get("device") else (link.a, link.b)
        cable = link.cables[0 if near is link.a else -1].cable if link.cables else ""
        table.add_row(near.port, near.address or "", str(link.speed_gbps or ""), cable, f"{far.device}:{far.port}")
    return table


def _between(found: Trace) -> list[RenderableType]:
    parts: list[RenderableType] = [Text(f"{found.subject} to {found.to}", "bold")]
    if apart := found.facts.get("kept_apart"):
        parts.append(Text(f"Tenancy keeps {apart}: these cables carry nothing between them."))
    for route in found.routes:
        parts += ["", *_route(route, str(found.facts.get("device")))]
    return parts if found.routes else [*parts, "No fabric joins these two."]


def _route(route: Route, at: str) -> list[RenderableType]:
    if route.fabric == "nvlink":
        return [Text.assemble(("NVLink", "bold"), "  the same domain; no cabled fabric is needed")]
    name = (route.fabric or "fabric unknown") + (f" · plane {route.plane}" if route.plane else "")
    hops = f"{count(len(route.links), 'link')} and {count(len(route.switches), 'switch')}"
    which = f"one path, of {hops}" if route.paths == 1 else f"{route.paths:,} equal paths, each of {hops}; the first:"
    table = Table.grid(padding=(0, 2))
    for link, near, far in walked(route, at):
        table.add_row(
            f"  {near.device}:{near.port}",
            "→",
            f"{far.device}:{far.port}",
            Text(listed(c.cable for c in link.cables), "dim"),
        )
    return [Text.assemble((name, "bold"), f"  {which}"), table]
