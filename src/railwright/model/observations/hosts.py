"""What hosts say of themselves."""

import polars as pl

from railwright.model.observations.format import Table

_TEXT, _WHOLE, _REAL, _FLAG = pl.String, pl.Int64, pl.Float64, pl.Boolean

RDMA = Table("rdma", {"rdma": _TEXT, "port": _TEXT, "up": _FLAG, "pci": _TEXT})
"""Each RDMA device and its network interface."""
GPUS = Table("gpus", {"gpu": _WHOLE, "pci": _TEXT, "uuid": _TEXT, "model": _TEXT, "of": _WHOLE})
"""`of` is how many the output says there are, or lists in a heading; an excerpt shows fewer."""
GPU_CPUS = Table("gpu_cpus", {"gpu": _WHOLE, "cpus": _TEXT, "numa": _WHOLE})
GPU_PATHS = Table("gpu_paths", {"gpu": _WHOLE, "to": _TEXT, "nic": _FLAG, "path": _TEXT})
"""From a GPU to another, or to a NIC by its RDMA name, in the words of `nvidia-smi topo -m`."""
PCI = Table(
    "pci",
    {
        "view": _TEXT,
        "pci": _TEXT,
        "kind": _TEXT,
        "bridges": _TEXT,
        "numa": _WHOLE,
        "gpu": _WHOLE,
        "rdma": _TEXT,
        "lanes": _WHOLE,
        "capable_lanes": _WHOLE,
        "gt_per_s": _REAL,
        "capable_gt_per_s": _REAL,
    },
)
"""GPUs and NICs as `lspci` or `nccl` sees them. `bridges` lead to each from the CPU, with `/` between."""
PORT_PCI = Table("port_pci", {"port": _TEXT, "pci": _TEXT})
MARKINGS = Table("markings", {"port": _TEXT, "rdma": _TEXT, "setting": _TEXT, "value": _TEXT})
CLOCKS = Table(
    "clocks",
    {
        "synchronised": _FLAG,
        "source": _TEXT,
        "stratum": _WHOLE,
        "offset_s": _REAL,
        "leap": _TEXT,
        "rms_offset_s": _REAL,
    },
)
"""A clock that is fast has a positive offset."""
VERSIONS = Table("versions", {"component": _TEXT, "version": _TEXT, "port": _TEXT, "rdma": _TEXT})
