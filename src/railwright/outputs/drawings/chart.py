"""Line charts and stacked bar charts as SVG, drawn by matplotlib.

A value that is None or not finite is left out, and so is a value that a log axis cannot show. The same input gives the
same bytes. matplotlib is imported on the first chart, since most commands draw none.
"""

import math
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from itertools import cycle
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from railwright.core.text import printable
from railwright.outputs.drawings.svg import INK, MUTED, PALETTE, PAPER, RULE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis as PlotAxis
    from matplotlib.figure import Figure

Values = Sequence[float | None]
_WIDTH_PT, _MARGIN_PT, _LINE_PT, _POINTS_PER_INCH = 860, 16, 14, 72
_DASHES = ((), (4, 2), (1, 2), (5, 2, 1, 2), (8, 2), (2, 2))
_HATCHES = ("", "//", "\\\\", "--", "||")
"""Series differ in more than color, for grayscale print and for color-blind readers."""
_MAX_MARKERS = 40
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # Text stays text, not outlines.
    "svg.hashsalt": "railwright",  # Otherwise ids are random.
    "text.parse_math": False,  # A `$` in a name is no formula.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # matplotlib ships the first, so layouts never vary.
    "font.size": 11,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e6eaef",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "hatch.linewidth": 0.6,
}
_STYLE_LOCK = threading.Lock()
"""matplotlib's settings are global, and the explorer draws in several threads."""


def plain(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


@dataclass(frozen=True)
class Axis:
    label: str = ""
    format: Callable[[float], str] = plain
    log: int = 0
    """The base, 2 or 10. With 0 the axis is linear."""

    def plottable(self, values: Values) -> list[float]:
        """The values, with NaN (a gap in the line) in place of each that this axis cannot show."""
        lowest = 0 if self.log else -math.inf
        return [value if value is not None and lowest < value < math.inf else math.nan for value in values]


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
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Horizontal lines to compare with, by name."""


def lines(title: str, footer: str, x: Axis, panels: Sequence[Panel]) -> str:
    """A line chart whose panels are stacked on one x axis."""
    panels = panels or [Panel(Axis(), [])]
    min_height_pt = 340 if len(panels) == 1 else 170
    heights_pt = [max(min_height_pt, 18 * (len(panel.series) + len(panel.thresholds))) for panel in panels]
    with _figure(title, footer, sum(heights_pt)) as figure:
        grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights_pt)
        for axes, panel in zip(grid[:, 0], panels, strict=True):
            _draw_panel(axes, x, panel)
        bottom = grid[-1, 0]
        _scale_axis(bottom, "x", x)
        bottom.set_xlabel(_shorten(x.label, 110))
        return _to_svg(figure, title, {})


def _draw_panel(axes: "Axes", x: Axis, panel: Panel) -> None:
    legend, has_points = [], False
    for series, color, dashes in zip(panel.series, cycle(PALETTE), cycle(_DASHES)):
        xs, ys = x.plottable(series.x), panel.y.plottable(series.y)
        visible = [False, *(not math.isnan(sum(point)) for point in zip(xs, ys, strict=True)), False]
        has_points |= any(visible)
        # A long series marks only the points that no line segment reaches.
        marked = [len(xs) <= _MAX_MARKERS or not (visible[n] or visible[n + 2]) for n in range(len(xs))]
        marker = "o" if any(marked) else ""
        (line,) = axes.plot(xs, ys, color=color, dashes=dashes, marker=marker, markersize=4, markevery=marked)
        if series.name:
            legend.append((line, series.name))
        if series.band:
            low, high = map(panel.y.plottable, series.band)
            axes.fill_between(xs, low, high, color=color, alpha=0.16, linewidth=0)
    thresholds = zip(panel.thresholds, panel.y.plottable(list(panel.thresholds.values())), cycle(_DASHES[1:]))
    for name, value, dashes in sorted(thresholds, key=lambda threshold: -threshold[1]):
        if not math.isnan(value):
            legend.append((axes.axhline(value, color=MUTED, linewidth=1, dashes=dashes), name))
    if not has_points:
        axes.text(0.5, 0.5, "Nothing to show", color=MUTED, ha="center", transform=axes.transAxes)
    if not panel.y.log:
        axes.update_datalim([(0, 0)], updatex=False)
    _scale_axis(axes, "y", panel.y)
    axes.set_title(_shorten(panel.y.label, 90), loc="left", fontsize=12, fontweight="bold")
    if legend:
        handles, names = zip(*legend, strict=True)
        axes.legend(handles, [_shorten(name, 40) for name in names], loc="upper left", bbox_to_anchor=(1, 1))


def bars(title: str, footer: str, x: Axis, rows: Mapping[str, Mapping[str, float | None]]) -> str:
    """One horizontal bar per row, stacked from its parts, with the total at its end. The axis is linear."""
    drawn = [{part: value for part, value in row.items() if value and 0 < value < math.inf} for row in rows.values()]
    parts = dict.fromkeys(part for row in drawn for part in row)
    styles = dict(zip(parts, zip(cycle(PALETTE), cycle(_HATCHES)), strict=False))
    legend_rows = math.ceil(len(parts) / 3) if len(parts) > 1 else 0
    with _figure(title, footer, 66 + 28 * max(len(rows), 1) + 18 * legend_rows) as figure:
        axes, handles, tooltips = figure.subplots(), {}, dict[str, str]()
        for position, (label, row) in enumerate(zip(rows, drawn, strict=True)):
            total = 0.0
            for part, value in row.items():
                color, hatch = styles[part]
                tooltips[gid := f"part{len(tooltips)}"] = f"{label}, {part}: {x.format(value)}"
                (handles[part],) = axes.barh(
                    position, value, 0.7, total, color=color, hatch=hatch, edgecolor=PAPER, linewidth=0, gid=gid
                )
                total += value
            known = rows[label] and all(value is not None and math.isfinite(value) for value in rows[label].values())
            caption = x.format(total) if known else "-"
            axes.annotate(caption, (total, position), xytext=(6, 0), textcoords="offset points", va="center")
        longest = max((sum(row.values()) for row in drawn), default=0)
        axes.set(xlim=(0, 1.1 * longest or 1), ylim=(max(len(rows), 1) - 0.5, -0.5), xlabel=_shorten(x.label, 80))
        axes.set_yticks(range(len(rows)), [_shorten(label, 44) for label in rows], color=INK)
        axes.grid(False, axis="y")
        _scale_axis(axes, "x", Axis(x.label, x.format))
        if legend_rows:
            names = [_shorten(part, 36) for part in handles]
            axes.legend(handles.values(), names, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        return _to_svg(figure, title, tooltips)


def _scale_axis(axes: "Axes", name: str, axis: Axis) -> None:
    """Gives the plot's "x" or "y" axis its scale, ticks and number format. Call it after the data is drawn."""
    from matplotlib import ticker

    target: PlotAxis = axes.xaxis if name == "x" else axes.yaxis
    low, high = target.get_data_interval()
    if axis.log and 0 < low <= high < math.inf:
        set_scale, set_limits = (axes.set_xscale, axes.set_xlim) if name == "x" else (axes.set_yscale, axes.set_ylim)
        set_scale("log", base=axis.log)
        first, last = math.floor(math.log(low, axis.log) - 0.01), math.ceil(math.log(high, axis.log) + 0.01)
        # A narrow range would hold no labeled tick.
        if last - first <= 3:
            set_limits(float(axis.log) ** first, float(axis.log) ** last)
        target.set_major_locator(ticker.LogLocator(axis.log, numticks=9))
        target.set_minor_locator(ticker.NullLocator())
    else:
        target.set_major_locator(ticker.MaxNLocator(8 if name == "x" else "auto", steps=[1, 2, 5, 10]))
    target.set_major_formatter(lambda value, position: axis.format(float(value)) if _in_view(target, value) else "")


def _in_view(axis: "PlotAxis", value: float) -> bool:
    """matplotlib also formats ticks beyond the limits, which a format such as a duration's may not accept."""
    low, high = axis.get_view_interval()
    return bool(low <= value <= high or math.isclose(value, low) or math.isclose(value, high))


@contextmanager
def _figure(title: str, footer: str, plot_height_pt: float) -> Iterator["Figure"]:
    """A figure with its title and footer, in our style whatever the user's matplotlibrc says."""
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    footer_lines = textwrap.wrap(printable(footer), 135, max_lines=4, placeholder="…")
    footer_pt = _MARGIN_PT + _LINE_PT * len(footer_lines)
    height_pt = 40 + plot_height_pt + footer_pt
    left = _MARGIN_PT / _WIDTH_PT
    plot_area = (left, footer_pt / height_pt, 1 - 2 * left, plot_height_pt / height_pt)
    with _STYLE_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # The viewer's fonts draw the text.
        size = _WIDTH_PT / _POINTS_PER_INCH, height_pt / _POINTS_PER_INCH
        figure = Figure(size, layout=ConstrainedLayoutEngine(rect=plot_area))
        figure.text(left, 1 - 26 / height_pt, _shorten(title, 84), fontsize=16, fontweight="bold")
        figure.text(left, 10 / height_pt, "\n".join(footer_lines), color=MUTED, va="bottom")
        yield figure


def _to_svg(figure: "Figure", title: str, tooltips: Mapping[str, str]) -> str:
    """One <svg> element, which can be saved as a file or put inline in a page beside other drawings."""
    saved = StringIO()
    figure.savefig(saved, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    root = ElementTree.fromstring(saved.getvalue())
    for element in list(root.iter()):
        # HTML takes no namespace prefixes.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        # Groups' ids would repeat from chart to chart. Those of clip paths and hatches are hashes of their content.
        if element.tag == "g" and (tooltip := tooltips.get(element.attrib.pop("id", ""))):
            ElementTree.SubElement(element, "title").text = printable(tooltip)
    for definitions in root.findall("defs[style]"):
        root.remove(definitions)  # Its `*` rule would restyle the whole page.
    root.insert(0, heading := ElementTree.Element("title"))
    heading.text = printable(title)
    root.attrib = {
        "xmlns": "http://www.w3.org/2000/svg",
        "viewBox": root.attrib["viewBox"],
        **{side: root.attrib[side].removesuffix("pt") for side in ("width", "height")},
        "role": "img",
        "data-drawn-by": "railwright",
        "stroke-linejoin": "round",
    }
    return ElementTree.tostring(root, encoding="unicode")


def _shorten(text: str, max_length: int) -> str:
    text = printable(text)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
