"""NVLink, as GPUs, IMEX and the NVLink switches report it."""

import polars as pl

from railwright.model.observations.format import Table

NVLINKS = Table("nvlinks", {"gpu": pl.Int64, "link": pl.Int64, "up": pl.Boolean, "gbytes_per_s": pl.Float64})
"""`gbytes_per_s` is per direction. A row without a `link` stands for all the links of its GPU."""
NVLINK_ERRORS = Table(
    "nvlink_errors", dict.fromkeys(("gpu", "link", "errors", "recoveries", "retries", "packets"), pl.Int64)
)
"""`errors` lost data, `recoveries` retrained the link, and `retries` were repaired by retransmission.

`packets` counts those sent. It reveals a counter reset even where all the error counters were 0.
"""
GPU_UUIDS = Table("gpu_uuids", {"gpu": pl.Int64, "uuid": pl.String})
"""The GPUs that the output of `nvidia-smi nvlink` is about."""
FABRIC = Table(
    "gpu_fabric",
    {
        "gpu": pl.Int64,
        "state": pl.String,
        "status": pl.String,
        "cluster_uuid": pl.String,
        "clique": pl.Int64,
        "in_domain": pl.Boolean,
        "trouble": pl.String,
    },
)
"""A GPU with a `cluster_uuid` of zeros is not `in_domain`. `trouble` lists the health fields that are not normal."""
IMEX = Table(
    "imex",
    {
        "node": pl.Int64,
        "address": pl.String,
        "local": pl.Boolean,
        "state": pl.String,
        "version": pl.String,
        "connections": pl.String,
        "domain_state": pl.String,
    },
)
"""`connections` has a word for each node, in order: `C` is connected."""
PARTITIONS = Table(
    "nvlink_partitions", {"partition": pl.Int64, "name": pl.String, "gpus": pl.Int64, "health": pl.String}
)
MEMBERS = Table("nvlink_members", {"partition": pl.Int64, "slot": pl.Int64, "gpu": pl.Int64})
"""`gpu` counts from 0, and NVOS's locations from 1."""
