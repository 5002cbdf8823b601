"""Queries over the address plan: subnets, their gateways, and the prefixes that cover a network."""

from collections import defaultdict
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network
from socket import inet_ntoa
from typing import Any

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import dotted_quad

IN_BAND = ("inband", "support", "storage")
OUT_OF_BAND = ("oob", "facility", "recovery")
BRIDGED = (*IN_BAND, *OUT_OF_BAND)
"""The networks that are divided into subnets. The gateway of each subnet is its first address."""


def bare(column: str = "address") -> pl.Expr:
    """The address in a column, without its prefix length."""
    return pl.col(column).str.split_exact("/", 1).struct[0].alias(column)


def as_number(address: pl.Expr) -> pl.Expr:
    octets = address.str.split_exact(".", 3)
    return pl.sum_horizontal(octets.struct[place].cast(pl.Int64) * 256 ** (3 - place) for place in range(4))


def covering(rows: pl.DataFrame, *keys: str) -> dict[tuple[Any, ...], tuple[str, ...]]:
    """For each key, find the fewest prefixes that cover exactly its address ranges, given as `start` and `size`."""
    rows = rows.select(*keys, "start", end=pl.col("start") + pl.col("size")).sort(*keys, "start")
    starts_run = (pl.col("start") > pl.col("end").cum_max().shift().over(keys)).fill_null(True)
    runs = rows.group_by(*keys, starts_run.cum_sum().alias("run"), maintain_order=True).agg(
        pl.col("start").min(), pl.col("end").max()
    )
    prefixes_by_key = defaultdict(list)
    for *key, _, start, end in runs.iter_rows():
        while start < end:
            bits = min((start & -start or 1 << 32).bit_length(), (end - start).bit_length()) - 1
            prefixes_by_key[tuple(key)].append(f"{inet_ntoa(start.to_bytes(4))}/{32 - bits}")
            start += 1 << bits
    return {key: tuple(prefixes) for key, prefixes in prefixes_by_key.items()}


class Addressing:
    def __init__(self, design: Design) -> None:
        self.design = design

    @cached_property
    def blocks(self) -> dict[str, IPv4Network]:
        return {name: IPv4Network(prefix) for name, prefix in self.design.networks.select("network", "prefix").rows()}

    @cached_property
    def vlans(self) -> dict[str, int]:
        return dict(self.design.networks.select("network", "vlan").drop_nulls().rows())

    @cached_property
    def bridged(self) -> pl.DataFrame:
        """The addresses in bridged networks, with `ip`, `subnet`, `gateway`, and `host` (false for a gateway)."""
        rows = self.design.addresses.filter(pl.col("network").is_in(BRIDGED))
        rows = rows.with_columns(ip=bare(), length=pl.col("address").str.split_exact("/", 1).struct[1].cast(pl.Int64))
        size = pl.lit(2, pl.Int64).pow(32 - pl.col("length"))
        rows = rows.with_columns(start=as_number(pl.col("ip")) // size * size)
        return rows.with_columns(
            subnet=pl.format("{}/{}", dotted_quad(pl.col("start")), "length"),
            gateway=dotted_quad(pl.col("start") + 1),
            host=~pl.col("interface").str.contains(r"^(vlan\d+|gateway)$"),
        )

    @cached_property
    def pinned(self) -> pl.DataFrame:
        """Both ends of each /31 that `overrides.addresses` moved, with the new `prefix`."""
        ends = [
            IPv4Address(int(ip) & ~1 | odd) for ip in self.design.spec.overrides.addresses.values() for odd in (0, 1)
        ]
        prefixes = {f"{ip}/31": str(IPv4Network((ip, 31), strict=False)) for ip in ends}
        rows = self.design.addresses.filter(pl.col("address").is_in(list(prefixes)))
        return rows.with_columns(prefix=pl.col("address").replace(prefixes))

    @cached_property
    def macs(self) -> pl.DataFrame:
        """The inventory's MACs by `device` and `port`. Duplicate or contradictory entries are left out."""
        rows = self.design.inventory.select("device", "port", "mac").drop_nulls().unique(maintain_order=True)
        return rows.filter(pl.col("mac").is_unique(), pl.struct("device", "port").is_unique())

    @cached_property
    def everything(self) -> tuple[str, ...]:
        """The prefixes of all networks, except those that lie within another."""
        blocks = self.blocks.values()
        top_level = (
            name
            for name, block in self.blocks.items()
            if not any(block != other and block.subnet_of(other) for other in blocks)
        )
        return self.prefixes(*top_level)

    def prefixes(self, *networks: str) -> tuple[str, ...]:
        """The prefixes that cover every address of the named networks, today and at the final size."""
        blocks = [self.blocks[name] for name in networks if name in self.blocks]
        pinned = self.pinned.select("network", "prefix").rows() if self.pinned.height else ()
        moved = map(IPv4Network, sorted({prefix for network, prefix in pinned if network in networks}))
        return tuple(map(str, [*blocks, *(prefix for prefix in moved if not any(map(prefix.subnet_of, blocks)))]))
