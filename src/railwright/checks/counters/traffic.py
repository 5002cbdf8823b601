"""What each link of the compute fabric carried between two readings."""

import polars as pl

from railwright.checks.links.in_band import with_in_band
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.links import COUNTERS
from railwright.nos import systems_where

c = pl.col
WINDOW = ("start", "end")


def traffic(index: DesignIndex, evidence: Evidence) -> pl.DataFrame:
    """For each link and window: `up_bytes` away from the nodes, `down_bytes`, its `seconds` if known, and a `file`.

    A window runs from one reading of a port to its next, or from its first to its last.
    """
    rows = with_in_band(index, evidence, COUNTERS).filter(c("current").any().over("device", "port", "tool"))
    rows = rows.select("reading", "taken", "device", "port", "file", "tool", "rx_bytes", "tx_bytes")
    rows = index.with_design_names(rows.drop_nulls(["rx_bytes", "tx_bytes"]))
    ends = index.ends.filter(fabric="compute").select("device", "port", "link", "side", "role", "os")
    rows = rows.join(ends, ["device", "port"], maintain_order="left")
    # RDMA bypasses a host's kernel, and some switches' kernels see only what reaches the CPU.
    blind_kernel = c("os").is_in(systems_where(lambda system: not system.kernel_counts_traffic)).fill_null(False)
    rows = rows.filter((c("tool") != "kernel") | ((c("role") != "node") & ~blind_kernel))
    series = ["link", "side", "tool"]
    rows = rows.unique([*series, "reading"], keep="last").sort(*series, "reading")
    same = pl.all_horizontal(c(key) == c(key).shift() for key in series)
    steps = rows.with_columns(
        c("rx_bytes", "tx_bytes").diff(),
        start=c("reading").shift(),
        end="reading",
        seconds=c("taken").diff().dt.total_seconds(),
        same=same,
    ).filter("same")
    # A counter that was cleared cannot be compared with those of the other links.
    steps = steps.with_columns(whole=(c("rx_bytes") >= 0) & (c("tx_bytes") >= 0))
    spans = (
        steps.filter((c("whole").all() & (pl.len() > 1)).over(series))
        .group_by(series, maintain_order=True)
        .agg(
            c("start").first(),
            c("end", "file").last(),
            c("rx_bytes", "tx_bytes").cast(pl.Float64).sum(),
            pl.when(~c("seconds").has_nulls()).then(c("seconds").sum()),
        )
    )
    rows = pl.concat([steps.filter("whole").select(spans.columns), spans], how="vertical_relaxed")
    near = c("side") == "a"
    return rows.group_by("link", *WINDOW, maintain_order=True).agg(
        up_bytes=pl.when(near).then("tx_bytes").otherwise("rx_bytes").max(),
        down_bytes=pl.when(near).then("rx_bytes").otherwise("tx_bytes").max(),
        seconds=c("seconds").max(),
        file=c("file").first(),
    )


def with_loads(links: pl.DataFrame, carried: pl.DataFrame) -> pl.DataFrame:
    """Adds `up_s` and `down_s`: the traffic as seconds at the link's speed, which is taken as 400G if unknown."""
    bytes_per_s = pl.coalesce("usable_gbps", "speed_gbps", 400) * 1e9 / 8
    rows = links.join(carried, "link", maintain_order="left")
    return rows.with_columns(up_s=c("up_bytes") / bytes_per_s, down_s=c("down_bytes") / bytes_per_s)


def newest(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """For each key, the rows of the window that starts last. Of two that start together, the longer counts."""
    order = c("start") * (1 << 24) + c("end")
    return rows.filter(order == order.max().over(*keys))


def verdict_of_share(was_read: pl.Expr) -> dict[str, pl.Expr]:
    """The columns `status` and `state`, from `low`, which is null where no share could be worked out."""
    return {
        "status": c("low").replace_strict({True: "fail", False: "pass"}, default="unknown", return_dtype=pl.String),
        "state": pl.when(c("low").is_null(), was_read).then(pl.lit("too little traffic")),
    }
