"""Reading the address plan: subnets, their gateways, and the prefixes that hold a network."""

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
"""Networks that are cut into subnets, whose gateway is their first address."""


def bare(column: str = "address") -> pl.Expr:
    """Without its prefix length."""
    return pl.col(column).str.split_exact("/", 1).struct[0].alias(column)


def as_number(address: pl.Expr) -> pl.Expr:
    octets = address.str.split_exact(".", 3)
    return pl.sum_horizontal(octets.struct[place].cast(pl.Int64) * 256 ** (3 - place) for place in range(4))


def covering(rows: pl.DataFrame, *keys: str) -> dict[tuple[Any, ...], tuple[str, ...]]:
    """For each key, the fewest prefixes that hold just its rows' addresses, given as `start` and `size`."""
    rows = rows.select(*keys, "start", end=pl.col("start") + pl.col("size")).sort(*keys, "start")
    apart = (pl.col("start") > pl.col("end").cum_max().shift().over(keys)).fill_null(True)
    runs = rows.group_by(*keys, apart.cum_sum().alias("run"), maintain_order=True).agg(
        pl.col("start").min(), pl.col("end").max()
    )
    found = defaultdict(list)
    for *key, _, start, end in runs.iter_rows():
        while start < end:
            bits = min((start & -start or 1 << 32).bit_length(), (end - start).bit_length()) - 1
            found[tuple(key)].append(f"{inet_ntoa(start.to_bytes(4))}/{32 - bits}")
            start += 1 << bits
    return {key: tuple(prefixes) for key, prefixes in found.items()}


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
        """Their addresses, each with its `ip`, `subnet` and `gateway`, and whether it is a `host`'s."""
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
        """The /31s that `overrides.addresses` took out of their place, as `prefix`, by either end."""
        ends = [
            IPv4Address(int(ip) & ~1 | odd) for ip in self.design.spec.overrides.addresses.values() for odd in (0, 1)
        ]
        prefixes = {f"{ip}/31": str(IPv4Network((ip, 31), strict=False)) for ip in ends}
        rows = self.design.addresses.filter(pl.col("address").is_in(list(prefixes)))
        return rows.with_columns(prefix=pl.col("address").replace(prefixes))

    @cached_property
    def macs(self) -> pl.DataFrame:
        """By `device` and `port`. One that the inventory gives twice, or contradicts, is not trusted."""
        rows = self.design.inventory.select("device", "port", "mac").drop_nulls().unique(maintain_order=True)
        return rows.filter(pl.col("mac").is_unique(), pl.struct("device", "port").is_unique())

    @cached_property
    def everything(self) -> tuple[str, ...]:
        """The prefixes of all networks, without those that are parts of another."""
        blocks = self.blocks.values()
        whole = (
            name
            for name, one in self.blocks.items()
            if not any(one != other and one.subnet_of(other) for other in blocks)
        )
        return self.prefixes(*whole)

    def prefixes(self, *networks: str) -> tuple[str, ...]:
        """They hold every address of those networks, today and at the final size."""
        blocks = [self.blocks[name] for name in networks if name in self.blocks]
        pinned = self.pinned.select("network", "prefix").rows() if self.pinned.height else ()
        moved = map(IPv4Network, sorted({prefix for network, prefix in pinned if network in networks}))
        return tuple(map(str, [*blocks, *(one for one in moved if not any(map(one.subnet_of, blocks)))]))
