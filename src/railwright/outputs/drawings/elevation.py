"""A rack elevation: the front of one rack, unit by unit."""

from collections.abc import Mapping, Sequence
from typing import Any

from railwright.core import units
from railwright.core.text import count, listed, number
from railwright.facts.power import feed_in_words
from railwright.outputs.drawings import svg
from railwright.outputs.drawings.style import PLAIN, Style
from railwright.plan.racking import RACK_UNITS

WIDTH, _UNIT, _LEFT, _TOP = 380, 14, 40, 78
FILLS = {"compute": "#cfe2f7", "converged": "#fbe0c8", "oob": "#d3eee2", "node": "#e6e0f5"}
_OTHER, _EMPTY = "#e4e7ec", "#fafbfc"

Row = Mapping[str, Any]


def rack_figures(rack: Row) -> list[str]:
    weight = "weight unknown" if rack["weight_kg"] is None else f"{number(rack['weight_kg'])} kg"
    feed = feed_in_words(rack["feed"])
    power = f"{units.power(rack['nominal_w'])} nominal, {units.power(rack['peak_w'])} peak"
    return [
        f"Hall {rack['hall']}, row {rack['row']}, position {rack['position']}",
        " · ".join(filter(None, (power, feed, weight))),
    ]


def elevation(rack: Row, devices: Sequence[Row], caption: str, style: Style = PLAIN) -> str:
    """A rack from a wire map has no power or weight figures, and may be taller than a planned one."""
    mounted = [device for device in devices if device["ru"]]
    top = max([RACK_UNITS, *(device["ru"] + (device["height_ru"] or 1) - 1 for device in mounted)])
    width, bottom = WIDTH - _LEFT - 16, _TOP + top * _UNIT
    figures = rack_figures(rack) if "nominal_w" in rack else []
    shapes = [svg.text(16, 44 + 15 * line, label, 11, svg.MUTED) for line, label in enumerate(figures)]
    shapes.append(svg.element("rect", x=_LEFT, y=_TOP, width=width, height=bottom - _TOP, fill=_EMPTY, stroke=svg.INK))
    shapes += (
        svg.text(_LEFT - 6, bottom - unit * _UNIT + 10.5, str(unit), 9, svg.MUTED, text_anchor="end")
        for unit in range(1, top + 1)
    )
    for device in mounted:
        name, model, height = device["device"], device["model"] or "", (device["height_ru"] or 1) * _UNIT
        y = bottom - (device["ru"] - 1) * _UNIT - height
        fill = style.fill(name, FILLS.get(device["fabric"] or device["role"], _OTHER))
        label = f"{style.mark(name)} {name}".strip()
        size = min(10, (width - 16) / (0.56 * (len(label) + len(model))))
        device_shapes = (
            svg.element(
                "rect", x=_LEFT, y=y, width=width, height=height, fill=fill, stroke="#7b8696", stroke_width=0.6
            ),
            svg.text(_LEFT + 6, y + height / 2 + 3.5, label, size),
            svg.text(_LEFT + width - 6, y + height / 2 + 3.5, model, size, svg.MUTED, text_anchor="end"),
        )
        shapes += style.linked(name, device_shapes)
    roles = [device["role"] or "device" for device in devices if not device["ru"]]
    if roles:
        others = listed(count(roles.count(role), role.replace("-", " ")) for role in dict.fromkeys(roles))
        shapes.append(svg.text(16, bottom + 18, f"Not rack-mounted: {others}", 11, svg.MUTED))
    return svg.document(WIDTH, bottom + 48, f"Rack {rack['rack']}", caption, shapes)
