"""Devices that stand in each other's places: all of one's cables are those planned for another."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import polars as pl

from railwright.checks.cabling.observed_topology import ObservedTopology, Port
from railwright.checks.cabling.repair import Move, Repair
from railwright.checks.results import MOST_LINES, Fault
from railwright.core.text import count, listed


def displaced(picture: ObservedTopology) -> dict[str, str]:
    """Each device, and the one in whose place it stands. The places that are left go to those that were not heard."""
    votes = defaultdict[str, Counter[str | None]](Counter)
    for near, far in picture.cables.items():
        meant = end.peer if (end := picture.plan.get(far)) else None
        alike = meant and meant.port == near.port and _kind(picture, meant.device) == _kind(picture, near.device)
        votes[near.device][meant.device if meant and alike else None] += 1
    if not votes:
        return {}
    right = picture.links.filter(state="right")
    at_home = {*right["a_device"].unique(), *right["b_device"].unique()}
    found: dict[str, str] = {}
    for device, counted in sorted(votes.items(), key=lambda item: -item[1].most_common(1)[0][1]):
        place, number = counted.most_common(1)[0]
        free = place and at_home.isdisjoint((device, place)) and place not in found.values()
        if place and free and number >= 2 and 2 * number > counted.total():
            found[device] = place
    taken = set(found.values())
    for first in [device for device in found if device not in taken]:
        last = first
        while last in found:
            last = found[last]
        found[last] = first
    return found


def _kind(picture: ObservedTopology, device: str) -> tuple[str, str | None]:
    return picture.devices[device].role, picture.devices[device].model


def renamed(rows: pl.DataFrame, places: dict[str, str]) -> pl.DataFrame:
    """As it will read once each device is in its own place."""
    return rows.with_columns(pl.col(name).replace(places) for name in ("device", "peer") if name in rows.columns)


def repairs(picture: ObservedTopology, places: dict[str, str]) -> Iterator[Repair]:
    ends = picture.site.ends.filter(pl.col("device").is_in(list(places)))
    own = {device: (ports, links) for device, ports, links in ends.group_by("device").agg("port", "link").rows()}
    for rule, topic, devices, message in _causes(picture, places):
        said = [line for device in devices for port in own[device][0] if (line := _heard(picture, Port(device, port)))]
        fix = (
            "Put each in its own place, and leave the cables where they are. If they stand right and only their names "
            "are exchanged, give each the name and configuration of its place."
        )
        if rule == "reversed-rack":
            fix = f"Tray 1 is planned as {_first_tray(picture, topic)}. Rename the hosts to match, or move the trays."
        links = tuple(dict.fromkeys(link for device in devices for link in own[device][1]))
        at = tuple((device, None) for device in devices)
        fault = Fault(rule, "error", message, fix, links, at, tuple(said[:MOST_LINES]), 0, topic=topic)
        # The cables of a place stay, so they pass from the device that leaves it to the one that belongs there.
        moves = [Move(Port(d, port), Port(places[d], port), "device") for d in devices for port in own[places[d]][0]]
        yield Repair(fault, tuple(moves))


def _heard(picture: ObservedTopology, port: Port) -> str | None:
    return picture.said.get(port) or picture.said.get(picture.cables.get(port, port))


def _first_tray(picture: ObservedTopology, rack: str) -> str:
    trays = sorted(
        (one.tray or 0, one.ru or 0) for one in picture.devices.values() if one.rack == rack and one.role == "node"
    )
    return "the lowest" if trays[0][1] < trays[-1][1] else "the highest"


def _causes(picture: ObservedTopology, places: dict[str, str]) -> Iterator[tuple[str, str, list[str], str]]:
    """A rule, a topic, the devices and the message."""
    about, left = picture.devices, dict(places)
    racks = {rack for device in places if about[device].role == "node" and (rack := about[device].rack)}
    nodes = defaultdict[str, list[str]](list)
    for name, one in sorted(about.items(), key=lambda item: item[1].ru or 0):
        if one.role == "node" and one.rack in racks:
            nodes[one.rack].append(name)
    for rack, column in sorted(nodes.items()):
        level = {name: place for place, name in enumerate(column)}
        pairs = [(level[name], level[left[name]]) for name in column if left.get(name) in level]
        flipped = sum(was + now == len(column) - 1 for was, now in pairs)
        shift, shifted = (Counter((now - was) % len(column) for was, now in pairs).most_common(1) or [(0, 0)])[0]
        moved = [column[was] for was, _ in pairs]
        if len(moved) < 3 or {left[name] for name in moved} != set(moved) or 2 * max(flipped, shifted) <= len(column):
            continue
        if flipped >= shifted:
            example = _stands(picture, moved[0], left[moved[0]])
            yield "reversed-rack", rack, moved, f"Rack {rack} is numbered upside down: {example}, and so on."
        else:
            # Not the one that has gone round to the rack's other end.
            typical = min(moved, key=lambda name: abs(level[left[name]] - level[name]))
            example = _stands(picture, typical, left[typical])
            way = (
                f"{count(shift, 'slot')} too high"
                if 2 * shift <= len(column)
                else f"{count(len(column) - shift, 'slot')} too low"
            )
            yield "shifted-rack", rack, moved, f"The nodes of rack {rack} stand {way}: {example}, and so on."
        for name in moved:
            del left[name]
    groups = defaultdict[object, list[str]](list)
    while left:
        cycle = [min(left)]
        while (following := left.pop(cycle[-1])) != cycle[0]:
            cycle.append(following)
        between = frozenset(about[name].rack for name in cycle)
        whole = len(between) == len(cycle) and len({about[name].ru for name in cycle}) == 1
        groups[between if whole else cycle[0]] += cycle
    for devices in groups.values():
        words = listed((_stands(picture, name, places[name]) for name in devices), most=3)
        yield "wrong-slot", "\n".join(sorted(devices)), devices, f"{words}."


def _stands(picture: ObservedTopology, device: str, place: str) -> str:
    there = picture.devices[place]
    return f"{device} stands in the place of {place}" + f" ({there.rack} U{there.ru})" * bool(there.rack and there.ru)
