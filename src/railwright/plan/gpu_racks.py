"""What stands in the GPU racks and beside them: nodes, NVLink switches, power shelves and cooling."""

import polars as pl

from railwright.plan.context import PlanContext
from railwright.plan.layout import bay_rack_of, cdu_position_name, gpu_rack_name
from railwright.plan.parts import Columns, devices, grid, no_devices, numbered, pick

rack, unit = pl.col("rack"), pl.col("unit")


def _standing_in(brief: PlanContext, rack: pl.Expr) -> Columns:
    return {
        "rack": gpu_rack_name(rack),
        "stage": rack * brief.platform.nodes_per_rack + 1,
        "near": rack,
        "area": brief.layout.area_of(rack),
        "home": bay_rack_of(rack),
    }


def _counted(brief: PlanContext, slot: pl.Expr, slots: int) -> pl.Expr:
    """From 0, in the direction that the site numbers its trays."""
    return slot if brief.spec.floor.trays_from == "bottom" else slots - 1 - slot


def _names(rack: pl.Expr, word: str, unit: pl.Expr, units: int) -> pl.Expr:
    return pl.concat_str(gpu_rack_name(rack), pl.lit(f"-{word}"), numbered(unit, len(str(units))))


def nodes(brief: PlanContext) -> pl.DataFrame:
    platform, node = brief.platform, pl.col("node")
    rack, slot = node // platform.nodes_per_rack, node % platform.nodes_per_rack
    tray = _counted(brief, slot, platform.nodes_per_rack)
    name = _names(rack, platform.node, tray, platform.nodes_per_rack)
    return devices(
        grid(node=brief.nodes),
        **_standing_in(brief, rack) | {"stage": node + 1},
        device=name,
        role="node",
        model=platform.model,
        ru=pick(platform.node_units, slot),
        slot=slot,
        height_ru=platform.node_height_ru,
        tray=tray + 1,
        nvlink_domain=pl.format("nvl-{}", gpu_rack_name(rack) if platform.nvlink_domain == "rack" else name),
    )


def rack_equipment(brief: PlanContext) -> pl.DataFrame:
    """All but the nodes. Within one kind, rack by rack from the lowest unit."""
    return pl.concat([*_rack_parts(brief), *_cooling(brief), no_devices()])


def _rack_parts(brief: PlanContext) -> list[pl.DataFrame]:
    platform = brief.platform

    def each_rack(word: str, units: tuple[int, ...], number: pl.Expr, **columns: object) -> pl.DataFrame:
        rows = grid(rack=brief.racks, unit=len(units))
        name = _names(rack, word, number, len(units))
        return devices(rows, **_standing_in(brief, rack), device=name, ru=pick(units, unit), height_ru=1, **columns)

    found = [
        each_rack(
            part.name,
            part.units,
            _counted(brief, unit, len(part.units)),
            role=part.role,
            model=part.model,
            slot=unit,
            tray=_counted(brief, unit, len(part.units)) + 1,
            nvlink_domain=pl.format("nvl-{}", gpu_rack_name(rack)) if part.role == "nvlink-switch" else None,
        )
        for part in platform.rack_parts
    ]
    if platform.rack_switch:
        units, model = platform.rack_switch_units, platform.rack_switch
        switches = each_rack("mgmt", units, unit, role="management", fabric="oob", model=model, serves="rack")
        found.append(switches.with_columns(as_group="device"))
    return found


def _cooling(brief: PlanContext) -> list[pl.DataFrame]:
    equipment, found = brief.catalog.equipment, []
    if brief.spec.cooling.rear_doors:
        name = pl.format("{}-door", gpu_rack_name(rack))
        model = equipment["rear-door"].model
        doors = grid(rack=brief.racks)
        found.append(devices(doors, **_standing_in(brief, rack), device=name, role="rear-door", model=model))
    if served := brief.platform.racks_per_cdu:
        position = cdu_position_name(brief.layout.run_of(rack, served))
        found.append(
            devices(
                pl.DataFrame({"rack": [n for n in range(brief.racks) if brief.layout.starts_run(n, served)]}),
                **_standing_in(brief, rack) | {"rack": position},
                device=pl.format("{}-cdu", position),
                role="cdu",
                model=equipment["cdu"].model,
            )
        )
    return found
