"""Who holds what, as tables."""

import polars as pl

from railwright.core.text import label, ranges
from railwright.intent.tenancy import Tenancy


def tenant_tables(tenancy: Tenancy) -> dict[str, pl.DataFrame]:
    """Those that have rows."""
    design = tenancy.design
    partitions = [
        (
            one.domain,
            one.number,
            one.tenant,
            ranges(one.slots),
            len(one.nodes) * one.gpus_per_slot,
            one.multicast_groups,
            " ".join(one.nodes),
        )
        for one in tenancy.partitions
    ]
    columns = ["nvlink_domain", "partition", "tenant", "slots", "gpus", "multicast_groups", "nodes"]
    tenants = tenancy.sold.group_by("tenant", "vrf", "holder", maintain_order=True).agg(
        nodes=pl.len(),
        gpus=pl.len() * design.platform.gpus_per_node,
        nvlink_domains=pl.col("nvlink_domain").n_unique(),
        leaf_groups=pl.col("leaves").n_unique(),
    )
    folders = pl.Series([label(name) for name in tenants["tenant"]], dtype=pl.String)
    addresses = pl.Series([" ".join(tenancy.zones[holder]) for holder in tenants["holder"]], dtype=pl.String)
    found = {
        "nvlink-partitions.csv": pl.DataFrame(partitions, columns, orient="row", infer_schema_length=None),
        "tenants.csv": tenants.drop("holder").with_columns(folder=folders, addresses=addresses),
    }
    if tenancy.any and design.infiniband:
        found["partition-keys.csv"] = tenancy.partition_keys
    return {name: table for name, table in found.items() if table.height}
