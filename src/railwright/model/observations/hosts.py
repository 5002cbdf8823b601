"""GPUs, NICs, PCIe, QoS markings, clocks and software versions, as hosts report them."""

import polars as pl

from railwright.model.observations.format import Table

RDMA = Table("rdma", {"rdma": pl.String, "port": pl.String, "up": pl.Boolean, "pci": pl.String})
"""Each RDMA device and its network interface."""
GPUS = Table("gpus", {"gpu": pl.Int64, "pci": pl.String, "uuid": pl.String, "model": pl.String, "of": pl.Int64})
"""`of` is the GPU count that the output states or lists in a heading. An excerpt has fewer rows than that."""
GPU_CPUS = Table("gpu_cpus", {"gpu": pl.Int64, "cpus": pl.String, "numa": pl.Int64})
GPU_PATHS = Table("gpu_paths", {"gpu": pl.Int64, "to": pl.String, "nic": pl.Boolean, "path": pl.String})
"""The path from a GPU to another GPU, or to a NIC by its RDMA name, in the words of `nvidia-smi topo -m`."""
PCI = Table(
    "pci",
    {
        "view": pl.String,
        "pci": pl.String,
        "kind": pl.String,
        "bridges": pl.String,
        "numa": pl.Int64,
        "gpu": pl.Int64,
        "rdma": pl.String,
        "lanes": pl.Int64,
        "capable_lanes": pl.Int64,
        "gt_per_s": pl.Float64,
        "capable_gt_per_s": pl.Float64,
    },
)
"""GPUs and NICs as `lspci` or `nccl` sees them. `bridges` is the path from the CPU, separated by `/`."""
PORT_PCI = Table("port_pci", {"port": pl.String, "pci": pl.String})
MARKINGS = Table("markings", {"port": pl.String, "rdma": pl.String, "setting": pl.String, "value": pl.String})
CLOCKS = Table(
    "clocks",
    {
        "synchronised": pl.Boolean,
        "source": pl.String,
        "stratum": pl.Int64,
        "offset_s": pl.Float64,
        "leap": pl.String,
        "rms_offset_s": pl.Float64,
    },
)
"""A clock that is fast has a positive offset."""
VERSIONS = Table("versions", {"component": pl.String, "version": pl.String, "port": pl.String, "rdma": pl.String})
