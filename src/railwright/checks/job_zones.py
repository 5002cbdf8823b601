"""Zones, the groups of nodes that can run one job together: all nodes, or each tenant's and each rack's unsold ones."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from railwright.checks.results import Fault
from railwright.core.text import count, label
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.model import Design

FULL_SHARE = 0.9
"""A test on this share of a zone's nodes counts as full scale for the nodes that took part."""
WITHOUT_TENANTS = "Accept the cluster before tenants are kept apart, with a cluster.yaml that has none."
_TENANT = pl.col("tenant")
_UNSOLD_IN = pl.when(_TENANT.is_null(), _TENANT.is_not_null().any()).then("rack")
ZONE = pl.struct(_TENANT, _UNSOLD_IN).rank("dense")
"""An expression on the table of all nodes that numbers their zones."""


@dataclass(frozen=True)
class Zone:
    name: str
    """Empty where there are no tenants."""
    nodes: list[str]

    def named(self, stem: str) -> str:
        return f"{stem}-{self.name}" if self.name else stem


def zones(design: Design, chosen: Collection[str] | pl.Series | None = None) -> list[Zone]:
    """The design's zones, reduced to the `chosen` nodes if those are given."""
    rows = design.nodes.with_columns(zone=ZONE)
    has_tenants = rows["tenant"].is_not_null().any()
    if chosen is not None:
        rows = rows.filter(pl.col("device").is_in(list(chosen)))
    by_zone = rows.group_by("tenant", "zone", maintain_order=True).agg("device")
    return [
        Zone(f"{label(tenant or 'unsold')}-{label(nodes[0])}" if has_tenants else "", nodes)
        for tenant, _, nodes in by_zone.iter_rows()
    ]


def kept_apart(index: DesignIndex, rule: str, untested: str) -> list[Fault]:
    if (parts := len(zones(index.design, index.batch))) < 2:
        return []
    message = f"Tenants divide the nodes into {count(parts, 'group')}, which are tested one by one. {untested}"
    return [Fault(rule, "warning", message, WITHOUT_TENANTS, topic="design")]
