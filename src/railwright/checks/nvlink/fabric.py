"""Has each GPU joined a fabric, and is that its own rack's?"""

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed
from railwright.model.design.tables import look_up
from railwright.model.observations.nvlink import FABRIC

JOINED = (pl.col("state") == "Completed") & (pl.col("status") == "Success")


def read(fleet: Fleet) -> pl.DataFrame:
    """A row for each planned GPU. Of several files, the one with the most GPUs counts: a container renumbers them."""
    rows = fleet.newest(FABRIC).with_columns(known=pl.len().over("device", "file"))
    rows = rows.filter(pl.col("file") == pl.col("file").sort_by("known", "file").last().over("device"))
    return look_up(fleet.gpus, rows, ["device", "gpu"])


def _fault(rule: str, own: pl.DataFrame, message: str, fix: str, said: pl.Expr, topic: str = "") -> Fault:
    at = tuple((device, None) for device in own["device"].unique(maintain_order=True))
    lines = own.head(8).select(pl.format("{}: {} ({})", "name", said, "file")).to_series().drop_nulls()
    gpus, blinds = tuple(own["name"]), ("domain", "partition")
    return Fault(rule, "error", message, fix, at=at, evidence=tuple(lines), gpus=gpus, topic=topic, blinds=blinds)


def state(gpus: pl.DataFrame) -> Result:
    wrong, faults = (~JOINED).fill_null(False) | pl.col("trouble").is_not_null(), []
    words = pl.concat_str("state", "status", "trouble", separator=", ", ignore_nulls=True)
    bad = gpus.with_columns(
        words=words, most=wrong.sum().over("nvlink_domain") * 2 > pl.len().over("nvlink_domain")
    ).filter(wrong)
    for (place, most), own in bad.group_by(
        pl.when("most").then("nvlink_domain").otherwise("device"), "most", maintain_order=True
    ):
        message = (
            f"The NVLink fabric is not ready for {count(own.height, 'GPU')} of {place}: "
            f"{listed(own['words'].unique(maintain_order=True), 'or', 2)}."
        )
        fix = "Check that the GPUs are in a partition and have all their links, then reset them."
        if most:
            fix = (
                "Start the fabric manager: NMX-C on a rack's first switch tray, or nvidia-fabricmanager on a "
                "server. Then reset the GPUs."
            )
        faults.append(_fault("fabric-state", own, message, fix, pl.col("words"), str(place)))
    return Result(faults, [verdicts("fabric state", "GPU", gpus, "name", JOINED, wrong)])


def owners(rows: pl.DataFrame, planned: str, found: str) -> pl.DataFrame:
    """For each `found` group its `owner`: the planned group that has most of it, if that has no larger one."""
    sizes = (
        rows.drop_nulls(found)
        .group_by(planned, found)
        .len()
        .sort("len", planned, found, descending=[True, False, False])
    )
    owner: dict[object, object] = {}
    housed = set()
    for ours, theirs, _ in sizes.rows():
        if theirs not in owner and ours not in housed:
            owner[theirs] = ours
            housed.add(ours)
    return pl.DataFrame({found: list(owner), "owner": list(owner.values())}, {found: pl.String, "owner": pl.String})


def with_domains(gpus: pl.DataFrame) -> pl.DataFrame:
    """`owner` is the rack whose cluster UUID a GPU reports. The clique says nothing of that: all racks may have one."""
    known = pl.col("in_domain") & JOINED.fill_null(True) & pl.col("placed")
    gpus = gpus.with_columns(uuid=pl.when(known).then("cluster_uuid"))
    gpus = look_up(gpus, owners(gpus, "nvlink_domain", "uuid"), "uuid")
    return gpus.with_columns(home=(pl.col("owner") == pl.col("nvlink_domain")).fill_null(False))


def domains(gpus: pl.DataFrame) -> Result:
    none, astray = ~pl.col("in_domain") & JOINED.fill_null(True), pl.col("uuid").is_not_null() & ~pl.col("home")
    said, faults = pl.format("ClusterUUID {}", "cluster_uuid"), []
    for (domain,), own in gpus.filter(none).group_by("nvlink_domain", maintain_order=True):
        message = f"{_trays(own)} in no NVLink domain: the cluster UUID is all zeros."
        fix = f"Check that NMX-C runs for {domain} and lists these GPUs, then reset them."
        faults.append(_fault("no-domain", own, message, fix, said, str(domain)))
    # Two trays that were exchanged are one fault.
    racks = pl.concat_list("nvlink_domain", pl.coalesce("owner", "uuid")).list.sort().list.join(" ").alias("racks")
    for (pair,), own in gpus.filter(astray).group_by(racks, maintain_order=True):
        parts = own.partition_by("nvlink_domain", "owner", as_dict=True).items()
        message = " ".join(
            f"{_trays(part)} in {other or 'a domain of no planned rack'}, not in {due}." for (due, other), part in parts
        )
        fix = (
            "Move each tray to its rack, or give it the name of the slot where it is. If it stands "
            "right, reset its GPUs."
        )
        if own["owner"].null_count() == 0 and len(parts) == 1 and own["device"].n_unique() > 2:
            fix += " A cloned NMX-C can give two racks one UUID."
        faults.append(_fault("wrong-domain", own, message, fix, said, str(pair)))
    table = gpus.select("device", "nvlink_domain", "cluster_uuid", "clique", gpu="name")
    return Result(faults, [verdicts("domain", "GPU", gpus, "name", pl.col("home"), none | astray)], {"domains": table})


def _trays(gpus: pl.DataFrame) -> str:
    devices = gpus["device"].unique(maintain_order=True)
    return f"{listed(devices, most=3)} {'is' if len(devices) == 1 else 'are'}"
