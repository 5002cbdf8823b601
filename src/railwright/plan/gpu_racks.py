"""The equipment in and beside the GPU racks: nodes, NVLink switches, power shelves and cooling."""

import polars as pl

from railwright.plan.context import PlanContext
from railwright.plan.layout import bay_rack_of, cdu_position_name, gpu_rack_name
from railwright.plan.parts import Columns, devices, grid, no_devices, numbered, pick

rack, unit = pl.col("rack"), pl.col("unit")


def _rack_columns(context: PlanContext, rack: pl.Expr) -> Columns:
    return {
        "rack": gpu_rack_name(rack),
        "stage": rack * context.platform.nodes_per_rack + 1,
        "near": rack,
        "area": context.layout.area_of(rack),
        "home": bay_rack_of(rack),
    }


def _tray_index(context: PlanContext, slot: pl.Expr, slots: int) -> pl.Expr:
    """Convert a slot, counted from the bottom, to an index from 0 in the direction that the site numbers its trays."""
    return slot if context.spec.floor.trays_from == "bottom" else slots - 1 - slot


def _names(rack: pl.Expr, prefix: str, unit: pl.Expr, units: int) -> pl.Expr:
    return pl.concat_str(gpu_rack_name(rack), pl.lit(f"-{prefix}"), numbered(unit, len(str(units))))


def nodes(context: PlanContext) -> pl.DataFrame:
    platform, node = context.platform, pl.col("node")
    rack, slot = node // platform.nodes_per_rack, node % platform.nodes_per_rack
    tray = _tray_index(context, slot, platform.nodes_per_rack)
    name = _names(rack, platform.node, tray, platform.nodes_per_rack)
    return devices(
        grid(node=context.nodes),
        **_rack_columns(context, rack) | {"stage": node + 1},
        device=name,
        role="node",
        model=platform.model,
        ru=pick(platform.node_units, slot),
        slot=slot,
        height_ru=platform.node_height_ru,
        tray=tray + 1,
        nvlink_domain=pl.format("nvl-{}", gpu_rack_name(rack) if platform.nvlink_domain == "rack" else name),
    )


def rack_equipment(context: PlanContext) -> pl.DataFrame:
    """All equipment of the GPU racks except the nodes. Each kind is ordered by rack, then from the lowest unit."""
    return pl.concat([*_rack_parts(context), *_cooling(context), no_devices()])


def _rack_parts(context: PlanContext) -> list[pl.DataFrame]:
    platform = context.platform

    def each_rack(prefix: str, units: tuple[int, ...], number: pl.Expr, **columns: object) -> pl.DataFrame:
        rows = grid(rack=context.racks, unit=len(units))
        name = _names(rack, prefix, number, len(units))
        return devices(rows, **_rack_columns(context, rack), device=name, ru=pick(units, unit), height_ru=1, **columns)

    tables = [
        each_rack(
            part.name,
            part.units,
            _tray_index(context, unit, len(part.units)),
            role=part.role,
            model=part.model,
            slot=unit,
            tray=_tray_index(context, unit, len(part.units)) + 1,
            nvlink_domain=pl.format("nvl-{}", gpu_rack_name(rack)) if part.role == "nvlink-switch" else None,
        )
        for part in platform.rack_parts
    ]
    if platform.rack_switch:
        units, model = platform.rack_switch_units, platform.rack_switch
        switches = each_rack("mgmt", units, unit, role="management", fabric="oob", model=model, serves="rack")
        tables.append(switches.with_columns(as_group="device"))
    return tables


def _cooling(context: PlanContext) -> list[pl.DataFrame]:
    equipment, tables = context.catalog.equipment, []
    if context.spec.cooling.rear_doors:
        name = pl.format("{}-door", gpu_rack_name(rack))
        model = equipment["rear-door"].model
        doors = grid(rack=context.racks)
        tables.append(devices(doors, **_rack_columns(context, rack), device=name, role="rear-door", model=model))
    if racks_per_cdu := context.platform.racks_per_cdu:
        position = cdu_position_name(context.layout.run_of(rack, racks_per_cdu))
        tables.append(
            devices(
                pl.DataFrame(
                    {"rack": [n for n in range(context.racks) if context.layout.starts_run(n, racks_per_cdu)]}
                ),
                **_rack_columns(context, rack) | {"rack": position},
                device=pl.format("{}-cdu", position),
                role="cdu",
                model=equipment["cdu"].model,
            )
        )
    return tables
