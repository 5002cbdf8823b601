"""Finds devices that are mounted in each other's slots, so that one has all the cables planned for another."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import polars as pl

from railwright.checks.cabling.observed_topology import ObservedTopology, Port
from railwright.checks.cabling.repair import Move, Repair
from railwright.checks.results import MOST_LINES, Fault
from railwright.core.text import count, listed


def displaced(topology: ObservedTopology) -> dict[str, str]:
    """Maps each misplaced device to the one whose slot it is in. Leftover slots go to devices that were not seen."""
    votes = defaultdict[str, Counter[str | None]](Counter)
    for near, far in topology.cables.items():
        planned = end.peer if (end := topology.plan.get(far)) else None
        same_kind = (
            planned and planned.port == near.port and _kind(topology, planned.device) == _kind(topology, near.device)
        )
        votes[near.device][planned.device if planned and same_kind else None] += 1
    if not votes:
        return {}
    right = topology.links.filter(state="right")
    at_home = {*right["a_device"].unique(), *right["b_device"].unique()}
    places: dict[str, str] = {}
    for device, device_votes in sorted(votes.items(), key=lambda item: -item[1].most_common(1)[0][1]):
        place, number = device_votes.most_common(1)[0]
        free = place and at_home.isdisjoint((device, place)) and place not in places.values()
        if place and free and number >= 2 and 2 * number > device_votes.total():
            places[device] = place
    taken = set(places.values())
    for first in [device for device in places if device not in taken]:
        last = first
        while last in places:
            last = places[last]
        places[last] = first
    return places


def _kind(topology: ObservedTopology, device: str) -> tuple[str, str | None]:
    return topology.devices[device].role, topology.devices[device].model


def renamed(rows: pl.DataFrame, places: dict[str, str]) -> pl.DataFrame:
    """The rows as they will read once each device is in its own slot."""
    return rows.with_columns(pl.col(name).replace(places) for name in ("device", "peer") if name in rows.columns)


def repairs(topology: ObservedTopology, places: dict[str, str]) -> Iterator[Repair]:
    ends = topology.site.ends.filter(pl.col("device").is_in(list(places)))
    by_device = ends.group_by("device").agg("port", "link")
    ports_of, links_of = (dict(by_device.select("device", column).rows()) for column in ("port", "link"))
    for rule, topic, devices, message in _causes(topology, places):
        ports = [Port(device, port) for device in devices for port in ports_of[device]]
        lines = [line for port in ports if (line := _neighbor_line(topology, port))]
        fix = (
            "Put each in its own place, and leave the cables where they are. "
            "If they are mounted right and only their names "
            "are exchanged, give each the name and configuration of its place."
        )
        if rule == "reversed-rack":
            fix = f"Tray 1 is planned as {_first_tray(topology, topic)}. Rename the hosts to match, or move the trays."
        links = tuple(dict.fromkeys(link for device in devices for link in links_of[device]))
        at = tuple((device, None) for device in devices)
        fault = Fault(rule, "error", message, fix, links, at, tuple(lines[:MOST_LINES]), 0, topic=topic)
        # The cables of a place stay, so they pass from the device that leaves it to the one that belongs there.
        moves = [
            Move(Port(device, port), Port(places[device], port), "device")
            for device in devices
            for port in ports_of[places[device]]
        ]
        yield Repair(fault, tuple(moves))


def _neighbor_line(topology: ObservedTopology, port: Port) -> str | None:
    return topology.neighbor_lines.get(port) or topology.neighbor_lines.get(topology.cables.get(port, port))


def _first_tray(topology: ObservedTopology, rack: str) -> str:
    trays = sorted(
        (details.tray or 0, details.ru or 0)
        for details in topology.devices.values()
        if details.rack == rack and details.role == "node"
    )
    return "the lowest" if trays[0][1] < trays[-1][1] else "the highest"


def _causes(topology: ObservedTopology, places: dict[str, str]) -> Iterator[tuple[str, str, list[str], str]]:
    """The rule, topic, devices and message of each cause."""
    details_of, pending = topology.devices, dict(places)
    racks = {rack for device in places if details_of[device].role == "node" and (rack := details_of[device].rack)}
    nodes = defaultdict[str, list[str]](list)
    for name, details in sorted(details_of.items(), key=lambda item: item[1].ru or 0):
        if details.role == "node" and details.rack in racks:
            nodes[details.rack].append(name)
    for rack, column in sorted(nodes.items()):
        level = {name: place for place, name in enumerate(column)}
        pairs = [(level[name], level[pending[name]]) for name in column if pending.get(name) in level]
        flipped = sum(was + now == len(column) - 1 for was, now in pairs)
        shift, shifted = (Counter((now - was) % len(column) for was, now in pairs).most_common(1) or [(0, 0)])[0]
        moved = [column[was] for was, _ in pairs]
        if (
            len(moved) < 3
            or {pending[name] for name in moved} != set(moved)
            or 2 * max(flipped, shifted) <= len(column)
        ):
            continue
        if flipped >= shifted:
            example = _stands(topology, moved[0], pending[moved[0]])
            yield "reversed-rack", rack, moved, f"Rack {rack} is numbered upside down: {example}, and so on."
        else:
            # Not the one that has wrapped around to the rack's other end.
            typical = min(moved, key=lambda name: abs(level[pending[name]] - level[name]))
            example = _stands(topology, typical, pending[typical])
            way = (
                f"{count(shift, 'slot')} too high"
                if 2 * shift <= len(column)
                else f"{count(len(column) - shift, 'slot')} too low"
            )
            yield "shifted-rack", rack, moved, f"The nodes of rack {rack} stand {way}: {example}, and so on."
        for name in moved:
            del pending[name]
    groups = defaultdict[object, list[str]](list)
    while pending:
        cycle = [min(pending)]
        while (following := pending.pop(cycle[-1])) != cycle[0]:
            cycle.append(following)
        between = frozenset(details_of[name].rack for name in cycle)
        whole = len(between) == len(cycle) and len({details_of[name].ru for name in cycle}) == 1
        groups[between if whole else cycle[0]] += cycle
    for devices in groups.values():
        words = listed((_stands(topology, name, places[name]) for name in devices), most=3)
        yield "wrong-slot", "\n".join(sorted(devices)), devices, f"{words}."


def _stands(topology: ObservedTopology, device: str, place: str) -> str:
    there = topology.devices[place]
    position = f" ({there.rack} U{there.ru})" if there.rack and there.ru else ""
    return f"{device} stands in the place of {place}{position}"
