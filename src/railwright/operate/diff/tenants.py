"""A change of tenants as steps in a safe order: all that is taken away goes before anything is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from railwright.core.findings import Finding
from railwright.core.text import count, listed, ranges
from railwright.intent import Intent
from railwright.intent.tenancy import DEFAULT_PARTITION, UNSOLD_PARTITION, Partition, Tenancy
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up
from railwright.nos import nvos


@dataclass(frozen=True)
class Step:
    action: str
    message: str
    devices: tuple[str, ...]
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class PartitionChange:
    """Whole memberships, since an update of a partition may replace its list."""

    nvlink_domain: str
    tenant: str | None
    old: tuple[str, ...]
    new: tuple[str, ...]


@dataclass(frozen=True)
class TenantChange:
    arriving: tuple[str, ...]
    leaving: tuple[str, ...]
    changed: tuple[str, ...]
    untouched: tuple[str, ...]
    """They keep their nodes, partitions, VRFs and filters."""
    partitions: tuple[PartitionChange, ...]
    steps: tuple[Step, ...]
    rollback: tuple[Step, ...]
    """From the end of the steps back to the old design; each is safe to repeat."""


def _identity(before: Tenancy, after: Tenancy) -> list[str]:
    """The columns of a node that cannot change while it runs. Only an overlay numbers tenants on the compute leaves."""
    columns = ["tenant", "number", "first_on_pair", "partition"]
    if before.design.spec.compute.overlay and after.design.spec.compute.overlay:
        columns.append("first_on_leaves")
    return columns


def lost_nodes(old: Design, new: Design, fix: str) -> tuple[Finding, ...]:
    """A warning for each tenant that holds nodes in the old design and not in the new."""
    if not old.spec.tenants:
        return ()
    sold = old.nodes.drop_nulls("tenant").select("device", "tenant", "rack", "ru")
    # By place, since a node may have been renamed.
    successors = new.nodes.select("rack", "ru", successor=pl.col("tenant").fill_null("the unsold"))
    keeps_its_name = sold.join(new.nodes, on=["device", "tenant"], how="semi")["device"].implode()
    lost = look_up(sold.filter(~pl.col("device").is_in(keeps_its_name)), successors, ["rack", "ru"])
    lost = lost.filter(pl.col("tenant").ne_missing(pl.col("successor")))
    by_tenant = lost.group_by("tenant", maintain_order=True).agg(
        "device", pl.col("successor").drop_nulls().unique(maintain_order=True)
    )
    findings = []
    for tenant, devices, takers in by_tenant.rows():
        to_whom = f" to {listed(takers, most=4)}" if takers else ""
        message = f"{tenant} loses {count(len(devices), old.platform.node)}{to_whom}: {listed(devices, most=3)}."
        findings.append(Finding("tenant-loses-nodes", "warning", tuple(devices), message, fix, tenant))
    return tuple(findings)


def tenant_change(old: Design, new: Design) -> TenantChange | None:
    """None if every node stays with its tenant, and every partition as it is."""
    if old.imported or new.imported or not (old.spec.tenants or new.spec.tenants):
        return None
    before, after = Intent(old).tenancy, Intent(new).tenancy
    was, now = (set(side.sold.select("device", *_identity(before, after)).rows()) for side in (before, after))
    altered = [*_only_in(before, after), *_only_in(after, before)]
    touched = {row[1] for row in was ^ now} | {one.tenant for one in altered if one.tenant}
    if not (touched or altered):
        return None
    olds, news = (tuple(dict.fromkeys(one.name for one in side.spec.tenants)) for side in (old, new))
    members = [
        {(one.domain, one.tenant): one.nodes for one in _only_in(a, b)} for a, b in ((before, after), (after, before))
    ]
    return TenantChange(
        tuple(name for name in news if name not in olds),
        tuple(name for name in olds if name not in news),
        tuple(name for name in news if name in olds and name in touched),
        tuple(name for name in news if name not in touched),
        tuple(
            PartitionChange(*key, members[0].get(key, ()), members[1].get(key, ())) for key in members[0] | members[1]
        ),
        tuple(step for step in _steps(before, after, touched) if step.devices),
        tuple(step for step in _steps(after, before, touched) if step.devices),
    )


def _only_in(one: Tenancy, other: Tenancy) -> list[Partition]:
    def made(partition: Partition) -> tuple[object, ...]:
        return partition.domain, partition.number, partition.tenant, partition.slots

    others = set(map(made, other.partitions))
    return [partition for partition in one.partitions if made(partition) not in others]


def _disturbed(one: Tenancy, other: Tenancy) -> list[str]:
    """The nodes of partitions that the other side lacks, or has with other nodes in them: IMEX reads its list once."""
    others = set(other.partitions)
    return [node for partition in one.partitions if partition not in others for node in partition.nodes]


def _drain(before: Tenancy, after: Tenancy, stopped: tuple[str, ...]) -> Step:
    numbers = [dict(side.sold.select("tenant", "number").rows()) for side in (before, after)]
    word = after.design.platform.node
    message = f"Drain {count(len(stopped), word)}"
    message += ", and stop IMEX there." if before.partitions else "."
    if renumbered := [name for name, number in numbers[0].items() if numbers[1].get(name, number) != number]:
        message += f" That is all of {listed(renumbered)}, whose id, and so whose VRF, changes."
    return Step("drain", message, stopped)


def _deletions(before: Tenancy, after: Tenancy) -> Iterator[Step]:
    controllers, gone = after.controllers | before.controllers, _only_in(before, after)
    used = {one.domain for one in before.partitions if one.tenant}
    for domain in dict.fromkeys(one.domain for one in (*gone, *_only_in(after, before))):
        numbers = [one.number for one in gone if one.domain == domain]
        if domain not in used:
            # Nothing tells whether a rack that no tenant is in has left the factory's state.
            numbers = [DEFAULT_PARTITION, UNSOLD_PARTITION]
            which = f"whichever of partitions {listed(map(str, numbers))} {domain} has"
        else:
            which = f"{'partitions' if numbers[1:] else 'partition'} {listed(numbers)} of {domain}"
        message = f"Delete {which}, which frees the GPUs and multicast groups."
        yield Step("delete partitions", message, (controllers[domain],), tuple(map(nvos.delete, numbers)))


def _audits(after: Tenancy, domains: set[str]) -> Iterator[Step]:
    """IMEX shows only the peers that it was told of, and so not a stray GPU in the partition."""
    for domain, group in groupby(after.partitions, lambda one: one.domain):
        if domain in domains:
            own = list(group)
            wanted = "; ".join(f"{one.number} with slots {ranges(one.slots)}" for one in own)
            message = f"Check that {domain} has these partitions and no other: {wanted}."
            yield Step("check partitions", message, (after.controllers[domain],), nvos.show(own))


def _steps(before: Tenancy, after: Tenancy, touched: set[str]) -> Iterator[Step]:
    design, word = after.design, after.design.platform.node
    identity = _identity(before, after)
    rows = look_up(after.nodes, before.nodes.select("device", pl.col(identity).name.prefix("was_")), "device")
    differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"was_{name}")) for name in identity)
    moving, made, running = rows.filter(differs), _only_in(after, before), set(before.nodes["device"])
    vacated = before.sold.join(after.sold, on=["device", "tenant"], how="anti", maintain_order="left")
    affected = dict.fromkeys(
        [*moving["device"], *vacated["device"], *_disturbed(before, after), *_disturbed(after, before)]
    )
    resumed = tuple(rows.filter(pl.col("device").is_in(list(affected)))["device"])
    # Unsold nodes are kept together by rack, and from the first tenant on.
    regrouped = pl.col("tenant").is_null() & (
        pl.col("rack").is_in(moving["rack"].implode()) | (before.any != after.any)
    )
    of_the_touched = pl.col("tenant").is_in(list(touched))
    concerned = rows.filter(pl.col("device").is_in(resumed) | regrouped | of_the_touched)["device"]

    yield _drain(before, after, tuple(node for node in affected if node in running))
    yield Step(
        "wipe", f"Wipe or reinstall {count(vacated.height, word)} that a tenant has had.", tuple(vacated["device"])
    )
    yield from _deletions(before, after)
    links = design.links.filter(pl.col("a_device").is_in(concerned.implode()))
    own_jacks = pl.col("a_port").is_in(design.platform.host_lan_ports)
    moved = pl.col("a_device").is_in(moving["device"].implode())
    whom = {
        "compute": pl.lit(not design.infiniband) & (moved if design.spec.compute.overlay else pl.lit(True)),
        "converged": moved | (before.any != after.any),
        "oob": moved & own_jacks,
    }
    for fabric, wanted in whom.items():
        switches = tuple(links.filter(wanted, fabric=fabric)["b_device"].unique(maintain_order=True))
        yield Step("load switches", f"Load the configurations of {count(len(switches), f'{fabric} switch')}.", switches)
    if before.any != after.any:
        message = "Load services/access-policy.nft on the firewall, if it enforces the policy."
        yield Step(
            "load policy", message, tuple(design.links.filter(kind="border")["b_device"].unique(maintain_order=True))
        )
    if design.infiniband and after.any and not before.any:
        message = "Add the output of tenants/management-keys.sh to the subnet managers' opensm.conf, and restart them."
        yield Step("load management keys", message, tuple(moving["device"]))
    if design.infiniband:
        message = "Run tenants/partitions.sh, give its output to the subnet manager, and have it sweep."
        yield Step("load partition keys", message, tuple(moving["device"]))
    for one in made:
        message = (
            f"Create partition {one.number} of {one.domain} for {one.tenant or 'the unsold'}: "
            f"{count(len(one.nodes), word)}."
        )
        yield Step("create partition", message, (after.controllers[one.domain],), tuple(nvos.create(one)))
    yield from _audits(after, {one.domain for one in made})
    yield Step("load hosts", f"Install the files of {count(concerned.len(), word)}.", tuple(concerned))
    restarted = resumed if after.partitions else ()
    yield Step(
        "start",
        f"Reset the GPUs of {count(len(restarted), word)} and start IMEX; "
        "`nvidia-imex-ctl -N` must show each partition alone.",
        restarted,
    )
    yield Step("resume", f"Give the schedulers their new topology, and resume {count(len(resumed), word)}.", resumed)
