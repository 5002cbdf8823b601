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


def with_windows(index: DesignIndex, evidence: Evidence, steps: pl.DataFrame, series: Sequence[str]) -> pl.DataFrame:
    """Adds to each reading of a series of counters whether it is `covered`, and whether it is `counted`.

    `steps` is sorted by `series` and reading. Each row has its time `taken`, the `host` and the `fabric` whose loads
    concern it, the `elapsed_s` since the reading before, whether the counters `restarted` meanwhile, and their `age_s`
    if they did.

    A whole window is one in which the counters ran unbroken through `criteria.evidence.min_window` and through the
    last load test. What was counted before the last whole window is cleared, and all else is counted. A reading is
    covered if it ends an unbroken `min_window`, and a whole window has ended since the last load test.
    """
    min_window_s = float(index.criteria.evidence.min_window) * 60
    load_key = ["host", "fabric", "taken"]
    times = steps.select(load_key).unique().join(load_tests(index, evidence), ["host", "fabric"], nulls_equal=True)
    ended = (c("load_end") - c("taken")).dt.total_seconds() <= SLACK_S
    loads = times.group_by(load_key).agg(load_start=c("load_start").filter(ended).max(), load_to_come=~ended.all())
    steps = steps.join(loads, load_key, "left", nulls_equal=True, maintain_order="left")
    needed_s = pl.max_horizontal(min_window_s, (c("taken") - c("load_start")).dt.total_seconds())

    # The series lie one after another, so a running sum and a forward fill need no groups.
    first = pl.any_horizontal(c(key).ne_missing(c(key).shift()) for key in series) | (pl.int_range(pl.len()) == 0)
    broken = first | c("restarted") | c("elapsed_s").is_null()
    age_s = pl.when(first | c("restarted")).then("age_s").fill_null(0)
    steps = steps.with_columns(series=first.cum_sum(), at_s=pl.coalesce("elapsed_s", age_s).cast(pl.Float64).cum_sum())
    steps = steps.with_columns(unbroken_s=c("at_s") - pl.when(broken).then(c("at_s") - age_s).forward_fill())
    load_to_come = c("load_to_come").fill_null(False)
    before_all_loads = load_to_come & c("load_start").is_null()
    steps = steps.with_columns(whole=(c("unbroken_s") >= needed_s - SLACK_S) & ~before_all_loads)
    new_load = first | c("load_start").ne_missing(c("load_start").shift())
    load_was_seen = pl.when(c("whole") | new_load).then("whole").forward_fill()
    cleared_until_s = pl.when("whole").then(c("at_s") - needed_s + SLACK_S).max().over("series")
    return steps.with_columns(
        covered=load_was_seen & ~load_to_come & (c("unbroken_s") >= min_window_s - SLACK_S),
        counted=(c("at_s") > cleared_until_s).fill_null(True),
    ).drop("series", "at_s", "unbroken_s", "whole", "load_start", "load_to_come")


def short_window(index: DesignIndex, unit: str, items: tuple[str, ...]) -> Fault:
    """The finding about items whose counters have not run for long enough."""
    minutes = number(float(index.criteria.evidence.min_window))
    message = (
        f"The counters of {count(len(items), unit)} do not cover {minutes} minutes and the last load test without a "
        f"reset: {listed(items, most=3)}."
    )
    fix = (
        f"Take one reading before the load and one after it, at least {minutes} minutes apart and each with its time. "
        "Clear no counter in between."
    )
    return Fault("short-window", "unknown", message, fix, subjects=items, topic=unit)
