"""How often modules and cables have failed, by part and medium."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import polars as pl

from railwright.evidence.links import FABRICS
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.operate.history import Stored

_YEAR_S = 365.25 * 86_400
LEAST_DAYS = 30
"""A part's first weeks show the faults of its installation, not a rate."""
LEAST_PART_YEARS = 1
"""Of the parts that were watched for so long. With less, a yearly rate would multiply each failure."""
_RELAPSE = timedelta(days=7)
_KIND = ("kind", "part", "medium")
c = pl.col


def rates(design: Design, readings: Sequence[Stored], usual_percent: Mapping[str, float]) -> pl.DataFrame:
    """The estimate counts the published rate as one failure more, in the time that it would have taken.

    So a short history without failures keeps that rate, and a long one decides by itself.
    A part with too little history has its counts, and no rate.
    """
    watched, failures, swaps = _events(readings)
    ends = pl.concat(
        design.links.select("link", device=f"{side}_device", port=f"{side}_port", cage=f"{side}_cage") for side in "ab"
    )
    failures = _merged(_without_devices(design, failures), "link")
    modules = ends.join(design.modules.select("device", "cage", "part"), on=["device", "cage"])
    modules = modules.with_columns(kind=pl.lit("module"), name=pl.format("{}:{}", "device", "cage"))
    cables = design.links.select("link", "cable").join(design.cables.select("cable", "part", "medium"), on="cable")
    parts = pl.concat([modules, cables.with_columns(kind=pl.lit("cable"), name="cable")], how="diagonal")

    swapped = failures.join(swaps, on="link").filter(
        c("swapped") > c("since"), (c("swapped") <= c("mended")).fill_null(True)
    )
    of_modules = swapped.join(modules, on=["link", "device", "port"]).unique(["link", "since"], keep="first")
    others = failures.join(of_modules, on=["link", "since"], how="anti").join(parts.filter(kind="cable"), on="link")
    # The links of one module or cable fail together, and count once.
    blamed = _merged(pl.concat([of_modules, others], how="diagonal"), *_KIND, "name")
    hours = (c("mended") - c("since")).dt.total_seconds() / 3600
    counted = blamed.group_by(_KIND).agg(failures=pl.len().cast(pl.Int64), repair_h=hours.median().round(2))
    each = parts.join(watched, on="link").group_by(*_KIND, "name").agg(c("seconds").max())
    settled_years = c("seconds").filter(c("seconds") >= LEAST_DAYS * 86_400).sum() / _YEAR_S
    table = each.group_by(_KIND).agg(
        watched=pl.len(), part_years=c("seconds").sum() / _YEAR_S, enough=settled_years >= LEAST_PART_YEARS
    )
    table = table.filter(c("part_years") > 0)
    table = table.join(counted, on=_KIND, how="left", nulls_equal=True).with_columns(c("failures").fill_null(0))
    usual_years = 100 / c("kind").replace_strict(usual_percent, return_dtype=pl.Float64)
    estimate = 100 * (c("failures") + 1) / (c("part_years") + usual_years)
    return table.select(
        *_KIND,
        percent_per_year=pl.when("enough").then(estimate).round_sig_figs(4),
        repair_h="repair_h",
        watched="watched",
        part_years=c("part_years").round_sig_figs(4),
        failures="failures",
        observed_percent_per_year=pl.when("enough").then(100 * c("failures") / c("part_years")).round_sig_figs(4),
    ).sort("failures", *_KIND, descending=[True, False, False, False])


def _without_devices(design: Design, failures: pl.DataFrame) -> pl.DataFrame:
    """When most links of a device fail at once, as in a restart, their cables are not to blame."""
    links = design.links.filter(c("fabric").is_in(FABRICS))
    ends = pl.concat(links.select("link", "cable", device=f"{side}_device") for side in "ab")
    rows, together = failures.join(ends.with_columns(of=pl.len().over("device")), on="link"), ("device", "since")
    whole = rows.filter(2 * pl.len().over(together) > c("of"), c("cable").n_unique().over(together) > 1)
    return failures.join(whole, on=["link", "since"], how="anti")


def _merged(failures: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """A fault that comes and goes is one failure, until it has stayed away."""
    ended = c("mended").fill_null(c("since").max()).cum_max().shift()
    number = (c("since") - ended > _RELAPSE).fill_null(True).cum_sum().over(keys)
    groups = failures.sort("since").with_columns(number=number).group_by(*keys, "number")
    return groups.agg(c("since").min(), c("mended").max(), open=c("mended").has_nulls()).select(
        *keys, "since", mended=pl.when(~c("open")).then("mended")
    )


def _events(readings: Sequence[Stored]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """How long each link was watched; when it failed, having passed before, and was mended; and new modules."""
    time = pl.Datetime("us", "UTC")
    state = pl.DataFrame(schema={"link": pl.String, "failed": pl.Boolean, "first": time, "last": time})
    serials = pl.DataFrame(schema=dict.fromkeys(("link", "device", "port", "serial"), pl.String))
    changes, swaps = [], []
    for reading in readings:
        now, at = reading.store.table("links").drop_nulls("failed"), pl.lit(reading.taken, time)
        now = look_up(now, state.select("link", "first", was="failed"), "link")
        changes.append(now.filter(c("failed") != c("was")).select("link", "failed", at=at))
        now = now.select("link", "failed", first=pl.coalesce("first", at), last=at)
        state = pl.concat([state, now]).unique("link", keep="last")
        seen = reading.store.table("ports").select(serials.columns).drop_nulls()
        new = seen.join(serials, on=["link", "device", "port"]).filter(c("serial") != c("serial_right"))
        swaps.append(new.select("link", "device", "port", swapped=at))
        serials = pl.concat([serials, seen]).unique(["link", "device", "port"], keep="last")
    failures = pl.concat(changes).with_columns(mended=c("at").shift(-1).over("link")).filter("failed")
    watched = state.select("link", seconds=(c("last") - c("first")).dt.total_seconds())
    return watched, failures.select("link", "mended", since="at"), pl.concat(swaps)
