import math
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from railwright.outputs.drawings.chart import Axis, Panel, Series, bars, lines
from railwright.outputs.drawings.svg import PALETTE, is_ours

SVG = "{http://www.w3.org/2000/svg}"
ONE_LINE = "T", "F", Axis("size", log=10), [Panel(Axis("rate"), [Series("a", [1, 10, 100], [0, 40, 93])])]


def find(svg, tag):
    return list(ElementTree.fromstring(svg).iter(SVG + tag))


def words(svg):
    return [text.text for text in find(svg, "text")]


def points(path):
    return [(float(x), float(y)) for x, y in re.findall(r"[ML] (\S+) (\S+)", path.get("d", ""))]


def plotted(svg, style):
    """The paths inside the plot area whose style has this text."""
    return [path for path in find(svg, "path") if path.get("clip-path") and style in path.get("style")]


def test_a_point_lies_on_the_tick_of_its_value():
    svg = lines(*ONE_LINE)
    ticks = {text.text: text for text in find(svg, "text")}
    first, middle, last = points(plotted(svg, f"stroke: {PALETTE[0]}")[0])
    assert {"0", "20", "40", "60", "80", "100", "1", "10"} <= set(ticks)
    assert middle[0] == approx((first[0] + last[0]) / 2) == float(ticks["10"].get("x"))
    assert middle[1] == approx(float(ticks["40"].get("y")) - 4, abs=1)  # A label's y is its baseline.


def test_series_differ_in_more_than_color_and_a_gap_breaks_a_line():
    series = [Series("a", [1, 2, 3, 4, 5], [1, 1, None, 3, 3]), Series("_b", [1, 2], [2, 2], ([1, 1], [3, 3]))]
    svg = lines("T", "F", Axis(), [Panel(Axis(), series, {"limit": 5})])
    (solid,), (dashed,) = (plotted(svg, f"stroke: {color}") for color in PALETTE[:2])
    assert ["dasharray" in line.get("style") for line in (solid, dashed)] == [False, True]
    assert solid.get("d").count("M") == 2
    assert f"fill: {PALETTE[1]}; fill-opacity: 0.16" in svg
    assert {"a", "_b", "limit"} <= set(words(svg))


def test_the_parts_of_a_bar_are_in_proportion_and_text_stays_text():
    rows = {"<b>&": {"<x>": 1, "$y^2$": 3}, "never\0 机架": {"$y^2$": math.inf}, "w" * 300: {}}
    svg = bars("<T>", "F", Axis(), rows)
    parts = {group.findtext(SVG + "title"): group.find(SVG + "path") for group in find(svg, "g")}
    first, second = (sorted({x for x, _ in points(parts[tip])}) for tip in ("<b>&, <x>: 1", "<b>&, $y^2$: 3"))
    assert second == approx([first[1], first[1] + 3 * (first[1] - first[0])])
    assert {"<T>", "<b>&", "<x>", "$y^2$", "never\\x00 机架", "4", "-", "w" * 43 + "…"} <= set(words(svg))


def test_a_legend_stands_between_the_title_and_the_bars():
    svg = bars("T", "F", Axis(), {"row": {f"part {n}": 1 for n in range(7)}})
    y = {text.text: float(text.get("y", 0)) for text in find(svg, "text")}
    assert all(y["T"] + 12 < y[f"part {n}"] < y["row"] - 12 for n in range(7))


def test_an_empty_chart_says_so():
    assert "Nothing to show" in words(lines("T", "", Axis(), [Panel(Axis(), [])]))
    assert "T" in words(lines("T", "", Axis(), [])) and "T" in words(bars("T", "", Axis(), {}))


def test_the_same_input_gives_the_same_bytes_in_any_process_and_with_any_settings():
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "lines.linewidth": 9}):
        svg = bars("T", "F", Axis(), {"a": {"x": 1, "y": 2}})
    code = "from railwright.outputs.drawings.chart import *; print(bars('T', 'F', Axis(), {'a': {'x': 1, 'y': 2}}))"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8") == svg + "\n"


def test_a_chart_can_stand_inline_and_is_known_as_ours(tmp_path):
    svg = lines(*ONE_LINE)
    assert svg.startswith("<svg ")
    assert not re.search(r"<style|<script|<g id|xlink|href=\"[^#]", svg)
    (tmp_path / "plot.svg").write_text(svg, encoding="utf-8")
    assert is_ours(tmp_path / "plot.svg")


def test_matplotlib_and_scipy_are_imported_only_when_used():
    code = "import sys, railwright.web.views, railwright.outputs.reports.review_page; print(*sys.modules)"
    assert not {"matplotlib", "scipy"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


VALUES = st.sampled_from([None, math.nan, math.inf, 0, 1, 1, -3, 1e-9, 0.3, 7e14]) | st.integers(-99, 10**6)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=4), st.sampled_from([0, 2, 10]), st.sampled_from([0, 2, 10]))
def test_whatever_the_values_everything_stays_on_the_sheet(pairs, log_x, log_y):
    xs, ys = [x for x, _ in pairs], [y for _, y in pairs]
    line_chart = lines("T", "F", Axis(log=log_x), [Panel(Axis(log=log_y), [Series("a", xs, ys)])])
    bar_chart = bars("T", "F", Axis(), {str(n): {"x": x, "y": y} for n, (x, y) in enumerate(pairs)})
    for svg in (line_chart, bar_chart):
        assert all(0 <= x <= 860 and 0 <= y <= 410 for path in plotted(svg, "") for x, y in points(path))
