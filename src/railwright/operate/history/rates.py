"""How often transceivers and cables have failed, by part and medium."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.model.observations.command import FABRICS
from railwright.operate.history import StoredReading

_YEAR_S = 365.25 * 86_400
LEAST_DAYS = 30
"""A part's first weeks show the faults of its installation, not a rate."""
LEAST_PART_YEARS = 1
"""The least total time of parts watched for `LEAST_DAYS`. With less, a yearly rate would multiply each failure."""
_RELAPSE = timedelta(days=7)
_KIND = ("kind", "part", "medium")
c = pl.col


def rates(design: Design, readings: Sequence[StoredReading], usual_percent: Mapping[str, float]) -> pl.DataFrame:
    """Yearly failure rates and repair times, by kind of part.

    The estimate counts the published rate as one failure more, in the time that it would have taken.
    So a short history without failures keeps that rate, and a long one decides by itself.
    A part with too little history has its counts, and no rate.
    """
    watched, failures, swaps = _events(readings)
    ends = pl.concat(
        design.links.select("link", device=f"{side}_device", port=f"{side}_port", cage=f"{side}_cage") for side in "ab"
    )
    failures = _merged(_without_device_outages(design, failures), "link")
    transceivers = ends.join(design.modules.select("device", "cage", "part"), on=["device", "cage"])
    transceivers = transceivers.with_columns(kind=pl.lit("module"), name=pl.format("{}:{}", "device", "cage"))
    cables = design.links.select("link", "cable").join(design.cables.select("cable", "part", "medium"), on="cable")
    parts = pl.concat([transceivers, cables.with_columns(kind=pl.lit("cable"), name="cable")], how="diagonal")

    swapped = failures.join(swaps, on="link").filter(
        c("swapped") > c("since"), (c("swapped") <= c("repaired")).fill_null(True)
    )
    of_transceivers = swapped.join(transceivers, on=["link", "device", "port"]).unique(["link", "since"], keep="first")
    of_cables = failures.join(of_transceivers, on=["link", "since"], how="anti").join(
        parts.filter(kind="cable"), on="link"
    )
    # The links of one module or cable fail together, and count once.
    blamed = _merged(pl.concat([of_transceivers, of_cables], how="diagonal"), *_KIND, "name")
    hours = (c("repaired") - c("since")).dt.total_seconds() / 3600
    counted = blamed.group_by(_KIND).agg(failures=pl.len().cast(pl.Int64), repair_h=hours.median().round(2))
    watched_parts = parts.join(watched, on="link").group_by(*_KIND, "name").agg(c("seconds").max())
    settled_years = c("seconds").filter(c("seconds") >= LEAST_DAYS * 86_400).sum() / _YEAR_S
    table = watched_parts.group_by(_KIND).agg(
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


def _without_device_outages(design: Design, failures: pl.DataFrame) -> pl.DataFrame:
    """Leaves out failures of most of a device's links at once, as in a restart: the cables are not to blame."""
    links = design.links.filter(c("fabric").is_in(FABRICS))
    ends = pl.concat(links.select("link", "cable", device=f"{side}_device") for side in "ab")
    rows, together = (
        failures.join(ends.with_columns(link_count=pl.len().over("device")), on="link"),
        ("device", "since"),
    )
    device_wide = rows.filter(2 * pl.len().over(together) > c("link_count"), c("cable").n_unique().over(together) > 1)
    return failures.join(device_wide, on=["link", "since"], how="anti")


def _merged(failures: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Merges a fault that comes and goes into one failure, until it has stayed away for a week."""
    ended = c("repaired").fill_null(c("since").max()).cum_max().shift()
    number = (c("since") - ended > _RELAPSE).fill_null(True).cum_sum().over(keys)
    groups = failures.sort("since").with_columns(number=number).group_by(*keys, "number")
    return groups.agg(c("since").min(), c("repaired").max(), open=c("repaired").has_nulls()).select(
        *keys, "since", repaired=pl.when(~c("open")).then("repaired")
    )


def _events(readings: Sequence[StoredReading]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Three tables: how long each link was watched, its failures and repairs, and its transceiver swaps."""
    time = pl.Datetime("us", "UTC")
    state = pl.DataFrame(schema={"link": pl.String, "failed": pl.Boolean, "first": time, "last": time})
    serials = pl.DataFrame(schema=dict.fromkeys(("link", "device", "port", "serial"), pl.String))
    changes, swaps = [], []
    for reading in readings:
        links, at = reading.store.table("links").drop_nulls("failed"), pl.lit(reading.taken, time)
        links = look_up(links, state.select("link", "first", was="failed"), "link")
        changes.append(links.filter(c("failed") != c("was")).select("link", "failed", at=at))
        links = links.select("link", "failed", first=pl.coalesce("first", at), last=at)
        state = pl.concat([state, links]).unique("link", keep="last")
        ports = reading.store.table("ports").select(serials.columns).drop_nulls()
        replaced = ports.join(serials, on=["link", "device", "port"]).filter(c("serial") != c("serial_right"))
        swaps.append(replaced.select("link", "device", "port", swapped=at))
        serials = pl.concat([serials, ports]).unique(["link", "device", "port"], keep="last")
    failures = pl.concat(changes).with_columns(repaired=c("at").shift(-1).over("link")).filter("failed")
    watched = state.select("link", seconds=(c("last") - c("first")).dt.total_seconds())
    return watched, failures.select("link", "repaired", since="at"), pl.concat(swaps)
