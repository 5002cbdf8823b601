"""The devices that a run of `collect` covers."""

from collections.abc import Sequence

import polars as pl

from railwright.core.errors import refuse
from railwright.core.text import pattern_regex, quoted, suggest
from railwright.facts.cooling_loops import cdus_of
from railwright.model.design.batches import devices_in_racks
from railwright.model.design.model import Design
from railwright.model.design.tables import ALL_SWITCH_ROLES


def chosen_devices(design: Design, racks: str | None, patterns: Sequence[str]) -> pl.DataFrame:
    """The devices of `racks` with their switches and CDUs, and of those the ones that fit a pattern."""
    devices = design.devices
    if racks is not None:
        inside = devices_in_racks(design, racks).implode()
        links = design.links.filter(pl.col("a_device").is_in(inside) | pl.col("b_device").is_in(inside))
        cabled = pl.col("device").is_in(pl.concat([links["a_device"], links["b_device"]]).implode())
        own = pl.col("device").is_in(inside) | pl.col("device").is_in(cdus_of(design, inside[0]).implode())
        devices = devices.filter(own | (cabled & pl.col("role").is_in(ALL_SWITCH_ROLES)))
    fits = {word: devices["device"].str.contains(pattern_regex(word)) for word in patterns}
    for word, fit in fits.items():
        if not fit.any():
            message = f"No device{' of these racks' * (racks is not None)} is named like {quoted(word)}."
            raise refuse("--device", message, suggest(word, devices["device"].to_list()))
    return devices.filter(pl.any_horizontal(*fits.values())) if fits else devices
