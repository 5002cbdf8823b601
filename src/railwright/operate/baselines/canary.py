"""A bounded first group for an upgrade."""

from dataclasses import dataclass

import polars as pl

from railwright.model.design.model import Design
from railwright.simulate.failures import impact
from railwright.simulate.outage import outage
from railwright.simulate.placement import refuse_without_gpus

_MOST_TRIED = 2
c = pl.col


@dataclass(frozen=True)
class Switch:
    device: str
    kind: str
    """Of which it is one."""
    alike: int
    lost_gbps: float
    drain: tuple[str, ...]
    """Nodes whose jobs would not outlive its restart, or might not."""
    unmanaged: int
    """Devices that cannot be reached out of band meanwhile."""


@dataclass(frozen=True)
class FirstGroup:
    rack: str | None
    nodes: tuple[str, ...]
    nvlink_switches: tuple[str, ...]
    gpus: int
    tenants: tuple[str, ...]
    switches: tuple[Switch, ...]
    """To be taken one at a time."""


def first_group(design: Design) -> FirstGroup:
    """One rack, as an NVLink domain needs one version throughout, and one switch of each kind, near that rack."""
    refuse_without_gpus(design)
    nodes = design.nodes.with_columns(unit=pl.coalesce("rack", "device"))
    units = nodes.group_by("unit", maintain_order=True).agg(
        "device", c("rack").first(), c("tenant").drop_nulls().unique().sort(), sold=c("tenant").count()
    )
    # Of equals the last, which jobs fill last.
    chosen = units.reverse().sort("sold", c("tenant").list.len(), maintain_order=True).row(0, named=True)
    own = chosen["device"]
    trays = design.devices.filter(c("rack").eq_missing(chosen["rack"]), role="nvlink-switch")["device"]
    near = design.links.filter(c("a_device").is_in(own))["b_device"].implode()
    switches = design.switches.reverse().sort(~c("device").is_in(near), maintain_order=True)
    kind = pl.concat_str("fabric", "serves", "role", "model", separator=" ", ignore_nulls=True)
    kinds = switches.group_by(kind.alias("kind"), maintain_order=True).agg("device").sort("kind")
    picked = (
        min(
            (_without(design, name, words, len(names)) for name in names[:_MOST_TRIED]),
            key=lambda one: (len(set(one.drain) - set(own)), one.lost_gbps),
        )
        for words, names in kinds.rows()
    )
    gpus = design.gpus.filter(c("device").is_in(own)).height
    return FirstGroup(chosen["rack"], tuple(own), tuple(trays), gpus, tuple(chosen["tenant"]), tuple(picked))


def _without(design: Design, switch: str, kind: str, alike: int) -> Switch:
    found = impact(design, outage(design, [switch]))
    hit = pl.concat(
        [
            found.gpus.filter(c("port_lost") | (c("share") == 0))["device"],
            found.nodes.filter(c("without").list.len() > 0)["device"],
        ]
    )
    drain = tuple(hit.unique(maintain_order=True))
    return Switch(
        switch,
        kind,
        alike,
        round(float(found.gpus["lost_gbps"].sum()), 3),
        drain,
        len(found.stranded) + len(found.console_only),
    )
