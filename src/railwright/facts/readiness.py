"""What must be true of the site before delivery, with this design's figures."""

from collections.abc import Iterator

import polars as pl

from railwright.core import units
from railwright.core.text import count, number
from railwright.facts.building import coolant_l_per_min, fibres_leaving_a_rack, panel_space
from railwright.facts.design_facts import DesignFacts
from railwright.facts.power import feed_in_words
from railwright.model.design.tables import FIBRE

Item = tuple[str, str, str]
"""The subject, this design's figures, and what to confirm."""

_PANELS = (("24 MPO-12", 24 * 8), ("48 MPO-12", 48 * 8), ("48 MMC-16", 48 * 16))
"""What a 1U panel holds, and the lit fibres that this makes."""


def checklist(review: DesignFacts) -> list[Item]:
    return [*_power(review), *_cooling(review), *_floor(review), *_fibre(review), *_delivery(review)]


def _most(racks: pl.DataFrame, column: str) -> float:
    return float(racks.select(pl.col(column).max()).item())


def _power(review: DesignFacts) -> Iterator[Item]:
    total = review.power.row(-1, named=True)
    whole = f"{units.power(total['nominal_w'])} nominal, {units.power(total['peak_w'])} peak{review.peak_caveat}"
    yield "Power", whole, "The utility feed, UPS and generators carry the peak."
    for (kind, feed), racks in review.racks.filter(pl.col("kind") != "cdu").group_by(
        "kind", "feed", maintain_order=True
    ):
        most = (
            f"up to {units.power(_most(racks, 'nominal_w'))} nominal "
            f"and {units.power(_most(racks, 'peak_w'))} peak each"
        )
        noun = "GPU rack" if kind == "gpu" else "network rack"
        yield (
            f"Power of {noun}s",
            f"{count(racks.height, noun)} on {feed_in_words(str(feed))}, {most}",
            "Whips and breakers suit, on two feeds.",
        )


def _cooling(review: DesignFacts) -> Iterator[Item]:
    design, total = review.design, review.power.row(-1, named=True)
    racks = review.racks.filter(kind="gpu").height
    yield "Air cooling", f"{units.power(total['air_w'])} to air", "The room, or the rear doors, can take this."
    if not total["liquid_w"]:
        return
    flow = f"no flow is published for a supply of {number(float(design.spec.cooling.supply))} °C"
    if published := coolant_l_per_min(design):
        flow = (
            f"{number(published[1])} L/min a rack at {published[0]} °C supply, "
            f"{number(published[1] * racks)} L/min in all"
        )
    cdus = count(design.devices.filter(role="cdu").height, "CDU")
    yield (
        "Liquid cooling",
        f"{units.power(total['liquid_w'])} to liquid, on {cdus}; {flow}",
        "The loop is flushed, leak-tested and gives this flow.",
    )
    trays = design.devices.filter(pl.col("role").is_in(["node", "nvlink-switch"])).height
    confirm = (
        "A swapped tray brings air into the loop. Agree the purge, its tools and who does it with the rack's maker."
    )
    yield "Air purge after a tray swap", count(trays, "liquid-cooled tray"), confirm


def _floor(review: DesignFacts) -> Iterator[Item]:
    floor, racks = review.design.spec.floor, review.racks.filter(pl.col("kind") != "cdu")
    known, load = racks.drop_nulls("weight_kg"), []
    if known.height:
        load.append(
            f"the heaviest rack is {number(_most(known, 'weight_kg'))} kg, "
            f"{number(_most(known, 'load_kg_per_m2'))} kg/m² on its footprint"
        )
    if known.height < racks.height:
        load.append(f"the weight of {count(racks.height - known.height, 'rack')} is unknown")
    yield (
        "Floor load",
        "; ".join(load),
        "The floor, lifts and the way from the dock bear it, rolling too. CDUs come on top.",
    )
    needed = f"{number(float(floor.front_clearance))} m in front and {number(float(floor.rear_clearance))} m behind"
    yield "Maintenance clearance", needed, "Nothing stands in it, and a tray lift can reach every rack."


def _fibre(review: DesignFacts) -> Iterator[Item]:
    design = review.design
    fibre = design.cables.filter(pl.col("medium").is_in(FIBRE))
    lit, km = int(design.links["lit_fibres"].sum()), float(fibre["length_m"].sum()) / 1000
    figures = f"{count(lit, 'lit fibre')} in {count(fibre.height, 'cable')}, {number(km, 1)} km in all"
    yield "Fibre", figures, "The trays have room; every connector is inspected and cleaned before it is mated."
    leaving = fibres_leaving_a_rack(design)
    panels = "; ".join(f"{units.ceil_div(leaving, fibres)}U at {name} ({fibres} lit)" for name, fibres in _PANELS)
    yield (
        "Fibre of one GPU rack",
        f"{count(leaving, 'lit compute fibre')}. In panels: {panels}",
        "There is room over each rack for any panels.",
    )
    if (space := panel_space(design).sort("units")).height:
        most = (
            f"{space['units'].sum():,}U in all; {space['rack'][-1]} has most, "
            f"{space['units'][-1]}U, and room for {space['room'][-1]}U"
        )
        yield "Panels and cassette housings", most, "They go over the rack first, and then into its free units."
    kinds = dict(design.links.group_by("kind").len().rows())
    others = {
        "storage": "storage link",
        "border": "border link",
        "operator": "gateway link",
        "recovery": "1G recovery port",
        "site": "link to other sites",
    }
    owed = ", ".join(f"{kinds[kind]:,} × {noun}" for kind, noun in others.items() if kind in kinds)
    yield "What others provide", owed, "Their ports and modules are ordered; they are not in this order."


def _delivery(review: DesignFacts) -> Iterator[Item]:
    design = review.design
    lead = f"{count(design.modules.height, 'module')}; vendors have quoted 12–18 months for optics"
    if review.costs and (timed := review.costs.lines.drop_nulls("lead_weeks").sort("lead_weeks")).height:
        lead = f"the longest in your price list is {number(timed['lead_weeks'][-1])} weeks, for {timed['part'][-1]}"
    yield "Lead times", lead, "Delivery dates are in writing, for optics first."
    platform = design.platform
    first = design.nodes.filter(tray=1)["ru"]
    where = f"{platform.node} 1 is at the {design.spec.floor.trays_from}" + (
        f", in unit {first[0]}" if first.len() else ""
    )
    yield (
        f"{platform.node.capitalize()} numbering",
        where,
        "The rack's maker counts from the same end, before labels are printed.",
    )
    yield "Spares", f"{int(review.bom['spares'].sum()):,} parts in the order", "They are on site before the first rack."
