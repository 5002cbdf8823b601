"""Switch buffer usage: what PFC headroom takes, and what is left for queues."""

import polars as pl

from railwright.intent.roce import LOSSLESS_BUFFER_PERCENT, XON_BYTES
from railwright.model.design.model import Design


def shared_buffer_bytes(design: Design) -> pl.Expr:
    """An expression for a switch's shared buffer size, from its `model`. Null if the catalog does not give it."""
    sizes = {model: switch.buffer and switch.buffer.shared_bytes for model, switch in design.catalog.switches.items()}
    return pl.col("model").replace_strict(sizes, return_dtype=pl.Int64)


def buffer_usage(design: Design, ports: pl.DataFrame) -> pl.DataFrame:
    """For each lossless switch, give its lossless `ports`, their headroom, and the buffer that is left for queues."""
    per_priority = (pl.col("needed_bytes") + XON_BYTES).sum()
    rows = ports.select("device", "model", "os", "lossless", "needed_bytes").filter("lossless")
    rows = rows.group_by("device", "model", "os", maintain_order=True).agg(
        ports=pl.len(), headroom_bytes=per_priority * len(design.spec.qos.lossless_priorities)
    )
    shared = shared_buffer_bytes(design)
    left = (shared - pl.col("headroom_bytes")) * LOSSLESS_BUFFER_PERCENT // 100
    return rows.with_columns(shared_bytes=shared, left_bytes=left)
