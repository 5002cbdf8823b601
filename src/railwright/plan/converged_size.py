"""Sizing the converged fabric from its port demand. NVIDIA publishes counts for it, but no rule."""

from collections import Counter
from dataclasses import dataclass
from math import lcm

from railwright.core import units
from railwright.core.errors import refuse
from railwright.core.text import count
from railwright.core.units import ceil_div, round_up
from railwright.model.design.model import Step
from railwright.plan.context import Cages, PlanContext
from railwright.plan.services import Service, size_services

UPLINK_GBPS = 400
RESERVED_CAGES = 4
"""Cages left free on every node leaf, so that management switches can uplink there without moving a cable."""


@dataclass(frozen=True)
class LeafSet:
    """Leaves that share their endpoints: a pair, unless the user pinned an odd count."""

    serves: str
    leaves: int
    stage: int


@dataclass(frozen=True)
class Converged:
    """The sized converged fabric."""

    down: Cages
    up: Cages
    nodes_per_pair: int
    uplinks: int
    """The uplinks of each leaf; or, without spines, the links between the two leaves."""
    sets: tuple[LeafSet, ...]
    """All leaf sets, with those that serve nodes first."""
    services: tuple[tuple[Service, list[int]], ...]
    """Each service, with the index of the leaf set for each of its units."""
    steps: tuple[Step, ...]


def usable_gbps(context: PlanContext) -> int:
    """The bandwidth of one DPU port while the other port is busy too."""
    dpu = context.platform.dpus[0]
    return min(dpu.port_gbps, dpu.limit_gbps // len(dpu.ports))


def size_converged(context: PlanContext) -> Converged:
    spec = context.spec.converged
    model = spec.switch or context.architecture.converged_switch
    down = context.cages(model, context.platform.dpus[0].port_gbps, "converged.switch")
    up = context.cages(model, UPLINK_GBPS, "converged.switch")
    services = size_services(context, model)
    if not spec.spines and spec.leaves in (None, 2):
        pair, cages = _single_pair(context, down, up, services)
        if cages <= up.count:
            return pair
        if spec.spines == 0 or spec.leaves:
            message = f"One pair of leaves cannot be cabled: each needs {cages} cages, and the {model} has {up.count}."
            raise refuse("converged.leaves" if spec.leaves else "converged.spines", message, "Remove the key.")
    return _leaf_and_spine(context, down, up, services)


def _single_pair(context: PlanContext, down: Cages, up: Cages, services: tuple[Service, ...]) -> tuple[Converged, int]:
    """Size a fabric of two leaves. Returns it with the number of cages that each leaf needs.

    The peer link is sized to carry one leaf's storage and border traffic, in case that leaf loses those links.
    """
    service_gbps = sum(
        service.total_links // 2 * service.cages.gbps for service in services if service.kind != "support"
    )
    peer_links = round_up(max(2, ceil_div(service_gbps, up.gbps)), 2)
    cages = down.needed_for(context.nodes * len(context.platform.dpus)) + up.needed_for(peer_links) + RESERVED_CAGES
    cages += sum(service.cages.needed_for(service.total_links // 2) for service in services)
    steps = (
        *(service.step for service in services),
        Step(
            "converged",
            "Leaves",
            f"Everything fits one pair, in {cages - RESERVED_CAGES} of {up.count} cages each",
            "2",
        ),
        Step(
            "converged",
            "Peer link",
            f"One leaf's storage and border links, {units.bandwidth(service_gbps)} ÷ {up.gbps}G, rounded up to even",
            count(peer_links, "link"),
        ),
    )
    placed = tuple((service, [0] * len(service.stages)) for service in services)
    return Converged(down, up, context.nodes, peer_links, (LeafSet("all", 2, 1),), placed, steps), cages


def _leaf_and_spine(
    context: PlanContext, down: Cages, up: Cages, services: tuple[Service, Service, Service]
) -> Converged:
    nodes, uplinks = _node_leaf(context, down, up)
    sets = [LeafSet("nodes", 2, first + 1) for first in range(0, context.nodes, nodes)]
    node_leaves, free_cages = 2 * len(sets), up.count - up.needed_for(uplinks)
    if pinned := context.spec.converged.leaves:
        placed = [(service, [len(sets)] * len(service.stages)) for service in services]
        sets += _shared_set(pinned, node_leaves, services, free_cages)
        working = f"Pinned at {pinned} in all; storage, support and border share those that the nodes do not need"
    else:
        placed = _fill_pairs(sets, "storage", services[:1], uplinks * up.gbps, free_cages)
        placed += _fill_pairs(sets, "border", services[1:], uplinks * up.gbps, free_cages)
        working = (
            f"Pairs for storage, and pairs for border and support; no leaf takes more than its "
            f"{units.bandwidth(uplinks * up.gbps)} of uplinks can carry"
        )
    per_leaf, ratio = nodes * len(context.platform.dpus), context.spec.converged.oversubscription
    rows = (
        (
            "Node leaves",
            f"A pair of {up.model} has room for {count(nodes, 'node')} in whole racks, one port of each DPU on each "
            f"leaf; {count(context.nodes, 'node')} need {count(node_leaves // 2, 'pair')}",
            f"{node_leaves:,}",
        ),
        (
            "Uplinks a leaf",
            f"{per_leaf} links × {usable_gbps(context)}G within the DPU's limit ÷ {float(ratio):.4g} ÷ {up.gbps}G, "
            "rounded up to divide over the spines",
            str(uplinks),
        ),
        ("Service leaves", working, f"{sum(leaf_set.leaves for leaf_set in sets) - node_leaves:,}"),
    )
    steps = (*(service.step for service in services), *(Step("converged", *row) for row in rows))
    return Converged(down, up, nodes, uplinks, tuple(sets), tuple(placed), steps)


def _node_leaf(context: PlanContext, down: Cages, up: Cages) -> tuple[int, int]:
    """Return the most nodes, in whole racks, that a leaf pair can serve, and the uplinks that each leaf then needs."""
    spec, per_node, per_rack = context.spec.converged, len(context.platform.dpus), context.platform.nodes_per_rack
    for nodes in range(down.ports // per_node // per_rack * per_rack, 0, -per_rack):
        uplinks = ceil_div(nodes * per_node * usable_gbps(context), spec.oversubscription * up.gbps)
        uplinks = round_up(uplinks, lcm(2, spec.spines or 1))
        if down.needed_for(nodes * per_node) + up.needed_for(uplinks) + RESERVED_CAGES <= up.count:
            return nodes, uplinks
    key = "spines" if spec.spines else "oversubscription" if spec.oversubscription < 1 else "switch"
    message = (
        f"A leaf cannot be cabled: one rack's links and their uplinks need more than the {up.model}'s {up.count} cages."
    )
    raise refuse(f"converged.{key}", message, "Use fewer spines, a higher oversubscription or a larger switch.")


def _shared_set(pinned: int, node_leaves: int, services: tuple[Service, ...], free_cages: int) -> list[LeafSet]:
    """Put all services on the leaves that remain of a pinned total once the nodes have theirs."""

    def fits(leaves: int) -> bool:
        return (
            sum(service.cages.needed_for(ceil_div(service.total_links, leaves)) for service in services) <= free_cages
        )

    links = sum(service.total_links for service in services)
    if not links and pinned == node_leaves:
        return []
    min_leaves = next((leaves for leaves in range(2, links + 3) if fits(leaves)), links)
    if pinned < node_leaves + min_leaves:
        message = (
            f"{count(pinned, 'leaf')} cannot be cabled: the nodes need {node_leaves}, "
            f"and storage, support and border at least {min_leaves} more."
        )
        raise refuse("converged.leaves", message, f"Use {node_leaves + min_leaves} or more.")
    return [LeafSet("services", pinned - node_leaves, 1)]


def _fill_pairs(
    sets: list[LeafSet], serves: str, services: tuple[Service, ...], most_gbps: int, free_cages: int
) -> list[tuple[Service, list[int]]]:
    """Append leaf pairs to `sets` in installation order. Returns each service with the pair of each of its units."""
    waiting = sorted((stage, index) for index, service in enumerate(services) for stage in service.stages)
    pairs_by_service: list[list[int]] = [[] for _ in services]
    links_on_pair: Counter[int] = Counter()

    def fits(links: Counter[int]) -> bool:
        gbps = sum(links[index] * services[index].cages.gbps for index in links)
        return (
            gbps <= most_gbps and sum(services[index].cages.needed_for(links[index]) for index in links) <= free_cages
        )

    for stage, index in waiting:
        unit_links = Counter({index: services[index].links // 2})
        if not links_on_pair or not fits(links_on_pair + unit_links):
            sets.append(LeafSet(serves, 2, stage))
            links_on_pair = Counter()
        links_on_pair += unit_links
        pairs_by_service[index].append(len(sets) - 1)
    return list(zip(services, pairs_by_service, strict=True))
