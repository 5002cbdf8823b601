"""Who shares a partition, by the GPUs' own word and by the switch's, against who should."""

from collections.abc import Iterator

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.nvlink.fabric import owners
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed
from railwright.evidence.design_index import latest
from railwright.intent.tenancy import DEFAULT_PARTITION, UNSOLD, Partition, Tenancy
from railwright.model.design.tables import look_up
from railwright.model.observations.nvlink import MEMBERS, PARTITIONS


def judge(fleet: Fleet, tenancy: Tenancy, gpus: pl.DataFrame) -> Result:
    """Numbers are not compared, since a clique's need not be its partition's: only who is with whom."""
    seats = [
        (node, f"{one.domain} {one.number}", one.tenant or UNSOLD) for one in tenancy.partitions for node in one.nodes
    ]
    planned = pl.DataFrame(seats, ["device", "due", "holder"], orient="row")
    planned = fleet.gpus.select("name", "device", "gpu", "nvlink_domain").join(
        planned, on="device", maintain_order="left"
    )
    # A GPU in another rack's domain is that check's fault.
    own = gpus.filter("home").select("name", "file", number="clique", view=pl.lit("clique"))
    views = [
        _placed(planned.join(view.drop_nulls("number"), on="name", maintain_order="left"))
        for view in (own, _members(fleet, tenancy, planned))
    ]
    rows = pl.concat(views)
    faults = list(_faults(rows, tenancy))
    each = look_up(planned, rows.group_by("name").agg(wrong=(pl.col("mixed") | pl.col("astray")).any()), "name")
    blamed = set(each.filter("wrong")["nvlink_domain"])
    table_faults, table_verdicts = _tables(fleet, tenancy, blamed)
    judged = verdicts("partition", "GPU", each, "name", ~pl.col("wrong"), pl.col("wrong"))
    return Result([*faults, *table_faults], [judged, table_verdicts])


def _of_switches(fleet: Fleet, rows: pl.DataFrame) -> pl.DataFrame:
    trays = fleet.design.devices.filter(role="nvlink-switch").select("device", "nvlink_domain")
    return latest(rows.join(trays, on="device", maintain_order="left"), "nvlink_domain")


def slots(tenancy: Tenancy) -> pl.DataFrame:
    """Each installed tray's. A partition has its slots in the order of the holdings, missing trays included."""
    numbers = {(one.domain, one.number): iter(one.slots) for one in tenancy.partitions}
    rows = [
        (domain, next(numbers[domain, number]), device, installed)
        for domain, number, device, installed in tenancy.planned.select(
            "nvlink_domain", "partition", "device", "installed"
        ).rows()
        if (domain, number) in numbers
    ]
    return (
        pl.DataFrame(rows, ["nvlink_domain", "slot", "device", "installed"], orient="row")
        .filter("installed")
        .drop("installed")
    )


def _members(fleet: Fleet, tenancy: Tenancy, planned: pl.DataFrame) -> pl.DataFrame:
    listed_ = _of_switches(fleet, fleet.newest(MEMBERS)).drop("device")
    rows = listed_.join(slots(tenancy), on=["nvlink_domain", "slot"])
    rows = rows.join(planned.select("device", "gpu", "name"), on=["device", "gpu"])
    return rows.select("name", "file", number="partition", view=pl.lit("partition"))


def _placed(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(group=pl.format("{} {}", "nvlink_domain", "number"))
    # Where some are in the default partition and some in their own, it is the former that were left behind.
    default = pl.col("number") == DEFAULT_PARTITION
    at_home = rows.filter(~default | default.all().over("due"))
    rows = look_up(rows, owners(at_home, "due", "group"), "group")
    return rows.with_columns(
        mixed=pl.col("due").n_unique().over("group") > 1, astray=pl.col("owner").ne_missing(pl.col("due"))
    )


def _faults(rows: pl.DataFrame, tenancy: Tenancy) -> Iterator[Fault]:
    default, told = pl.col("number") == DEFAULT_PARTITION, set[tuple[str, str]]()
    odd = pl.col("mixed") | pl.col("astray") | (default & tenancy.any)
    for (view, domain, number), own in rows.filter(odd).group_by(
        "view", "nvlink_domain", "number", maintain_order=True
    ):
        mixed, strays = own["mixed"][0], own.filter("astray")
        controller = tenancy.controllers.get(str(domain))
        holders, who = (
            listed(own["holder"].unique(maintain_order=True)),
            listed(strays["device"].unique(maintain_order=True), most=4),
        )
        left = number == DEFAULT_PARTITION
        if mixed and left:
            rule, strays = "default-partition", own
            message = (
                f"{count(own.height, 'GPU')} of {holders} are left in the default partition of {domain}, and "
                "can reach each other's memory."
            )
        elif mixed:
            rule, strays = "partition-shared", strays if strays.height else own
            message = (
                f"GPUs of {holders} share {view} {number} of {domain}, and can reach each other's memory. Out "
                f"of place: {who}."
            )
        elif strays.height:
            rule, where = "partition-split", "the default partition" if left else f"{view} {number}"
            message = (
                f"{who}: {count(strays.height, 'GPU')} in {where}, cut off from the rest of {holders} in {domain}."
            )
        else:
            rule, strays = "still-default", own
            message = (
                f"The GPUs of {holders} in {domain} are in the default partition, which any tray that is "
                "added would join."
            )
        topic = f"{domain} {sorted(set(own['due']))}"
        if rule == "partition-split":
            topic += f" {strays['name'][0]}"
        if (rule, topic) in told:  # The switch says the same as the GPUs.
            continue
        told.add((rule, topic))
        fix = (
            f"Drain them, make the partitions as configs/{controller}/partitions.txt has them, and reset "
            "the GPUs that moved."
        )
        trays = strays.unique("device", keep="first", maintain_order=True)
        yield Fault(
            rule,
            "warning" if rule == "still-default" else "error",
            message,
            fix,
            at=tuple((device, None) for device in trays["device"]),
            evidence=tuple(
                f"{gpu} of {holder}: {view} {number} ({file})"
                for gpu, holder, file in trays.select("name", "holder", "file").rows()
            ),
            gpus=() if rule == "still-default" else tuple(own["name"]),
            topic=topic,
        )


def _tables(fleet: Fleet, tenancy: Tenancy, blamed: set[str]) -> tuple[list[Fault], pl.DataFrame]:
    """Each domain's list of partitions, as its switch has it."""
    due: dict[str, list[Partition]] = {}
    for one in tenancy.partitions:
        due.setdefault(one.domain, []).append(one)
    rows = _of_switches(fleet, fleet.newest(PARTITIONS)).unique(
        ["nvlink_domain", "partition"], keep="last", maintain_order=True
    )
    faults, found = [], []
    for (key,), own in rows.group_by("nvlink_domain", maintain_order=True):
        domain, device, sizes = str(key), own["device"][0], own["gpus"]
        # NVOS may or may not count the GPUs of a tray that is missing.
        right = [
            sorted(n for one in due.get(domain, ()) if (n := len(getattr(one, part)) * one.gpus_per_slot))
            for part in ("nodes", "slots")
        ]
        differs = not sizes.null_count() and sorted(n for n in sizes if n) not in right
        ill = own.filter(
            pl.col("health").str.to_lowercase().str.contains("^(unhealthy|degraded|bandwidth)"),
            pl.col("gpus").ne_missing(0),
        )
        said = tuple(
            f"{n}: {gpus} GPUs, {health} ({file})"
            for n, gpus, health, file in own.select("partition", "gpus", "health", "file").rows()
        )
        at = ((device, None),)
        if differs and domain not in blamed:
            message = f"The partitions of {domain} have {listed(sizes)} GPUs; the plan has {listed(right[0])}."
            fix = (
                "Hold `nv show sdn partition` against "
                f"configs/{tenancy.controllers.get(domain)}/partitions.txt, and check that every tray is on."
            )
            faults.append(Fault("partition-sizes", "error", message, fix, at=at, evidence=said, topic=domain))
        if ill.height:
            message = (
                f"In {domain}, "
                + listed(f"partition {n} is {health}" for n, health in ill.select("partition", "health").rows())
                + "."
            )
            fix = "Mend any NVLink that is down, then see `nv show system health` on each switch tray."
            faults.append(Fault("partition-health", "error", message, fix, at=at, evidence=said, topic=domain))
        # A health that is not understood lets nothing pass.
        healthy = own.filter(pl.col("gpus").ne_missing(0))["health"].str.to_lowercase().eq_missing("healthy").all()
        found.append((domain, device, healthy and not sizes.null_count(), differs or bool(ill.height)))
    unread = tenancy.controllers.keys() - {domain for domain, *_ in found}
    found += [(domain, tenancy.controllers[domain], False, False) for domain in sorted(unread)]
    schema = {"domain": pl.String(), "device": pl.String(), "known": pl.Boolean(), "wrong": pl.Boolean()}
    each = pl.DataFrame(found, schema, orient="row")
    return faults, verdicts("partition list", "domain", each, "domain", pl.col("known"), pl.col("wrong"))
