"""Does each port mark RoCE as `qos` says, and so as its peers and the switches expect?"""

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed, quoted
from railwright.intent import roce
from railwright.model.design.tables import look_up
from railwright.model.observations.hosts import MARKINGS

_NEEDED = ("trust", "PFC priorities", "priority of RoCE", "DSCP")


def judge(fleet: Fleet) -> Result:
    if not (intent := fleet.site.intent):
        return Result([], [])
    rows = _without_cut_values(fleet, fleet.with_ports(fleet.newest(MARKINGS, "port", "rdma", "setting")))
    ports = fleet.ports.join(intent.links.filter("roce"), on="link", how="semi", maintain_order="left")
    read = _settings(fleet, rows, ports)
    wrong = pl.concat([read.filter(pl.col("value") != pl.col("due")), _left_out(fleet, rows)], how="diagonal")
    # The ports of a bond share one RDMA device, and so one traffic class.
    has = [(pl.col("what") == what).any().alias(what) for what in _NEEDED]
    each = look_up(ports, read.group_by("link").agg(has), "link")
    each = each.with_columns(
        DSCP=pl.col("DSCP") | ((pl.col("fabric") != "compute") & pl.col("DSCP").any().over("device", "fabric"))
    )
    judged = verdicts("markings", "port", each, "link", pl.all_horizontal(_NEEDED), set(wrong["link"]))
    well = judged.group_by("device").agg((pl.col("status") == "pass").all())["status"].sum()
    faults = [
        _fault(own, int(well))
        for _, own in wrong.sort("device", "port", "what").group_by("device", maintain_order=True)
    ]
    return Result(faults, [judged, _chosen(fleet, rows, wrong)])


def _without_cut_values(fleet: Fleet, rows: pl.DataFrame) -> pl.DataFrame:
    """An nccl.conf that ends in the middle of a line, on the first part of the planned value, was cut off there."""
    suspects = rows.join(fleet.evidence.files.filter("ends_mid_line"), "file", "semi")
    if suspects.is_empty():
        return rows
    adapters = fleet.ports.filter(fabric="compute").join(fleet.rdma, ["device", "port"], maintain_order="left")
    suspects = look_up(suspects, adapters.group_by("device").agg(adapters="rdma"), "device")
    traffic_class = str(roce.marking(fleet.design.spec.qos).traffic_class)

    def is_cut(setting: str, value: str, planned: list[str] | None) -> bool:
        if setting == "NCCL_IB_TC":
            return traffic_class.startswith(value) and value != traffic_class
        *whole, last = value.removeprefix("=").split(",")
        fits = {*whole} <= {*(planned or ())} and any(name.startswith(last) for name in planned or ())
        return setting == "NCCL_IB_HCA" and fits and not all(selects(value, name) for name in planned or ())

    cut = pl.Series([is_cut(*row) for row in suspects.select("setting", "value", "adapters").rows()], dtype=pl.Boolean)
    return rows.join(suspects.filter(cut), ["file", "setting"], "anti", maintain_order="left")


def _settings(fleet: Fleet, rows: pl.DataFrame, ports: pl.DataFrame) -> pl.DataFrame:
    qos, value = fleet.design.spec.qos, pl.col("value")
    marking = roce.marking(qos)
    # The low two bits of a traffic class are ECN's, which the card sets itself.
    dscp = pl.coalesce((value.cast(pl.Int64, strict=False) // 4).cast(pl.String), value)
    wanted: list[tuple[str, str, pl.Expr, object]] = [
        ("trust", "trust", value, "dscp"),
        ("pfc", "PFC priorities", value, ",".join(map(str, qos.lossless_priorities)) or "none"),
        ("dscp_priorities", "priority of RoCE", value.str.slice(marking.dscp, 1), marking.priority),
        ("dscp_priorities", "priority of CNP's DSCP", value.str.slice(marking.cnp_dscp, 1), marking.cnp_priority),
        ("traffic_class", "DSCP", dscp, marking.dscp),
        ("NCCL_IB_TC", "DSCP in NCCL_IB_TC", dscp, marking.dscp),
        ("cnp_dscp", "DSCP of CNP", value, marking.cnp_dscp),
        ("cnp_priority", "priority of CNP", value, marking.cnp_priority),
        (f"ecn_rp_{marking.priority}", "reaction to ECN", value, 1),
        (f"ecn_np_{marking.priority}", "notification of ECN", value, 1),
    ]
    of_nccl = rows.filter(setting="NCCL_IB_TC").drop("port").join(ports.filter(fabric="compute"), on="device")
    rows = pl.concat(
        [rows.filter(pl.col("setting") != "NCCL_IB_TC").join(ports, on=["device", "port"]), of_nccl], how="diagonal"
    )
    by_setting, none = rows.partition_by("setting", as_dict=True), rows.clear()
    return pl.concat(
        by_setting.get((setting,), none)
        .with_columns(what=pl.lit(what), value=said, due=pl.lit(str(due)))
        .select("device", "port", "link", "file", "what", "value", "due")
        for setting, what, said, due in wanted
    ).filter(value != "?")


def selects(choice: str, rdma: str) -> bool:
    """As NCCL reads NCCL_IB_HCA: `^` excludes, and names are prefixes unless `=` leads."""
    names = choice.removeprefix("^")
    listed_ = [name.partition(":")[0] for name in names.removeprefix("=").split(",") if name]
    found = rdma in listed_ if names.startswith("=") else rdma.startswith(tuple(listed_))
    return (found or not listed_) != choice.startswith("^")


def _offered(fleet: Fleet, rows: pl.DataFrame) -> pl.DataFrame:
    ports = fleet.ports.filter(fabric="compute").join(
        fleet.rdma.select("device", "port", "rdma"), on=["device", "port"]
    )
    return ports.join(rows.filter(setting="NCCL_IB_HCA").select("device", "file", "value"), on="device")


def _left_out(fleet: Fleet, rows: pl.DataFrame) -> pl.DataFrame:
    offered = _offered(fleet, rows)
    pairs = offered.select("value", "rdma").unique()
    unused = pairs.filter(pl.Series([not selects(*pair) for pair in pairs.rows()], dtype=pl.Boolean))
    found = offered.join(unused, on=["value", "rdma"]).with_columns(what=pl.lit("NCCL_IB_HCA"), due="rdma")
    return found.select("device", "port", "link", "file", "what", "value", "due")


def _chosen(fleet: Fleet, rows: pl.DataFrame, wrong: pl.DataFrame) -> pl.DataFrame:
    """Also on InfiniBand, which has no markings."""
    ports = fleet.ports.filter(fabric="compute").sort("link")
    offered = pl.col("link").is_in(_offered(fleet, rows)["link"].implode())
    return verdicts("NCCL's NICs", "port", ports, "link", offered, set(wrong.filter(what="NCCL_IB_HCA")["link"]))


def _fault(own: pl.DataFrame, well: int) -> Fault:
    device, ports = own["device"][0], own.unique("link", maintain_order=True)
    alike = own.group_by("what", "value", maintain_order=True).agg(
        "port", pl.col("due").unique().sort(), pl.first("file")
    )
    said = tuple(
        f"{listed(names, most=4)}: {what} {quoted(value)}, "
        f"{'without' if what == 'NCCL_IB_HCA' else 'not'} {listed(due, most=4)} ({file})"
        for what, value, names, due, file in alike.rows()
    )
    message = (
        f"{device} departs from the plan on {count(ports.height, 'port')}: "
        f"{listed(alike['what'].unique(maintain_order=True))}."
    )
    if well and (own["what"] != "NCCL_IB_HCA").any():
        message += f" Its traffic is not treated like that of the {count(well, 'host')} that mark as planned."
    fix = (
        f"Install nccl.conf and nics.sh from configs/{device}/, run the script, and enable "
        "nics.service: a boot clears the settings."
    )
    at = tuple(ports.select("device", "port").rows())
    return Fault("marking", "error", message, fix, tuple(ports["link"]), at, said, left=0, topic=device)
