"""The nodes that can run one job together: all of them, or else each tenant's and each rack's unsold."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from railwright.checks.results import Fault
from railwright.core.text import count, label
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.model import Design

FULL_SHARE = 0.9
"""A test of so many of a zone's nodes is at full scale for those that took part."""
WITHOUT_TENANTS = "Accept the cluster before tenants are kept apart, with a cluster.yaml that has none."
_TENANT = pl.col("tenant")
_UNSOLD_IN = pl.when(_TENANT.is_null(), _TENANT.is_not_null().any()).then("rack")
ZONE = pl.struct(_TENANT, _UNSOLD_IN).rank("dense")
"""Of all nodes: the same for those of one zone."""


@dataclass(frozen=True)
class Zone:
    name: str
    """Empty where there are no tenants."""
    nodes: list[str]

    def named(self, stem: str) -> str:
        return f"{stem}-{self.name}" if self.name else stem


def zones(design: Design, chosen: Collection[str] | pl.Series | None = None) -> list[Zone]:
    """With only the `chosen` nodes."""
    rows = design.nodes.with_columns(zone=ZONE)
    apart = rows["tenant"].is_not_null().any()
    if chosen is not None:
        rows = rows.filter(pl.col("device").is_in(list(chosen)))
    held = rows.group_by("tenant", "zone", maintain_order=True).agg("device")
    return [
        Zone(f"{label(whose or 'unsold')}-{label(nodes[0])}" * apart, nodes) for whose, _, nodes in held.iter_rows()
    ]


def kept_apart(site: DesignIndex, rule: str, untested: str) -> list[Fault]:
    if (parts := len(zones(site.design, site.batch))) < 2:
        return []
    message = f"Tenants divide the nodes into {count(parts, 'group')}, which are tested one by one. {untested}"
    return [Fault(rule, "warning", message, WITHOUT_TENANTS, topic="design")]
