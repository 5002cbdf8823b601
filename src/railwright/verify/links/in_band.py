"""What was read of InfiniBand switches through the fabric, as if each had said it."""

import polars as pl

from railwright.design.tables import look_up
from railwright.evidence.format import Table
from railwright.evidence.links.tables import IN_BAND
from railwright.evidence.reading import Evidence
from railwright.verify.cabling.names import Names
from railwright.verify.site import Site

c = pl.col


def with_in_band(site: Site, evidence: Evidence, table: Table) -> pl.DataFrame:
    """A table's rows of every reading, with those that were read through the fabric."""
    own = evidence.history(table)
    if table not in IN_BAND or (rows := evidence.history(IN_BAND[table])).is_empty():
        return own
    names = Names(site)
    # Two chips under one name cannot be told apart. An XDR switch has four, and is asked directly.
    rows = rows.with_columns(device=site.devices_named(rows["switch"]))
    rows = rows.filter(c("guid").n_unique().over("reading", "device") == 1)
    rows = rows.join(names.switches.filter(c("os") != "nvos"), "device", maintain_order="left")
    rows = look_up(rows, names.numbers, ["model", "os", "port_number"]).drop_nulls("port")
    return pl.concat([own, rows.select(own.columns)])
