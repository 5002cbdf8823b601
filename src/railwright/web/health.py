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
from railwright.outputs.reports import acceptance

c = pl.col
PASSED, UNKNOWN, WARNED, FAILED = 1, 2, 4, 8
"""Flags: what stands for several things has those of them all."""
_FLAGS = {"pass": PASSED, "unknown": UNKNOWN, "warning": WARNED, "fail": FAILED, "error": FAILED}
_WORDS = ("check", "status", "state")
_READ = {
    "lanes": ("lane", "ber", "rx_dbm", "tx_dbm"),
    "bins": ("tool", "recent", "low", "high", "codewords"),
    "ports": ("serial", "rx_gbps", "tx_gbps"),
}


class Health:
    def __init__(self, design: Design, links: pl.DataFrame, findings: Sequence[Finding], judged: Acceptance | None):
        self._named = _named(findings, _concerned)
        self._subjects = _named(findings, lambda finding: finding.subjects)
        self.judged = replace(judged, parts={}) if judged else None
        self.report = acceptance.page_of(judged) if judged else None
        self.link_flags = np.zeros(links.height, np.uint8)
        self.device_flags = pl.DataFrame(schema={"device": pl.String, "flags": pl.UInt8})
        self.modules = pl.DataFrame(schema={"serial": pl.String, "link": pl.String})
        self.traffic = pl.DataFrame(schema={"link": pl.String, "gbps": pl.Float64})
        self.read: dict[str, pl.DataFrame] = {}
        self._of_links: list[pl.DataFrame] = []
        self._of_devices: list[pl.DataFrame] = []
        if judged:
            self._take_verdicts(design, links, judged)
            self._take_readings(judged)

    def _take_verdicts(self, design: Design, links: pl.DataFrame, judged: Acceptance) -> None:
        rows = links.select("row", item="link")
        # A design rule's finding is about the plan, and says nothing of how the hardware is doing.
        told = _named(judged.findings, _blamed).select(
            item="name", flags=c("severity").replace_strict(_FLAGS, default=0, return_dtype=pl.UInt8)
        )
        flags = c("status").cast(pl.String).replace_strict(_FLAGS, return_dtype=pl.UInt8)
        for part in judged.parts.values():
            verdicts = look_up(part.verdicts.select("item", "device", c(_WORDS).cast(pl.Categorical)), rows, "item")
            self._of_links.append(verdicts.drop_nulls("row").select("row", *_WORDS))
            own = verdicts.filter(c("row").is_null(), c("device").is_not_null())
            self._of_devices.append(own.group_by("device", "check", "status", maintain_order=True).len())
        for found in (*(one.select("row", flags=flags) for one in self._of_links), told.join(rows, "item")):
            np.bitwise_or.at(self.link_flags, found["row"].to_numpy(), found["flags"].to_numpy())
        self.link_flags[self.link_flags == 0] = UNKNOWN
        flagged = links.select("link", "a_device", "b_device", flags=self.link_flags)
        ends = pl.concat(flagged.select(device=f"{side}_device", flags="flags") for side in "ab")
        panels = design.paths.select("link", device="to_device").drop_nulls().join(flagged, "link")
        own_flags = pl.concat(one.select("device", flags=flags) for one in self._of_devices)
        # Good links do not vouch for a device, unless it is a panel and has nothing else to it.
        unseen = design.devices.join(own_flags, "device", "anti").join(panels, "device", "anti")
        unseen = unseen.with_columns(flags=pl.lit(UNKNOWN, pl.UInt8))
        parts = ends, panels, own_flags, unseen, told.rename({"item": "device"})
        both = pl.concat(part.select("device", "flags") for part in parts)
        self.device_flags = both.group_by("device").agg(c("flags").bitwise_or()).join(design.devices, "device", "semi")

    def _take_readings(self, judged: Acceptance) -> None:
        tables = judged.parts["links"].tables
        self.read = {
            name: tables[name].select("link", "device", "port", "reading", "taken", *columns)
            for name, columns in _READ.items()
        }
        ports = self.read.pop("ports")
        self.modules = ports.select("serial", "link").drop_nulls().unique("serial", keep="last", maintain_order=True)
        busy = ports.select("link", "reading", gbps=pl.max_horizontal("rx_gbps", "tx_gbps"))
        # A link that has gone dark must not keep the load that it had before.
        self.traffic = latest(busy, "link").drop_nulls().group_by("link").agg(c("gbps").max())

    def checks_of_link(self, row: int) -> list[tuple[str, str, str | None]]:
        return [one for verdicts in self._of_links for one in verdicts.filter(row=row).select(_WORDS).rows()]

    def checks_of_device(self, device: str) -> dict[str, dict[str, int]]:
        """Besides those of its links: for each check, the number of items by status."""
        found: dict[str, dict[str, int]] = {}
        for verdicts in self._of_devices:
            for _, check, status, items in verdicts.filter(device=device).rows():
                found.setdefault(check, {})[status] = items
        return found

    def findings_about(self, names: pl.Series, host: str | None = None) -> list[int]:
        """Their places among the findings. Of `host`, only its own count, and not those of its other links."""
        own = self._subjects.filter(c("name").eq_missing(host))
        found = pl.concat([self._named.filter(c("name").is_in(names.implode())), own])
        return found["finding"].unique().sort().to_list()


def _blamed(finding: Finding) -> Sequence[str]:
    places = finding.places if isinstance(finding, Diagnosis) else ()
    return *finding.subjects, *(place.device for place in places)


def _concerned(finding: Finding) -> Sequence[str]:
    return *_blamed(finding), *(finding.tenants if isinstance(finding, Diagnosis) else ())


def _named(findings: Sequence[Finding], names: Callable[[Finding], Sequence[str]]) -> pl.DataFrame:
    """What is merely unknown may name every link, and shows among each one's checks instead."""
    rows = [
        (place, one.severity, list(names(one)))
        for place, one in enumerate(findings)
        if one.severity in ("error", "warning")
    ]
    schema = pl.Schema({"finding": pl.Int64(), "severity": pl.String(), "name": pl.List(pl.String)})
    return pl.DataFrame(rows, schema, orient="row").explode("name").drop_nulls()
