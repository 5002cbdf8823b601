"""Gradients between sites. They leave by the DPUs and cross the converged fabric: the compute fabric ends here."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from railwright.core import units
from railwright.core.arrays import Ints
from railwright.core.errors import refuse
from railwright.core.text import listed, quoted, suggest
from railwright.facts.building import site_links
from railwright.model.design.model import Design
from railwright.simulate.outage import Outage, link_shares
from railwright.simulate.packets import roce_packet

_HERE, _THERE = " here", " there"
Graph = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Crossing:
    time_s: float
    bottleneck: str


def delays_s(design: Design, names: Sequence[str]) -> list[float]:
    """One way. Refuses a name that is no site."""
    known = dict(site_links(design).select("site", "one_way_us").rows()) if names else {}
    for name in names:
        if name not in known:
            fix = suggest(name, [*known]) if known else "Add it under `interconnect.sites` in cluster.yaml."
            raise refuse("--site", f"This design has no links to {quoted(name)}.", fix)
        if names.count(name) > 1:
            raise refuse("--site", f"{name} is named twice.", "Name it once.")
    return [known[name] / 1e6 for name in names]


def crossing(design: Design, outage: Outage | None, gpus: Ints, names: Sequence[str], size_bytes: float) -> Crossing:
    """An all-reduce in which each site sums one part, and sends the sum back to each of the others."""
    to_each = 2 * size_bytes / (len(names) + 1)
    total, bytes_a_gbit = to_each * len(names), 1e9 / 8 * roce_packet(design.spec.qos.mtu).efficiency
    share = link_shares(design, outage)
    links = design.links.with_columns(gbps=pl.col("speed_gbps") * pl.Series(share)).filter(fabric="converged")
    graph: Graph = defaultdict(lambda: defaultdict(float))
    between = links.filter(pl.col("kind").is_in(["uplink", "interconnect", "site"]), pl.col("gbps") > 0)
    for a, b, gbps, kind in between.select("a_device", "b_device", "gbps", "kind").iter_rows():
        graph[a][b] += gbps
        graph[b][a] += gbps * (kind != "site")
    nodes = design.gpus["device"].gather(gpus).value_counts(name="gpus").sort("device")
    joined = set.intersection(*(_leading_to(graph, name) for name in names))
    own = links.filter(pl.col("a_device").is_in(nodes["device"].implode()), pl.col("b_device").is_in(list(joined)))
    graph[_HERE] |= dict(own.group_by("b_device", maintain_order=True).agg(pl.col("gbps").sum()).rows())
    limits = []
    for some in [[name] for name in names] + [list(names)] * (len(names) > 1):
        gbps = _most_flow(graph, some)
        outward = sum(ways.get(name, 0) for ways in graph.values() for name in some)
        where = "links" if gbps >= outward - 1e-6 else "converged fabric on the way"
        words = f"the {where} to {listed(some)}, {units.bandwidth(gbps)}"
        limits.append((to_each * len(some) / gbps / bytes_a_gbit if gbps else math.inf, words))
    attached = dict(own.group_by("a_device").agg(pl.col("gbps").sum()).rows())
    cards = sum(dpu.limit_gbps for dpu in design.platform.dpus)
    for node, count in nodes.iter_rows():
        gbps = min(cards, attached.get(node, 0))
        time_s = total * count / len(gpus) / gbps / bytes_a_gbit if gbps else math.inf
        limits.append((time_s, f"the converged links of {node}, {units.bandwidth(gbps)}"))
    time_s, words = max(limits, key=lambda limit: limit[0])
    latency_s = 2 * max(delays_s(design, names))
    return Crossing(time_s + latency_s, words if time_s >= latency_s else "the length of the fibre")


def _leading_to(graph: Graph, site: str) -> set[str]:
    found, queue = {site}, [site]
    for device in queue:
        fresh = [other for other in graph[device] if other not in found and graph[other][device] > 0]
        found.update(fresh)
        queue += fresh
    return found


def _most_flow(graph: Graph, sites: Sequence[str]) -> float:
    """By Edmonds and Karp's method."""
    left: Graph = defaultdict(dict, {device: dict(ways) for device, ways in graph.items()})
    for site in sites:
        left[site][_THERE] = math.inf
    flow = 0.0
    while True:
        came, queue = {_HERE: _HERE}, deque([_HERE])
        while queue and _THERE not in came:
            device = queue.popleft()
            for other, gbps in left[device].items():
                if gbps > 1e-9 and other not in came:
                    came[other] = device
                    queue.append(other)
        if _THERE not in came:
            return flow
        path = [(came[_THERE], _THERE)]
        while path[-1][0] != _HERE:
            path.append((came[path[-1][0]], path[-1][0]))
        flow += (more := min(left[a][b] for a, b in path))
        for a, b in path:
            left[a][b] -= more
            left[b][a] = left[b].get(a, 0) + more
