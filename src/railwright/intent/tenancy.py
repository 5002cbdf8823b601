"""Tenant isolation, derived entirely from the allocation of nodes to tenants.

A tenant's VRF, VLANs, partitions and partition key follow from its numbers; see `plan/tenant_numbers.py`. Once there is
a tenant, the unallocated nodes of each rack are isolated in the same way. A *holder* is either a tenant or such a group
of unallocated nodes.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from railwright.core.text import label
from railwright.intent.addressing import Addressing, as_number, bare, covering
from railwright.intent.switch import Filter, FilterRule
from railwright.model.design.tables import look_up, tenant_number, tenant_vrf

MULTICAST_GROUPS = 1024
"""The multicast groups of one NVLink domain. A partition's share is a multiple of 4, fixed when it is created."""
DEFAULT_PARTITION, UNSOLD_PARTITION = 32_766, 100
UNSOLD = "unsold"
UNSOLD_KEY = 0x7FFE
"""The partition key of unallocated nodes: InfiniBand's highest, apart from the default key."""
PLACES_ON_A_PAIR, PLACES_ON_A_LEAF = 200, 512
"""The nodes of one switch have consecutive numbers, so their remainders modulo these limits are distinct."""


@dataclass(frozen=True)
class Partition:
    domain: str
    number: int
    tenant: str | None
    nodes: tuple[str, ...]
    """The partition's installed nodes."""
    slots: tuple[int, ...]
    """The partition's slots, including those of missing trays, so that a tray that returns joins the right partition.
    """
    gpus_per_slot: int
    multicast_groups: int

    @property
    def name(self) -> str:
        """The partition's name, with its number to keep it unique when a long tenant name is cut."""
        return f"{label(self.tenant or UNSOLD)[:27].strip('-')}-{self.number}"


class Tenancy:
    def __init__(self, plan: Addressing) -> None:
        self.plan, self.design = plan, plan.design
        self.any = bool(self.design.spec.tenants)

    @cached_property
    def planned(self) -> pl.DataFrame:
        """The allocations table, with each node's `holder`, and its tenant's `number` and `vrf` if it has one."""

        def has_one_tenant(group: str) -> pl.Expr:
            return pl.col("tenant").is_not_null() & (pl.col("tenant").n_unique().over(group) == 1)

        rows = self.design.holdings.with_columns(
            number=tenant_number(),
            first_on_pair=tenant_number("converged") - 1,
            first_on_leaves=tenant_number("compute") - 1,
            partition=((tenant_number("nvlink") - 1) % self.design.platform.nodes_per_rack + 1).fill_null(
                UNSOLD_PARTITION
            ),
            whole_pair=has_one_tenant("pair"),
            whole_leaves=has_one_tenant("leaves"),
        )
        holder = pl.coalesce(pl.format("tenant-{}", "number"), pl.format(f"{UNSOLD}-{{}}", "rack_number"))
        return rows.with_columns(holder=holder, vrf=tenant_vrf())

    @cached_property
    def nodes(self) -> pl.DataFrame:
        return self.planned.filter("installed")

    @cached_property
    def sold(self) -> pl.DataFrame:
        return self.nodes.drop_nulls("tenant")

    @cached_property
    def partitions(self) -> tuple[Partition, ...]:
        """The NVLink partitions. There are none if each node is its own NVLink domain."""
        platform = self.design.platform
        if platform.nvlink_domain != "rack":
            return ()
        share = MULTICAST_GROUPS // platform.nodes_per_rack // 4 * 4
        in_chassis = self.design.spec.software.nvlink_slots == "chassis"
        slot = pl.col("ru") - min(platform.node_units) if in_chassis else pl.col("node") % platform.nodes_per_rack
        rows = self.planned.filter(pl.col("installed").any().over("nvlink_domain")).with_columns(slot=slot + 1)
        rows = rows.group_by("nvlink_domain", "partition", "tenant", maintain_order=True).agg(
            pl.col("device").filter("installed"), slots="slot"
        )
        return tuple(
            Partition(domain, number, tenant, tuple(nodes), tuple(slots), platform.gpus_per_node, share * len(slots))
            for domain, number, tenant, nodes, slots in rows.rows()
        )

    @cached_property
    def gpu_ports(self) -> pl.DataFrame:
        """The nodes' links to the compute fabric, with the `start` and `size` of each /31."""
        links = self.design.links.filter(fabric="compute", kind="node")
        rows = links.select("plane", "rail", device="a_device", interface="a_port", switch="b_device", port="b_port")
        rows = look_up(
            look_up(rows, self.design.addresses.select("device", "interface", "address"), ["device", "interface"]),
            self.nodes,
            "device",
        )
        size = 1 if self.design.infiniband else 2
        return rows.with_columns(start=as_number(bare()) // size * size, size=pl.lit(size, pl.Int64))

    @cached_property
    def _gpu_addresses(self) -> pl.DataFrame:
        rows = self.gpu_ports.select("holder", "plane", "start", "size", "switch", "whole_leaves")
        if self.design.infiniband or self.plan.pinned.filter(network="compute").height:
            return rows
        # No pinned address can have moved into a leaf's block, so a leaf with one tenant is covered by one prefix.
        blocks = self.design.aggregates.select(switch="device", **_extent("prefix"))
        whole_leaves = rows.filter("whole_leaves").drop("start", "size").unique().join(blocks, on="switch")
        return pl.concat([rows, whole_leaves.select(rows.columns)])

    @cached_property
    def controllers(self) -> dict[str, str]:
        """The first switch tray of each NVLink domain."""
        trays = self.design.devices.filter(role="nvlink-switch").sort("tray", descending=True, maintain_order=True)
        return dict(trays.select("nvlink_domain", "device").rows())

    @cached_property
    def partition_keys(self) -> pl.DataFrame:
        """The InfiniBand partition `key` of each port. Keys are scarce, so all unallocated nodes share one."""
        keys = self.gpu_ports["number"].fill_null(UNSOLD_KEY)
        spelled = pl.Series([f"0x{key:04x}" for key in keys], dtype=pl.String)
        holder = pl.when(pl.col("tenant").is_null()).then(pl.lit(UNSOLD)).otherwise("holder")
        return self.gpu_ports.select(key=spelled, holder=holder, device="device", port="interface")

    @cached_property
    def filters(self) -> dict[tuple[str, int], Filter]:
        """The ACLs of routed GPU ports, by holder and plane. Each port may send only to its own holder's addresses."""
        if not self.any or self.design.infiniband or self.design.spec.compute.overlay:
            return {}
        return {
            key: Filter(key[0], (*(FilterRule(True, destination=prefix) for prefix in prefixes), FilterRule(False)))
            for key, prefixes in covering(self._gpu_addresses, "holder", "plane").items()
        }

    @cached_property
    def zones(self) -> dict[str, tuple[str, ...]]:
        """The prefixes that cover each holder's addresses."""
        if not self.any:
            return {}
        rows = self.plan.bridged.filter("host", pl.col("network").is_in(["inband", "storage"]))
        rows = rows.join(self.nodes.select("device", "holder", "whole_pair"), on="device")
        rows = rows.select("holder", **_extent(pl.when("whole_pair").then("subnet").otherwise(pl.col("ip") + "/32")))
        rows = pl.concat([rows, self._gpu_addresses.select(rows.columns)])
        return {holder: prefixes for (holder,), prefixes in covering(rows, "holder").items()}

    def needs(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        """Yield a switch, the name of one of its tables, and the entries that each holder needs in that table."""
        entries: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        if not self.design.infiniband:
            ports = self.gpu_ports.group_by("switch", "holder", "plane", "vrf", maintain_order=True).len()
            for switch, holder, plane, vrf, count in ports.rows():
                if self.filters:
                    # ASICs differ in whether ports share an ACL's entries, so count them for each port.
                    entries[switch, "filter_rules"][holder] = count * len(self.filters[holder, plane].rules)
                elif vrf:
                    entries[switch, "vrfs"][holder] = 1
        links = self.design.links.filter(fabric="converged", kind="node").select(device="a_device", switch="b_device")
        for switch, holder in (
            links.join(self.sold, on="device", maintain_order="left").select("switch", "holder").rows()
        ):
            entries[switch, "vrfs"][holder] = 1
        return ((switch, table, by_holder) for (switch, table), by_holder in entries.items())


def _extent(prefix: str | pl.Expr) -> dict[str, pl.Expr]:
    parts = (pl.col(prefix) if isinstance(prefix, str) else prefix).str.split_exact("/", 1)
    return {"start": as_number(parts.struct[0]), "size": pl.lit(2, pl.Int64).pow(32 - parts.struct[1].cast(pl.Int64))}
