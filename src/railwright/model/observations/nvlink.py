"""What GPUs, IMEX and the NVLink switches say of NVLink."""

import polars as pl

from railwright.model.observations.format import Table

_TEXT, _WHOLE, _REAL, _FLAG = pl.String, pl.Int64, pl.Float64, pl.Boolean

NVLINKS = Table("nvlinks", {"gpu": _WHOLE, "link": _WHOLE, "up": _FLAG, "gbytes_per_s": _REAL})
"""One-way. A row without a link speaks for all of its GPU's."""
NVLINK_ERRORS = Table(
    "nvlink_errors", dict.fromkeys(("gpu", "link", "errors", "recoveries", "retries", "packets"), _WHOLE)
)
"""`errors` lost data, `recoveries` trained the link anew, and `retries` were repaired by sending again.

`packets` were sent. They show a reset of counters that stood at 0.
"""
GPU_UUIDS = Table("gpu_uuids", {"gpu": _WHOLE, "uuid": _TEXT})
"""The GPUs that the output of `nvidia-smi nvlink` is about."""
FABRIC = Table(
    "gpu_fabric",
    {
        "gpu": _WHOLE,
        "state": _TEXT,
        "status": _TEXT,
        "cluster_uuid": _TEXT,
        "clique": _WHOLE,
        "in_domain": _FLAG,
        "trouble": _TEXT,
    },
)
"""A GPU with a `cluster_uuid` of zeros is not `in_domain`. `trouble` is what its health says is wrong."""
IMEX = Table(
    "imex",
    {
        "node": _WHOLE,
        "address": _TEXT,
        "local": _FLAG,
        "state": _TEXT,
        "version": _TEXT,
        "connections": _TEXT,
        "domain_state": _TEXT,
    },
)
"""`connections` has a word for each node, in order: `C` is connected."""
PARTITIONS = Table("nvlink_partitions", {"partition": _WHOLE, "name": _TEXT, "gpus": _WHOLE, "health": _TEXT})
MEMBERS = Table("nvlink_members", {"partition": _WHOLE, "slot": _WHOLE, "gpu": _WHOLE})
"""`gpu` counts from 0, and NVOS's locations from 1."""
