"""What the evidence says of each link and device, kept small enough to hold for the largest design."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from railwright.checks.acceptance import Acceptance
from railwright.checks.results import Diagnosis
from railwright.core.findings import Finding
from railwright.evidence.design_index import latest
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.outputs.reports.acceptance import page_of

col = pl.col
PASSED, UNKNOWN, WARNED, FAILED = 1, 2, 4, 8
"""Flags: a rack or a device has the union of the flags of its parts."""
_FLAGS = {"pass": PASSED, "unknown": UNKNOWN, "warning": WARNED, "fail": FAILED, "error": FAILED}
_CHECK_COLUMNS = ("check", "status", "state")
_READING_COLUMNS = {
    "lanes": ("lane", "ber", "rx_dbm", "tx_dbm"),
    "bins": ("tool", "recent", "low", "high", "codewords"),
    "ports": ("serial", "rx_gbps", "tx_gbps"),
}


class Health:
    def __init__(self, design: Design, links: pl.DataFrame, findings: Sequence[Finding], acceptance: Acceptance | None):
        self._named = _named(findings, _concerned)
        self._subjects = _named(findings, lambda finding: finding.subjects)
        self.acceptance = replace(acceptance, parts={}) if acceptance else None
        self.report = page_of(acceptance) if acceptance else None
        self.link_flags = np.zeros(links.height, np.uint8)
        self.device_flags = pl.DataFrame(schema={"device": pl.String, "flags": pl.UInt8})
        self.modules = pl.DataFrame(schema={"serial": pl.String, "link": pl.String})
        self.traffic = pl.DataFrame(schema={"link": pl.String, "gbps": pl.Float64})
        self.read: dict[str, pl.DataFrame] = {}
        self._of_links: list[pl.DataFrame] = []
        self._of_devices: list[pl.DataFrame] = []
        if acceptance:
            self._take_verdicts(design, links, acceptance)
            self._take_readings(acceptance)

    def _take_verdicts(self, design: Design, links: pl.DataFrame, acceptance: Acceptance) -> None:
        rows = links.select("row", item="link")
        # A design rule's finding is about the plan, and says nothing of how the hardware is doing.
        blamed = _named(acceptance.findings, _blamed).select(
            item="name", flags=col("severity").replace_strict(_FLAGS, default=0, return_dtype=pl.UInt8)
        )
        flags = col("status").cast(pl.String).replace_strict(_FLAGS, return_dtype=pl.UInt8)
        for part in acceptance.parts.values():
            verdicts = look_up(
                part.verdicts.select("item", "device", col(_CHECK_COLUMNS).cast(pl.Categorical)), rows, "item"
            )
            self._of_links.append(verdicts.drop_nulls("row").select("row", *_CHECK_COLUMNS))
            device_verdicts = verdicts.filter(col("row").is_null(), col("device").is_not_null())
            self._of_devices.append(device_verdicts.group_by("device", "check", "status", maintain_order=True).len())
        for flagged_rows in (
            *(table.select("row", flags=flags) for table in self._of_links),
            blamed.join(rows, "item"),
        ):
            np.bitwise_or.at(self.link_flags, flagged_rows["row"].to_numpy(), flagged_rows["flags"].to_numpy())
        self.link_flags[self.link_flags == 0] = UNKNOWN
        flagged = links.select("link", "a_device", "b_device", flags=self.link_flags)
        ends = pl.concat(flagged.select(device=f"{side}_device", flags="flags") for side in "ab")
        panels = design.paths.select("link", device="to_device").drop_nulls().join(flagged, "link")
        device_flags = pl.concat(table.select("device", flags=flags) for table in self._of_devices)
        # Good links do not vouch for a device, unless it is a panel and has no checks of its own.
        unseen = design.devices.join(device_flags, "device", "anti").join(panels, "device", "anti")
        unseen = unseen.with_columns(flags=pl.lit(UNKNOWN, pl.UInt8))
        parts = ends, panels, device_flags, unseen, blamed.rename({"item": "device"})
        all_flags = pl.concat(part.select("device", "flags") for part in parts)
        self.device_flags = (
            all_flags.group_by("device").agg(col("flags").bitwise_or()).join(design.devices, "device", "semi")
        )

    def _take_readings(self, acceptance: Acceptance) -> None:
        tables = acceptance.parts["links"].tables
        self.read = {
            name: tables[name].select("link", "device", "port", "reading", "taken", *columns)
            for name, columns in _READING_COLUMNS.items()
        }
        ports = self.read.pop("ports")
        self.modules = ports.select("serial", "link").drop_nulls().unique("serial", keep="last", maintain_order=True)
        busy = ports.select("link", "reading", gbps=pl.max_horizontal("rx_gbps", "tx_gbps"))
        # A link that has gone dark must not keep the load that it had before.
        self.traffic = latest(busy, "link").drop_nulls().group_by("link").agg(col("gbps").max())

    def checks_of_link(self, row: int) -> list[tuple[str, str, str | None]]:
        return [
            check for verdicts in self._of_links for check in verdicts.filter(row=row).select(_CHECK_COLUMNS).rows()
        ]

    def checks_of_device(self, device: str) -> dict[str, dict[str, int]]:
        """For each check of the device itself, not of its links, the number of items by status."""
        counts: dict[str, dict[str, int]] = {}
        for verdicts in self._of_devices:
            for _, check, status, items in verdicts.filter(device=device).rows():
                counts.setdefault(check, {})[status] = items
        return counts

    def findings_about(self, names: pl.Series, host: str | None = None) -> list[int]:
        """The indexes of the findings that concern these names, or whose subject is `host` itself."""
        about_host = self._subjects.filter(col("name").eq_missing(host))
        rows = pl.concat([self._named.filter(col("name").is_in(names.implode())), about_host])
        return rows["finding"].unique().sort().to_list()


def _blamed(finding: Finding) -> Sequence[str]:
    places = finding.places if isinstance(finding, Diagnosis) else ()
    return *finding.subjects, *(place.device for place in places)


def _concerned(finding: Finding) -> Sequence[str]:
    return *_blamed(finding), *(finding.tenants if isinstance(finding, Diagnosis) else ())


def _named(findings: Sequence[Finding], names: Callable[[Finding], Sequence[str]]) -> pl.DataFrame:
    """A row per name in each error or warning. An `unknown` may name every link, so it is listed as a check instead."""
    rows = [
        (index, finding.severity, list(names(finding)))
        for index, finding in enumerate(findings)
        if finding.severity in ("error", "warning")
    ]
    schema = pl.Schema({"finding": pl.Int64(), "severity": pl.String(), "name": pl.List(pl.String)})
    return pl.DataFrame(rows, schema, orient="row").explode("name").drop_nulls()
