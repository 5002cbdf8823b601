"""The compute fabric: rail-aligned leaves in every plane, and each GPU's links to them."""

from dataclasses import replace

import polars as pl

from railwright.plan.clos_wiring import Plane, wire_clos
from railwright.plan.compute_remarks import compute_remarks
from railwright.plan.compute_size import Leaf, compute_steps, size_compute
from railwright.plan.context import PlanContext
from railwright.plan.parts import (
    Block,
    Parts,
    combine,
    devices,
    fixed_port,
    grid,
    links,
    no_devices,
    numbered,
    pick,
    switch_port,
)
from railwright.plan.racking import beside_nodes


def compute_fabric(brief: PlanContext, nodes: pl.DataFrame) -> Parts:
    leaf, clos = size_compute(brief)
    together = clos.demand.together
    by_plane = [_leaves(brief, leaf, plane, clos.demand.leaves // together, together) for plane in range(leaf.planes)]
    node_links = _node_links(brief, leaf, nodes, pl.concat(by_plane)["device"], together)
    planes = (
        wire_clos(brief, clos, Plane(f"p{plane + 1}", plane + 1, plane if leaf.planes > 1 else None), leaves, leaf.up)
        for plane, leaves in enumerate(by_plane)
    )
    fabric = combine([Parts(no_devices(), node_links), *planes])
    if brief.infiniband:
        fabric = replace(fabric, devices=fabric.devices.with_columns(as_group=pl.lit(None, pl.String)))
    return replace(fabric, steps=compute_steps(brief, leaf, clos), remarks=compute_remarks(brief, leaf, clos))


def _leaves(brief: PlanContext, leaf: Leaf, plane: int, groups: int, together: int) -> pl.DataFrame:
    group, number = pl.col("group"), pl.col("number")
    rails = numbered(number * leaf.rails, 1)
    if leaf.rails > 1:
        rails = pl.format("{}to{}", rails, (number + 1) * leaf.rails)
    name = pl.format(f"p{plane + 1}-leaf-{{}}-r{{}}", numbered(group, 3), rails)
    # The first half of a group's leaves, counted through all planes, stands on one side of its middle.
    side = (plane * together + number) * 2 // (leaf.planes * together)
    return devices(
        grid(group=groups, number=together),
        **beside_nodes(brief, group, leaf.nodes, side),
        device=name,
        role="leaf",
        fabric="compute",
        plane=plane + 1,
        model=leaf.down.model,
        height_ru=brief.catalog.switches[leaf.down.model].height_ru,
        group=group + 1,
        rail=number * leaf.rails + 1,
        serves="nodes",
        as_group=name,
    )


def _node_links(brief: PlanContext, leaf: Leaf, nodes: pl.DataFrame, leaves: pl.Series, together: int) -> pl.DataFrame:
    node, rail, port = pl.col("node"), pl.col("rail"), pl.col("port")
    adapter, ports = brief.platform.adapter, leaf.planes * leaf.links_per_plane
    plane, parallel = port // leaf.links_per_plane, port % leaf.links_per_plane
    place = node % leaf.nodes
    own_leaf = plane * (leaves.len() // leaf.planes) + node // leaf.nodes * together + rail // leaf.rails
    if brief.infiniband:
        name = pick(adapter.infiniband_ports, rail)
    else:  # As NVIDIA's Spectrum-X tooling names them, from 0.
        name = pl.format("eth_r{}_p{}", rail, port) if ports > 1 else pl.format("eth_r{}", rail)
    word = "qsfp" if "qsfp" in adapter.cage else "osfp"
    index = (place * leaf.rails + rail % leaf.rails) * leaf.links_per_plane + parallel
    return links(
        grid(node=brief.nodes, rail=brief.platform.rails, port=ports),
        fixed_port(pick(nodes["device"], node), pl.concat_str(pl.lit(word), rail + 1), name, adapter.cage, port, ports),
        switch_port(pick(leaves, own_leaf), Block.DOWN, index, reserved=leaf.downlinks),
        fabric="compute",
        kind="node",
        plane=plane + 1,
        rail=rail + 1,
        nic=rail // adapter.cages + 1,
        speed_gbps=leaf.down.gbps,
        usable_gbps=leaf.usable_gbps,
        seat=place * leaf.links_per_plane + parallel,
    )
