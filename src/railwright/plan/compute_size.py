"""How a GPU's adapter is split into planes, and how many leaves, uplinks and spines follow from that."""

from dataclasses import dataclass, replace
from fractions import Fraction

from railwright.core import units
from railwright.core.errors import InputError, refuse
from railwright.core.text import count, listed
from railwright.core.units import ceil_div
from railwright.model.design.model import Step
from railwright.plan.clos import Clos, Demand, TooManyLeavesError, explain, size_clos
from railwright.plan.context import Cages, PlanContext

SLOWEST_UPLINK_GBPS = 400
"""Slower links would share fibres at both ends, which no cable can sort out across a whole mesh."""


@dataclass(frozen=True)
class Leaf:
    """One leaf of any plane. A group is the leaves, one per set of rails, that serve the same nodes."""

    planes: int
    links_per_plane: int
    """From one cage of an adapter."""
    rails: int
    down: Cages
    up: Cages
    usable_gbps: int
    """What a node link carries while the others of its card are busy too."""
    nodes: int = 0
    uplinks: int = 0

    @property
    def downlinks(self) -> int:
        return self.nodes * self.rails * self.links_per_plane

    @property
    def cages(self) -> int:
        return self.down.needed_for(self.downlinks) + self.up.needed_for(self.uplinks)

    @property
    def oversubscription(self) -> Fraction:
        return Fraction(self.downlinks * self.usable_gbps, self.uplinks * self.up.gbps)


def size_compute(brief: PlanContext) -> tuple[Leaf, Clos]:
    spec, leaf = brief.spec.compute, _filled(brief, _empty_leaf(brief))
    together = brief.platform.rails // leaf.rails
    pod_nodes = brief.pairing.pod_nodes
    demand = Demand(
        "compute",
        leaves=ceil_div(brief.nodes, leaf.nodes) * together,
        uplinks=leaf.uplinks,
        spine=brief.cages(spec.spine_switch or leaf.up.model, leaf.up.gbps, "compute.spine_switch", brief.protocol),
        together=together,
        even=brief.architecture.even_spines,
        spines=spec.spines,
        cores=spec.cores,
        spine_oversubscription=spec.spine_oversubscription,
        groups_per_pod=pod_nodes and max(1, pod_nodes // leaf.nodes),
    )
    try:
        return leaf, size_clos(demand)
    except TooManyLeavesError as limit:
        largest = brief.sized(limit.most // together * leaf.nodes)
        message = f"{brief.sized(brief.nodes)} cannot be cabled: three tiers of {demand.spine.model} end at {largest}."
        raise refuse(brief.size_key, message, "Plan fewer, or put more nodes on a leaf.") from None


def _empty_leaf(brief: PlanContext) -> Leaf:
    spec, pairing, rails = brief.spec.compute, brief.pairing, brief.platform.rails
    planes, model = spec.planes or pairing.planes, spec.switch or pairing.switch
    gbps, ports = _split_adapter(brief, planes)
    per_leaf = spec.rails_per_leaf or pairing.rails_per_leaf
    if rails % per_leaf:
        choices = listed((n for n in range(1, rails + 1) if rails % n == 0), "or")
        raise refuse("compute.rails_per_leaf", f"{rails} rails do not go {per_leaf} to a leaf.", f"Use {choices}.")
    uplink_gbps = spec.uplink_speed or pairing.link_gbps
    if uplink_gbps < SLOWEST_UPLINK_GBPS:
        message = f"Links of {uplink_gbps}G between switches cannot be cabled: they would share fibres at both ends."
        raise refuse("compute.uplink_speed", message, f"Use {SLOWEST_UPLINK_GBPS}G or more.")
    down = brief.cages(model, gbps, "compute.switch", brief.protocol)
    up, adapter = brief.cages(model, uplink_gbps, "compute.uplink_speed", brief.protocol), brief.platform.adapter
    usable_gbps = min(gbps, max(1, adapter.limit_gbps // (adapter.cages * ports))) if adapter.limit_gbps else gbps
    return Leaf(planes, ports // planes, per_leaf, down, up, usable_gbps)


def _split_adapter(brief: PlanContext, planes: int) -> tuple[int, int]:
    """The speed and number of the links of one cage: as few as give every plane the same share."""
    adapter, asked = brief.platform.adapter, brief.spec.compute.bandwidth_per_gpu
    total = asked * adapter.gpus // adapter.cages if asked else adapter.gbps
    if not (splits := sorted(adapter.splits.get(brief.protocol, {}).items(), reverse=True)):
        raise refuse(
            "architecture", f"The catalog gives the {adapter.name} no {brief.protocol} ports.", "Choose another."
        )
    for gbps, most in splits:
        if total % (gbps * planes) == 0 and total // gbps <= most:
            return gbps, total // gbps
    offered = listed((f"{most} × {gbps}G" for gbps, most in splits), "or")
    raise refuse(
        "compute.bandwidth_per_gpu" if asked else "compute.planes",
        f"{total}G over {count(planes, 'plane')} cannot be cabled: here a {adapter.name} offers at most {offered}.",
        "Choose planes and a bandwidth that fit one of these.",
    )


def _filled(brief: PlanContext, leaf: Leaf) -> Leaf:
    spec, per_node = brief.spec.compute, leaf.rails * leaf.links_per_plane
    all_rails = leaf.rails == brief.platform.rails

    def serving(nodes: int) -> Leaf:
        alone = all_rails and nodes >= brief.nodes
        uplinks = ceil_div(nodes * per_node * leaf.usable_gbps, spec.oversubscription * leaf.up.gbps)
        return replace(leaf, nodes=nodes, uplinks=0 if alone else max(2, uplinks))

    if pinned := _pinned_nodes(brief, leaf):
        choices = [pinned]
    else:
        usual = max(1, brief.pairing.downlinks * brief.pairing.link_gbps // leaf.down.gbps // per_node)
        choices = [brief.nodes] * all_rails + list(range(usual, 0, -1))
    if fitting := next((found for found in map(serving, choices) if found.cages <= leaf.down.count), None):
        return fitting
    raise _too_few_ports(brief, serving(choices[-1]))


def _too_few_ports(brief: PlanContext, leaf: Leaf) -> InputError:
    spec = brief.spec.compute
    key = "downlinks" if spec.downlinks else "leaves" if spec.leaves else "oversubscription"
    return refuse(
        f"compute.{key}",
        f"A leaf cannot be cabled: {count(leaf.downlinks, 'node link')} and {count(leaf.uplinks, 'uplink')} need "
        f"{leaf.cages} cages, and the {leaf.down.model} has {leaf.down.count}.",
        "Put fewer nodes on a leaf, or raise the oversubscription.",
    )


def _pinned_nodes(brief: PlanContext, leaf: Leaf) -> int | None:
    spec, per_node = brief.spec.compute, leaf.rails * leaf.links_per_plane
    together = brief.platform.rails // leaf.rails
    if spec.downlinks and spec.downlinks % per_node:
        message = f"Each node brings {per_node} links to a leaf, which does not divide {spec.downlinks}."
        raise refuse("compute.downlinks", message, f"Use a multiple of {per_node}.")
    if not spec.leaves:
        return spec.downlinks and spec.downlinks // per_node
    nodes = spec.downlinks // per_node if spec.downlinks else ceil_div(brief.nodes * together, spec.leaves)
    if (needed := ceil_div(brief.nodes, nodes) * together) != spec.leaves:
        message = (
            f"{count(spec.leaves, 'leaf')} a plane cannot all be used: leaves come in groups of {together}, "
            f"and {count(brief.nodes, 'node')} at {nodes} a group take {needed}."
        )
        raise refuse("compute.leaves", message, f"Use {needed}, or pin `downlinks` alone.")
    return nodes


def compute_steps(brief: PlanContext, leaf: Leaf, clos: Clos) -> tuple[Step, ...]:
    together, ports = clos.demand.together, leaf.planes * leaf.links_per_plane
    groups, ratio = clos.demand.leaves // together, brief.spec.compute.oversubscription
    per_plane = f"{count(groups, 'group')} × {count(together, 'leaf')} × {count(leaf.planes, 'plane')}"
    rails = brief.platform.rails
    rows = [
        (
            "Node links",
            f"{count(brief.nodes, 'node')} × {count(rails, 'rail')} × {ports} × {leaf.down.gbps}G",
            f"{brief.nodes * rails * ports:,}",
        ),
        (
            "Leaves",
            f"{leaf.downlinks} node links a leaf, on {count(leaf.rails, 'rail')}, make groups of "
            f"{count(leaf.nodes, 'node')}; {count(brief.nodes, 'node')} need {per_plane}",
            f"{clos.demand.leaves * leaf.planes:,}",
        ),
    ]
    if leaf.uplinks:
        working = (
            f"{leaf.downlinks} × {leaf.usable_gbps}G ÷ {float(ratio):.4g} ÷ {leaf.up.gbps}G, rounded up, at least 2"
        )
        rows.append(("Uplinks a leaf", working, f"{leaf.uplinks}, giving {units.ratio(float(leaf.oversubscription))}"))
    return (*(Step("compute", *row) for row in rows), *explain(clos, leaf.planes))
