"""The cages of one device, each with a field for every link in it. It is a schematic, not the maker's layout."""

from collections.abc import Sequence
from dataclasses import dataclass

from railwright.core.units import ceil_div
from railwright.outputs.drawings import svg
from railwright.outputs.drawings.style import PLAIN, Style

_LEFT, _TOP, _HEAD, _FIELD, _GAP, _WIDEST = 24, 50, 15, 24, 6, 1200
_BODY, _CABLED, _EMPTY = "#eef1f5", "#cfe2f7", "#ffffff"


@dataclass(frozen=True)
class Port:
    name: str
    """The name of the link or console cable in this port."""
    about: str


@dataclass(frozen=True)
class Cage:
    name: str
    ports: Sequence[Port] = ()
    fields: int = 1
    """The number of ports that the cage offers."""


def faceplate(title: str, caption: str, cages: Sequence[Cage], rows: int, style: Style = PLAIN) -> str:
    """Cages count down each column, as on a switch. Columns that do not fit one band continue in the next."""
    fields = max((max(cage.fields, len(cage.ports)) for cage in cages), default=1)
    width = max(36 if fields == 1 else 62, min(10 + 6 * max((len(cage.name) for cage in cages), default=0), 130))
    height = _HEAD + _FIELD * ceil_div(fields, 2)
    columns = min(ceil_div(len(cages), rows), _WIDEST // (width + _GAP)) or 1
    bands, band = ceil_div(len(cages), rows * columns), rows * (height + _GAP) + 2 * _GAP
    right, bottom = _LEFT + columns * (width + _GAP) + 2, _TOP + (bands - 1) * band
    bottom += min(len(cages) - (bands - 1) * rows * columns, rows) * (height + _GAP)
    body = {"x": _LEFT - 8, "y": _TOP - 8, "width": right - _LEFT + 8, "height": bottom - _TOP + 10}
    shapes = [svg.element("rect", "", **body, rx=6, fill=_BODY, stroke=svg.MUTED)]
    for index, cage in enumerate(cages):
        column, row = divmod(index, rows)
        x, y = _LEFT + column % columns * (width + _GAP), _TOP + column // columns * band + row * (height + _GAP)
        shapes += _cage(cage, x, y, width, height, style)
    return svg.document(max(right + 16, 380), bottom + 36, title, caption, shapes)


def _cage(cage: Cage, x: float, y: float, width: float, height: float, style: Style) -> list[str]:
    size = min(10, width / (0.58 * max(len(cage.name), 1)))
    shapes = [svg.text(x + width / 2, y + 10, cage.name, size, svg.MUTED, text_anchor="middle")]
    fields = max(cage.fields, len(cage.ports))
    across = min(fields, 2)
    field_width, field_height = width / across, (height - _HEAD) / ceil_div(fields, across)
    for index in range(fields):
        box = {
            "x": x + index % across * field_width,
            "y": y + _HEAD + index // across * field_height,
            "width": field_width,
            "height": field_height,
        }
        if index >= len(cage.ports):
            shapes.append(svg.element("rect", "", **box, fill=_EMPTY, stroke=svg.RULE, stroke_dasharray="2 2"))
            continue
        port = cage.ports[index]
        port_shapes = (
            svg.element("rect", "", **box, fill=style.fill(port.name, _CABLED), stroke=svg.MUTED),
            svg.text(
                box["x"] + field_width / 2,
                box["y"] + field_height / 2 + 4,
                style.mark(port.name),
                11,
                text_anchor="middle",
            ),
        )
        shapes += style.linked(port.name, port_shapes, port.about)
    return shapes
