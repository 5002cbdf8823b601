"""Which device, link, module and address of one design is which in another."""

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.segments import console_cords
from railwright.model.design.tables import known_sum, look_up

_BUILT_IN = ("node", "nvlink-switch", "power-shelf", "cdu", "rear-door")
"""These come with their rack and never move: one with another name in the same place was renamed."""


def paired(old: pl.DataFrame, new: pl.DataFrame, *keys: list[str]) -> pl.DataFrame:
    """Old rows, in columns `old_...`, beside the new ones that they match by the first of `keys` that finds one.

    `by` is that key's index; it is null where a row has no partner, and `was` and `stays` say which side it is on.
    """
    old, new = old.with_columns(was=pl.int_range(pl.len())), new.with_columns(stays=pl.int_range(pl.len()))
    waiting, free, pairs = old, new, []
    for index, key in enumerate(keys):
        left, right = (
            rows.select(*key, own).drop_nulls().unique(key, keep="first")
            for rows, own in ((waiting, "was"), (free, "stays"))
        )
        pairs.append(left.join(right, on=key).select("was", "stays", by=pl.lit(index)))
        waiting, free = waiting.join(pairs[-1], on="was", how="anti"), free.join(pairs[-1], on="stays", how="anti")
    rows = pl.concat([*pairs, waiting.select("was"), free.select("stays")], how="diagonal").sort(
        "stays", "was", nulls_last=True
    )
    return look_up(look_up(rows, old.select("was", pl.exclude("was").name.prefix("old_")), "was"), new, "stays")


def translated(column: str, names: pl.DataFrame, own: str) -> pl.Expr:
    """An old name as the new design has it. `names` are paired rows."""
    renamed = names.filter(pl.col(f"old_{own}") != pl.col(own))
    return pl.col(column).replace(renamed[f"old_{own}"], renamed[own]) if renamed.height else pl.col(column)


def racks(old: Design, new: Design) -> pl.DataFrame:
    columns = ("rack", "default_name", "hall", "row", "position")
    before, after = (design.racks.select(*columns, folded=pl.col("rack").str.to_lowercase()) for design in (old, new))
    if not (before.height and after.height):  # A wire map that names no rack does not say that there is none.
        before, after = before.clear(), after.clear()
    return paired(before, after, ["default_name"], ["folded"])


def devices(old: Design, new: Design, rack_names: pl.DataFrame) -> pl.DataFrame:
    planned = not old.imported and not new.imported

    def keyed(rows: pl.DataFrame, rack: pl.Expr) -> pl.DataFrame:
        rows = rows if planned else rows.filter(~pl.col("role").is_in(["panel", "cassette"]).fill_null(False))
        about = ("role", "fabric", "plane", "model")
        place = pl.concat_str(rack, pl.col("ru").fill_null(0), *about, separator=" ", ignore_nulls=True)
        unracked = pl.concat_str("role", pl.int_range(pl.len()).over("role"))
        return rows.select(
            *("device", *about, "rack", "ru", "height_ru", "asn"),
            folded=pl.col("device").str.to_lowercase(),
            same_rack=rack,
            stands=pl.concat_str("rack", pl.format("unit {}", "ru"), separator=", ", ignore_nulls=True),
            place=pl.when(rack.is_not_null()).then(place).when(pl.lit(planned)).then(unracked),
            fixed_place=pl.when(pl.col("role").is_in(_BUILT_IN), rack.is_not_null(), pl.lit(planned)).then(place),
        )

    before, after = keyed(old.devices, translated("rack", rack_names, "rack")), keyed(new.devices, pl.col("rack"))
    return paired(before, after, ["fixed_place"], ["folded"], ["place"])


def links(old: Design, new: Design, device_names: pl.DataFrame) -> pl.DataFrame:
    """With console cords, if both know theirs. `by` is 0 where both ends stay, and more where one moves."""

    cable = ("cable", "part", "medium", "length_m")

    def keyed(design: Design, renaming: bool) -> pl.DataFrame:
        crossed = look_up(design.paths.select("link", "cable"), design.cables.select(cable), "cable")
        if design.paths.filter(position=2).height:
            # A wire map knows only the cable at end A, and the whole length.
            names = (
                pl.col("cable", "part").first()
                if old.imported or new.imported
                else pl.col("cable", "part").str.join(" + ")
            )
            crossed = crossed.group_by("link", maintain_order=True).agg(
                names, pl.col("medium").first(), known_sum("length_m")
            )
        cords = look_up(console_cords(design), design.cables.select(cable), "cable")
        cords = cords if old.consoles.height and new.consoles.height else cords.clear()
        own = ("link", "fabric", "plane", "a_device", "a_port", "b_device", "b_port")
        rows = pl.concat(
            [look_up(design.links.select(*own, "speed_gbps"), crossed, "link"), cords.drop("a_cage", "b_cage")],
            how="diagonal",
        )
        device = {
            side: translated(f"{side}_device", device_names, "device") if renaming else pl.col(f"{side}_device")
            for side in "ab"
        }
        rows = rows.with_columns(
            pl.concat_str(device[side], f"{side}_port", separator=":").alias(side) for side in "ab"
        )
        # A wire map may list a link between two peers from either end, and in any letter case.
        a, b = (pl.col(side).str.to_lowercase() if old.imported or new.imported else pl.col(side) for side in "ab")
        ordered = {"low": pl.min_horizontal(a, b), "high": pl.max_horizontal(a, b), "a_key": a, "b_key": b}
        return rows.with_columns(link=pl.coalesce("link", "cable"), **ordered).drop("a_port", "b_port")

    return paired(keyed(old, True), keyed(new, False), ["low", "high"], ["a_key"], ["b_key"])


def on_devices(old: pl.DataFrame, new: pl.DataFrame, device_names: pl.DataFrame, *keys: list[str]) -> pl.DataFrame:
    return paired(old.with_columns(translated("device", device_names, "device")), new, *keys)
