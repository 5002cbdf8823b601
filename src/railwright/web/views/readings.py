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

col = pl.col
_MAX_HISTOGRAMS = 6
_WHEN = pl.coalesce(col("taken").dt.strftime("%Y-%m-%d %H:%M"), pl.format("reading {}", col("reading") + 1))


@dataclass(frozen=True)
class End:
    name: str
    charts: list[Markup]
    tables: list[ReportTable]
    """The charts' data, as tables."""


def ends(view_model: ViewModel, link: str) -> list[End]:
    if not view_model.health.read:
        return []
    name = pl.format("{}:{}", "device", "port")
    lanes, bins = (
        view_model.health.read[table].filter(link=link).with_columns(end=name, when=_WHEN)
        for table in ("lanes", "bins")
    )
    footer = view_model.caption
    if view_model.health.acceptance and view_model.health.acceptance.synthetic:
        footer += " · synthetic evidence"
    link_ends = []
    for end in pl.concat([lanes["end"], bins["end"]]).unique(maintain_order=True):
        charts = [
            *_lanes(view_model, end, footer, lanes.filter(end=end)),
            *_histogram(end, footer, bins.filter(end=end)),
        ]
        link_ends.append(End(end, [Markup(chart) for chart, _ in charts], [table for _, table in charts]))
    return link_ends


def _time_axis(rows: pl.DataFrame) -> tuple[Axis, pl.Expr]:
    if rows["taken"].has_nulls() or rows["taken"].n_unique() < 2:
        return Axis("Reading", _if_whole), col("reading") + 1
    start, end = rows["taken"].dt.epoch("s").sort().gather([0, -1])
    # Ticks fall on round numbers, so these count from midnight, in the unit that suits the span.
    unit_s = 86_400 if end - start > 4 * 86_400 else 3600
    midnight = datetime.fromtimestamp(start - start % 86_400, UTC)
    layout = "%b %d" if unit_s > 3600 else "%H:%M"
    axis = Axis(
        f"UTC, from {midnight:%Y-%m-%d}",
        lambda value: f"{midnight + timedelta(seconds=round(value * unit_s)):{layout}}",
    )
    return axis, (col("taken").dt.epoch("s") - midnight.timestamp()) / unit_s


def _if_whole(value: float) -> str:
    return plain(value) if value == int(value) else ""


def _scientific(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def _lanes(view_model: ViewModel, end: str, footer: str, rows: pl.DataFrame) -> Iterator[tuple[str, ReportTable]]:
    criteria = view_model.design.spec.criteria.links
    if not (rows["ber"].count() or rows["rx_dbm"].count()):
        return
    axis, x = _time_axis(rows)
    by_lane = rows.with_columns(x=x).sort("lane", "reading").partition_by("lane", as_dict=True)

    def series(column: str) -> list[Series]:
        return [
            Series(
                "whole port" if lane is None else f"lane {lane}", lane_rows["x"].to_list(), lane_rows[column].to_list()
            )
            for (lane,), lane_rows in by_lane.items()
        ]

    thresholds = {"watch": float(criteria.ber_watch), "fail": float(criteria.ber_fail)}
    panels = []
    if rows["ber"].count():
        panels.append(Panel(Axis("Pre-FEC BER", _scientific, 10), series("ber"), thresholds))
    if rows["rx_dbm"].count():
        panels.append(Panel(Axis("Received optical power, dBm"), series("rx_dbm")))
    ber_text = pl.Series([None if ber is None else f"{ber:.1e}" for ber in rows["ber"]], dtype=pl.String)
    table = rows.select(When="when", Lane="lane", BER=ber_text, **{"Received, dBm": "rx_dbm", "Sent, dBm": "tx_dbm"})
    note = " · a lane without errors has no point" if (rows["ber"] == 0).any() else ""
    yield lines(f"{end}: lanes", footer + note, axis, panels), ReportTable("Lanes", table)


def _histogram(end: str, footer: str, rows: pl.DataFrame) -> Iterator[tuple[str, ReportTable]]:
    if rows.is_empty():
        return
    rows = rows.filter(col("tool") == col("tool").last()).sort("reading", "low")
    readings = rows.partition_by("reading")
    shown = readings if len(readings) <= _MAX_HISTOGRAMS else [readings[0], *readings[1 - _MAX_HISTOGRAMS :]]
    series = [
        Series(
            reading["when"][0] if reading["recent"][0] else f"{reading['when'][0]}, since the last clear",
            reading["high"].to_list(),
            reading["codewords"].to_list(),
        )
        for reading in shown
    ]
    note = f" · {len(shown)} of {count(len(readings), 'reading')}" if len(shown) < len(readings) else ""
    axis = Axis("Symbol errors per codeword", _if_whole)
    chart = lines(
        f"{end}: FEC histogram",
        f"{footer} · counts since the reading before; an empty bin has no point{note}",
        axis,
        [Panel(Axis("Codewords", _scientific, 10), series)],
    )
    table = rows.filter(col("codewords") > 0).select(When="when", From="low", To="high", Codewords="codewords")
    yield chart, ReportTable("FEC bins that are not empty", table)
