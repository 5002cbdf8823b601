"""Topology for schedulers: which nodes share an NVLink partition, a leaf group, and spines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from railwright.core.text import label
from railwright.intent.rows import grouped
from railwright.intent.tenancy import Tenancy

_SMALL_BLOCKS_FROM = "26.05"
"""Slurm 24.11 does not start if a block is below the base size, and 26.05 does. Releases between them are untested."""


class Place(NamedTuple):
    node: str
    tenant: str | None
    """The tenant's name as a DNS label."""
    block: str
    """The node's NVLink partition. For servers, which share no NVLink, it is one holder's part of a leaf group."""
    leaves: str
    pod: str


@dataclass(frozen=True)
class Locality:
    """The topology of the whole cluster, or of one tenant."""

    tenant: str | None
    places: tuple[Place, ...]
    """The nodes, ordered by block."""
    shares_nvlink: bool

    def by(self, field: str, member: str = "node") -> dict[str, list[str]]:
        """Group the distinct values of `member` by `field`. Both name fields of `Place`."""
        groups: dict[str, dict[str, None]] = {}
        for place in self.places:
            groups.setdefault(getattr(place, field), {})[getattr(place, member)] = None
        return {name: list(members) for name, members in groups.items()}

    def block_sizes(self, slurm: str) -> tuple[int, ...]:
        """Return Slurm's `BlockSizes`: the base size, and each power-of-two multiple that matches the topology.

        Where the release allows it, the base is the largest block, so that a missing tray does not shrink every job.
        Slurm assumes that neighboring blocks are close, which holds only if each such run shares leaves or spines.
        """
        blocks = [list(places) for _, places in groupby(self.places, lambda place: place.block)]
        runs = {1, *(_longest_run(blocks, field) for field in ("leaves", "pod"))}
        base = (max if slurm >= _SMALL_BLOCKS_FROM else min)(map(len, blocks))
        return tuple(base * run for run in sorted(runs))


def _longest_run(blocks: Sequence[Sequence[Place]], field: str) -> int:
    def together(run: int) -> bool:
        groups = (blocks[start : start + run] for start in range(0, len(blocks), run))
        return all(len({getattr(place, field) for block in group for place in block}) == 1 for group in groups)

    run = 1
    while 2 * run <= len(blocks) and together(2 * run):
        run *= 2
    return run


def localities(tenancy: Tenancy) -> Iterator[Locality]:
    """Yield the topology of the whole cluster, and then that of each tenant."""
    shares_nvlink = tenancy.design.platform.nvlink_domain == "rack"
    leaves, pod = (pl.format(f"{name}-{{}}", pl.col(name).cast(pl.String).str.zfill(3)) for name in ("leaves", "pod"))
    if shares_nvlink:
        undivided = pl.col("partition").n_unique().over("nvlink_domain") == 1
        block = pl.when(undivided).then("nvlink_domain").otherwise(pl.format("{}-p{}", "nvlink_domain", "partition"))
    else:
        block = pl.format("{}-{}", leaves, "holder") if tenancy.any else leaves
    labels = {tenant.name: label(tenant.name) for tenant in tenancy.design.spec.tenants}
    rows = (
        tenancy.planned.with_columns(block=block).filter("installed").sort(pl.col("node").min().over("block"), "node")
    )
    rows = rows.select(node="device", tenant=pl.col("tenant").replace(labels), block="block", leaves=leaves, pod=pod)
    yield Locality(None, tuple(map(Place._make, rows.rows())), shares_nvlink)
    for tenant, places in grouped(rows.drop_nulls("tenant").with_columns(key="tenant"), "key").items():
        yield Locality(tenant, tuple(map(Place._make, places)), shares_nvlink)
