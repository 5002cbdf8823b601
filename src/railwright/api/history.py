"""The history of link readings: adding to it, and asking it for trends and failure rates."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import polars as pl

from railwright.api import history_intake, link_trends
from railwright.api.arguments import FilePath, check_range, flattened
from railwright.api.designs import Source, load
from railwright.api.plots import write_plot
from railwright.api.results import Json, finding_dicts, name_and_revision, row_dicts
from railwright.api.verification import Verification, with_design
from railwright.checks.results import Diagnosis
from railwright.core.csv_out import write_csv
from railwright.core.errors import refuse_argument
from railwright.core.files import refuse_file
from railwright.core.progress import Progress, silent
from railwright.core.text import count, listed, quoted
from railwright.facts.failure_rates import DEFAULTS
from railwright.model.design.model import Design
from railwright.model.design.trace.find import find
from railwright.model.spec.records import MOST_REPAIR_H, SYNTHETIC_SOURCE
from railwright.operate.history import StoredReading, stored_readings
from railwright.operate.history.current import of_current_links
from railwright.operate.history.rates import LEAST_DAYS, LEAST_PART_YEARS, rates
from railwright.operate.history.trends import lanes_of

_MOST_DAYS = 36_500


@dataclass(frozen=True, eq=False)
class AddedReadings:
    """What `history_add` stored. Public: `ok`, `findings`, and `readings`, each with `name`, `taken` and `new`."""

    design: Design
    readings: tuple[history_intake.AddedReading, ...]
    ok = True

    @property
    def findings(self) -> tuple[Diagnosis, ...]:
        """What was left out of the readings, and why."""
        return tuple(finding for reading in self.readings for finding in reading.findings)

    def as_dict(self) -> Json:
        readings = [
            {"reading": added.name, "taken": added.taken.isoformat(), "new": added.new} for added in self.readings
        ]
        findings = finding_dicts(self.findings)
        return {"ok": self.ok, **name_and_revision(self.design), "readings": readings, "findings": findings}


@dataclass(frozen=True, eq=False)
class LinkHistory:
    """One link's stored readings. Public: `ok` (it was read at all), `link`, `synthetic` and `lanes`."""

    design: Design
    link: str
    synthetic: bool
    lanes: pl.DataFrame
    """A row for each end, lane and reading."""

    @property
    def ok(self) -> bool:
        return not self.lanes.is_empty()

    @property
    def lane_names(self) -> pl.Series:
        """For each row of `lanes`, such as `leaf1:swp1 lane 0`."""
        port, lane = pl.format("{}:{}", "device", "port"), pl.format("lane {}", "lane")
        return self.lanes.select(name=pl.concat_str(port, lane, separator=" ", ignore_nulls=True)).to_series()

    def as_dict(self) -> Json:
        about = {"ok": self.ok, **name_and_revision(self.design)}
        return about | {"link": self.link, "synthetic": self.synthetic, "lanes": row_dicts(self.lanes)}


@dataclass(frozen=True, eq=False)
class FailureRates:
    """Failure rates from a history. Public: `ok` (some part has a rate), `synthetic`, `rates` and `notes`."""

    design: Design
    synthetic: bool
    rates: pl.DataFrame
    """A row for each part and medium. `percent_per_year` is null where the history is too short."""
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return self.rates["percent_per_year"].count() > 0

    def as_dict(self) -> Json:
        about = {"ok": self.ok, **name_and_revision(self.design)}
        return about | {"synthetic": self.synthetic, "rates": self.rates.to_dicts()}


def history_add(
    design: Source, history: FilePath, *evidence: FilePath, all_cores: bool = False, progress: Progress = silent
) -> AddedReadings:
    """Stores the link readings of `evidence` in the folder `history`, which the first reading creates.

    Adding a reading twice changes nothing. Synthetic and real readings cannot share a history.
    """
    design, paths = load(design, progress=progress), [Path(path) for path in flattened(evidence)]
    if not paths:
        raise refuse_argument("evidence", "No reading was given.", "Name a folder or an archive.")
    return AddedReadings(design, tuple(history_intake.add(design, Path(history), paths, progress, all_cores)))


def history_trends(design: Source, history: FilePath, *, days: int = 30, progress: Progress = silent) -> Verification:
    """Finds the links whose bit error ratio or optical power gets worse, in the `days` before the latest reading."""
    design = load(design, progress=progress)
    readings = _readings(design, Path(history), days)
    span = f"From {count(len(readings), 'reading')}, {readings[0].taken:%F} to {readings[-1].taken:%F}."
    return with_design(link_trends.worsening(design, readings), design, ["lanes"], [span])


def history_link(
    design: Source,
    history: FilePath,
    link: str,
    *,
    days: int = 30,
    plot: FilePath | None = None,
    progress: Progress = silent,
) -> LinkHistory:
    """Lists one link's lanes reading by reading, in the `days` before the latest reading. `plot` is an SVG file."""
    design = load(design, progress=progress)
    readings = _readings(design, Path(history), days)
    links = find(design, link).links["link"]
    if links.len() != 1:
        fix = f"Name one of {listed(links, 'or', 4)}." if links.len() else "Name it like r001-tray01:eth_r0_p0."
        raise refuse_argument("link", f"{quoted(link)} is not one link.", fix)
    lanes = pl.concat(lanes_of(reading).filter(link=links[0]).drop("link") for reading in readings)
    lanes = lanes.unique(["device", "lane", "taken"], keep="last").sort("device", "lane", "taken")
    result = LinkHistory(design, links[0], readings[0].synthetic, lanes)
    if plot is not None:
        write_plot(lambda: _lane_chart(result, readings[0]), Path(plot))
    return result


def history_rates(
    design: Source, history: FilePath, *, out: FilePath | None = None, progress: Progress = silent
) -> FailureRates:
    """Counts failures by part and medium over the whole history, and estimates their yearly rates.

    `out` is a new CSV file for the `rates` of `simulate_failure`. It is written only if some part has a rate.
    """
    design = load(design, progress=progress)
    readings = _readings(design, Path(history), days=None)
    published_percent = {rate.kind: rate.percent_per_year for rate in DEFAULTS if rate.kind}
    origin = SYNTHETIC_SOURCE if readings[0].synthetic else "History"
    table = rates(design, readings, published_percent).with_columns(
        pl.col("repair_h").clip(0.01, MOST_REPAIR_H),
        source=pl.lit(f"{origin}, {readings[0].taken:%F} to {readings[-1].taken:%F}"),
    )
    rated, notes = table.drop_nulls("percent_per_year"), []
    if unrated := table.height - rated.height:
        notes.append(
            f"Too little history for a rate of {count(unrated, 'part')}. It takes {LEAST_PART_YEARS} part-year, "
            f"from parts that were each watched for {LEAST_DAYS} days or more."
        )
    if out is not None and rated.is_empty():
        notes.append(f"{out} was not written.")
    elif out is not None:
        if Path(out).exists():
            raise refuse_file(Path(out), "This exists already.", "Name a new file.")
        write_csv(rated, Path(out))
        notes.append(f"Wrote {out}. Simulate failures with `rates=FILE`, or size the spares with `spares.rates`.")
    return FailureRates(design, readings[0].synthetic, table, tuple(notes))


def _readings(design: Design, folder: Path, days: int | None) -> list[StoredReading]:
    """The stored readings of the design's present links, from the `days` before the latest one. None takes all."""
    check_range("days", days, 1, _MOST_DAYS)
    if not (readings := stored_readings(folder, design.name)):
        raise refuse_file(folder, "This history holds no reading.", "Add one with `railwright history add`.")
    if days is not None:
        readings = [reading for reading in readings if readings[-1].taken - reading.taken <= timedelta(days=days)]
    return of_current_links(design, readings)


def _lane_chart(history: LinkHistory, first_reading: StoredReading) -> str:
    from railwright.outputs.drawings import chart  # Matplotlib is slow to import.
    from railwright.outputs.drawings.svg import caption

    day = (pl.col("taken") - first_reading.taken).dt.total_seconds() / 86_400
    lanes = history.lanes.with_columns(history.lane_names, day=day).partition_by("name")

    def series(column: str) -> list[chart.Series]:
        return [chart.Series(lane["name"][0], lane["day"].to_list(), lane[column].to_list()) for lane in lanes]

    ber_limit = history.design.spec.criteria.links.ber_fail
    panels = [
        chart.Panel(chart.Axis("Pre-FEC BER", "{:.0e}".format, 10), series("ber"), {"Limit": ber_limit}),
        chart.Panel(chart.Axis("Received, dBm"), series("rx_dbm"), {}),
    ]
    footer = caption(history.design)
    if history.synthetic:
        footer += " · synthetic"
    return chart.lines(history.link, footer, chart.Axis(f"Days from {first_reading.taken:%F}"), panels)
