"""The converged (frontend) fabric: every DPU to two leaves, and the leaves for storage, support and the border."""

from dataclasses import replace

import polars as pl

from railwright.core.errors import refuse
from railwright.core.text import count
from railwright.plan.clos import Demand, TooManyLeavesError, explain, size_clos
from railwright.plan.clos_wiring import Plane, wire_clos
from railwright.plan.context import PlanContext
from railwright.plan.converged_size import Converged, size_converged, usable_gbps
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
    ordinal,
    pick,
    switch_port,
)
from railwright.plan.racking import beside_nodes
from railwright.plan.services import attach

_NAME_PREFIXES = {"all": "conv", "nodes": "conv", "storage": "stor", "border": "border", "services": "svc"}


def converged_fabric(context: PlanContext, nodes: pl.DataFrame) -> Parts:
    sized = size_converged(context)
    leaves = _leaves(context, sized)
    spines = 0 if sized.sets[0].serves == "all" else context.spec.converged.spines
    even = context.architecture.even_spines
    try:
        clos = size_clos(Demand("converged", leaves.height, sized.uplinks, sized.up, 2, even, spines))
    except TooManyLeavesError as limit:
        message = f"{count(leaves.height, 'converged leaf')} cannot be cabled: three tiers end at {limit.most:,}."
        raise refuse("converged", message, "Use a larger switch, or less storage and border bandwidth.") from None
    in_growth_order = leaves.sort("stage", maintain_order=True)
    fabric = combine(
        [
            Parts(no_devices(), _node_links(context, sized, nodes, leaves["device"])),
            wire_clos(context, clos, Plane("conv"), in_growth_order, sized.up),
            *(attach(context, service, [index + 1 for index in sets], leaves) for service, sets in sized.services),
        ]
    )
    return replace(fabric, steps=sized.steps + (explain(clos) if clos.spines else ()))


def _leaves(context: PlanContext, sized: Converged) -> pl.DataFrame:
    sets = pl.DataFrame(sized.sets).with_columns(group=ordinal(), number=ordinal("serves"))
    rows = sets.with_columns(side=pl.int_ranges("leaves")).explode("side")
    serves, side = pl.col("serves"), pl.col("side")
    paired = pl.concat_str(numbered(pl.col("number"), 3), pick("ab", side % 2))
    name = pl.format(
        "{}-leaf-{}",
        serves.replace_strict(_NAME_PREFIXES),
        pl.when(serves == "services").then(numbered(side, 3)).otherwise(paired),
    )
    in_bays = beside_nodes(context, pl.col("group"), sized.nodes_per_pair, side)
    central = {"site": pl.lit("central"), "near": (pl.col("stage") - 1) // context.platform.nodes_per_rack}
    has_nodes = serves.is_in(["nodes", "all"])
    return devices(
        rows,
        site=pl.when(has_nodes).then(pl.lit(in_bays["site"])).otherwise(central["site"]),
        near=pl.when(has_nodes).then(in_bays["near"]).otherwise(central["near"]),
        span=in_bays["span"],
        side=side,
        stage=pl.col("stage"),
        device=name,
        role="leaf",
        fabric="converged",
        model=sized.up.model,
        height_ru=context.catalog.switches[sized.up.model].height_ru,
        group=pl.col("group") + 1,
        serves=serves,
        as_group=name,
    )


def _node_links(context: PlanContext, sized: Converged, nodes: pl.DataFrame, leaves: pl.Series) -> pl.DataFrame:
    node, dpu, port = pl.col("node"), pl.col("dpu"), pl.col("port")
    dpus, place = context.platform.dpus, node % sized.nodes_per_pair
    name = pick((name for card in dpus for name in card.ports), dpu * 2 + port)
    leaf = pick(leaves, node // sized.nodes_per_pair * 2 + port)
    return links(
        grid(node=context.nodes, dpu=len(dpus), port=2),
        fixed_port(pick(nodes["device"], node), pl.format("dpu{}-p{}", dpu + 1, port + 1), name, dpus[0].cage),
        switch_port(leaf, Block.DOWN, place * len(dpus) + dpu, reserved=sized.nodes_per_pair * len(dpus)),
        fabric="converged",
        kind="node",
        speed_gbps=sized.down.gbps,
        usable_gbps=usable_gbps(context),
    )
