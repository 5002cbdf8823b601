"""Checks the growth of every GPU's NVLink error counters between readings."""

from collections.abc import Iterator

import polars as pl

from railwright.checks.counter_windows import WINDOW_COLUMNS, short_window, with_windows
from railwright.checks.hosts.fleet import Fleet
from railwright.checks.nvlink.links import LINKS
from railwright.checks.results import MOST_LINES, Fault, Result, verdicts
from railwright.core.text import count, listed
from railwright.model.design.tables import look_up
from railwright.model.observations.nvlink import NVLINK_ERRORS

c = pl.col
_CHECK = "NVLink errors"
_GPU, _LINK = ("device", "gpu"), ("device", "gpu", "link")
_HARMFUL = ("errors", "recoveries")
_COUNTERS = (*_HARMFUL, "retries")


def judge(fleet: Fleet) -> Result:
    """Errors from bring-up prove nothing, so two readings are needed. A counter that fell was reset."""
    limit, rows = fleet.index.criteria.hosts.nvlink_errors, _steps(fleet)
    new_errors = pl.sum_horizontal(f"new_{name}" for name in _HARMFUL)
    rows = rows.with_columns(wrong=c("counted") & (new_errors > limit))
    last = rows.filter("current").unique(_LINK, keep="last", maintain_order=True)
    growing = rows.filter("wrong").unique(_LINK, keep="last", maintain_order=True)
    past_errors = last.filter(~c("timed"), pl.sum_horizontal(_HARMFUL) > limit)

    has_counters = pl.any_horizontal(c(_HARMFUL).is_not_null())
    by_gpu = last.group_by("name").agg(whole=has_counters.sum() >= LINKS, covered=c("covered").all())
    gpus = look_up(fleet.gpus, by_gpu, "name")
    short_windows = gpus.filter(
        "whole", ~c("covered"), ~c("name").is_in(pl.concat([growing["name"], past_errors["name"]]).implode())
    )
    faults = [*_growing(growing), *_past_errors(past_errors)]
    if short_windows.height:
        faults.append(short_window(fleet.index, "GPU", tuple(short_windows["name"])))
    judged = verdicts(_CHECK, "GPU", gpus, "name", c("whole") & c("covered"), set(growing["name"]))
    # The exporter's metric covers the same window as the verdict.
    added = rows.filter("timed", "counted").group_by("device", "name", maintain_order=True)
    table = added.agg(c(f"new_{name}").sum() for name in _COUNTERS).rename({"name": "gpu"})
    return Result(faults, [judged], {"nvlink_errors": table})


def _steps(fleet: Fleet) -> pl.DataFrame:
    """Each link in each reading, with what its counters added, and its GPU's window."""
    rows = fleet.index.with_design_names(fleet.evidence.history(NVLINK_ERRORS)).filter(c("current").any().over(_GPU))
    rows = rows.unique([*_LINK, "reading"], keep="last").sort(*_LINK, "reading")
    is_same_link = pl.all_horizontal(c(name) == c(name).shift() for name in _LINK).fill_null(False)
    rows = rows.with_columns(
        timed=is_same_link,
        fell=is_same_link & pl.any_horizontal(c(*_COUNTERS, "packets").diff() < 0).fill_null(False),
        **{f"new_{name}": pl.when(is_same_link).then(c(name).diff()) for name in _COUNTERS},
    )
    rows = rows.with_columns(
        pl.when(c(f"new_{name}") < 0).then(name).otherwise(f"new_{name}").alias(f"new_{name}") for name in _COUNTERS
    )
    steps = rows.group_by(*_GPU, "reading").agg(c("taken").first(), c("timed").all(), restarted=c("fell").any())
    steps = steps.sort(*_GPU, "reading").with_columns(
        host="device",
        fabric=pl.lit("nvlink"),
        elapsed_s=pl.when("timed").then(c("taken").diff().dt.total_seconds()),
        age_s=pl.lit(None, pl.Float64),
    )
    windows = with_windows(fleet.index, fleet.evidence, steps, _GPU).select(*_GPU, "reading", *WINDOW_COLUMNS)
    return look_up(rows, windows, [*_GPU, "reading"]).join(fleet.gpus, on=_GPU, maintain_order="left")


def _lines(links: pl.DataFrame, prefix: str) -> tuple[str, ...]:
    shown = links.head(MOST_LINES).select("name", "link", "file", *(prefix + name for name in _HARMFUL))
    return tuple(
        f"{gpu} link {link}: {listed(f'{word} {n:,}' for word, n in zip(_HARMFUL, counts, strict=True) if n)} ({file})"
        for gpu, link, file, *counts in shown.rows()
    )


def _growing(links: pl.DataFrame) -> Iterator[Fault]:
    for (device,), node_links in links.group_by("device", maintain_order=True):
        when = "since the reading before" if node_links["current"].all() else "that no long enough window has cleared"
        yield Fault(
            "nvlink-errors",
            "error",
            f"{device} has new errors on {count(node_links.height, 'NVLink')} {when}.",
            "Drain it and reseat it. If the errors come back, replace the GPU's board.",
            at=((str(device), None),),
            evidence=_lines(node_links, "new_"),
            gpus=tuple(node_links["name"].unique(maintain_order=True)),
        )


def _past_errors(links: pl.DataFrame) -> Iterator[Fault]:
    for (device,), node_links in links.group_by("device", maintain_order=True):
        yield Fault(
            "nvlink-past-errors",
            "unknown",
            f"{device} has counted errors on {count(node_links.height, 'NVLink')}, at some time.",
            "Take a second reading under load.",
            at=((str(device), None),),
            evidence=_lines(node_links, ""),
            blinds=(_CHECK,),
        )
