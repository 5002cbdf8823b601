"""A drawing of one link from end to end. It runs top to bottom, so that it fits a phone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from railwright.core.text import count, listed, number
from railwright.model.design.trace.model import Cable, End, Link, Onward, network_of
from railwright.outputs.drawings import svg
from railwright.outputs.drawings.style import PLAIN, Style

WIDTH, _LEFT, _TOP, _LINE = 380, 16, 44, 15
_SHORT_PART = 24
"""A part number with more characters than this gets a line of its own."""
_DEVICE, _PART, _GPU, _FIBER = "#eaf1fb", "#f4f5f7", "#e6e0f5", "#d55e00"


@dataclass(frozen=True)
class _Step:
    name: str
    """The identifier that the step links to."""
    title: str
    details: tuple[str, ...]
    fill: str | None
    """A cable has none, and is drawn as a line."""


def chain(link: Link, onward: Sequence[Onward], caption: str, style: Style = PLAIN, from_b: bool = False) -> str:
    shapes, y, wire = [], float(_TOP), _LEFT + 22
    for index, step in enumerate(list(_steps(link, onward))[:: -1 if from_b else 1]):
        if index:
            shapes.append(svg.element("path", d=f"M{wire} {y - 8:g}v8", stroke=svg.MUTED, stroke_width=2))
        height, x = 24 + _LINE * len(step.details), _LEFT + (12 if step.fill else 38)
        box = {"x": _LEFT, "y": y, "width": WIDTH - 2 * _LEFT, "height": height, "rx": 4}
        if step.fill:
            step_shapes = [svg.element("rect", "", **box, fill=step.fill, stroke=svg.MUTED)]
        else:
            step_shapes = [
                svg.element("rect", "", **box, fill=svg.PAPER),
                svg.element("path", d=f"M{wire} {y:g}v{height}", stroke=_FIBER, stroke_width=4),
            ]
        text_width = WIDTH - x - _LEFT - 30
        step_shapes.append(
            svg.text(x, y + 17, step.title, min(13, text_width / (0.58 * len(step.title))), font_weight=600)
        )
        for line, detail in enumerate(step.details):
            character_width = 0.66 if detail.isupper() else 0.56
            step_shapes.append(
                svg.text(x, y + 32 + _LINE * line, detail, min(12, (text_width + 22) / (character_width * len(detail))))
            )
        shapes += style.linked(step.name, step_shapes, step.title) if step.name else step_shapes
        y += height + 8
    speed = f"{link.speed_gbps}G" if link.speed_gbps else "speed unknown"
    return svg.document(WIDTH, y + 24, f"{network_of(link).capitalize()} · {speed}", caption, shapes)


def _joined(*parts: object) -> tuple[str, ...]:
    words = " · ".join(str(part) for part in parts if part)
    return (words,) if words else ()


def _steps(link: Link, onward: Sequence[Onward]) -> Iterator[_Step]:
    yield from (_Step(gpu, gpu, (), _GPU) for gpu in link.gpus)
    yield from _end(link.a)
    for cable in link.cables:
        yield from _cable(cable)
    if not link.cables:
        yield _Step("", "Cable unknown", (), None)
    yield from reversed(list(_end(link.b)))
    for tier in (tier for tier in onward if tier.switch == link.b.device):
        title = f"then {count(len(tier.devices), tier.role or 'device')}"
        yield _Step(tier.devices[0], title, (listed(tier.devices, most=2),), _PART)


def _end(end: End) -> Iterator[_Step]:
    place = _joined(end.rack and f"rack {end.rack}", end.ru and f"U{end.ru}", end.cage and f"cage {end.cage}")
    yield _Step(end.device, end.device, (*place, *_joined(end.port, end.address), *_joined(end.mac)), _DEVICE)
    if end.module:
        title = f"Transceiver {end.module}" + (f", socket {end.socket}" if end.socket else "")
        yield _Step(f"{end.device}:{end.cage}", title, (), _PART)


def _cable(cable: Cable) -> Iterator[_Step]:
    length = cable.length_m and f"{number(cable.length_m)} m"
    title = cable.cable + (f", leg {cable.leg}" if cable.leg else "")
    kind = cable.medium and cable.medium.upper(), length
    long = len(cable.part or "") > _SHORT_PART
    details = (*_joined(cable.part), *_joined(*kind)) if long else _joined(cable.part, *kind)
    yield _Step(cable.cable, title, details, None)
    if cable.to:
        yield _Step(cable.to, f"Panel {cable.to}", (), _PART)
