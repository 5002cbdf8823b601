"""`history`: its work, and how it is shown."""

import json
from pathlib import Path

import polars as pl

from railwright.api import recording, trending
from railwright.api.reading import opened
from railwright.cli import summary
from railwright.cli.judging import SYNTHETIC, diagnoses, show_judgement
from railwright.cli.predicting import draw, table
from railwright.cli.running import MISSING_EVIDENCE, Run
from railwright.core.csv_out import write_csv
from railwright.core.errors import refuse
from railwright.core.files import refuse_file
from railwright.core.text import count, listed, quoted
from railwright.model.design.model import Design
from railwright.model.design.trace.find import find
from railwright.operate import history
from railwright.operate.history.rates import LEAST_DAYS, LEAST_PART_YEARS
from railwright.operate.history.trends import lanes_of
from railwright.outputs.drawings import chart
from railwright.outputs.drawings.svg import caption
from railwright.outputs.reports.report_tables import ReportTable

_EVER_DAYS = 1_000_000


def add(run: Run, source: Path, folder: Path, paths: list[Path]) -> None:
    design = opened(source, run.progress)
    done = recording.add(design, folder, paths, run.progress)
    findings = [finding for one in done for finding in one.findings]
    if run.as_json:
        rows = [
            {"reading": one.reading.name, "taken": one.reading.taken and one.reading.taken.isoformat(), "new": one.new}
            for one in done
        ]
        run.show_json(
            {"ok": True, **summary.about(design), "readings": rows, "findings": [one.as_dict() for one in findings]}
        )
    else:
        lines = (
            f"{one.reading.name}, taken {one.reading.taken:%F %T} UTC: {'stored' if one.new else 'there already'}"
            for one in done
        )
        run.show(*diagnoses(findings, None), *lines)


def trends(
    run: Run, source: Path, folder: Path, days: int, link: str | None, plot: Path | None, everything: bool
) -> None:
    design = opened(source, run.progress)
    readings = trending.recent(design, folder, days)
    if link is not None:
        return _of_link(run, design, readings, link, plot)
    if plot:
        raise refuse("--plot", "A plot is of one link.", "Name it with --link.")
    span = f"From {count(len(readings), 'reading')}, {readings[0].taken:%F} to {readings[-1].taken:%F}."
    return show_judgement(run, design, trending.worsening(design, readings), everything, ("lanes",), [span])


def _of_link(run: Run, design: Design, readings: list[history.Stored], identifier: str, plot: Path | None) -> None:
    links = find(design, identifier).links["link"]
    if links.len() != 1:
        fix = f"Name one of {listed(links, 'or', 4)}." if links.len() else "Name it like r001-tray01:eth_r0_p0."
        raise refuse("--link", f"{quoted(identifier)} is not one link.", fix)
    rows = pl.concat(lanes_of(reading).filter(link=links[0]) for reading in readings)
    rows = rows.unique(["device", "lane", "taken"], keep="last").sort("device", "lane", "taken")
    run.status = 0 if rows.height else MISSING_EVIDENCE
    rows = rows.with_columns(
        name=pl.concat_str(
            pl.format("{}:{}", "device", "port"), pl.format("lane {}", "lane"), separator=" ", ignore_nulls=True
        )
    )
    if plot:
        draw(lambda: _chart(design, rows, readings, links[0]), plot)
    if run.as_json:
        run.show_json(
            {
                "ok": not run.status,
                **summary.about(design),
                "link": links[0],
                "synthetic": readings[0].synthetic,
                "lanes": json.loads(rows.drop("name", "link").write_json()),
            }
        )
        return
    shown = rows.select(
        Lane="name",
        Taken=pl.col("taken").dt.strftime("%F %R"),
        BER=pl.Series([None if ber is None else f"{ber:.1e}" for ber in rows["ber"]], dtype=pl.String),
        **{"Received, dBm": "rx_dbm"},
        Module="serial",
    )
    run.show(
        summary.heading(design),
        *[SYNTHETIC] * readings[0].synthetic,
        table(ReportTable("", shown)) if rows.height else "It was never read.",
    )


def _chart(design: Design, rows: pl.DataFrame, readings: list[history.Stored], link: str) -> str:
    lanes = rows.with_columns(day=(pl.col("taken") - readings[0].taken).dt.total_seconds() / 86_400).partition_by(
        "name"
    )
    limits = {"Limit": design.spec.criteria.links.ber_fail}
    panels = [
        chart.Panel(
            axis,
            [chart.Series(lane["name"][0], lane["day"].to_list(), lane[column].to_list()) for lane in lanes],
            marks,
        )
        for column, axis, marks in (
            ("ber", chart.Axis("Pre-FEC BER", "{:.0e}".format, 10), limits),
            ("rx_dbm", chart.Axis("Received, dBm"), {}),
        )
    ]
    foot = caption(design) + " · synthetic" * readings[0].synthetic
    return chart.lines(link, foot, chart.Axis(f"Days from {readings[0].taken:%F}"), panels)


def rates(run: Run, source: Path, folder: Path, out: Path | None) -> None:
    design = opened(source, run.progress)
    readings = trending.recent(design, folder, _EVER_DAYS)
    found = trending.failure_rates(design, readings)
    rated = found.drop_nulls("percent_per_year")
    run.status = 0 if rated.height else MISSING_EVIDENCE
    if out and rated.height:
        if out.exists():
            raise refuse_file(out, "This exists already.", "Name a new file.")
        write_csv(rated, out)
    if run.as_json:
        run.show_json(
            {
                "ok": not run.status,
                **summary.about(design),
                "synthetic": readings[0].synthetic,
                "rates": found.to_dicts(),
            }
        )
    elif found.height:
        headings = {
            "kind": "Kind",
            "part": "Part",
            "medium": "Medium",
            "watched": "Watched",
            "part_years": "Part-years",
            "failures": "Failures",
            "observed_percent_per_year": "Seen, % a year",
            "percent_per_year": "Estimate",
            "repair_h": "Repair, h",
        }
        use = []
        if too_short := found.height - rated.height:
            use.append(
                f"Too little history for a rate of {count(too_short, 'part')}. It takes {LEAST_PART_YEARS} part-year, "
                f"from parts that were each watched for {LEAST_DAYS} days or more."
            )
        if out and rated.height:
            use.append(f"Wrote {out}. Give it to `simulate failure --rates`, or to the order as `spares.rates`.")
        elif out:
            use.append(f"{out} was not written.")
        run.show(
            summary.heading(design),
            found["source"][0],
            table(ReportTable("", found.select(*headings).rename(headings))),
            *use,
        )
    else:
        run.show("No link has been read at two times yet.")
