"""What the design asks of the building: weight, coolant, fibre, and the spans to other sites."""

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
"""Light in fibre, each way."""


def rack_weights(design: Design) -> pl.DataFrame:
    """`weight_kg` and `load_kg_per_m2` over its footprint; null where any part's weight is unknown."""
    catalog, platform, floor = design.catalog, design.platform, design.spec.floor
    whole_rack = platform.sold_by == "racks"
    weights = {model: box.weight_kg for model, box in (catalog.switches | catalog.console_servers).items()}
    weights |= {item.model: item.weight_kg for item in catalog.equipment.values()}
    weights[platform.model] = platform.weight_kg
    # A console server is too light to leave a rack's weight unknown.
    mounted = design.devices.drop_nulls("ru").filter(pl.col("role") != "console")
    each = pl.col("model").replace_strict(weights, default=None, return_dtype=pl.Float64)
    summed = mounted.with_columns(contents=each).group_by("rack").agg(known_sum("contents"))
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
    """One rack's flow at the first published supply temperature that is not below the site's, and that temperature."""
    published = sorted(design.platform.coolant_l_per_min.items())
    scale = unit_power_w(design)[0] / (design.platform.nominal_w or 1)
    return next(
        ((celsius, round(flow * scale)) for celsius, flow in published if celsius >= design.spec.cooling.supply), None
    )


def fibres_leaving_a_rack(design: Design) -> int:
    """Lit on the compute links of the fullest GPU rack."""
    links = design.links.filter(fabric="compute", kind="node")
    by_rack = (
        look_up(links, design.nodes.select("rack", a_device="device"), "a_device")
        .group_by("rack")
        .agg(pl.col("lit_fibres").sum())
    )
    return int(by_rack["lit_fibres"].sort()[-1])


def panel_space(design: Design) -> pl.DataFrame:
    """For each rack with panels or cassettes: their `housings`, the `units` that all take, and the `room` for them.

    They go between the rack and the tray, and then into the rack's free units.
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
    # The gaps of an NVL72 rack are not ours to fill.
    free = pl.when(kind="network").then("free").otherwise(0)
    racks = look_up(racks, design.racks.select("rack", "kind"), "rack")
    return racks.select("rack", "housings", units=pl.col("panels") + pl.col("housings"), room=free + overhead).filter(
        pl.col("units") > 0
    )


def site_links(design: Design) -> pl.DataFrame:
    """One row for each other site, in the order of cluster.yaml."""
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
