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
KEPT_CAGES = 4
"""Left free on every node leaf, so that management switches can uplink there without moving anything."""


@dataclass(frozen=True)
class LeafSet:
    """Leaves that share their endpoints: a pair, unless the user pinned an odd count."""

    serves: str
    leaves: int
    stage: int


@dataclass(frozen=True)
class Converged:
    down: Cages
    up: Cages
    nodes_per_pair: int
    uplinks: int
    """Of every leaf, or the links between a lone pair."""
    sets: tuple[LeafSet, ...]
    """Those of the nodes first."""
    services: tuple[tuple[Service, list[int]], ...]
    """Each with the index of the set that every one of its units goes to."""
    steps: tuple[Step, ...]


def usable_gbps(brief: PlanContext) -> int:
    """What one DPU port carries while the other is busy too."""
    dpu = brief.platform.dpus[0]
    return min(dpu.port_gbps, dpu.limit_gbps // len(dpu.ports))


def size_converged(brief: PlanContext) -> Converged:
    spec = brief.spec.converged
    model = spec.switch or brief.architecture.converged_switch
    down = brief.cages(model, brief.platform.dpus[0].port_gbps, "converged.switch")
    up = brief.cages(model, UPLINK_GBPS, "converged.switch")
    services = size_services(brief, model)
    if not spec.spines and spec.leaves in (None, 2):
        pair, cages = _lone_pair(brief, down, up, services)
        if cages <= up.count:
            return pair
        if spec.spines == 0 or spec.leaves:
            message = f"One pair of leaves cannot be cabled: each needs {cages} cages, and the {model} has {up.count}."
            raise refuse("converged.leaves" if spec.leaves else "converged.spines", message, "Remove the key.")
    return _leaf_and_spine(brief, down, up, services)


def _lone_pair(brief: PlanContext, down: Cages, up: Cages, services: tuple[Service, ...]) -> tuple[Converged, int]:
    """The peer link takes over one leaf's storage and border traffic, should those links fail."""
    outward = sum(s.total_links // 2 * s.cages.gbps for s in services if s.kind != "support")
    peer = round_up(max(2, ceil_div(outward, up.gbps)), 2)
    cages = down.needed_for(brief.nodes * len(brief.platform.dpus)) + up.needed_for(peer) + KEPT_CAGES
    cages += sum(service.cages.needed_for(service.total_links // 2) for service in services)
    steps = (
        *(service.step for service in services),
        Step("converged", "Leaves", f"Everything fits one pair, in {cages - KEPT_CAGES} of {up.count} cages each", "2"),
        Step(
            "converged",
            "Peer link",
            f"One leaf's storage and border links, {units.bandwidth(outward)} ÷ {up.gbps}G, rounded up to even",
            count(peer, "link"),
        ),
    )
    placed = tuple((service, [0] * len(service.stages)) for service in services)
    return Converged(down, up, brief.nodes, peer, (LeafSet("all", 2, 1),), placed, steps), cages


def _leaf_and_spine(
    brief: PlanContext, down: Cages, up: Cages, services: tuple[Service, Service, Service]
) -> Converged:
    nodes, uplinks = _node_leaf(brief, down, up)
    sets = [LeafSet("nodes", 2, first + 1) for first in range(0, brief.nodes, nodes)]
    node_leaves, free = 2 * len(sets), up.count - up.needed_for(uplinks)
    if pinned := brief.spec.converged.leaves:
        placed = [(service, [len(sets)] * len(service.stages)) for service in services]
        sets += _shared_set(pinned, node_leaves, services, free)
        working = f"Pinned at {pinned} in all; storage, support and border share those that the nodes do not need"
    else:
        placed = _fill_pairs(sets, "storage", services[:1], uplinks * up.gbps, free)
        placed += _fill_pairs(sets, "border", services[1:], uplinks * up.gbps, free)
        working = (
            f"Pairs for storage, and pairs for border and support; no leaf takes more than its "
            f"{units.bandwidth(uplinks * up.gbps)} of uplinks can carry"
        )
    per_leaf, ratio = nodes * len(brief.platform.dpus), brief.spec.converged.oversubscription
    rows = (
        (
            "Node leaves",
            f"A pair of {up.model} has room for {count(nodes, 'node')} in whole racks, one port of each DPU on each "
            f"leaf; {count(brief.nodes, 'node')} need {count(node_leaves // 2, 'pair')}",
            f"{node_leaves:,}",
        ),
        (
            "Uplinks a leaf",
            f"{per_leaf} links × {usable_gbps(brief)}G within the DPU's limit ÷ {float(ratio):.4g} ÷ {up.gbps}G, "
            "rounded up to divide over the spines",
            str(uplinks),
        ),
        ("Service leaves", working, f"{sum(found.leaves for found in sets) - node_leaves:,}"),
    )
    steps = (*(service.step for service in services), *(Step("converged", *row) for row in rows))
    return Converged(down, up, nodes, uplinks, tuple(sets), tuple(placed), steps)


def _node_leaf(brief: PlanContext, down: Cages, up: Cages) -> tuple[int, int]:
    """The most nodes, in whole racks, that a pair has room for; and the uplinks that each leaf then needs."""
    spec, per_node, per_rack = brief.spec.converged, len(brief.platform.dpus), brief.platform.nodes_per_rack
    for nodes in range(down.ports // per_node // per_rack * per_rack, 0, -per_rack):
        uplinks = ceil_div(nodes * per_node * usable_gbps(brief), spec.oversubscription * up.gbps)
        uplinks = round_up(uplinks, lcm(2, spec.spines or 1))
        if down.needed_for(nodes * per_node) + up.needed_for(uplinks) + KEPT_CAGES <= up.count:
            return nodes, uplinks
    key = "spines" if spec.spines else "oversubscription" if spec.oversubscription < 1 else "switch"
    message = (
        f"A leaf cannot be cabled: one rack's links and their uplinks need more than the {up.model}'s {up.count} cages."
    )
    raise refuse(f"converged.{key}", message, "Use fewer spines, a higher oversubscription or a larger switch.")


def _shared_set(pinned: int, node_leaves: int, services: tuple[Service, ...], free_cages: int) -> list[LeafSet]:
    def fits(leaves: int) -> bool:
        return sum(s.cages.needed_for(ceil_div(s.total_links, leaves)) for s in services) <= free_cages

    links = sum(service.total_links for service in services)
    if not links and pinned == node_leaves:
        return []
    least = next((leaves for leaves in range(2, links + 3) if fits(leaves)), links)
    if pinned < node_leaves + least:
        message = (
            f"{count(pinned, 'leaf')} cannot be cabled: the nodes need {node_leaves}, "
            f"and storage, support and border at least {least} more."
        )
        raise refuse("converged.leaves", message, f"Use {node_leaves + least} or more.")
    return [LeafSet("services", pinned - node_leaves, 1)]


def _fill_pairs(
    sets: list[LeafSet], serves: str, services: tuple[Service, ...], most_gbps: int, free_cages: int
) -> list[tuple[Service, list[int]]]:
    """Adds pairs to `sets` in the order that growth needs them, and says which pair each unit goes to."""
    waiting = sorted((stage, kind) for kind, service in enumerate(services) for stage in service.stages)
    chosen: list[list[int]] = [[] for _ in services]
    held: Counter[int] = Counter()

    def fits(links: Counter[int]) -> bool:
        gbps = sum(links[kind] * services[kind].cages.gbps for kind in links)
        return gbps <= most_gbps and sum(services[kind].cages.needed_for(links[kind]) for kind in links) <= free_cages

    for stage, kind in waiting:
        more = Counter({kind: services[kind].links // 2})
        if not held or not fits(held + more):
            sets.append(LeafSet(serves, 2, stage))
            held = Counter()
        held += more
        chosen[kind].append(len(sets) - 1)
    return list(zip(services, chosen, strict=True))
