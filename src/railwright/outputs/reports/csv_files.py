"""The CSV files of the group `tables`."""

import polars as pl

from railwright.facts.design_facts import DesignFacts

_OF_THE_CONTRACT = ("devices", "gpus", "links", "cables", "paths", "modules", "addresses", "bom")
_NO_FILE = ("cages", "aggregates", "holdings")
_INNER = {"links": ("usable_gbps",), "cables": ("family",), "devices": ("group", "serves"), "racks": ("tray_x_m",)}


def csv_tables(review: DesignFacts) -> dict[str, pl.DataFrame]:
    """By file name. Those of the contract are written even when they are empty."""
    design = review.design
    tables = design.tables() | {"bom": review.bom}
    if not design.imported:
        tables |= {"ports": review.ports, "racks": review.racks}
    wanted = (
        name for name, table in tables.items() if name not in _NO_FILE and (table.height or name in _OF_THE_CONTRACT)
    )
    return {f"{name}.csv": tables[name].drop(_INNER.get(name, ())) for name in wanted}
