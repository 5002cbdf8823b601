"""The groups of files in a build folder."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from railwright.api.reading import Check
from railwright.core.csv_out import write_csv
from railwright.core.errors import InputError, Problem
from railwright.core.folder import Staging
from railwright.core.progress import Progress, silent
from railwright.core.text import listed
from railwright.facts.design_facts import DesignFacts
from railwright.outputs.reports import schedule
from railwright.outputs.reports.csv_files import csv_tables
from railwright.outputs.reports.workbook import workbook

if TYPE_CHECKING:
    from railwright.outputs.configs import Configs

CONFIGS = ("switches", "hosts", "services", "tenants")
GROUPS = ("tables", "schedule", "workbook", "report", "install", *CONFIGS)
SEVERAL = {"configs": CONFIGS}
_FROM_A_WIRE_MAP = {"tables", "schedule"}
_SHOW_THE_REVISION = {"workbook", "report", "install"}
MOST_LINKS_UNASKED = 50_000


class Writer:
    """The groups that need Jinja import it themselves, since it would slow the start of every command."""

    def __init__(self, review: DesignFacts, checked: Check, staging: Staging, progress: Progress) -> None:
        self.review, self.design, self.checked = review, review.design, checked
        self.staging, self.progress = staging, progress
        self.notes: list[str] = []

    def write(self, asked: set[str] | None) -> set[str]:
        """Returns the groups that it wrote."""
        groups = asked or (_FROM_A_WIRE_MAP if self.design.imported else set(GROUPS))
        if self.design.imported and (others := sorted(groups - _FROM_A_WIRE_MAP)):
            message = f"A wire map does not tell enough for {listed(others)}."
            raise InputError(Problem(message, "Choose tables or schedule.", "--only"))
        bulky, what = (
            ("schedule", "The cable schedule is") if self.design.imported else ("install", "Labels and work sheets are")
        )
        if not asked and self.design.links.height > MOST_LINKS_UNASKED:
            groups = groups - {bulky}
            self.notes.append(f"{what} left out at this size. To add that, `build` with `--only {bulky}`.")
        steps = {
            "tables": ("the tables", self._tables),
            "schedule": ("the cable schedule", self._schedule),
            "report": ("the report", self._report),
            "install": ("labels and work sheets", self._install),
            "switches": ("the switches' configurations", self._configurations),
            "hosts": ("the hosts' configurations", self._configurations),
            "services": ("the services' configurations", self._configurations),
            "tenants": ("partitions and the schedulers' files", self._configurations),
        }
        with ThreadPoolExecutor(1) as beside:
            book = beside.submit(self._workbook()) if "workbook" in groups else None
            for group, (files, write) in steps.items():
                if group in groups:
                    self.progress(f"Writing {files}")
                    write(group)
            if book:
                self.progress("Writing the workbook")
                self.staging.path("workbook", "design.xlsx").write_bytes(book.result())
        return groups

    def keep_valid(self, groups: set[str], same_revision: bool) -> None:
        """Of the earlier build's files of these groups, keeps those that the new design would write just so."""
        groups = set(self.staging.recorded(groups).values())
        if self.design.imported:
            groups &= _FROM_A_WIRE_MAP
        if not same_revision:
            groups -= _SHOW_THE_REVISION
        if groups:
            self.progress("Checking which of the other files still hold")
            Writer(self.review, self.checked, self.staging, silent).write(groups)
            self.staging.withdraw_changes(groups)

    @cached_property
    def cable_rows(self) -> pl.DataFrame:
        return schedule.schedule(self.design)

    def _csv(self, group: str, tables: dict[str, pl.DataFrame]) -> None:
        for name, table in tables.items():
            write_csv(table, self.staging.path(group, name))

    def _tables(self, group: str) -> None:
        self._csv(group, csv_tables(self.review))

    def _schedule(self, group: str) -> None:
        self._csv(group, {"point-to-point.csv": schedule.point_to_point(self.design)})
        files = schedule.schedule_files(self.design, self.cable_rows)
        self._csv(group, files if self.design.imported else files | {"bundles.csv": schedule.bundles(self.cable_rows)})
        if len(files) > 1:
            self.notes.append(f"The cable schedule has {self.cable_rows.height:,} rows, so it is split by hall.")

    def _workbook(self) -> Callable[[], bytes]:
        spell, left_out = workbook(self.review, self.checked.findings, lambda: self.cable_rows)
        self.notes += left_out
        return spell

    def _report(self, group: str) -> None:
        from railwright.outputs.reports.review_page import report_files

        for name, text in report_files(self.review, self.checked.findings, self.checked.rules).items():
            self.staging.write(group, name, text)

    def _install(self, group: str) -> None:
        from railwright.outputs.reports import install

        ends = install.cable_ends(self.cable_rows)
        self._csv(group, {"install/labels.csv": install.labels(ends)})
        for name, text in install.install_files(self.review, ends):
            self.staging.write(group, name, text)

    @cached_property
    def _configs(self) -> "Configs":
        from railwright.outputs.configs import Configs

        return Configs(self.review.intent)

    def _configurations(self, group: str) -> None:
        self._csv(group, self._configs.tables(group))
        for name, text in self._configs.files(group):
            self.staging.write(group, name, text)
