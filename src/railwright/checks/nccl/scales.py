"""The rounds across NVLink domains, at rising scale, and the two jobs that run beside busy storage."""

from dataclasses import replace

from railwright.checks.nccl.layout import Layout
from railwright.checks.nccl.rounds import PROGRAMS, Round

EVERY_NIC = "every NIC at once"
_GROWTH = 8
"""From groups of so many domains to groups of so many such groups."""
_CYCLES_ACROSS, _CYCLES_WITHIN = 30, 200
"""Of the two jobs: some minutes, however much later one of them starts."""


def by_itself(part: str, number: int) -> str:
    return f"{part} {number} by itself"


def at_scale(what: str, size: int | None) -> str:
    return f"{what} {'at full scale' if size is None else 'in pairs' if size == 2 else f'in groups of {size}'}"


def size_of(units: int) -> int | None:
    """The planned size of which a run of so many domains is one, with those that are left over."""
    size = 2
    while units >= 2 * size:
        size = _GROWTH if size == 2 else size * _GROWTH
    return size if units >= size else None


def _units(layout: Layout, nodes: list[str]) -> tuple[list[list[str]], bool]:
    """What meets on the fabric: domains, or in a single domain its nodes."""
    domains = list(layout.by_domain(nodes).values())
    by_node = len(domains) == 1 and len(nodes) > 1
    return [[node] for node in nodes] if by_node else domains, by_node


def _dealt(units: list[list[str]], size: int, far: bool = False) -> list[list[str]]:
    """Runs of `size` units, or a few more: neighbours, or else as far apart as they can be."""
    runs = len(units) // size
    found: list[list[str]] = [[] for _ in range(runs)]
    for n, unit in enumerate(units):
        found[n % runs if far else min(n // size, runs - 1)] += unit
    return found


def across(layout: Layout, nodes: list[str]) -> list[Round]:
    units, by_node = _units(layout, nodes)
    every = range(layout.per_node)
    if len(layout.nodes) == 1:
        return [Round("node-all-gather", "all-gather", "all", [nodes], every, check=at_scale("all-gather", None))]
    if len(units) < 2:
        return []
    width, pairs = min(map(len, units)), _dealt(units, 2)
    # Dealt to groups with one rank in each domain, every GPU sends by its own NIC and NVLink hides nothing.
    alone = Round("", "all-reduce", "pairs", pairs, every, width * layout.per_node, logged=True)
    found = []
    for rail in layout.rails if len(layout.rails) > 1 else ():
        own = [index for index in every if layout.rail_of[index] == rail]
        names = tuple(name for name, at in layout.adapters.items() if at[0] == rail)
        gpus, check = range(own[0], own[-1] + 1), by_itself("rail", rail)
        found.append(replace(alone, name=f"rail{rail}", gpus=gpus, groups=width, adapters=names, check=check))
    for plane in layout.planes if len(layout.planes) > 1 else ():
        names = tuple(name for name, at in layout.adapters.items() if at[1] == plane)
        found.append(replace(alone, name=f"plane{plane}", adapters=names, check=by_itself("plane", plane)))
    scales: list[tuple[str, int | None, list[list[str]]]] = []
    if len(pairs) > 1:
        # A second partner tells which of two racks is the slow one.
        far, op = _dealt(units, 2, far=True), "all-to-all"
        found.append(replace(alone, name="far-pairs-nics", among="far-pairs", runs=far, check=at_scale(EVERY_NIC, 2)))
        found.append(Round(f"far-pairs-{op}", op, "far-pairs", far, every, check=at_scale(op, 2)))
        scales.append(("pairs", 2, pairs))
    size = _GROWTH
    while 2 * size <= len(units):
        scales.append((f"groups-of-{size}", size, _dealt(units, size)))
        size *= _GROWTH
    for name, scale, runs in (*scales, ("all", None, [nodes])):
        found += [Round(f"{name}-{op}", op, name, runs, every, check=at_scale(op, scale)) for op in PROGRAMS]
    found.append(
        replace(alone, name="all-nics", among="all", runs=[nodes], logged=False, check=at_scale(EVERY_NIC, None))
    )
    return [replace(one, by_node=by_node) for one in found]


def two_jobs(nodes: list[str], per_node: int) -> list[tuple[list[str], range]]:
    """On every other node, so that they share leaves. With too few nodes, each has half of every node's GPUs."""
    every, half = range(per_node), per_node // 2
    if len(nodes) >= 4:
        return [(nodes[::2], every), (nodes[1::2], every)]
    return [(nodes, every[:half]), (nodes, every[half:])]


def combined(layout: Layout, nodes: list[str]) -> list[Round]:
    units, by_node = _units(layout, nodes)
    cycles = _CYCLES_ACROSS if len(units) > 1 else _CYCLES_WITHIN
    return [
        Round(f"combined-job{n}", "all-to-all", f"job{n}", [hosts], gpus, by_node=by_node, cycles=cycles)
        for n, (hosts, gpus) in enumerate(two_jobs(nodes, layout.per_node), 1)
    ]
