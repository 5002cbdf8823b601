"""A batch of GPU racks, which is installed and accepted together."""

import polars as pl

from railwright.core.errors import refuse_argument
from railwright.core.text import ranges
from railwright.model.design.model import Design
from railwright.model.design.tables import natural
from railwright.model.spec.values import numbers_in


def devices_in_racks(design: Design, racks: str) -> pl.Series:
    """All that stands in these GPU racks, which are numbered as for `tenants`; in a wire map, by their names' order."""
    try:
        asked = {number for span in numbers_in(racks) for number in span}
    except ValueError as error:
        raise refuse_argument("racks", str(error)) from None
    numbered = (
        design.nodes.select("rack", rack_number=natural("rack").rank("dense"))
        if design.imported
        else design.holdings.filter("installed").select("rack", "rack_number")
    )
    held = set(numbered["rack_number"].drop_nulls())
    if absent := asked - held:
        fix = f"The racks with GPUs are {ranges(held)}." if held else "This design does not say where its nodes stand."
        raise refuse_argument("racks", f"There is no rack {ranges(absent)} with GPUs.", fix)
    return design.devices.join(numbered.filter(pl.col("rack_number").is_in(asked)), on="rack", how="semi")["device"]
