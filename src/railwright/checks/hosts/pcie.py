"""Checks that each GPU's NIC runs PCIe at its full width and speed.

The GPUs' own links are left out: an idle GPU slows its link, and Grace reaches its GPUs by another.
"""

from collections.abc import Iterator

import polars as pl

from railwright.checks.hosts.gpus import GpuViews
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed
from railwright.model.design.tables import look_up

c = pl.col
_FIGURES = ("lanes", "capable_lanes", "gt_per_s", "capable_gt_per_s")


def judge(gpu_views: GpuViews) -> Result:
    """Every compute port gets a verdict. It passes only if both its width and its speed were read."""
    ports = gpu_views.fleet.ports.filter(fabric="compute", role="node")
    nics = _nics(gpu_views, ports)
    by_link = nics.group_by("link").agg(c("sound", "degraded").any())
    faults = [*_degraded(nics.filter("degraded")), *_unread(nics)]
    return Result(
        faults, [verdicts("PCIe", "port", look_up(ports, by_link, "link"), "link", c("sound"), c("degraded"))]
    )


def _nics(gpu_views: GpuViews, ports: pl.DataFrame) -> pl.DataFrame:
    """A row for each port in each listing that has its NIC. `left` is the share of its PCIe bandwidth that it has."""
    ports = ports.with_columns(nodes_with_port=pl.len().over("port"))
    nics = ports.join(gpu_views.fleet.port_addresses, on=["device", "port"])
    nics = nics.join(gpu_views.pci.filter(view="lspci"), on=["device", "pci"])
    # A function that is capable of no lanes does not describe the card's link.
    nics = nics.with_columns(pl.when(c("capable_lanes") > 0).then(c(name)).alias(name) for name in _FIGURES)

    # A card may be of a newer generation than its slot, so its speed is compared with that of its peers: those in its
    # node, and those in the same slot of the others. With few of them read, all that were may be slow alike.
    peers = pl.max_horizontal(c("gt_per_s").max().over(key).alias(key) for key in ("device", "port"))
    nodes_read = c("device").filter(c("gt_per_s").is_not_null()).n_unique().over("port")
    speed_is_proven = (c("gt_per_s") >= c("capable_gt_per_s")) | (2 * nodes_read > c("nodes_with_port"))
    nics = nics.with_columns(
        due_gt_per_s=pl.when(c("capable_gt_per_s").is_not_null()).then(pl.min_horizontal("capable_gt_per_s", peers)),
        read=pl.all_horizontal(c(*_FIGURES).is_not_null()),
    )
    shares = c("lanes") / c("capable_lanes"), c("gt_per_s") / c("due_gt_per_s")
    width, speed = (share.fill_nan(None).fill_null(1).clip(upper_bound=1) for share in shares)
    nics = nics.with_columns(left=width * speed)
    nics = nics.with_columns(degraded=c("left") < 1, sound=c("read") & speed_is_proven & (c("left") >= 1))
    return nics.sort("device", "port", "left", "file")


def _link_in_words(lanes: int | None, gt_per_s: float | None) -> str:
    return f"x{lanes}" if gt_per_s is None else f"x{lanes} at {gt_per_s:g} GT/s"


def _degraded(nics: pl.DataFrame) -> Iterator[Fault]:
    nics = nics.unique("link", keep="first", maintain_order=True)
    for _, card in nics.group_by("device", c("pci").str.head(-2), maintain_order=True):
        nic = card.row(0, named=True)
        actual = _link_in_words(nic["lanes"], nic["gt_per_s"])
        expected = _link_in_words(nic["capable_lanes"], nic["gt_per_s"] and nic["due_gt_per_s"])
        yield Fault(
            "pcie-degraded",
            "error",
            f"The NIC of {listed(card['port'])} in {nic['device']} runs PCIe {actual}, not {expected}.",
            "Power-cycle the node. If that does not help, reseat the card and its cable or riser, then replace them.",
            links=tuple(card["link"]),
            at=tuple(card.select("device", "port").rows()),
            evidence=(f"{nic['pci']}: {actual} ({nic['file']})",),
            left=nic["left"],
        )


def _unread(nics: pl.DataFrame) -> Iterator[Fault]:
    """One finding for the NICs that lspci lists without their link, since collecting the same way would not help."""
    unread = nics.filter(~(c("read") | c("degraded")).any().over("link")).unique("link", maintain_order=True)
    if unread.height:
        nodes = listed(unread["device"].unique(maintain_order=True), most=3)
        yield Fault(
            "pcie-unread",
            "unknown",
            f"lspci does not show the PCIe width and speed of {count(unread.height, 'port')}, on {nodes}.",
            "Run `lspci -vv` as root, and keep all of its output. If it prints `Speed unknown`, use a newer pciutils.",
            subjects=tuple(unread["link"]),
            evidence=tuple(unread["file"].unique(maintain_order=True)[:3]),
            topic="PCIe",
        )
