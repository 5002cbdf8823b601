"""Which stored readings still count: those of the links as they are cabled now, and those that are recent enough."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import polars as pl

from railwright.core.stores import Store
from railwright.model.design.model import Design
from railwright.operate.history import StoredReading
from railwright.operate.history.trends import lanes_of

_END = ("link", "device", "port")


class _CurrentLinksStore(Store):
    """A stored reading without the links that have other ends now. A link is named for one end only."""

    def __init__(self, store: Store, current_ends: pl.DataFrame) -> None:
        vars(self).update(vars(store))
        stored_ends = [pl.read_parquet(store.parquet("ports"), columns=list(_END))]
        links = store.table("links")
        if "b_device" in links.columns:  # Not every reading of this format has the far end.
            stored_ends.append(links.select("link", device="b_device", port="b_port"))
        self._recabled = pl.concat(stored_ends).join(current_ends, on=_END, how="anti").select("link")

    def table(self, name: str) -> pl.DataFrame:
        rows = super().table(name)
        if "link" not in rows.columns:
            return rows
        return rows.join(self._recabled, on="link", how="anti", maintain_order="left")


def of_current_links(design: Design, readings: Sequence[StoredReading]) -> list[StoredReading]:
    """The readings, each without the links that have been recabled or removed since it was stored."""
    ends = pl.concat(design.links.select("link", device=f"{side}_device", port=f"{side}_port") for side in "ab")
    return [
        reading
        if reading.store.about.get("revision") == design.revision
        else replace(reading, store=_CurrentLinksStore(reading.store, ends))
        for reading in readings
    ]


def not_read_since(ends: pl.DataFrame, readings: Sequence[StoredReading], oldest: datetime) -> pl.DataFrame:
    """Those of `ends`, by `link` and `device`, that have no reading from `oldest` on."""
    for reading in reversed(readings):
        if ends.is_empty() or reading.taken < oldest:
            break
        ends = ends.join(lanes_of(reading).filter(pl.col("taken") >= oldest), on=["link", "device"], how="anti")
    return ends
