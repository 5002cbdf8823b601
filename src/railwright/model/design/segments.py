"""Links as the installer meets them: one row for each cable that a link crosses, with both of that cable's ends."""

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import look_up


def with_panel_ends(rows: pl.DataFrame) -> pl.DataFrame:
    """Paths beside their links: where a cable ends on a panel, that takes the place of the link's own end."""
    for side, way in (("a", "from"), ("b", "to")):
        panel, port = pl.col(f"{way}_device"), pl.col(f"{way}_port")
        instead = {"device": panel, "cage": port, "port": port, "socket": pl.lit(None)}
        rows = rows.with_columns(
            pl.when(panel.is_null()).then(f"{side}_{name}").otherwise(value).alias(f"{side}_{name}")
            for name, value in instead.items()
            if f"{side}_{name}" in rows.columns
        )
    return rows


def with_ends(design: Design, links: pl.DataFrame) -> pl.DataFrame:
    """Adds `rack`, `ru` and `module` at each end."""
    touched = pl.col("device").is_in(pl.concat([links["a_device"], links["b_device"]]).unique().implode())
    places = design.devices.select("device", "rack", "ru")
    modules = design.rows_of("cages", touched).select("device", "cage", "module")
    for side in "ab":
        links = look_up(links, places.select(pl.all().name.prefix(f"{side}_")), f"{side}_device")
        links = look_up(links, modules.select(pl.all().name.prefix(f"{side}_")), [f"{side}_device", f"{side}_cage"])
    return links


def console_cords(design: Design) -> pl.DataFrame:
    """With the columns of links."""
    return design.consoles.select(
        "cable",
        fabric=pl.lit("oob"),
        a_device="device",
        a_cage=pl.lit("console"),
        a_port=pl.lit("console"),
        b_device="server",
        b_cage="port",
        b_port="port",
    )


def segments(design: Design) -> pl.DataFrame:
    """Console cords included. A link whose cable is unknown has one row without one."""
    crossed = with_panel_ends(
        design.links.drop("cable").join(design.paths, on="link", how="left", maintain_order="left_right")
    )
    rows = with_ends(design, pl.concat([crossed, console_cords(design)], how="diagonal"))
    return look_up(rows, design.cables.drop("fabric"), "cable")
