"""Each node's GPUs: how many, and on which CPU."""

from functools import cached_property

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed
from railwright.model.design.tables import look_up
from railwright.model.observations.hosts import GPU_CPUS, GPUS, PCI


class Seen:
    """Each file is one view of its node. A container that has only some of the GPUs numbers them anew."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.nodes = fleet.gpus.select("device", "planned").unique(maintain_order=True)
        self.pci = fleet.newest(PCI, "view")
        counted = pl.max_horizontal(pl.col("of").max(), pl.col("gpu").drop_nulls().n_unique())
        self.listed = fleet.newest(GPUS).with_columns(found=counted.over("device", "file"))

    def whole(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of nvidia-smi's files that show every GPU, and so number them as the plan does."""
        files = self.listed.join(self.nodes, on="device").filter(pl.col("found") == pl.col("planned"))
        return rows.join(files, on=["device", "file"], how="semi", maintain_order="left")

    @cached_property
    def on_the_bus(self) -> pl.DataFrame:
        """GPUs as lspci and NCCL see them, numbered by `nvidia-smi -q`, or else in its order, which is the bus's."""
        rows = look_up(self.pci.filter(kind="gpu").drop("gpu"), self.nodes, "device")
        rows = rows.unique(["device", "file", "view", "pci"], keep="last", maintain_order=True)
        told = self.whole(self.listed).select("device", "pci", "gpu").drop_nulls().unique(["device", "pci"])
        view = ("device", "file", "view")
        in_order = pl.when(pl.len().over(view) == pl.col("planned")).then(pl.col("pci").rank("dense").over(view) - 1)
        rows = look_up(rows, told, ["device", "pci"]).with_columns(gpu=pl.coalesce("gpu", in_order).cast(pl.Int64))
        return rows.drop_nulls("gpu")


def _unplanned(fleet: Fleet) -> Result:
    nodes = fleet.design.nodes.select("device")
    message = "The design does not say what GPUs its nodes have, so their count and their NICs are not judged."
    fault = Fault(
        "no-platform",
        "unknown",
        message,
        "Name the `platform`, and build again.",
        subjects=tuple(nodes["device"]),
        topic="design",
    )
    return Result([fault], [verdicts("GPU count", "node", nodes, "device", pl.lit(False), ())])


def counted(seen: Seen) -> Result:
    if seen.nodes.is_empty() and seen.fleet.design.nodes.height:
        return _unplanned(seen.fleet)
    most = seen.listed.group_by("device").agg(
        pl.col("found").max(), file=pl.col("file").sort_by("found", "file").last()
    )
    by_node = seen.pci.filter(view="lspci").group_by("device")
    bus = by_node.agg(on_bus=pl.col("pci").filter(pl.col("kind") == "gpu").n_unique()).filter(pl.col("on_bus") > 0)
    rows = look_up(look_up(seen.nodes, most, "device"), bus, "device")
    # Nothing marks the end of lspci's listing, so too few GPUs in it may only mean that it is cut off.
    too_many_on_bus = pl.col("on_bus") > pl.col("planned")
    wrong, faults = (pl.col("found") != pl.col("planned")).fill_null(too_many_on_bus), []
    # A container's `topo -m` may show fewer GPUs. Where `-q` does, a file that shows them all may be old or misfiled.
    fewer = seen.listed.join(seen.nodes, "device").filter(
        pl.col("pci").is_not_null(), pl.col("found") < pl.col("planned")
    )
    disputed = pl.col("device").is_in(fewer["device"].implode())
    for device, planned, found, file, on_bus in rows.filter(wrong).rows():
        said = [f"nvidia-smi: {count(found, 'GPU')} ({file})"] if found is not None else []
        fix = "Drain it and cycle its power. If the GPU stays away, reseat or replace its board."
        if on_bus == planned:
            fix = (
                "All are on the PCIe bus, so look for Xid errors in dmesg and reload the driver. Collect on "
                "the host, not in a container."
            )
        elif (found or on_bus or 0) > planned:
            fix = "Check `platform` in cluster.yaml, and that these files are this node's."
        message = f"{device} has {count(on_bus if found is None else found, 'GPU')}; the plan has {planned}."
        said += [f"lspci: {count(on_bus, 'GPU')}"] if on_bus else []
        at, blinds = ((device, None),), ("NUMA", "GPU to NIC")
        faults.append(Fault("gpu-count", "error", message, fix, (), at, tuple(said), nodes=(device,), blinds=blinds))
    return Result(
        faults, [verdicts("GPU count", "node", rows, "device", pl.col("found").is_not_null() & ~disputed, wrong)]
    )


def numa(seen: Seen) -> Result:
    """The plan deals a node's GPUs evenly to its CPUs. The numbers of NUMA nodes differ with the BIOS's settings."""
    fleet = seen.fleet
    if not fleet.gpus.height:
        return Result([], [])
    cpus, by_smi = fleet.design.platform.cpus_per_node, seen.whole(fleet.newest(GPU_CPUS))
    rows = pl.concat(own.select("device", "file", "gpu", "numa") for own in (by_smi, seen.on_the_bus)).drop_nulls()
    rows = rows.join(fleet.gpus, on=["device", "gpu"]).with_columns(cpu=pl.col("gpu") * cpus // pl.col("planned"))
    rows = rows.with_columns(
        differs=pl.col("numa").n_unique().over("device", "gpu") > 1,
        mixed=pl.col("cpu").n_unique().over("device", "file", "numa") > 1,
    ).sort("device", "file", "gpu")
    wrong, faults = pl.col("differs") | pl.col("mixed"), []
    for (device,), own in rows.filter(wrong.any().over("device")).group_by("device", maintain_order=True):
        views = own.group_by("file", maintain_order=True).agg("gpu", "numa").rows()
        said = tuple(
            f"{', '.join(f'GPU {g} on {n}' for g, n in zip(*view, strict=True))} ({file})" for file, *view in views
        )
        if own["differs"].any():
            message = f"The views of {device} disagree on its GPUs' NUMA nodes."
            fix = "Trust lspci on the host. Correct or remove NCCL_TOPO_FILE, and give containers the host's /sys."
        else:
            message = f"{device} has GPUs on one NUMA node that the plan has on {count(cpus, 'CPU')}."
            fix = "Turn node interleaving off in the BIOS. Give a virtual machine the host's NUMA nodes."
        gpus = tuple(own.filter(wrong)["name"].unique(maintain_order=True))
        faults.append(Fault("numa", "error", message, fix, at=((str(device), None),), evidence=said, gpus=gpus))
    starved = (
        by_smi.filter(cpus="")
        .group_by("device", maintain_order=True)
        .agg(pl.col("gpu").unique().sort(), pl.first("file"))
    )
    for device, numbers, file in starved.rows():
        message = f"On {device}, no CPU near GPU {listed(numbers)} may be used."
        fix = "Give the container or the job CPUs on every NUMA node that it has GPUs on."
        faults.append(
            Fault(
                "gpu-without-cpus",
                "warning",
                message,
                fix,
                at=((device, None),),
                evidence=(f"CPU Affinity is empty ({file})",),
            )
        )
    each = look_up(fleet.gpus, rows.group_by("name").agg(wrong=wrong.any()), "name")
    return Result(faults, [verdicts("NUMA", "GPU", each, "name", ~pl.col("wrong"), pl.col("wrong"))])
