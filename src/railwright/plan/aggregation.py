"""Uplinks for the management switches: to dedicated out-of-band leaves, or into the converged fabric."""

from dataclasses import replace

import polars as pl

from railwright.core.errors import refuse
from railwright.core.text import count
from railwright.core.units import ceil_div
from railwright.model.design.model import Step
from railwright.plan.clos import Demand, TooManyLeavesError, explain, size_clos
from railwright.plan.clos_wiring import Plane, wire_clos
from railwright.plan.context import Cages, PlanContext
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
from railwright.plan.ports import free_cages
from railwright.plan.services import far_cage

UPLINK_GBPS = 100
LEAF_UPLINKS = 4
PEER_LINKS = 2
GATEWAY = "operator-gateway"


def aggregate(context: PlanContext, below: Parts) -> Parts:
    switches = below.devices.filter(pl.col("role") == "management").sort("stage", maintain_order=True)
    if context.spec.oob.uplinks == "converged":
        return _to_converged_leaves(context, switches, below)
    return _to_oob_leaves(context, switches)


def _uplinks(switches: pl.DataFrame, leaves: pl.Series, block: Block, reserved: int = 0) -> pl.DataFrame:
    """Link each management switch to both leaves of its `pair`, on port `index` of each leaf."""
    rows, side = switches.drop("side").join(grid(side=2), how="cross", maintain_order="left_right"), pl.col("side")
    a = switch_port(pl.col("device"), Block.UP, side)
    b = switch_port(pick(leaves, pl.col("pair") * 2 + side), block, pl.col("index"), reserved)
    return links(rows, a, b, fabric="oob", kind="management-uplink", speed_gbps=UPLINK_GBPS)


def _to_oob_leaves(context: PlanContext, switches: pl.DataFrame) -> Parts:
    model = context.spec.oob.switch or context.architecture.aggregation_switch
    down = context.cages(model, UPLINK_GBPS, "oob.switch")
    up = context.cages(model, max(gbps for gbps in context.catalog.speeds(model) if gbps <= 400), "oob.switch")

    def downlink_ports(uplinks: int) -> int:
        return down.ports_in(down.count - up.needed_for(uplinks) - down.needed_for(1))

    single_pair = switches.height <= downlink_ports(PEER_LINKS)
    uplinks = PEER_LINKS if single_pair else LEAF_UPLINKS
    per_pair = downlink_ports(uplinks)
    if per_pair < 1:
        raise refuse("oob.switch", f"The {model} has too few {UPLINK_GBPS}G ports.", "Choose a larger switch.")
    pairs = ceil_div(switches.height, per_pair)
    try:
        clos = size_clos(Demand("oob", 2 * pairs, uplinks, up, together=2, spines=0 if single_pair else None))
    except TooManyLeavesError as limit:
        message = f"{count(2 * pairs, 'out-of-band leaf')} cannot be cabled: three tiers end at {limit.most:,}."
        raise refuse("oob.switch", message, "Choose a larger switch.") from None
    leaves = _leaves(context, down, switches["stage"].gather_every(per_pair), "central" if single_pair else "zone")
    assigned = switches.with_columns(pair=ordinal() // per_pair, index=ordinal() % per_pair)
    working = f"{count(switches.height, 'management switch')}, each to both of a pair; {per_pair} to a pair of {model}"
    parts = [
        Parts(no_devices(), _uplinks(assigned, leaves["device"], Block.DOWN, per_pair)),
        wire_clos(context, clos, Plane("oob"), leaves, up),
        _gateway(context, leaves["device"]),
    ]
    return replace(combine(parts), steps=(Step("oob", "Leaves", working, f"{2 * pairs:,}"), *explain(clos)))


def _leaves(context: PlanContext, cages: Cages, stages: pl.Series, site: str) -> pl.DataFrame:
    pair, side = pl.col("pair"), pl.col("side")
    name, stage = pl.format("oob-leaf-{}{}", numbered(pair, 3), pick("ab", side)), pick(stages, pair)
    return devices(
        grid(pair=stages.len(), side=2),
        device=name,
        role="leaf",
        fabric="oob",
        model=cages.model,
        height_ru=context.catalog.switches[cages.model].height_ru,
        group=pair + 1,
        serves="management",
        stage=stage,
        site=site,
        near=(stage - 1) // context.platform.nodes_per_rack,
        side=side,
        as_group=name,
    )


def _gateway(context: PlanContext, leaves: pl.Series) -> Parts:
    """Link the first leaf pair to the operator's gateway, which stands with the customer's routers."""
    side = pl.col("side")
    port = pl.format("port{}", side + 1)
    return Parts(
        devices(grid(one=1), device=GATEWAY, role="operator", fabric="oob", stage=1),
        links(
            grid(side=2),
            switch_port(pick(leaves, side), Block.BORDER, 0),
            fixed_port(GATEWAY, port, port, far_cage(UPLINK_GBPS)),
            fabric="oob",
            kind="operator",
            speed_gbps=UPLINK_GBPS,
            far_m=float(context.spec.oob.gateway_distance),
        ),
    )


def _to_converged_leaves(context: PlanContext, switches: pl.DataFrame, below: Parts) -> Parts:
    """Uplink each management switch to a pair of converged leaves that is installed by then and has a free port.

    The newest pair of node leaves is preferred, then any other pair.
    """
    leaves = below.devices.filter(pl.col("side") < 2, fabric="converged", role="leaf").sort("group", "side")
    cages = context.cages(leaves["model"][0], UPLINK_GBPS, "oob.uplinks")
    free = free_cages(context, below, leaves["device"])
    free_ports = [cages.ports_in(min(a, b)) for a, b in zip(free[0::2], free[1::2], strict=True)]
    pairs = (
        leaves.gather_every(2)
        .with_row_index("pair")
        .sort(pl.col("serves") == "nodes", "stage", descending=True, maintain_order=True)
    )
    preferred = pairs.select("pair", "stage").rows()
    chosen_pairs = []
    for stage in switches["stage"]:
        pair = next((pair for pair, installed in preferred if installed <= stage and free_ports[pair]), None)
        if pair is None:
            message = "The management switches cannot be cabled: the converged leaves have too few ports left."
            raise refuse("oob.uplinks", message, "Use `separate`.")
        free_ports[pair] -= 1
        chosen_pairs.append(pair)
    assigned = switches.with_columns(pair=pl.Series(chosen_pairs)).with_columns(index=ordinal("pair"))
    working = f"{count(switches.height, 'management switch')}, each to both leaves of a converged pair"
    step = Step("oob", "Uplinks", working, f"{2 * switches.height:,}")
    return Parts(no_devices(), _uplinks(assigned, leaves["device"], Block.MANAGEMENT), (step,))
