"""Lanes that are getting worse: along a straight line through their readings, or in one step."""

import math
from collections.abc import Sequence
from itertools import groupby
from statistics import median

import polars as pl

from railwright.model.design.tables import look_up
from railwright.operate.history import StoredReading, steps
from railwright.operate.history.steps import SIGMAS, Measure

LANE = ("link", "device", "port", "lane")
LEAST_READINGS = 3
_SHORTEST_SPAN = 5
"""The fewest readings for a line through the latest ones. With fewer, one spike at the end fits a line."""
_FLOOR_BER = 1e-12
"""Below this BER a reading holds too few errors to say anything."""
_LEAST_FIT = 0.6
"""The least R² of a trend. A single spike, or noise, fits no line this well."""
_LEAST_DECADES, _LEAST_DROP_DB = 1, 1
_DARK_DBM = -40
_READINGS_FOR_OWN_NOISE = 10
"""With fewer readings, a lane's moves along a line cannot be told from its noise."""
_STEP_SHARE = 0.6
"""The share of a line's rise that makes a step. One step gives two thirds or more, a steady rise half or less."""
c = pl.col


def lanes_of(reading: StoredReading) -> pl.DataFrame:
    """A reading's lanes, with their transceiver's `serial`. A port without per-lane figures has one row and no lane."""
    lanes, ports = (reading.store.table(name) for name in ("lanes", "ports"))
    whole_ports = (
        ports.drop_nulls("ber").join(lanes.drop_nulls("ber"), on=LANE[:3], how="anti").select(*LANE[:3], "taken", "ber")
    )
    rows = pl.concat([lanes.select(*LANE, "taken", "ber", "rx_dbm"), whole_ports], how="diagonal")
    return look_up(rows, ports.select(*LANE[:3], "serial"), LANE[:3])


def trends(readings: Sequence[StoredReading], ber_fail: float, ber_growth: float, light_drop_db: float) -> pl.DataFrame:
    """Each lane's trend since its transceiver was last swapped. Only sums are kept, so any number of readings fits.

    A long quiet past would flatten the line, so it is also drawn through the last 5, 10, 20, ... readings alone.
    The shortest that shows a lane getting worse gives its pace.
    """
    ber = Measure("decades", _LEAST_DECADES, math.log10(ber_growth), math.log10(_FLOOR_BER))
    power = Measure("loss_db", _LEAST_DROP_DB, light_drop_db)
    totals, spans, noise = _summed(readings, (ber, power))
    for measure in (ber, power):
        totals = steps.with_earliest_steps(totals, measure)
        own_noise = steps.lane_noise(measure)
        long_enough = pl.when(measure.readings >= _READINGS_FOR_OWN_NOISE).then(own_noise)
        totals = totals.with_columns(
            measure.named(
                step_noise=pl.max_horizontal(own_noise, noise[measure]),
                line_noise=pl.max_horizontal(long_enough, noise[measure]),
            )
        )
    lanes = _of_latest_transceiver(totals).with_columns(_line(ber) + _line(power))
    for measure in (ber, power):
        lanes = _with_change(lanes, spans, measure)
    rising, pace = ber.column("worse"), ber.column("slope")
    middle = (readings[0].taken - readings[-1].taken).total_seconds() / 86_400 / 2
    return lanes.select(
        *LANE,
        "ber",
        "rx_dbm",
        days=pl.when(rising).then(ber.column("days")).otherwise(power.column("days")),
        readings=pl.when(rising).then(ber.column("readings")).otherwise(power.column("readings")).cast(pl.Int64),
        ber_decades_per_day=pace,
        rx_db_per_day=-power.column("slope"),
        rising=rising,
        fading=power.column("worse"),
        past_limit=(c("ber") > ber_fail).fill_null(False),
        days_to_limit=pl.when(c("ber") > ber_fail)
        .then(0.0)
        .when(rising & ~ber.column("stepped"))
        .then((ber_fail / c("ber").clip(_FLOOR_BER)).log10() / pace),
        ber_before_step=pl.when(ber.column("stepped")).then((10 ** ber.column("before")).round_sig_figs(6)),
        rx_dbm_before_step=pl.when(power.column("stepped")).then(-power.column("before")),
        ber_since=ber.column("since").cast(pl.Int64),
        light_since=power.column("since").cast(pl.Int64),
        light_days=power.column("days"),
        light_readings=power.column("readings").cast(pl.Int64),
        ber_readings=ber.readings,
        was_past_limit=(c("worst_ber") > ber_fail).fill_null(False),
        silent=c("last") < middle,
    )


def latest_verdicts(readings: Sequence[StoredReading]) -> pl.DataFrame:
    """For each link that was judged: whether it `failed` when it last was, when that was, and if it `ever_failed`."""
    verdicts = pl.DataFrame()
    for reading in readings:
        judged = reading.store.table("links").drop_nulls("failed")
        judged = judged.select("link", "failed", ever_failed="failed", judged=pl.lit(f"{reading.taken:%F %R}"))
        both = pl.concat([verdicts, judged], how="diagonal")
        verdicts = both.group_by("link").agg(c("failed", "judged").last(), c("ever_failed").any())
    return verdicts


def _summed(
    readings: Sequence[StoredReading], measures: tuple[Measure, Measure]
) -> tuple[pl.DataFrame, list[pl.DataFrame], dict[Measure, float]]:
    """Each lane's sums and steps; the lines through the latest readings that rise; and the cluster's noise."""
    (ber, power), newest, totals, spans, next_span = measures, readings[-1].taken, None, [], _SHORTEST_SPAN
    noises: dict[Measure, list[float]] = {measure: [] for measure in measures}
    x = (c("taken") - newest).dt.total_seconds() / 86_400
    values = {ber.name: c("ber").clip(_FLOOR_BER).log10(), power.name: -c("rx_dbm").clip(_DARK_DBM)}
    for number, (_, same_time) in enumerate(groupby(reversed(readings), lambda reading: reading.taken), 1):
        # A reading that was added again after a retry is still one point.
        rows = pl.concat(map(lanes_of, same_time)).unique(LANE, keep="first", maintain_order=True)
        rows = rows.with_columns(x=x, **values).select(
            *LANE,
            c("serial").fill_null(""),
            "ber",
            "rx_dbm",
            *values,
            *(column for measure in measures for column in (*_terms(measure.name), *measure.blank_state())),
            worst_ber="ber",
            first="x",
            last="x",
        )
        both = rows if totals is None else pl.concat([totals.drop(*values), rows], how="diagonal")
        totals = both.group_by(*LANE, "serial", maintain_order=True).agg(
            c("ber", "rx_dbm").drop_nulls().first(),
            c(*values).last(),
            c("^.*:.*$").sum(),
            c("^.*/.*$").first(),
            c("first").min(),
            c("last", "worst_ber").max(),
        )
        for measure in measures:
            if (noise := steps.cluster_noise(totals, measure)) is not None:
                noises[measure].append(noise)
            totals = steps.with_older_reading(totals, measure)
        if number == next_span:
            lines = _of_latest_transceiver(totals).select(*LANE, *_line(ber), *_line(power))
            spans.append(lines.filter(pl.any_horizontal(map(_rises, measures))))
            next_span *= 2
    assert totals is not None
    return totals, spans, {measure: median(noise or [0.0]) for measure, noise in noises.items()}


def _of_latest_transceiver(totals: pl.DataFrame) -> pl.DataFrame:
    return totals.filter(c("last") == c("last").max().over(LANE))


def _with_change(lanes: pl.DataFrame, spans: Sequence[pl.DataFrame], measure: Measure) -> pl.DataFrame:
    """Adds whether a lane is `worse`, and if it `stepped`. The shortest line that rises replaces the whole one."""
    line = [column.meta.output_name() for column in _line(measure)]
    long_enough = (span.filter(measure.column("readings") >= _SHORTEST_SPAN) for span in spans)
    lines = pl.concat(table.select(*LANE, *line) for table in (*long_enough, lanes))
    noise = lanes.select(*LANE, measure.column("line_noise"))
    lines = lines.join(noise, on=LANE, nulls_equal=True, maintain_order="left")
    stands_out = measure.column("strength") >= SIGMAS * measure.column("line_noise")
    lines = lines.with_columns(measure.named(on_line=(_rises(measure) & stands_out).fill_null(False)))
    on_line = measure.column("on_line")
    chosen = pl.concat([lines.filter(on_line), lines.tail(lanes.height)]).unique(LANE, keep="first")
    lanes = lanes.drop(line).join(
        chosen.select(*LANE, *line, on_line), on=LANE, nulls_equal=True, maintain_order="left"
    )
    gap, rise = measure.column("gap"), measure.column("slope") * measure.column("days")
    stepped = (gap >= SIGMAS * measure.column("step_noise")) & (~on_line | (gap >= _STEP_SHARE * rise))
    return lanes.with_columns(measure.named(stepped=stepped.fill_null(False), worse=on_line | stepped.fill_null(False)))


def _rises(measure: Measure) -> pl.Expr:
    rise = measure.column("slope") * measure.column("days")
    return (rise >= measure.lasting) & (measure.column("fit") >= _LEAST_FIT)


def _terms(name: str) -> list[pl.Expr]:
    x, y = c("x"), c(name)
    terms = {"n": pl.lit(1.0), "x": x, "y": y, "xx": x * x, "xy": x * y, "yy": y * y}
    return [pl.when(y.is_not_null()).then(term).otherwise(0.0).alias(f"{name}:{key}") for key, term in terms.items()]


def _line(measure: Measure) -> list[pl.Expr]:
    """The `slope` a day, its R² as `fit`, and its `strength`: how many standard errors it is, if the noise is 1."""
    n, x, y, xx, xy, yy = (c(f"{measure.name}:{key}") for key in ("n", "x", "y", "xx", "xy", "yy"))
    spread, covariance, scatter = n * xx - x * x, n * xy - x * y, n * yy - y * y
    enough = (n >= LEAST_READINGS) & (spread > 0)
    slope = pl.when(enough).then(covariance / spread)
    return measure.named(
        slope=slope,
        fit=pl.when(enough & (scatter > 1e-9)).then(covariance * covariance / spread / scatter),
        strength=slope * (spread / n).sqrt(),
        days=c("last") - c("first"),
        readings=n,
    )
