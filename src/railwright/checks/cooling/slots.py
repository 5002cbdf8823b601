"""A cable cartridge tells a tray where in the rack it stands."""

from collections import defaultdict

import polars as pl

from railwright.checks.cooling.plant import Case, Plant, said, shown
from railwright.checks.results import Fault
from railwright.core.text import listed
from railwright.model.observations.cooling import SLOTS


def planned_indexes(plant: Plant) -> dict[str, int]:
    """Counted from the bottom, wherever the names start."""
    if not plant.platform or plant.platform.nvlink_domain != "rack":
        return {}
    units = sorted(plant.platform.node_units)
    return {node: units.index(ru) for node, ru in plant.design.nodes.select("device", "ru").rows() if ru in units}


def judge_slots(case: Case) -> None:
    plant, planned = case.plant, planned_indexes(case.plant)
    units = sorted(plant.platform.node_units) if plant.platform else []
    wrong, lines = defaultdict[str | None, dict[str, int]](dict), {}
    cartridges = case.last(SLOTS, pl.col("tray_index").is_not_null())
    for node in planned:
        other = next((row for row in cartridges[node] if row["tray_index"] != planned[node]), None)
        case.verdict("tray slots", "tray", node, "fail" if other else "pass" if cartridges[node] else "unknown")
        if other:
            wrong[plant.rack[node]][node] = other["tray_index"]
            lines[node] = said(other, f"tray index {other['tray_index']}, where {planned[node]} is planned")
    for rack, found in wrong.items():
        mirrored = len(found) > 2 and all(index == len(units) - 1 - planned[node] for node, index in found.items())
        for nodes in [sorted(found)] if mirrored else _chains(found, planned):
            places = (
                f"{node} is "
                + (f"in U{units[found[node]]}" if 0 <= found[node] < len(units) else "in no known slot")
                + f" and not U{units[planned[node]]}"
                for node in nodes
            )
            message = f"By the cable cartridge, {listed(places, most=3)}."
            fix = "Move each tray to its planned unit, or give its BMC the name and address of the unit that it is in."
            if mirrored:
                message = f"Rack {rack} is numbered upside down. {message}"
                fix = "Name its trays from the other end, or change `floor.trays_from` if every rack is so."
            at, evidence = tuple((node, None) for node in nodes), shown(lines[node] for node in nodes)
            topic = str(rack) if mirrored else ""
            case.faults.append(
                Fault("tray-slot", "error", message, fix, (), at, evidence, nodes=tuple(nodes), topic=topic)
            )


def _chains(found: dict[str, int], planned: dict[str, int]) -> list[list[str]]:
    """Trays that stand in each other's places are one fault."""
    chains: list[tuple[set[int], list[str]]] = []
    for node, index in sorted(found.items()):
        slots, nodes = {index, planned[node]}, [node]
        for chain in [chain for chain in chains if chain[0] & slots]:
            chains.remove(chain)
            slots, nodes = slots | chain[0], chain[1] + nodes
        chains.append((slots, nodes))
    return [sorted(nodes) for _, nodes in chains]
