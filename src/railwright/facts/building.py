"""What the design requires of the building: floor load, coolant, fiber, and the spans to other sites."""

import polars as pl

from railwright.facts.power import unit_power_w
from railwright.model.design.model import Design
from railwright.model.design.tables import known_sum, look_up
from railwright.plan.interconnect import reach_m
from railwright.plan.racking import RACK_UNITS
from railwright.plan.routes import UNIT_M

RACK_HEIGHT_M = 2.24
CASSETTES_IN_A_HOUSING = 12
US_PER_KM = 5
"""The one-way propagation delay in fiber."""


def rack_weights(design: Design) -> pl.DataFrame:
    """Compute each rack's `weight_kg` and `load_kg_per_m2`. Both are null if any part's weight is unknown."""
    catalog, platform, floor = design.catalog, design.platform, design.spec.floor
    whole_rack = platform.sold_by == "racks"
    weights = {model: device.weight_kg for model, device in (catalog.switches | catalog.console_servers).items()}
    weights |= {item.model: item.weight_kg for item in catalog.equipment.values()}
    weights[platform.model] = platform.weight_kg
    # Console servers are light, so an unknown weight of one does not make the rack's weight unknown.
    mounted = design.devices.drop_nulls("ru").filter(pl.col("role") != "console")
    device_kg = pl.col("model").replace_strict(weights, default=None, return_dtype=pl.Float64)
    summed = mounted.with_columns(contents=device_kg).group_by("rack").agg(known_sum("contents"))
    weight = pl.col("contents") + (catalog.equipment["frame"].weight_kg or 0)
    weight = (
        pl.when(pl.col("kind") == "gpu", pl.lit(whole_rack))
        .then(pl.lit(platform.weight_kg, pl.Float64))
        .otherwise(weight)
    )
    footprint_m2 = float(min(floor.rack_width, floor.rack_pitch) * floor.rack_depth)
    return look_up(design.racks, summed, "rack").select(
        "rack", weight_kg=weight.round(), load_kg_per_m2=(weight / footprint_m2).round()
    )


def coolant_l_per_min(design: Design) -> tuple[int, float] | None:
    """Return the lowest published supply temperature that is not below the site's, and one rack's flow at it."""
    published = sorted(design.platform.coolant_l_per_min.items())
    scale = unit_power_w(design)[0] / (design.platform.nominal_w or 1)
    return next(
        ((celsius, round(flow * scale)) for celsius, flow in published if celsius >= design.spec.cooling.supply), None
    )


def fibers_leaving_a_rack(design: Design) -> int:
    """Count the lit fibers on the compute links of the GPU rack that has most."""
    links = design.links.filter(fabric="compute", kind="node")
    by_rack = (
        look_up(links, design.nodes.select("rack", a_device="device"), "a_device")
        .group_by("rack")
        .agg(pl.col("lit_fibres").sum())
    )
    return int(by_rack["lit_fibres"].sort()[-1])


def panel_space(design: Design) -> pl.DataFrame:
    """For each rack with panels or cassettes, count its `housings`, the `units` that they need, and the `room` it has.

    Panels and housings go between the top of the rack and the cable tray first, and then into the rack's free units.
    """
    role = pl.col("role")
    racks = (
        design.devices.drop_nulls("rack")
        .group_by("rack", maintain_order=True)
        .agg(
            panels=(role == "panel").sum(),
            housings=((role == "cassette").sum() + CASSETTES_IN_A_HOUSING - 1) // CASSETTES_IN_A_HOUSING,
            free=RACK_UNITS - pl.col("height_ru").sum(),
        )
    )
    overhead = int((float(design.spec.floor.tray_height) - RACK_HEIGHT_M) / UNIT_M)
    # The empty units of an NVL72 rack are not available for panels.
    free = pl.when(kind="network").then("free").otherwise(0)
    racks = look_up(racks, design.racks.select("rack", "kind"), "rack")
    return racks.select("rack", "housings", units=pl.col("panels") + pl.col("housings"), room=free + overhead).filter(
        pl.col("units") > 0
    )


def site_links(design: Design) -> pl.DataFrame:
    """List each remote site with its transceiver, distance and latency, in the order of cluster.yaml."""
    names = design.devices.filter(role="site")["device"]
    modules = dict(design.cages.filter(pl.col("device").is_in(names.implode())).select("device", "module").rows())
    rows = []
    for site, name in zip((site for site in design.spec.interconnect.sites if site.links), names, strict=True):
        part, km = modules[name], float(site.distance) / 1000
        figures = reach_m(design.catalog, part, site) / 1000, design.catalog.modules[part].max_w, km * US_PER_KM
        rows.append((name, site.over, part, site.links, km, *figures))
    schema = dict.fromkeys(("site", "over", "module"), pl.String) | {"links": pl.Int64}
    return pl.DataFrame(
        rows, schema | dict.fromkeys(("km", "reach_km", "module_w", "one_way_us"), pl.Float64), orient="row"
    )
