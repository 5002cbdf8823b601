"""What a scheduler should know: which nodes share an NVLink partition, a group of leaves, and spines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from railwright.core.text import label
from railwright.intent.rows import grouped
from railwright.intent.tenancy import Tenancy

_SMALL_BLOCKS_FROM = "26.05"
"""Slurm 24.11 does not start if a block is below the base size, and 26.05 does. Those between are untried."""


class Place(NamedTuple):
    node: str
    tenant: str | None
    """As a label."""
    block: str
    """An NVLink partition; for servers, which share none, one holder's part of a group of leaves."""
    leaves: str
    pod: str


@dataclass(frozen=True)
class Locality:
    """Of the whole cluster, or of one tenant."""

    tenant: str | None
    places: tuple[Place, ...]
    """Block by block."""
    shares_nvlink: bool

    def by(self, field: str, member: str = "node") -> dict[str, list[str]]:
        found: dict[str, dict[str, None]] = {}
        for place in self.places:
            found.setdefault(getattr(place, field), {})[getattr(place, member)] = None
        return {name: list(members) for name, members in found.items()}

    def block_sizes(self, slurm: str) -> tuple[int, ...]:
        """The base size, and those of its powers of two that are true.

        Where the release allows it, the base is the largest block, so that a missing tray does not shrink every job.
        Slurm takes neighbouring blocks as near each other, which holds only if each such run shares leaves or spines.
        """
        blocks = [list(own) for _, own in groupby(self.places, lambda place: place.block)]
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
    """The cluster's first."""
    shares_nvlink = tenancy.design.platform.nvlink_domain == "rack"
    leaves, pod = (pl.format(f"{name}-{{}}", pl.col(name).cast(pl.String).str.zfill(3)) for name in ("leaves", "pod"))
    if shares_nvlink:
        whole = pl.col("partition").n_unique().over("nvlink_domain") == 1
        block = pl.when(whole).then("nvlink_domain").otherwise(pl.format("{}-p{}", "nvlink_domain", "partition"))
    else:
        block = pl.format("{}-{}", leaves, "holder") if tenancy.any else leaves
    labels = {tenant.name: label(tenant.name) for tenant in tenancy.design.spec.tenants}
    rows = (
        tenancy.planned.with_columns(block=block).filter("installed").sort(pl.col("node").min().over("block"), "node")
    )
    rows = rows.select(node="device", tenant=pl.col("tenant").replace(labels), block="block", leaves=leaves, pod=pod)
    yield Locality(None, tuple(map(Place._make, rows.rows())), shares_nvlink)
    for tenant, own in grouped(rows.drop_nulls("tenant").with_columns(key="tenant"), "key").items():
        yield Locality(tenant, tuple(map(Place._make, own)), shares_nvlink)
