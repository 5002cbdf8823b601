"""Asking a history: the links that get worse, and how often parts fail."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from railwright.checks.engine import concluded
from railwright.checks.results import Fault, Result, Verification
from railwright.core.files import refuse_file
from railwright.core.findings import Severity
from railwright.core.text import count, listed, number
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.links import FABRICS
from railwright.facts.failure_rates import DEFAULTS
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.model.spec.records import MOST_REPAIR_H, SYNTHETIC_SOURCE
from railwright.operate import history
from railwright.operate.history import trends
from railwright.operate.history.current import not_read_since, of_current_links
from railwright.operate.history.rates import rates

c = pl.col
_SHOWN = (
    *(*trends.LANE, "days", "ber", "rx_dbm", "readings", "ber_decades_per_day", "rx_db_per_day", "rising", "fading"),
    *("days_to_limit", "past_limit", "ber_before_step", "rx_dbm_before_step"),
)
"""The columns of a troubled lane that the JSON has."""


def recent(design: Design, folder: Path, days: int) -> list[history.Stored]:
    if not (readings := history.stored(folder, design.name)):
        raise refuse_file(folder, "This history holds no reading.", "Add one with `railwright history add`.")
    oldest = timedelta(days=days)
    return of_current_links(design, [reading for reading in readings if readings[-1].taken - reading.taken <= oldest])


def worsening(design: Design, readings: Sequence[history.Stored], now: datetime | None = None) -> Verification:
    site = DesignIndex(design)
    limits = site.criteria.links
    lanes = trends.trends(readings, limits.ber_fail, limits.ber_growth, float(limits.light_drop))
    lanes = lanes.join(design.links, on="link", how="semi", maintain_order="left")
    # Synthetic readings have a fixed date, so their age counts from the last of them.
    today = readings[-1].taken if readings[0].synthetic else now or datetime.now(UTC)
    max_age_days = float(site.criteria.evidence.max_age)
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
        *_unknown(verdicts.filter(status="unknown")["item"].to_list(), max_age_days),
    ]
    judged = Result(faults, [verdicts], {"lanes": troubled.select(_SHOWN)})
    return concluded("trends", site, readings[0].synthetic, judged, None)


def _first_that_holds(conditions: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(holds).then(pl.lit(word)) for word, holds in conditions.items())


def _unknown(names: list[str], max_age_days: float) -> Iterator[Fault]:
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
        seen = [line for row in rows for line in _lane_evidence(row)]
        at = tuple((row["device"], row["port"]) for row in rows) or ((link["a_device"], link["a_port"]),)
        sentences = [f"The link {name} is {'getting worse' if link['worse'] else 'failing'}."]
        if link["past_limit"]:
            sentences.append("It is past the limit.")
        elif link["failed"]:
            sentences.append("It failed when it was last judged.")
            seen.append(f"the reading of {link['judged']} UTC fails it")
        elif rows[0]["days_to_limit"] is not None:
            sentences.append(f"At this pace it passes the limit in {rows[0]['days_to_limit']:.3g} days.")
        severity: Severity = "warning"
        fix = "Clean both ends at the next chance. If it goes on, `railwright verify links` names the part to swap."
        if link["past_limit"] or link["failed"]:
            severity = "error"
            fix = "Run `railwright verify links` on the latest readings, which names the part to clean or swap."
        rule = "getting-worse" if link["worse"] else "failing"
        yield Fault(rule, severity, " ".join(sentences), fix, (name,), at, tuple(seen), 0)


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


def failure_rates(design: Design, readings: Sequence[history.Stored]) -> pl.DataFrame:
    """The rows that have a `percent_per_year` are as `simulate failure --rates` reads them."""
    usual = {rate.kind: rate.percent_per_year for rate in DEFAULTS if rate.kind}
    span = f"{readings[0].taken:%F} to {readings[-1].taken:%F}"
    source = f"{SYNTHETIC_SOURCE if readings[0].synthetic else 'History'}, {span}"
    found = rates(design, readings, usual)
    return found.with_columns(c("repair_h").clip(0.01, MOST_REPAIR_H), source=pl.lit(source))
