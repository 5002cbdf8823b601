"""What the checks of hosts share."""

from functools import cached_property

import polars as pl

from railwright.evidence.design_index import DesignIndex, latest
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import look_up
from railwright.model.observations.format import Table
from railwright.model.observations.hosts import PORT_PCI, RDMA


class Fleet:
    def __init__(self, site: DesignIndex, evidence: Evidence) -> None:
        self.site, self.design, self.evidence = site, site.design, evidence

    def newest(self, table: Table, *keys: str) -> pl.DataFrame:
        """For each device and key, from the last reading that has it."""
        return latest(self.site.own(self.evidence.table(table)).drop_nulls("device"), "device", *keys)

    @cached_property
    def gpus(self) -> pl.DataFrame:
        """`gpu` is nvidia-smi's number, `name` the design's, and `planned` how many its node has."""
        # A wire map may not say which rack a tray is in. Such a tray is not `placed`, and stands for itself.
        rows = self.design.gpus.rename({"gpu": "name"}).with_columns(
            placed=pl.col("nvlink_domain").is_not_null(), nvlink_domain=pl.coalesce("nvlink_domain", "device")
        )
        return rows.with_columns(gpu=pl.int_range(pl.len()).over("device"), planned=pl.len().over("device"))

    @cached_property
    def ports(self) -> pl.DataFrame:
        """Of the hosts, with their links."""
        ends = self.site.ends.filter(pl.col("role").is_in(["node", "support"]), pl.col("fabric") != "oob")
        return ends.select("device", "port", "link", "fabric", "rail", "role")

    @cached_property
    def rdma(self) -> pl.DataFrame:
        return self.newest(RDMA, "rdma").drop_nulls("port")

    def with_ports(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Fills `port` from `rdma`: by the host's own list, or else by the name that nics.sh gives."""
        listed = self.rdma.select("device", "rdma", listed="port").unique(["device", "rdma"], keep="last")
        rows = look_up(rows, listed, ["device", "rdma"])
        named = self.site.ports_named(rows["device"], rows["rdma"])
        return rows.with_columns(port=pl.coalesce("listed", named, "port")).drop("listed")

    @cached_property
    def port_addresses(self) -> pl.DataFrame:
        rows = (own.select("device", "port", "pci") for own in (self.newest(PORT_PCI, "port"), self.rdma))
        return pl.concat(rows).drop_nulls().unique(["device", "port"], keep="first", maintain_order=True)
