"""Giving switches and servers a network rack and a unit, within the rack's power and height.

A device's `site` says where it wants to stand:
  bay      in a bay's network rack, as near GPU rack `near` as there is room within `span` racks
  zone     in the network rows of the zone of GPU rack `near`
  central  in the network rows that serve the whole cluster
  area     in the room that every network rack keeps for management, starting with rack `home`
In network rows, devices of different `side` never share a rack, so that one rack takes no redundant pair down.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from railwright.core import units
from railwright.core.errors import refuse
from railwright.core.units import ceil_div
from railwright.model.catalog.model import Catalog
from railwright.plan.context import PlanContext
from railwright.plan.layout import CENTRAL, RACKS_PER_BAY, bay_rack_name
from railwright.plan.parts import Columns

RACK_UNITS = 48
MANAGEMENT_UNITS = 4
MANAGEMENT_W = 480
NETWORK_RACKS_PER_AREA = 6
"""In network rows. It keeps console cords short."""


def beside_nodes(brief: PlanContext, group: pl.Expr, nodes: int, side: pl.Expr) -> Columns:
    """For a leaf of a group of `nodes`: installed with the first, in the bay on one `side` of their middle."""
    per_rack = brief.platform.nodes_per_rack
    first = group * nodes // per_rack
    last = (pl.min_horizontal((group + 1) * nodes, brief.nodes) - 1) // per_rack
    middle = (first + last + side) // 2
    return {"stage": group * nodes + 1, "site": "bay", "near": middle, "span": last - first + 1, "side": side}


def loaded_w(catalog: Catalog, model: str) -> float:
    """The most that a device can draw, with its hungriest module in every cage."""
    if model in catalog.console_servers:
        return catalog.console_servers[model].max_w
    if model not in catalog.switches:
        return next(item.nominal_w for item in catalog.equipment.values() if item.model == model)
    switch, optics_w = catalog.switches[model], 0.0
    for _, run, cage in catalog.cage_runs(model):
        usual = (module for module in catalog.modules.values() if not module.on_request)
        fitting = (m for m in usual if m.form in cage.accepts and m.lane_gbps in cage.lane_gbps)
        optics_w += run.count * (cage.limit_w or max((module.max_w or 0 for module in fitting), default=0))
    return max(switch.max_w or 0, switch.typical_w + optics_w)


@dataclass
class _Room:
    """A run of free units, and the power that is left for them."""

    lowest: int
    highest: int
    watts: float

    def fits(self, height_ru: int, watts: float) -> bool:
        return height_ru <= self.highest - self.lowest + 1 and watts <= self.watts

    def take(self, height_ru: int, watts: float, from_below: bool) -> int:
        self.watts -= watts
        if from_below:
            self.lowest += height_ru
            return self.lowest - height_ru
        self.highest -= height_ru
        return self.highest + 1


@dataclass
class _Rack:
    name: str
    zone: int
    area: str
    feed: str
    main: _Room
    management: _Room


class NetworkRacks:
    def __init__(self, brief: PlanContext) -> None:
        self._layout, self._floor = brief.layout, brief.spec.floor
        self._feeds = {model: switch.feed for model, switch in brief.catalog.switches.items()}
        self._limit_w = float(brief.spec.floor.network_rack_power)
        self._loaded_w = cache(lambda model: loaded_w(brief.catalog, model))
        self._racks: dict[str, _Rack] = {}
        self._by_area: dict[str, list[_Rack]] = defaultdict(list)
        self._filling: dict[tuple[int, int], _Rack] = {}
        self.rows: dict[int, list[str]] = defaultdict(list)
        """The racks of each zone's network rows."""
        self._bays = [
            self._open(
                bay_rack_name(rack // RACKS_PER_BAY),
                self._layout.zone_of(rack),
                str(self._layout.area_of(rack)),
                self._floor.bay_feed,
            )
            for rack in range(0, brief.racks, RACKS_PER_BAY)
        ]

    def place(self, devices: pl.DataFrame) -> pl.DataFrame:
        """Fills in `rack`, `ru`, `area` and `home`. Racks are filled in the order that growth needs them."""
        wanted = "row", "model", "role", "height_ru", "site", "near", "span", "side", "area", "home"
        waiting = devices.with_row_index("row").filter(pl.col("site").is_not_null()).sort("stage", "row")
        # Leaves have first claim on the bays, whenever they are needed, so that all bays are alike.
        waiting = waiting.sort(pl.col("fabric").ne_missing("compute") & (pl.col("site") == "bay"), maintain_order=True)
        found: list[tuple[str, int, str] | tuple[None, None, None]] = [(None, None, None)] * devices.height
        for device in waiting.select(wanted).iter_rows(named=True):
            found[device["row"]] = self._seat(device)
        seats = pl.DataFrame(found, {"rack": pl.String, "ru": pl.Int64, "area": pl.String}, orient="row")
        return devices.with_columns(
            *(pl.coalesce(seats[column], column).alias(column) for column in seats.columns),
            home=pl.coalesce(seats["rack"], "home"),
        )

    def _seat(self, device: dict[str, Any]) -> tuple[str, int, str]:
        height_ru, watts = device["height_ru"], self._loaded_w(device["model"])
        feeds = (self._feeds.get(device["model"], "ac"), "both")
        for rack, room in self._rooms(device):
            if rack.feed in feeds and room.fits(height_ru, watts):
                return rack.name, room.take(height_ru, watts, from_below=device["role"] == "support"), rack.area
        if self._floor.row_feed not in feeds:
            needs = "a busbar" if feeds[0] == "busbar" else "AC outlets"
            message = f"The {device['model']} ({device['role']}) needs {needs}, which no rack that it could go in has."
            raise refuse(
                "floor.row_feed",
                message,
                "Set `floor.bay_feed` and `floor.row_feed` to `both`, or choose another model.",
            )
        if watts + MANAGEMENT_W <= self._limit_w:
            message = f"One {device['model']} takes {height_ru} units, more than a network rack has free."
            raise refuse("catalog", message, "Correct its `height_ru`, or choose another model.")
        least_kw = ceil_div(int(watts) + MANAGEMENT_W, 1000)
        raise refuse(
            "floor.network_rack_power",
            f"One {device['model']} can draw {units.power(watts)}, and {units.power(MANAGEMENT_W)} of each rack is "
            f"kept for management, which is more than {units.power(self._limit_w)}.",
            f"Allow {least_kw} kW or more.",
        )

    def _rooms(self, device: dict[str, Any]) -> Iterator[tuple[_Rack, _Room]]:
        """The best room first. A new rack is opened only when the caller has turned down the others."""
        site, near = device["site"], device["near"]
        if site == "area":
            home = self._racks[device["home"]]
            racks = [home, *self._by_area[home.area]]
            yield from ((rack, rack.management) for rack in racks)
            yield from ((rack, rack.main) for rack in racks)
            extra = self._open_in_row(home.zone, home.area)
            yield extra, extra.management
            return
        if site == "bay":
            own, reach = near // RACKS_PER_BAY, device["span"] // RACKS_PER_BAY // 2
            bays = range(max(own - reach, 0), min(own + reach + 1, len(self._bays)))
            for bay in sorted(bays, key=lambda bay: abs(bay - own)):
                yield self._bays[bay], self._bays[bay].main
        stream = CENTRAL if site == "central" else self._layout.zone_of(near), device["side"] % 2
        if stream in self._filling:
            yield self._filling[stream], self._filling[stream].main
        rack = self._filling[stream] = self._open_in_row(stream[0])
        yield rack, rack.main

    def _open_in_row(self, zone: int, area: str | None = None) -> _Rack:
        index = len(self.rows[zone])
        name = f"m{index + 1:03}" if zone == CENTRAL else f"z{zone + 1:02}n{index + 1:02}"
        self.rows[zone].append(name)
        return self._open(name, zone, area or f"{zone}/{index // NETWORK_RACKS_PER_AREA}", self._floor.row_feed)

    def _open(self, name: str, zone: int, area: str, feed: str) -> _Rack:
        main = _Room(1, RACK_UNITS - MANAGEMENT_UNITS, self._limit_w - MANAGEMENT_W)
        rack = _Rack(name, zone, area, feed, main, _Room(main.highest + 1, RACK_UNITS, MANAGEMENT_W))
        self._racks[name] = rack
        self._by_area[area].append(rack)
        return rack
