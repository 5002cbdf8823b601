"""A cabling fault with the moves that repair it, and all moves as one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from railwright.checks.cabling.names import Names
from railwright.checks.cabling.observed_topology import Port
from railwright.checks.results import Fault
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.tables import look_up


@dataclass(frozen=True)
class Move:
    """The plug that is in `source` goes to `target`."""

    source: Port
    target: Port | None
    """None if the cable is to be taken out."""
    what: Literal["device", "plug"] = "plug"
    certain: bool = True
    """False if neither end reported a neighbor, so that the cable is inferred from the ports that are left."""


@dataclass(frozen=True)
class Repair:
    fault: Fault
    moves: tuple[Move, ...] = ()


def moves_table(index: DesignIndex, repairs: Sequence[Repair]) -> pl.DataFrame:
    """A row for each link. The moves of devices come first; rows with one `step` are one action by the installer."""
    rows = [
        (
            move.what,
            *move.source,
            *(move.target or (None, None)),
            repair.fault.severity != "error",
            move.certain,
            repair.fault.id,
        )
        for repair in repairs
        for move in repair.moves
    ]
    schema = dict.fromkeys(("what", "device", "port", "to_device", "to_port"), pl.String())
    table = pl.DataFrame(
        rows, {**schema, "harmless": pl.Boolean, "certain": pl.Boolean, "finding": pl.String}, orient="row"
    )
    names = pl.concat([table["device"], table["to_device"]]).unique().implode()
    ends = index.ends.filter(pl.col("device").is_in(names)).select("device", "port", "label", "plug", cage="hole")
    for prefix in ("", "to_"):
        for details, keys in (
            (index.design.devices.select("device", "rack", "ru"), ["device"]),
            (ends, ["device", "port"]),
        ):
            table = look_up(table, details.select(pl.all().name.prefix(prefix)), [prefix + key for key in keys])
    hole = pl.when(what="plug").then(pl.coalesce("plug", "port"))
    first = pl.int_range(pl.len()).alias("first")
    table = table.sort("what", maintain_order=True).with_columns(first, hole=hole)
    step = pl.col("first").min().over("what", "device", "hole").rank("dense").cast(pl.Int64)
    table = Names(index).with_cages(table)
    return table.select(step.alias("step"), pl.exclude("first", "hole", "label", "plug", "to_plug")).sort(
        "step", maintain_order=True
    )
