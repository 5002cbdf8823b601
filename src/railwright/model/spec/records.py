"""The sections of cluster.yaml that bring in the user's own records: spares, prices, inventory and corrections."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from railwright.model.spec import values as v
from railwright.model.spec.section import Count, CountOrNone, Section, key
from railwright.model.spec.site import OTHER_ROLES, ROLES

Money = Annotated[float, Field(ge=0, le=1e12)]
Fabric = Annotated[str, v.one_of("compute", "converged", "oob")]

INVENTORY_FIELDS = ("device", "rack", "ru", "kind", "tray", "serial", "port", "mac")
_END = ("device", "port", "rack", "ru", "module", "cage", "socket", "role", "model")
WIREMAP_FIELDS = (
    *(f"{side}_{name}" for side in "ab" for name in _END),
    *("cable", "length_m", "medium", "part", "fabric", "plane", "rail", "speed_gbps"),
)


KINDS = (
    *("link", "module", "cable", "nic", "dpu", "switch", "panel", "console-server", "router", "node", "storage"),
    *("support", "nvlink-switch", "cdu", "rack"),
)
"""Of the components that can fail."""
MEDIA = ("dac", "acc", "aec", "aoc", "mmf", "smf", "cat")
MOST_RATES, MOST_PERCENT, MOST_REPAIR_H, REPAIR_H = 500, 100_000, 8766, 4.0
SYNTHETIC_SOURCE = "Synthetic history"
"""How the `source` of a rate begins, if `history rates` took it from made-up readings."""


class FailureRate(Section):
    kind: Annotated[str, v.one_of(*KINDS)] | None = key(None, "Such as `module`, `cable` or `switch`.")
    part: v.Identifier | None = key(None, "A part, or a pattern with `*`.")
    medium: Annotated[str, v.one_of(*MEDIA)] | None = key(None, "Alone, it means the cables.")
    percent_per_year: Annotated[float, Field(ge=0, le=MOST_PERCENT, description="Failures a year among a hundred.")]
    repair_h: Annotated[float, Field(gt=0, le=MOST_REPAIR_H)] = key(REPAIR_H, "Hours until it is mended.")
    source: v.Identifier | None = key(None, "Where the figure is from.")

    @model_validator(mode="after")
    def _is_for_something(self) -> Self:
        if not (self.kind or self.part or self.medium):
            raise ValueError("This does not say what it is for. Give a kind, a part or a medium.")
        return self


class Spares(Section):
    switches: v.Percent = key("0%", "Added to the order for each model, rounded up.")
    modules: v.Percent = key("0%", "The same for each module.")
    cables: v.Percent = key("0%", "The same for each cable part.")
    at_least: CountOrNone = key(0, "Spares of each part whose share above is not zero.")
    rates: Annotated[tuple[FailureRate, ...], v.LIST, v.OR_SHEET, Field(max_length=MOST_RATES)] = key(
        [], "Failure rates, as a list or a sheet. What they cover gets at least enough to last its lead time."
    )
    parts: dict[v.Name, v.Spare] = key({}, "In place of those, for a part or a pattern with `*`: `5%`, or a number.")


class Price(Section):
    part: v.Name = Field(description="A part, a pattern such as `MFP7E10-*`, or the platform for one rack or server.")
    price: Money = Field(description="For one.")
    lead_weeks: Annotated[float, Field(ge=0, le=1000)] | None = key(None, "From order to delivery.")


class Costs(Section):
    prices: Annotated[tuple[Price, ...], v.LIST, v.OR_SHEET] = key(
        [], "Your price list: a list, or a CSV or XLSX file with these columns. Without it, no cost is shown."
    )
    currency: v.Name | None = key(None, "Printed beside amounts. Default: the price sheet's. Nothing is converted.")
    per_kwh: Money | None = key(None, "The price of energy.")
    pue: Annotated[float, Field(ge=1, le=5)] = key(1, "Energy bought for each unit that the equipment draws.")
    years: Annotated[int, Field(ge=1, le=30)] = key(5, "Of service.")


class Inventory(Section):
    files: Annotated[tuple[v.FileName, ...], v.LIST, v.or_one({"type": "string"})] = key(
        [], "CSV or XLSX files, or patterns such as `factory/*.xlsx`."
    )
    columns: dict[Annotated[str, v.one_of(*INVENTORY_FIELDS)], v.Identifier] = key(
        {}, f"The supplier's heading for any of {', '.join(f'`{name}`' for name in INVENTORY_FIELDS)}."
    )
    macs: dict[v.Identifier, v.Name] = key({}, "The heading of a column of MACs, and the port that they belong to.")
    racks: dict[v.Name, v.Name] = key({}, "The supplier's name or serial for a rack, and ours.")


class DeviceCorrection(Section):
    role: Annotated[str, v.one_of(*ROLES, *OTHER_ROLES)] | None = key(None, "Its role.")
    fabric: Fabric | None = key(None, "A switch's fabric.")
    plane: Count | None = key(None, "A compute switch's plane.")
    model: v.Name | None = key(None, "Its model.")
    rack: v.Name | None = key(None, "Its rack.")
    ru: Count | None = key(None, "Its lowest unit.")


class LinkCorrection(Section):
    fabric: Fabric | None = key(None, "Its fabric.")
    plane: Count | None = key(None, "Its plane.")
    rail: Count | None = key(None, "Its rail.")
    speed: v.PortSpeed | None = key(None, "Its speed.")


class Corrections(Section):
    columns: dict[Annotated[str, v.one_of(*WIREMAP_FIELDS)], v.Identifier] = key(
        {}, "The sheet's heading for a field, such as `a_device`, `a_port`, `b_device` and `b_port`."
    )
    devices: dict[v.Identifier, DeviceCorrection] = key({}, "By name, or by a pattern with `*`. Later entries win.")
    links: dict[v.Identifier, LinkCorrection] = key({}, "By the `device:port` of either end, or a pattern with `*`.")
