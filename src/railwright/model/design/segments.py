"""Links as the installer sees them: one row for each cable of each link, with both ends of that cable."""

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import look_up


def with_panel_ends(rows: pl.DataFrame) -> pl.DataFrame:
    """Where a cable ends on a patch panel, replace the link's end with the panel's. `rows` joins paths to links."""
    for side, direction in (("a", "from"), ("b", "to")):
        panel, port = pl.col(f"{direction}_device"), pl.col(f"{direction}_port")
        panel_end = {"device": panel, "cage": port, "port": port, "socket": pl.lit(None)}
        rows = rows.with_columns(
            pl.when(panel.is_null()).then(f"{side}_{name}").otherwise(value).alias(f"{side}_{name}")
            for name, value in panel_end.items()
            if f"{side}_{name}" in rows.columns
        )
    return rows


def with_ends(design: Design, links: pl.DataFrame) -> pl.DataFrame:
    """Add the columns `rack`, `ru` and `module` for each end of the links."""
    touched = pl.col("device").is_in(pl.concat([links["a_device"], links["b_device"]]).unique().implode())
    places = design.devices.select("device", "rack", "ru")
    modules = design.rows_of("cages", touched).select("device", "cage", "module")
    for side in "ab":
        links = look_up(links, places.select(pl.all().name.prefix(f"{side}_")), f"{side}_device")
        links = look_up(links, modules.select(pl.all().name.prefix(f"{side}_")), [f"{side}_device", f"{side}_cage"])
    return links


def console_cords(design: Design) -> pl.DataFrame:
    """Return the console cables, with the same column names as links."""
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
    """List every cable segment, including console cables. A link whose cable is unknown has one row without a cable."""
    crossed = with_panel_ends(
        design.links.drop("cable").join(design.paths, on="link", how="left", maintain_order="left_right")
    )
    rows = with_ends(design, pl.concat([crossed, console_cords(design)], how="diagonal"))
    return look_up(rows, design.cables.drop("fabric"), "cable")
