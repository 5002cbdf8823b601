"""The devices that a run of `collect` covers."""

from collections.abc import Sequence

import polars as pl

from railwright.core.errors import refuse_argument
from railwright.core.text import pattern_regex, quoted, suggest
from railwright.facts.cooling_loops import cdus_of
from railwright.model.design.batches import devices_in_racks
from railwright.model.design.model import Design
from railwright.model.design.tables import ALL_SWITCH_ROLES


def chosen_devices(design: Design, racks: str | None, patterns: Sequence[str]) -> pl.DataFrame:
    """The devices of `racks` with their switches and CDUs, narrowed to those that match one of `patterns`."""
    devices = design.devices
    if racks is not None:
        in_racks = devices_in_racks(design, racks).implode()
        links = design.links.filter(pl.col("a_device").is_in(in_racks) | pl.col("b_device").is_in(in_racks))
        is_cabled = pl.col("device").is_in(pl.concat([links["a_device"], links["b_device"]]).implode())
        is_cdu = pl.col("device").is_in(cdus_of(design, in_racks[0]).implode())
        is_switch = pl.col("role").is_in(ALL_SWITCH_ROLES)
        devices = devices.filter(pl.col("device").is_in(in_racks) | is_cdu | (is_cabled & is_switch))
    matches = {pattern: devices["device"].str.contains(pattern_regex(pattern)) for pattern in patterns}
    for pattern, matched in matches.items():
        if not matched.any():
            among = "" if racks is None else " of these racks"
            message = f"No device{among} is named like {quoted(pattern)}."
            raise refuse_argument("device", message, suggest(pattern, devices["device"].to_list()))
    return devices.filter(pl.any_horizontal(*matches.values())) if matches else devices
