"""What the converged fabric serves besides the nodes: storage, support servers and the border."""

from dataclasses import dataclass
from fractions import Fraction

import polars as pl

from railwright.core import units
from railwright.core.text import count, number
from railwright.core.units import ceil_div
from railwright.model.design.model import Step
from railwright.plan.context import Cages, PlanContext
from railwright.plan.parts import (
    Block,
    Parts,
    combine,
    devices,
    fixed_port,
    grid,
    links,
    numbered,
    ordinal,
    pick,
    switch_port,
)

SUPPORT_GBPS = 200
ROUTERS = 2
"""The number of edge routers behind each set of border leaves."""


@dataclass(frozen=True)
class Service:
    """Identical servers or link pairs, each with an even number of links so that it can connect to two leaves."""

    kind: str
    block: Block
    cages: Cages
    links: int
    stages: tuple[int, ...]
    """The stage at which each unit is installed."""
    step: Step

    @property
    def total_links(self) -> int:
        return self.links * len(self.stages)


def size_services(context: PlanContext, model: str) -> tuple[Service, Service, Service]:
    """Size the storage links, the support servers and the border links, and return them in that order."""
    spec, pairing = context.spec, context.pairing

    def sized(kind: str, block: Block, gbps: int, links: int, per_gpu: Fraction, least: int) -> Service:
        demand, unit_gbps = per_gpu * context.gpus, links * gbps
        per_node = per_gpu * context.platform.gpus_per_node
        later = range(least, ceil_div(demand, unit_gbps))
        stages = (1,) * least + tuple(int(unit * unit_gbps // per_node) + 1 for unit in later)
        noun = "server" if kind == "support" else "link pair"
        working = (
            f"{count(context.gpus, 'GPU')} × {number(float(per_gpu), 3)} Gb/s = {units.bandwidth(float(demand))}, "
            f"÷ {links} × {gbps}G a {noun}, rounded up, at least {least}"
        )
        if kind == "support" and spec.support.servers is not None:
            working = "Pinned"
        result = f"{count(len(stages), noun)}, {count(len(stages) * links, 'link')}"
        cages = context.cages(model, gbps, "converged.switch" if kind == "support" else f"{kind}.link_speed")
        return Service(kind, block, cages, links, stages, Step("converged", kind.capitalize(), working, result))

    storage, border, servers = spec.storage, spec.border, spec.support.servers
    support_gbps = SUPPORT_GBPS if SUPPORT_GBPS in context.catalog.speeds(model) else 2 * SUPPORT_GBPS
    support = (spec.support.bandwidth_per_gpu, pairing.support_servers) if servers is None else (Fraction(0), servers)
    return (
        sized(
            "storage",
            Block.STORAGE,
            storage.link_speed,
            2,
            storage.bandwidth_per_gpu,
            int(storage.bandwidth_per_gpu > 0),
        ),
        sized("support", Block.SUPPORT, support_gbps, pairing.support_links, *support),
        sized(
            "border",
            Block.BORDER,
            border.link_speed,
            2,
            border.bandwidth_per_gpu,
            ROUTERS if border.bandwidth_per_gpu > 0 else 0,
        ),
    )


def attach(context: PlanContext, service: Service, sets: list[int], leaves: pl.DataFrame) -> Parts:
    """Create a service's devices, and spread their links round-robin over the leaves.

    `sets` gives the leaf set (the leaves' `group`) of each unit.
    """
    if not sets:
        return combine([])
    unit, group = pl.col("unit"), pl.col("group")
    members = leaves.with_row_index("first").group_by("group").agg(pl.col("first").min(), size=pl.len())
    rows = (
        grid(unit=len(sets), link=service.links)
        .with_columns(group=pick(sets, unit), stage=pick(service.stages, unit))
        .join(members, on="group", maintain_order="left")
        .with_columns(turn=ordinal("group"))
    )
    turn, size = pl.col("turn"), pl.col("size")
    rows = rows.with_columns(leaf=pick(leaves["device"], pl.col("first") + turn % size), index=turn // size)
    if service.kind == "border":
        # Link pairs alternate between the routers, so that each router reaches each leaf.
        router = (group.rank("dense") - 1) * ROUTERS + turn // service.links % ROUTERS
        rows = rows.with_columns(unit=router.cast(pl.Int64))
    prefix = {"border": "edge"}.get(service.kind, service.kind)
    rows = rows.with_columns(device=pl.format(f"{prefix}-{{}}", numbered(unit, 3)), link=ordinal("unit"))
    return Parts(
        _devices(context, service, rows.unique("unit", keep="first").sort("unit")), _links(context, service, rows)
    )


def _devices(context: PlanContext, service: Service, rows: pl.DataFrame) -> pl.DataFrame:
    columns = {"device": pl.col("device"), "stage": pl.col("stage")}
    if service.kind == "support":
        server = context.catalog.equipment["support"]
        place = {"height_ru": server.height_ru, "site": "central", "side": pl.col("unit")}
        return devices(rows, **columns, **place, role="support", model=server.model)
    return devices(rows, **columns, role="edge" if service.kind == "border" else service.kind)


def _links(context: PlanContext, service: Service, rows: pl.DataFrame) -> pl.DataFrame:
    link, gbps = pl.col("link"), service.cages.gbps
    if service.kind == "support":
        cage = pl.format("nic{}-p{}", link // 2 + 1, link % 2 + 1)
        port = pl.format("nic{}_p{}", link // 2 + 1, link % 2)
        far_m = None
    else:
        cage = port = pl.format("port{}", link + 1)
        far_m = float(getattr(context.spec, service.kind).distance)
    ends = [
        fixed_port(pl.col("device"), cage, port, far_cage(gbps)),
        switch_port(pl.col("leaf"), service.block, pl.col("index")),
    ]
    a, b = ends[::-1] if service.kind == "border" else ends
    # Each link has its own stage, because a router gains links as the cluster grows.
    return links(rows, a, b, fabric="converged", kind=service.kind, speed_gbps=gbps, far_m=far_m, stage=pl.col("stage"))


def far_cage(gbps: int) -> str:
    """The kind of cage that is assumed for third-party equipment, which the catalog does not describe."""
    return "qsfp28" if gbps <= 100 else "qsfp112" if gbps <= 400 else "osfp-800"
