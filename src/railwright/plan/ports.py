"""Port assignment: from a position in a block of ports to a cage and an interface name."""

import polars as pl

from railwright.core.errors import refuse
from railwright.model.catalog.model import Catalog
from railwright.model.design.tables import look_up
from railwright.plan.context import PlanContext
from railwright.plan.parts import Parts


def cage_modes(catalog: Catalog) -> pl.DataFrame:
    """Tabulate, for each switch model and speed, the run of cages that supports that speed."""
    rows = []
    for model in catalog.switches:
        for gbps in catalog.speeds(model):
            if cage_run := catalog.run_for(model, gbps):
                first, run, cage = cage_run
                rows.append((model, gbps, run.kind, first, run.count, cage.modes[gbps].ports, cage.modes[gbps].stride))
    schema = {"model": pl.String, "speed_gbps": pl.Int32, "kind": pl.String}
    numbers = dict.fromkeys(("run", "cages", "slots", "stride"), pl.Int32)
    return pl.DataFrame(rows, {**schema, **numbers}, orient="row")


def _blocks(context: PlanContext, parts: Parts) -> pl.DataFrame:
    """List every block of every switch, with its `first` cage and the number of cages that it `takes`."""
    columns = ("device", "block", "index", "reserved")
    ends = pl.concat(parts.links.select("speed_gbps", **{name: f"{side}_{name}" for name in columns}) for side in "ab")
    sizes = (
        ends.drop_nulls("block")
        .group_by("device", "block")
        .agg(pl.col("speed_gbps").first(), size=pl.max_horizontal(pl.col("index").max() + 1, pl.col("reserved").max()))
    )
    blocks = look_up(sizes, parts.devices.select("device", "model", os=context.os), "device")
    blocks = look_up(blocks, cage_modes(context.catalog), ["model", "speed_gbps"]).sort("device", "stride", "block")
    takes, stride = pl.col("takes"), pl.col("stride")
    # A breakout mode that can use only odd-numbered cages comes last, after an empty cage if needed.
    gap = pl.when(stride > 1).then(takes.filter(stride == 1).sum().over("device", "run") % 2).otherwise(0)
    return blocks.with_columns(takes=(pl.col("size") + pl.col("slots") - 1) // pl.col("slots") * stride).with_columns(
        first=pl.col("run") + takes.cum_sum().over("device", "run") - takes + gap
    )


def free_cages(context: PlanContext, parts: Parts, switches: pl.Series) -> pl.Series:
    """Count the unused cages of each switch. The switches must have a single run of cages."""
    left = (pl.col("run") + pl.col("cages") - pl.col("first") - pl.col("takes")).min()
    free = _blocks(context, parts).group_by("device").agg(free=left)
    return look_up(switches.to_frame("device"), free, "device")["free"]


def _port_names(catalog: Catalog, modes: pl.DataFrame) -> pl.DataFrame:
    rows = [
        (model, os, slots, cage, slot, catalog.port_name(model, os, cage, slot, slots))
        for model, os, first, cages, slots in modes.select("model", "os", "run", "cages", "slots").unique().iter_rows()
        for cage in range(first, first + cages)
        for slot in range(slots)
    ]
    numbers = dict.fromkeys(("slots", "cage", "slot"), pl.Int32)
    return pl.DataFrame(rows, {"model": pl.String, "os": pl.String, **numbers, "port": pl.String}, orient="row")


def assign_ports(context: PlanContext, parts: Parts) -> pl.DataFrame:
    """Return the links with `cage`, `port`, `kind`, `slot` and `slots` filled in at both ends."""
    blocks = _blocks(context, parts)
    last = pl.col("first") + pl.col("takes") - pl.col("run")
    if (overfull := blocks.with_columns(last=last).filter(last > pl.col("cages"))).height:
        switch = overfull.row(0, named=True)
        message = f"{switch['device']} cannot be cabled: it needs {switch['last']} cages, and has {switch['cages']}."
        raise refuse("", message, "Use a larger switch, or faster and fewer links.")
    names, links = _port_names(context.catalog, blocks), parts.links.rechunk()
    blocks = blocks.select("device", "block", "model", "os", "kind", "first", "slots", "stride")
    index, slots = pl.col("index"), pl.col("slots")
    for side in "ab":
        ends = links.select(device=f"{side}_device", block=f"{side}_block", index=f"{side}_index")
        ends = look_up(ends, blocks, ["device", "block"]).with_columns(
            cage=(pl.col("first") + index // slots * pl.col("stride")).cast(pl.Int32), slot=index % slots
        )
        ends = look_up(ends, names, ["model", "os", "slots", "cage", "slot"]).cast({"cage": pl.String})
        filled = ("cage", "port", "kind", "slot", "slots")
        links = links.with_columns(pl.col(f"{side}_{column}").fill_null(ends[column]) for column in filled)
    return links
