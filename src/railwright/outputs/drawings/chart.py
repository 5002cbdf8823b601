"""Line charts and stacked bars. A value that is None or not finite is left out, and so is one that a log axis lacks."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from railwright.outputs.drawings.svg import INK, MUTED, PALETTE, PAPER, RULE, document, element, text

Values = Sequence[float | None]
_WIDTH, _MARGIN, _LETTER = 860, 16, 6.3
"""A letter of 11 points is this wide at most, on average."""
_GRID = "#e6eaef"
_DASHES = ("none", "7 3", "2 3", "9 3 2 3", "13 4", "4 4")
_MOST_DOTS = 40


def plain(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


@dataclass(frozen=True)
class Axis:
    label: str = ""
    format: Callable[[float], str] = plain
    log: int = 0
    """The base, 2 or 10. With 0 the axis is linear."""


@dataclass(frozen=True)
class Series:
    name: str
    x: Values
    y: Values
    band: tuple[Values, Values] | None = None
    """The low and the high end of a spread, at each x."""


@dataclass(frozen=True)
class Panel:
    y: Axis
    series: Sequence[Series]
    marks: Mapping[str, float] = field(default_factory=dict)
    """Horizontal lines to compare with, by name."""


class _Scale:
    def __init__(self, axis: Axis, values: Iterable[float | None], start: float, end: float, whole: bool) -> None:
        """A `whole` scale holds zero if it can, and ends on ticks."""
        self.axis, self.start, self.end = axis, start, end
        known = [self._position(value) for value in values if value is not None and self.holds(value)]
        known += [0.0] * (not known or (whole and not axis.log))
        low, high = min(known), max(known)
        if high - low <= 1e-9 * abs(high):
            low, high = (low - 1, high + 1) if axis.log else (min(0.0, 2 * low), max(0.0, 2 * high) if high else 1.0)
        rough = max((high - low) / (5 if whole else 8), 1e-300)
        power = 10.0 ** math.floor(math.log10(rough))
        step = math.ceil(rough) if axis.log else next(n * power for n in (1, 2, 5, 10, 20) if n * power >= rough)
        if whole or (axis.log and high - low < 2):
            low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        self.low, self.high = low, max(high, low + 1e-300)
        steps = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        self.ticks = [float(axis.log) ** (n * step) if axis.log else n * step for n in steps]

    def holds(self, value: float | None) -> bool:
        return value is not None and math.isfinite(value) and (value > 0 or not self.axis.log)

    def _position(self, value: float) -> float:
        return math.log(value, self.axis.log) if self.axis.log else float(value)

    def __call__(self, value: float) -> float:
        return self.start + (self._position(value) - self.low) / (self.high - self.low) * (self.end - self.start)


def lines(title: str, foot: str, x: Axis, panels: Sequence[Panel]) -> str:
    """The panels stand above each other, on one x axis."""
    left, right, height = 84, _WIDTH - 40, 300 if len(panels) == 1 else 130
    across = _Scale(x, (v for panel in panels for series in panel.series for v in series.x), left, right, False)
    shapes, top = [], 40.0
    for panel in panels:
        shapes.append(text(_MARGIN, top + 12, _cut(panel.y.label, 120), 12, font_weight=600))
        keys = [(series.name, _line_key(n)) for n, series in enumerate(panel.series) if series.name]
        top = _legend(shapes, keys, top + 12, _MARGIN + min(len(panel.y.label), 120) * 7.2 + 24) + 16
        shapes += _panel(panel, across, top, top + height)
        top += height + 12
    shapes += [text(across(tick), top + 5, x.format(tick), 11, MUTED, text_anchor="middle") for tick in across.ticks]
    shapes.append(text((left + right) / 2, top + 24, _cut(x.label, 110), 12, text_anchor="middle"))
    return _sheet(title, foot, shapes, top + 32)


def _panel(panel: Panel, across: _Scale, top: float, bottom: float) -> list[str]:
    values = [v for series in panel.series for part in (series.y, *(series.band or ())) for v in part]
    up = _Scale(panel.y, [*values, *panel.marks.values()], bottom, top, True)
    shapes = [_rule(across(tick), top, across(tick), bottom, _GRID) for tick in across.ticks]
    for tick in up.ticks:
        shapes.append(_rule(across.start, up(tick), across.end, up(tick), _GRID))
        shapes.append(text(across.start - 6, up(tick) + 4, panel.y.format(tick), 11, MUTED, text_anchor="end"))
    shapes.append(_rule(across.start, bottom, across.end, bottom, RULE))

    def runs(xs: Values, ys: Values) -> list[list[tuple[float, float]]]:
        """A missing value breaks the line."""
        found: list[list[tuple[float, float]]] = [[]]
        for x, y in zip(xs, ys, strict=True):
            if x is not None and y is not None and across.holds(x) and up.holds(y):
                found[-1].append((across(x), up(y)))
            else:
                found.append([])
        return [run for run in found if run]

    for n, series in enumerate(panel.series):
        colour = PALETTE[n % len(PALETTE)]
        if series.band:
            low, high = ([point for run in runs(series.x, edge) for point in run] for edge in series.band)
            shapes.append(element("polygon", points=_points(low + high[::-1]), fill=colour, fill_opacity="0.16"))
        for run in runs(series.x, series.y):
            shapes.append(element("polyline", points=_points(run), **_stroke(n)))
            if len(series.x) <= _MOST_DOTS or len(run) == 1:
                shapes += [element("circle", cx=x, cy=y, r=2.6, fill=colour) for x, y in run]
    end, above = across.end - 4, -math.inf
    for y, name in sorted((up(value), name) for name, value in panel.marks.items() if up.holds(value)):
        # The names of marks that lie close stand side by side.
        end = end if y - above < 13 else across.end - 4
        shapes.append(_rule(across.start, y, across.end, y, MUTED, stroke_dasharray="3 3"))
        shapes.append(text(end, y - 4, _cut(name, 50), 11, MUTED, text_anchor="end"))
        end, above = end - min(len(name), 50) * _LETTER - 10, y
    if not any(up.holds(value) for value in values):
        shapes.append(text(_WIDTH / 2, (top + bottom) / 2, "Nothing to show", 12, MUTED, text_anchor="middle"))
    return shapes


def bars(title: str, foot: str, x: Axis, rows: Mapping[str, Mapping[str, float | None]]) -> str:
    """A bar for each row, made of its parts, with the total at its end. The axis is linear."""
    kept = {
        label: {part: value for part, value in parts.items() if value and math.isfinite(value) and value > 0}
        for label, parts in rows.items()
    }
    order = {name: n for n, name in enumerate(dict.fromkeys(part for parts in kept.values() for part in parts))}
    left = _MARGIN + 8 + min(max(map(len, rows), default=0), 44) * _LETTER
    totals = {label: sum(parts.values()) for label, parts in kept.items()}
    across = _Scale(Axis(x.label, x.format), totals.values(), left, _WIDTH - 96, True)
    shapes = [element("defs", "".join(_hatch(n) for n in order.values()))]
    keys = [(name, _bar_key(n)) for name, n in order.items()]
    top = _legend(shapes, keys, 52, _MARGIN) + 12 if len(order) > 1 else 44
    bottom = top + 28 * max(len(rows), 1) + 4
    for tick in across.ticks:
        shapes.append(_rule(across(tick), top, across(tick), bottom, _GRID if tick else RULE))
        shapes.append(text(across(tick), bottom + 15, x.format(tick), 11, MUTED, text_anchor="middle"))
    for row, (label, parts) in enumerate(kept.items()):
        y, done = top + 6 + 28 * row, 0.0
        shapes.append(text(left - 8, y + 14, _cut(label, 44), 11, text_anchor="end"))
        for name, value in parts.items():
            tip = element("title", escape(f"{label}, {name}: {x.format(value)}"))
            shapes.append(_box(across(done), y, across(done + value) - across(done), 20, order[name], tip))
            done += value
        known = bool(rows[label]) and all(value is not None and math.isfinite(value) for value in rows[label].values())
        shapes.append(text(across(done) + 6, y + 14, x.format(done) if known else "-", 11))
    shapes.append(text((left + across.end) / 2, bottom + 34, _cut(x.label, 80), 12, text_anchor="middle"))
    return _sheet(title, foot, shapes, bottom + 42)


def _sheet(title: str, foot: str, shapes: list[str], bottom: float) -> str:
    *first, last = textwrap.wrap(foot, 140, max_lines=4, placeholder="…") or [""]
    shapes += [text(_MARGIN, bottom + 16 + 14 * n, line, 11, MUTED) for n, line in enumerate(first)]
    return document(_WIDTH, round(bottom + 28 + 14 * len(first)), _cut(title, 92), last, shapes)


def _legend(shapes: list[str], keys: list[tuple[str, Callable[[float, float], str]]], y: float, x: float) -> float:
    """Returns the baseline of its last row."""
    for name, key in keys:
        width = 44 + min(len(name), 60) * _LETTER
        if x + width > _WIDTH:
            x, y = _MARGIN, y + 17
        shapes += [key(x, y), text(x + 30, y, _cut(name, 60), 11)]
        x += width
    return y


def _stroke(n: int) -> dict[str, str]:
    colour, dashes = PALETTE[n % len(PALETTE)], _DASHES[n % len(_DASHES)]
    return {"fill": "none", "stroke": colour, "stroke_width": "1.8", "stroke_dasharray": dashes}


def _line_key(n: int) -> Callable[[float, float], str]:
    return lambda x, y: element("line", x1=x, y1=y - 4, x2=x + 25, y2=y - 4, **_stroke(n))


def _bar_key(n: int) -> Callable[[float, float], str]:
    return lambda x, y: _box(x, y - 10, 25, 12, n)


def _hatch(n: int) -> str:
    """Parts differ in grey print too. One number always has one pattern, so that charts can share a page."""
    stripe = element("rect", width=1.2, height=6, fill=PAPER, fill_opacity="0.6") if n % 5 else ""
    fill = element("rect", width=6, height=6, fill=PALETTE[n % len(PALETTE)]) + stripe
    turn = f"rotate({(0, 45, 135, 90, 0)[n % 5]})"
    return element(
        "pattern", fill, id=f"part{n}", width=6, height=6, patternUnits="userSpaceOnUse", patternTransform=turn
    )


def _box(x: float, y: float, width: float, height: float, n: int, tip: str = "") -> str:
    return element("rect", tip, x=x, y=y, width=width, height=height, fill=f"url(#part{n})")


def _rule(x1: float, y1: float, x2: float, y2: float, colour: str = INK, **attributes: str) -> str:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **attributes)


def _points(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _cut(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "…"
