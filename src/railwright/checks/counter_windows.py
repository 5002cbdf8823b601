"""The rule that counters must have run for long enough, without a reset, and throughout the load test."""

from collections.abc import Sequence

import polars as pl

from railwright.checks.load_tests import load_tests
from railwright.checks.results import Fault
from railwright.core.text import count, listed, number
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence

c = pl.col
SLACK_S = 90
"""Devices are not read at the same second of each reading, and some clocks count whole minutes."""
WINDOW_COLUMNS = ("covered", "counted")


def with_windows(site: DesignIndex, evidence: Evidence, steps: pl.DataFrame, series: Sequence[str]) -> pl.DataFrame:
    """Adds to each reading of a series of counters whether it is `covered`, and whether it is `counted`.

    `steps` is sorted by `series` and reading. Each row has its time `taken`, the `host` whose loads concern it, the
    `elapsed_s` since the reading before, whether the counters `restarted` meanwhile, and their `age_s` if they did.

    A reading is covered if the counters ran unbroken through `criteria.evidence.min_window` before it, and through the
    last load test. What was counted before the last covered window is cleared; all else is counted.
    """
    steps = steps.with_row_index("step")
    min_window_s = float(site.criteria.evidence.min_window) * 60
    needed_s = pl.lit(min_window_s)
    if (loads := load_tests(site, evidence)).height:
        # The latest load that had ended by then. If all came later, nothing covers them.
        times = steps.select("host", "taken").unique().join(loads, "host", nulls_equal=True)
        ended = (c("load_end") - c("taken")).dt.total_seconds() <= SLACK_S
        since_load_s = (c("taken") - c("load_start")).dt.total_seconds().filter(ended).min().cast(pl.Float64)
        times = times.group_by("host", "taken").agg(since_load_s=since_load_s.fill_null(float("inf")))
        steps = steps.join(times, ["host", "taken"], "left", nulls_equal=True, maintain_order="left")
        needed_s = pl.max_horizontal(min_window_s, "since_load_s")

    # The series lie one after another, so a running sum and a forward fill need no groups.
    first = pl.any_horizontal(c(key).ne_missing(c(key).shift()) for key in series) | (c("step") == 0)
    broken = first | c("restarted") | c("elapsed_s").is_null()
    age_s = pl.when(first | c("restarted")).then("age_s").fill_null(0)
    steps = steps.with_columns(series=first.cum_sum(), at_s=pl.coalesce("elapsed_s", age_s).cast(pl.Float64).cum_sum())
    unbroken_s = c("at_s") - pl.when(broken).then(c("at_s") - age_s).forward_fill()
    steps = steps.with_columns(covered=unbroken_s >= needed_s - SLACK_S, start_s=c("at_s") - needed_s + SLACK_S)
    cleared_until_s = pl.when("covered").then("start_s").max().over("series")
    steps = steps.with_columns(counted=(c("at_s") > cleared_until_s).fill_null(True))
    return steps.drop("step", "series", "at_s", "start_s", "since_load_s", strict=False)


def short_window(site: DesignIndex, unit: str, items: tuple[str, ...]) -> Fault:
    """The finding about items whose counters have not run for long enough."""
    minutes = number(float(site.criteria.evidence.min_window))
    message = (
        f"The counters of {count(len(items), unit)} do not cover {minutes} minutes and the last load test without a "
        f"reset: {listed(items, most=3)}."
    )
    fix = (
        f"Take one reading before the load and one after it, at least {minutes} minutes apart and each with its time. "
        "Clear no counter in between."
    )
    return Fault("short-window", "unknown", message, fix, subjects=items, topic=unit)
