import math
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from railwright.outputs.drawings.chart import Axis, Panel, Series, bars, lines


def find(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def words(svg):
    return [each.text for each in find(svg, "text")]


def points(line):
    return [tuple(map(float, point.split(","))) for point in line.get("points").split()]


def test_a_point_lies_on_the_tick_of_its_value():
    svg = lines("T", "F", Axis("size", log=10), [Panel(Axis("rate"), [Series("a", [1, 10, 100], [0, 40, 93])])])
    ticks = {each.text: each for each in find(svg, "text")}
    (first, middle, last) = points(find(svg, "polyline")[0])
    assert {"0", "20", "40", "60", "80", "100", "1", "10"} <= set(ticks)
    assert middle[0] == approx((first[0] + last[0]) / 2, abs=0.1) == float(ticks["10"].get("x"))
    assert middle[1] == approx(float(ticks["40"].get("y")) - 4, abs=0.1)


def test_series_differ_in_more_than_colour_and_a_gap_breaks_a_line():
    series = [Series("a", [1, 2, 3], [1, None, 3]), Series("b", [1, 2], [2, 2], ([1, 1], [3, 3]))]
    svg = lines("T", "F", Axis(), [Panel(Axis(), series, {"limit": 5})])
    assert [line.get("stroke-dasharray") for line in find(svg, "polyline")] == ["none", "none", "7 3"]
    assert len(points(find(svg, "polygon")[0])) == 4
    assert "limit" in words(svg)


def test_the_parts_of_a_bar_are_in_proportion_and_text_stays_text():
    svg = bars("<T>", "F", Axis(), {"<b>&": {"<x>": 1, "y": 3}, "never": {"y": math.inf}, "w" * 300: {}})
    first, second = (box for box in find(svg, "rect") if len(box))
    assert float(second.get("width")) == approx(3 * float(first.get("width")), abs=0.3)
    assert float(second.get("x")) == approx(float(first.get("x")) + float(first.get("width")), abs=0.2)
    assert {"<T>", "<b>&", "<x>", "4", "-", "w" * 43 + "…"} <= set(words(svg))


def test_an_empty_chart_says_so():
    assert "Nothing to show" in words(lines("T", "", Axis(), [Panel(Axis(), [])]))
    assert "T" in words(lines("T", "", Axis(), [])) and "T" in words(bars("T", "", Axis(), {}))


VALUES = st.sampled_from([None, math.nan, math.inf, 0, 1, 1, -3, 1e-9, 0.3, 7e14]) | st.integers(-99, 10**6)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=4), st.sampled_from([0, 2, 10]), st.sampled_from([0, 2, 10]))
def test_whatever_the_values_everything_stays_on_the_sheet(pairs, log_x, log_y):
    xs, ys = [x for x, _ in pairs], [y for _, y in pairs]
    svg = lines("T", "F", Axis(log=log_x), [Panel(Axis(log=log_y), [Series("a", xs, ys)])])
    assert all(0 <= x <= 860 and 0 <= y <= 400 for line in find(svg, "polyline") for x, y in points(line))
    svg = bars("T", "F", Axis(), {str(n): {"x": x, "y": y} for n, (x, y) in enumerate(pairs)})
    assert all(float(box.get("x", 0)) + float(box.get("width")) <= 860 for box in find(svg, "rect"))
