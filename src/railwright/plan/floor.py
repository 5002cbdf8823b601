"""Where each rack stands: first its hall, row and position, and from those its place in metres.

What serves the whole cluster stands in the middle of the first hall. Where the halls are ours to choose and there are
several, it gets halls of its own at the centre of the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count as counting
from itertools import groupby, product
from math import isqrt

import polars as pl

from railwright.core.errors import refuse
from railwright.core.text import count
from railwright.core.units import ceil_div
from railwright.model.spec.site import Floor
from railwright.plan import surveyed
from railwright.plan.context import PlanContext
from railwright.plan.layout import CENTRAL, RACKS_PER_BAY, bay_rack_of, cdu_position_name, gpu_rack_name

GALLERY_POSITIONS = 5
"""Left empty between CDUs that stand outside and their row."""

Place = tuple[str, str, int | None] | None
"""A rack, its kind and the index of a GPU rack at or beside it; or an empty position."""
Row = list[Place]


def lay_out(brief: PlanContext, network_racks: Mapping[int, Sequence[str]]) -> pl.DataFrame:
    """Every rack at the final size, given those of each zone's network rows."""
    floor = brief.spec.floor
    halls, central = _halls(brief, network_racks)
    blocked = _blocked(floor, halls)
    places = [
        (*place, hall, row, position)
        for hall, rows in enumerate(halls, 1)
        for row, racks in enumerate(rows, 1)
        for place, position in zip(racks, (p for p in counting(1) if (hall, row, p) not in blocked), strict=False)
        if place
    ]
    schema = {"rack": pl.String, "kind": pl.String} | dict.fromkeys(("near", "hall", "row", "position"), pl.Int64)
    racks = surveyed.on_the_grid(floor, pl.DataFrame(places, schema, orient="row"), blocked)
    racks = surveyed.measured(floor, _in_metres(floor, racks, central))
    in_rows = pl.col("x_m").filter(pl.col("kind") != "cdu")
    in_bay = pl.col("near").is_not_null()
    feeds = (
        pl.when(kind="gpu").then(pl.lit(brief.platform.feed)).when(in_bay, kind="network").then(pl.lit(floor.bay_feed))
    )
    return racks.with_columns(
        default_name="rack",
        feed=feeds.when(kind="network").then(pl.lit(floor.row_feed)),
        tray_x_m=pl.coalesce(((in_rows.min() + in_rows.max()) / 2).over("hall"), "x_m").round(3),
    )


def _blocked(floor: Floor, halls: list[list[Row]]) -> set[tuple[int, int, int]]:
    if not floor.positions:  # A sheet may add halls and rows.
        _refuse_what_is_not_there(floor, halls)
    return {
        (entry.hall, entry.row, position) for entry in floor.blocked for span in entry.positions for position in span
    }


def _refuse_what_is_not_there(floor: Floor, halls: list[list[Row]]) -> None:
    if floor.mirrored and (last := max(span[-1] for span in floor.mirrored)) > len(halls):
        raise refuse(
            "floor.mirrored", f"There is no hall {last}: the floor has {count(len(halls), 'hall')}.", "Remove it."
        )
    for number, entry in enumerate(floor.blocked, 1):
        rows = len(halls[entry.hall - 1]) if entry.hall <= len(halls) else 0
        if entry.row > rows:
            message = f"Hall {entry.hall} has no row {entry.row}: it has {count(rows, 'row')} at the final size."
            raise refuse(f"floor.blocked[{number}]", message, "Name a row that `racks.csv` has, or remove this.")


def _halls(brief: PlanContext, network_racks: Mapping[int, Sequence[str]]) -> tuple[list[list[Row]], int]:
    """Each hall's rows, and how many halls at the end of the list hold network racks alone."""
    layout, gpu_rows = brief.layout, list(_gpu_rows(brief))
    width = layout.per_row * 3 // 2

    def network_rows(zone: int) -> list[Row]:
        racks: Row = [(rack, "network", None) for rack in network_racks.get(zone, ())]
        rows = (racks[first : first + width] for first in range(0, len(racks), width))
        return [[None] * ((len(gpu_rows[0]) - len(row)) // 2) + row for row in rows]

    halls: list[list[Row]] = [[] for _ in range(ceil_div(len(gpu_rows), layout.rows_per_hall))]
    for zone, members in groupby(range(len(gpu_rows)), lambda row: layout.zone_of(row * layout.per_row)):
        rows = list(members)
        halls[rows[0] // layout.rows_per_hall] += _in_the_middle([gpu_rows[row] for row in rows], network_rows(zone))
    central = network_rows(CENTRAL)
    if len(halls) == 1 or brief.spec.floor.halls:
        return [_in_the_middle(halls[0], central), *halls[1:]], 0
    depth = ceil_div(layout.rows_per_hall * 3, 2)
    own = [central[first : first + depth] for first in range(0, len(central), depth)]
    return halls + own, len(own)


def _in_the_middle(rows: list[Row], inserted: list[Row]) -> list[Row]:
    half = ceil_div(len(rows), 2)
    return rows[:half] + inserted + rows[half:]


def _gpu_rows(brief: PlanContext) -> Iterator[Row]:
    """A last, short row keeps the positions of a full one, so that its bays line up with those of the others."""
    layout, served, placement = brief.layout, brief.platform.racks_per_cdu, brief.spec.floor.cdus
    width = min(layout.per_row, ceil_div(brief.racks, RACKS_PER_BAY) * RACKS_PER_BAY)
    index = pl.int_range(brief.racks + layout.per_row)
    cdu_index = layout.run_of(index, served or 1)
    gpu, bay, cdu = pl.select(gpu=gpu_rack_name(index), bay=bay_rack_of(index), cdu=cdu_position_name(cdu_index))

    def place(names: pl.Series, kind: str, rack: int) -> Place:
        return (names[rack], kind, rack) if rack < brief.racks else None

    for first in range(0, brief.racks, layout.per_row):
        row: Row = []
        for rack in range(first, first + width, RACKS_PER_BAY):
            row += [place(gpu, "gpu", rack), place(bay, "network", rack), place(gpu, "gpu", rack + 1)]
        cdus = [
            place(cdu, "cdu", rack)
            for rack in range(first, first + width)
            if served and layout.starts_run(rack, served)
        ]
        half, middle = ceil_div(len(cdus), 2), width // RACKS_PER_BAY // 2 * 3
        yield {
            "ends": cdus[:half] + row + cdus[half:],
            "middle": row[:middle] + cdus + row[middle:],
            "outside": cdus + [None] * GALLERY_POSITIONS * bool(cdus) + row,
        }[placement]


def _in_metres(floor: Floor, racks: pl.DataFrame, central: int) -> pl.DataFrame:
    pitch, depth, before = float(floor.rack_pitch), float(floor.rack_depth), pl.col("row") - 1
    racks = racks.with_columns(
        x_m=(pl.col("position") - 1) * pitch,
        y_m=before * depth + (before + 1) // 2 * float(floor.cold_aisle) + before // 2 * float(floor.hot_aisle),
    )
    x, y, hall = pl.col("x_m"), pl.col("y_m"), pl.col("hall")
    width_m, depth_m, halls = racks.select(x.max() + pitch, y.max() + depth, hall.max()).row(0)
    gap_m = float(floor.between_halls)
    centres = _nearest_cells(halls, width_m + gap_m, depth_m + gap_m)
    centres = centres[central:] + centres[:central]  # The network halls are numbered last, and stand innermost.
    across, along = (hall.replace_strict(dict(enumerate(axis, 1))) for axis in zip(*centres, strict=True))
    turned = pl.when(hall.is_in([number for span in floor.mirrored or () for number in span])).then(-1).otherwise(1)
    racks = racks.with_columns(
        x_m=across + (x - x.max().over("hall") / 2) * turned, y_m=along + y - y.max().over("hall") / 2
    )
    return racks.with_columns((x - x.min()).round(2), (y - y.min()).round(2))


def _nearest_cells(cells: int, width_m: float, depth_m: float) -> list[tuple[float, float]]:
    reach = 2 * isqrt(cells) + 1
    around = product(range(-reach, reach + 1), repeat=2)
    centres = [(across * width_m, along * depth_m) for across, along in around]
    return sorted(centres, key=lambda centre: (round(abs(centre[0]) + abs(centre[1]), 3), centre))[:cells]
