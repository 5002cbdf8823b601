"""One link's lanes and FEC histogram over time, at each end."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl
from markupsafe import Markup

from railwright.core.text import count
from railwright.outputs.drawings.chart import Axis, Panel, Series, lines, plain
from railwright.outputs.reports.report_tables import ReportTable
from railwright.web.view_model import ViewModel

c = pl.col
_MOST_HISTOGRAMS = 6
_WHEN = pl.coalesce(c("taken").dt.strftime("%Y-%m-%d %H:%M"), pl.format("reading {}", c("reading") + 1))


@dataclass(frozen=True)
class End:
    name: str
    charts: list[Markup]
    exhibits: list[ReportTable]
    """The same figures, to read."""


def ends(atlas: ViewModel, link: str) -> list[End]:
    if not atlas.health.read:
        return []
    name = pl.format("{}:{}", "device", "port")
    lanes, bins = (
        atlas.health.read[table].filter(link=link).with_columns(end=name, when=_WHEN) for table in ("lanes", "bins")
    )
    foot = atlas.caption + " · synthetic evidence" * bool(atlas.health.judged and atlas.health.judged.synthetic)
    found = []
    for end in pl.concat([lanes["end"], bins["end"]]).unique(maintain_order=True):
        both = [*_lanes(atlas, end, foot, lanes.filter(end=end)), *_histogram(end, foot, bins.filter(end=end))]
        found.append(End(end, [Markup(chart) for chart, _ in both], [exhibit for _, exhibit in both]))
    return found


def _time(rows: pl.DataFrame) -> tuple[Axis, pl.Expr]:
    if rows["taken"].has_nulls() or rows["taken"].n_unique() < 2:
        return Axis("Reading", _if_whole), c("reading") + 1
    start, end = rows["taken"].dt.epoch("s").sort().gather([0, -1])
    # Ticks fall on round numbers, so these count from midnight, in the unit that suits the span.
    unit_s = 86_400 if end - start > 4 * 86_400 else 3600
    midnight = datetime.fromtimestamp(start - start % 86_400, UTC)
    layout = "%b %d" if unit_s > 3600 else "%H:%M"
    axis = Axis(
        f"UTC, from {midnight:%Y-%m-%d}",
        lambda value: f"{midnight + timedelta(seconds=round(value * unit_s)):{layout}}",
    )
    return axis, (c("taken").dt.epoch("s") - midnight.timestamp()) / unit_s


def _if_whole(value: float) -> str:
    return plain(value) if value == int(value) else ""


def _power(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def _lanes(atlas: ViewModel, end: str, foot: str, rows: pl.DataFrame) -> Iterator[tuple[str, ReportTable]]:
    criteria = atlas.design.spec.criteria.links
    if not (rows["ber"].count() or rows["rx_dbm"].count()):
        return
    axis, x = _time(rows)
    by_lane = rows.with_columns(x=x).sort("lane", "reading").partition_by("lane", as_dict=True)

    def series(column: str) -> list[Series]:
        return [
            Series("whole port" if lane is None else f"lane {lane}", one["x"].to_list(), one[column].to_list())
            for (lane,), one in by_lane.items()
        ]

    marks = {"watch": float(criteria.ber_watch), "fail": float(criteria.ber_fail)}
    panels = [Panel(Axis("Pre-FEC BER", _power, 10), series("ber"), marks)] * bool(rows["ber"].count())
    panels += [Panel(Axis("Received light, dBm"), series("rx_dbm"))] * bool(rows["rx_dbm"].count())
    spelled = pl.Series([None if ber is None else f"{ber:.1e}" for ber in rows["ber"]], dtype=pl.String)
    table = rows.select(When="when", Lane="lane", BER=spelled, **{"Received, dBm": "rx_dbm", "Sent, dBm": "tx_dbm"})
    note = " · a lane without errors has no point" * bool((rows["ber"] == 0).any())
    yield lines(f"{end}: lanes", foot + note, axis, panels), ReportTable("Lanes", table)


def _histogram(end: str, foot: str, rows: pl.DataFrame) -> Iterator[tuple[str, ReportTable]]:
    if rows.is_empty():
        return
    rows = rows.filter(c("tool") == c("tool").last()).sort("reading", "low")
    readings = rows.partition_by("reading")
    shown = readings if len(readings) <= _MOST_HISTOGRAMS else [readings[0], *readings[1 - _MOST_HISTOGRAMS :]]
    series = [
        Series(
            one["when"][0] + ", since the clear" * (not one["recent"][0]),
            one["high"].to_list(),
            one["codewords"].to_list(),
        )
        for one in shown
    ]
    note = f" · {len(shown)} of {count(len(readings), 'reading')}" * (len(shown) < len(readings))
    axis = Axis("Bad symbols in a codeword", _if_whole)
    chart = lines(
        f"{end}: FEC histogram",
        f"{foot} · counts since the reading before; an empty bin has no point{note}",
        axis,
        [Panel(Axis("Codewords", _power, 10), series)],
    )
    table = rows.filter(c("codewords") > 0).select(When="when", From="low", To="high", Codewords="codewords")
    yield chart, ReportTable("FEC bins that are not empty", table)
