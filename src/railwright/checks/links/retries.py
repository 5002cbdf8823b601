"""Warns of node ports with many RDMA retries. Any link on the path may be the cause, so no link fails for them."""

from collections.abc import Iterator

import polars as pl

from railwright.checks.results import MOST_LINES, Fault
from railwright.core.text import count, listed
from railwright.evidence.design_index import latest
from railwright.model.design.tables import look_up

c = pl.col
_PACKET_BYTES = 4096
"""RDMA's largest payload."""
_MAX_RETRY_SHARE, _MIN_RETRIES = 1e-3, 1000


def faults(ports: pl.DataFrame, places: pl.DataFrame) -> Iterator[Fault]:
    # The kernel's byte counts miss RDMA, so without RoCE's own the measure is all that the link could have sent.
    line_rate_bytes = c("speed_gbps") * 1e9 / 8 * 3600 * c("rdma_retries") / c("rdma_retries_per_h")
    packets = pl.coalesce("roce_tx_packets", pl.coalesce("roce_tx_bytes", line_rate_bytes) / _PACKET_BYTES)
    rows = latest(ports.select("end", "reading", "rdma_retries", packets=packets).drop_nulls("rdma_retries"), "end")
    rows = rows.filter(c("rdma_retries") > _MIN_RETRIES, c("rdma_retries") > _MAX_RETRY_SHARE * c("packets"))
    if rows.is_empty():
        return
    rows = look_up(rows.sort("rdma_retries", descending=True, maintain_order=True), places, "end")
    at = tuple(rows.select("device", "port").rows())
    lines = (
        f"{device}:{port}: {retries:,} retries for about {packets:,.0f} packets since the reading before"
        for device, port, retries, packets in rows.select("device", "port", "rdma_retries", "packets")
        .head(MOST_LINES)
        .rows()
    )
    yield Fault(
        "rdma-retries",
        "warning",
        f"RDMA retransmits more than once in {1 / _MAX_RETRY_SHARE:,.0f} packets on {count(rows.height, 'port')}: "
        f"{listed((f'{device}:{port}' for device, port in at), most=3)}.",
        "Look for discards and errors along the path, and for a far node that does not answer.",
        tuple(rows["link"]),
        at,
        tuple(lines),
        topic="retries",
    )
