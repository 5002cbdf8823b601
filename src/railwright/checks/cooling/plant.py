"""What the design cools and powers, and the last that each device said of it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from railwright.checks.results import MOST_LINES, Fault
from railwright.core.findings import Severity, Status
from railwright.evidence.design_index import DesignIndex, latest
from railwright.evidence.reading import Evidence
from railwright.facts.building import coolant_l_per_min
from railwright.facts.cooling_loops import nodes_by_cdu
from railwright.model.observations.cooling import COLLECTIONS, COOLANT, PARTS
from railwright.model.observations.format import Row, Table

ByDevice = defaultdict[str, list[Row]]
ILL = ("Warning", "Critical")
OUT_OF_SERVICE = ("Absent", "UnavailableOffline", "Disabled")


class Plant:
    def __init__(self, site: DesignIndex) -> None:
        self.site, self.design, self.limits = site, site.design, site.criteria.cooling
        self.platform = site.design.platform if site.design.spec.platform else None
        self.liquid = bool(self.platform and self.platform.liquid_share)
        self.role: dict[str, str] = dict(self.design.devices.select("device", "role").rows())
        self.rack: dict[str, str | None] = dict(self.design.devices.select("device", "rack").rows())

    def named(self, *roles: str) -> list[str]:
        return [device for device, role in self.role.items() if role in roles]

    @cached_property
    def nodes_of(self) -> dict[str, tuple[str, ...]]:
        """Of each rack."""
        racks = self.design.nodes.drop_nulls("rack").group_by("rack", maintain_order=True).agg("device")
        return {rack: tuple(nodes) for rack, nodes in racks.rows()}

    @cached_property
    def cooled_by(self) -> dict[str, tuple[str, ...]]:
        return nodes_by_cdu(self.design)

    def racks_of(self, cdu: str) -> list[str]:
        return sorted({rack for node in self.cooled_by.get(cdu, ()) if (rack := self.rack[node])})

    def at_risk(self, device: str, whole_rack: bool = False) -> tuple[str, ...]:
        if self.role[device] == "node" and not (whole_rack and self.rack[device]):
            return (device,)
        return self.cooled_by.get(device) or self.nodes_of.get(self.rack[device] or "", ())

    def needed_l_per_min(self, cdu: str) -> float | None:
        published = coolant_l_per_min(self.design) if self.platform else None
        each = float(self.limits.rack_flow or 0) or (published[1] if published else 0)
        return each * len(self.racks_of(cdu)) or None


@dataclass
class Case:
    """The evidence, and what has been made of it so far."""

    plant: Plant
    evidence: Evidence
    faults: list[Fault] = field(default_factory=list)
    verdicts: list[tuple[str, str, str, str | None, Status, str | None]] = field(default_factory=list)
    _tables: dict[Table, pl.DataFrame] = field(default_factory=dict)

    def rows(self, table: Table) -> pl.DataFrame:
        """Those of every reading."""
        if table not in self._tables:
            self._tables[table] = self.plant.site.own(self.evidence.history(table))
        return self._tables[table]

    def last(self, table: Table, *chosen: pl.Expr) -> ByDevice:
        """Rows from `_cluster/` stand under no name."""
        found: ByDevice = defaultdict(list)
        for row in (
            latest(self.rows(table).filter("current"), "device", "resource").filter(True, *chosen).iter_rows(named=True)
        ):
            found[row["device"] or ""].append(row)
        return found

    @cached_property
    def parts(self) -> ByDevice:
        return self.last(PARTS, pl.col("kind") != "chassis")

    @cached_property
    def coolant(self) -> ByDevice:
        return self.last(COOLANT)

    @cached_property
    def _collections(self) -> ByDevice:
        return self.last(COLLECTIONS)

    def unread(self, device: str, kind: str, read: Iterable[Row]) -> int:
        """How many members the device lists, and no file holds."""
        seen = {row["resource"] for row in read}
        lists = (row for row in self._collections[device] if row["kind"] == kind)
        return sum(max(row["members"] - len(seen.intersection(row["listed"])), 0) for row in lists)

    def verdict(self, check: str, unit: str, device: str, status: Status, state: str | None = None) -> None:
        self.verdicts.append((check, unit, device, device, status, state))

    def fault(self, rule: str, severity: Severity, device: str, message: str, fix: str, lines: Iterable[str]) -> None:
        # A leak drips on what is below, and its rack's coolant is shut off to stop it.
        nodes = self.plant.at_risk(device, whole_rack=rule == "leak") if severity == "error" else ()
        at = ((device, None),)
        self.faults.append(Fault(rule, severity, message, fix, (), at, shown(lines), nodes=nodes, subjects=(device,)))


def said(row: Row, words: str) -> str:
    return f"{row['file']}: {words}"


def shown(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lines))[:MOST_LINES]


def known(rows: Iterable[Row], column: str) -> list[Row]:
    """Those that have a figure there, the lowest first."""
    return sorted((row for row in rows if row[column] is not None), key=lambda row: row[column])
