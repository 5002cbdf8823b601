"""Links with all that belongs to them: places, modules, addresses and cables."""

from collections import defaultdict
from dataclasses import fields
from typing import Any

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.segments import with_ends
from railwright.model.design.tables import look_up
from railwright.model.design.trace.model import Cable, End, Link, Onward


def chains(design: Design, links: pl.DataFrame) -> tuple[Link, ...]:
    devices = pl.concat([links["a_device"], links["b_device"]]).implode()
    held = design.rows_of("addresses", pl.col("device").is_in(devices))
    addresses = {(device, port): ip for device, port, ip in held.select("device", "interface", "address").rows()}
    on_nodes = design.gpus.filter(pl.col("device").is_in(devices))
    gpus = {
        (device, rail): tuple(names) for device, rail, names in on_nodes.group_by("device", "rail").agg("gpu").rows()
    }
    listed = design.inventory.filter(pl.col("device").is_in(devices)).drop_nulls("mac")
    macs = {(device, port): mac for device, port, mac in listed.select("device", "port", "mac").rows()}
    paths = design.rows_of("paths", pl.col("link").is_in(links["link"].implode())).sort("position")
    crossed = look_up(paths, design.rows_of("cables", pl.col("cable").is_in(paths["cable"].implode())), "cable")
    crossed = crossed.with_columns(to=pl.concat_str("to_device", "to_port", separator=":"))
    cables = defaultdict(list)
    for link, *cable in crossed.select("link", *(column.name for column in fields(Cable))).iter_rows():
        cables[link].append(Cable(*cable))

    def end(row: dict[str, Any], side: str) -> End:
        own = {name: row[f"{side}_{name}"] for name in ("device", "rack", "ru", "cage", "socket", "port", "module")}
        place = own["device"], own["port"]
        return End(**own, address=addresses.get(place), mac=macs.get(place))

    return tuple(
        Link(
            **{name: row[name] for name in ("link", "fabric", "plane", "rail", "speed_gbps", "loss_db", "inferred")},
            gpus=gpus.get((row["a_device"], row["rail"]), ()),
            a=end(row, "a"),
            b=end(row, "b"),
            cables=tuple(cables[row["link"]]),
        )
        for row in with_ends(design, links).iter_rows(named=True)
    )


def onward(design: Design, links: pl.DataFrame) -> tuple[Onward, ...]:
    """The tiers above each switch that these links lead up to."""
    ends = design.links.select("kind", "a_device", "b_device")
    upward = ends.filter(pl.col("kind").is_in(["uplink", "management-uplink"]))
    found = []
    for switch in links["b_device"].unique(maintain_order=True):
        reached, seen = pl.Series([switch]), {switch}
        while above := sorted(set(upward.filter(pl.col("a_device").is_in(reached.implode()))["b_device"]) - seen):
            found.append(Onward(switch, design.devices.filter(device=above[0])["role"][0], tuple(above)))
            reached, seen = pl.Series(above), seen | set(above)
    return tuple(found)
