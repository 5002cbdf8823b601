"""design.xlsx: the whole design for people who work in spreadsheets."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from railwright.core.findings import Finding
from railwright.core.version import VERSION
from railwright.facts.design_facts import DesignFacts
from railwright.outputs.reports import report_tables, site_tables, xlsx
from railwright.outputs.reports.report_tables import ReportTable

MOST_ROWS_IN_A_SHEET = 50_000
_PLAIN_NUMBERS = ("asn", "VLAN")


def workbook(
    review: DesignFacts, findings: tuple[Finding, ...], schedule: Callable[[], pl.DataFrame]
) -> tuple[Callable[[], bytes], list[str]]:
    """What spells the file, and a line for each sheet that was too long to be in it."""
    design = review.design
    lists: dict[str, tuple[int, Callable[[], pl.DataFrame], str]] = {
        "Cable schedule": (
            design.paths.height + design.consoles.height,
            lambda: schedule().drop("link", "leg"),
            "`--only schedule`",
        ),
        "Devices": (design.devices.height, lambda: design.devices.drop("group", "serves", "inferred"), "devices.csv"),
        "Racks": (design.racks.height, lambda: review.racks.drop("tray_x_m"), "racks.csv"),
        "Addresses": (design.addresses.height, lambda: design.addresses, "addresses.csv"),
    }
    if design.inventory.height:
        lists["Inventory"] = design.inventory.height, lambda: design.inventory, "inventory.csv"
    left_out = [
        f"The workbook has no {name} sheet: {rows:,} rows are too many. Get them as CSV from {where}."
        for name, (rows, _, where) in lists.items()
        if rows > MOST_ROWS_IN_A_SHEET
    ]
    about = {"Revision": design.revision, "Made with": f"Railwright {VERSION}", **review.facts}
    summary = pl.DataFrame(
        [*about.items(), *(("Left out", line) for line in left_out)], ["Subject", "Design"], orient="row"
    )
    sheets: dict[str, Sequence[ReportTable | None]] = {
        "Summary": [ReportTable(design.name, summary)],
        "Findings": [report_tables.findings(findings)],
        "Order": [report_tables.order(review, cautions=True)],
        "Cost": site_tables.costs(review),
        "Readiness": [site_tables.readiness(review)],
        "Counts": [report_tables.fabric_counts(review), report_tables.growth(review)],
        **{
            name: [ReportTable("", table())] for name, (rows, table, _) in lists.items() if rows <= MOST_ROWS_IN_A_SHEET
        },
        "Networks": [report_tables.networks(review)],
        "Port budget": [report_tables.port_budget(review, each=True)],
        "Bandwidth": [report_tables.tiers(review), report_tables.failures(review), site_tables.other_sites(review)],
        "Power": [report_tables.power(review)],
        "Arithmetic": [report_tables.arithmetic(review)],
        "Unconfirmed": [report_tables.unconfirmed(review), report_tables.evidence(review)],
    }
    tables = {}
    for name, shown in sheets.items():
        if there := [exhibit for exhibit in shown if exhibit]:
            tables[name] = [_plain(exhibit, titled=len(there) > 1 or name == "Summary") for exhibit in there]
    return partial(xlsx.spelled_apart, design.name, f"Revision {design.revision}", tables), left_out


def _plain(exhibit: ReportTable, titled: bool) -> xlsx.Table:
    def column(values: pl.Series) -> xlsx.Column:
        text, kind = values.cast(pl.String), "real" if values.dtype.is_float() else "whole"
        kind = "text" if not values.dtype.is_numeric() else "plain" if values.name in _PLAIN_NUMBERS else kind
        longest = int(text.str.len_chars().fill_null(0).to_numpy().max(initial=0))
        return {
            "heading": values.name,
            "kind": kind,
            "longest": longest,
            "values": (text if kind == "text" else values).to_list(),
        }

    return {
        "title": exhibit.title * titled,
        "columns": [column(values) for values in exhibit.table],
        "note": exhibit.note,
    }
