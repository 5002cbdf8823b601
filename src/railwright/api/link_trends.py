"""The verdict on each link's trend in a history: steady, getting worse, failing or unknown."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from railwright.checks.engine import concluded
from railwright.checks.results import Fault, Result, Verification
from railwright.core.findings import Severity
from railwright.core.text import count, listed, number
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.model.observations.command import FABRICS
from railwright.operate import history
from railwright.operate.history import trends
from railwright.operate.history.current import not_read_since

c = pl.col
_SHOWN = (
    *(*trends.LANE, "days", "ber", "rx_dbm", "readings", "ber_decades_per_day", "rx_db_per_day", "rising", "fading"),
    *("days_to_limit", "past_limit", "ber_before_step", "rx_dbm_before_step"),
)
"""The columns of a troubled lane that the JSON has."""


def worsening(design: Design, readings: Sequence[history.StoredReading], now: datetime | None = None) -> Verification:
    """Judges every link by its stored readings, the oldest first."""
    index = DesignIndex(design)
    limits = index.criteria.links
    lanes = trends.trends(readings, limits.ber_fail, limits.ber_growth, float(limits.light_drop))
    lanes = lanes.join(design.links, on="link", how="semi", maintain_order="left")
    # Synthetic readings have a fixed date, so their age counts from the last of them.
    today = readings[-1].taken if readings[0].synthetic else now or datetime.now(UTC)
    max_age_days = float(index.criteria.evidence.max_age)
    expired = not_read_since(lanes.select("link", "device").unique(), readings, today - timedelta(days=max_age_days))
    lanes = lanes.with_columns(silent=c("silent") | c("link").is_in(expired["link"].implode()))
    worse = c("rising") | c("fading")
    by_link = (
        lanes.with_columns(c("silent").all().over("link", "device"))
        .group_by("link")
        .agg(c("silent", "past_limit", "was_past_limit").any(), c("ber_readings").max(), worse=worse.any())
    )
    watched = design.links.filter(c("fabric").is_in(FABRICS)).select("link", "a_device", "a_port")
    watched = look_up(look_up(watched, by_link, "link"), trends.latest_verdicts(readings), "link")
    watched = watched.with_columns(c(pl.Boolean).fill_null(False), c("ber_readings").fill_null(0))
    failing, too_few = c("past_limit") | c("failed"), c("ber_readings") < trends.LEAST_READINGS
    states = {
        "getting worse": c("worse"),
        "failing": failing,
        "not read lately": c("silent"),
        "too few readings": too_few,
        "recovered": c("was_past_limit") | c("ever_failed"),
        "steady": pl.lit(True),
    }
    statuses = {"fail": failing, "unknown": c("silent") | too_few, "pass": pl.lit(True)}
    verdicts = watched.select(
        check=pl.lit("trends"),
        unit=pl.lit("link"),
        item="link",
        device="a_device",
        status=_first_that_holds(statuses),
        state=_first_that_holds(states),
    )
    troubled = lanes.filter(worse | c("past_limit"))
    faults = [
        *_troubled_links(watched.filter(c("worse") | failing), troubled),
        *_without_trend(verdicts.filter(status="unknown")["item"].to_list(), max_age_days),
    ]
    result = Result(faults, [verdicts], {"lanes": troubled.select(_SHOWN)})
    return concluded("trends", index, readings[0].synthetic, result, None)


def _first_that_holds(conditions: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(holds).then(pl.lit(word)) for word, holds in conditions.items())


def _without_trend(names: list[str], max_age_days: float) -> Iterator[Fault]:
    if names:
        message = f"No trend can be told for {count(len(names), 'link')}: {listed(names, most=3)}."
        fix = (
            f"Add readings. It takes {trends.LEAST_READINGS} with a BER in the days that are looked at. "
            f"Each end's last one must be in the later half of them, and at most {number(max_age_days)} days old."
        )
        yield Fault("no-evidence", "unknown", message, fix, subjects=tuple(names), topic="trends")


def _troubled_links(links: pl.DataFrame, lanes: pl.DataFrame) -> Iterator[Fault]:
    lanes_of = lanes.sort("days_to_limit", nulls_last=True, maintain_order=True).rows_by_key("link", named=True)
    for link in links.iter_rows(named=True):
        name, rows = link["link"], lanes_of.get(link["link"], [])
        evidence = [line for row in rows for line in _lane_evidence(row)]
        at = tuple((row["device"], row["port"]) for row in rows) or ((link["a_device"], link["a_port"]),)
        sentences = [f"The link {name} is {'getting worse' if link['worse'] else 'failing'}."]
        if link["past_limit"]:
            sentences.append("It is past the limit.")
        elif link["failed"]:
            sentences.append("It failed when it was last judged.")
            evidence.append(f"the reading of {link['judged']} UTC fails it")
        elif rows[0]["days_to_limit"] is not None:
            sentences.append(f"At this pace it passes the limit in {rows[0]['days_to_limit']:.3g} days.")
        severity: Severity = "warning"
        fix = "Clean both ends at the next chance. If it goes on, `railwright verify links` names the part to swap."
        if link["past_limit"] or link["failed"]:
            severity = "error"
            fix = "Run `railwright verify links` on the latest readings, which names the part to clean or swap."
        rule = "getting-worse" if link["worse"] else "failing"
        yield Fault(rule, severity, " ".join(sentences), fix, (name,), at, tuple(evidence), 0)


def _lane_evidence(lane: Mapping[str, Any]) -> Iterator[str]:
    where = f"{lane['device']}:{lane['port']}"
    if lane["lane"] is not None:
        where += f" lane {lane['lane']}"
    if lane["ber_before_step"] is not None:
        jump = f"jumped from {lane['ber_before_step']:.1e} to {lane['ber']:.1e}"
        yield f"{where}: its BER {jump}, and has been high for {count(lane['ber_since'], 'reading')}"
    elif lane["rising"]:
        pace = f"tenfold every {1 / lane['ber_decades_per_day']:.3g} days"
        span = f"over {lane['days']:.3g} days and {count(lane['readings'], 'reading')}"
        yield f"{where}: its BER is {lane['ber']:.1e}, and has grown {pace}, {span}"
    elif lane["past_limit"]:
        yield f"{where}: its BER is {lane['ber']:.1e}"
    if lane["rx_dbm_before_step"] is not None:
        drop = f"dropped from {lane['rx_dbm_before_step']:.1f} to {lane['rx_dbm']:.1f} dBm"
        yield f"{where}: its received power {drop}, and has been low for {count(lane['light_since'], 'reading')}"
    elif lane["fading"]:
        lost_db = -lane["rx_db_per_day"] * lane["light_days"]
        span = f"over {lane['light_days']:.3g} days and {count(lane['light_readings'], 'reading')}"
        yield f"{where}: it receives {lane['rx_dbm']:.1f} dBm, and has lost {lost_db:.1f} dB {span}"
