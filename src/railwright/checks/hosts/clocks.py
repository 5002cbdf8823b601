"""Checks that each host's clock is synchronized. The offset alone proves nothing: a free-running clock reports 0."""

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed, number
from railwright.model.design.tables import look_up
from railwright.model.observations.hosts import CLOCKS

_LOCAL_REFERENCE_ID = "7F7F0101"
"""chrony's reference ID under `local`."""


def judge(fleet: Fleet) -> Result:
    limit_ms = float(fleet.index.criteria.hosts.clock_offset)
    clocks = fleet.latest_rows(CLOCKS).unique("device", keep="last")
    hosts = fleet.design.devices.filter(
        pl.col("role").is_in(["node", "support"]) | pl.col("device").is_in(clocks["device"].implode())
    )
    rows = look_up(hosts.select("device", "role"), clocks, "device")
    is_local = pl.col("source").str.to_uppercase().str.starts_with(_LOCAL_REFERENCE_ID).fill_null(False)
    # A time server that is cut off keeps the cluster on one time by itself.
    is_unsynchronized = (~pl.col("synchronised") | (is_local & (pl.col("role") != "support"))).fill_null(False)
    is_offset = ~is_unsynchronized & (pl.col("offset_s").abs() * 1000 > limit_ms)
    faults, unsynchronized = [], rows.filter(is_unsynchronized)
    if unsynchronized.height > max(clocks.height // 2, 1):
        message = (
            f"Of {count(clocks.height, 'clock')} read, {unsynchronized.height:,} follow no time server: "
            f"{listed(unsynchronized['device'], most=3)}."
        )
        fix = "Check chronyd on the time servers, and that UDP port 123 reaches them."
        faults.append(_fault("clock-unsynchronised", unsynchronized, message, fix, "time servers"))
    else:
        for clock in unsynchronized.iter_slices(1):
            message = f"The clock of {clock['device'][0]} follows no time server, so its offset means nothing."
            faults.append(
                _fault("clock-unsynchronised", clock, message, "See `chronyc sources` there, and restart chronyd.")
            )
    for clock in rows.filter(is_offset).iter_slices(1):
        offset_ms = clock["offset_s"][0] * 1000
        offset = f"{number(abs(offset_ms), 3)} ms {'fast' if offset_ms > 0 else 'slow'}"
        message = f"The clock of {clock['device'][0]} is {offset}; the limit is {number(limit_ms, 3)} ms."
        faults.append(_fault("clock-offset", clock, message, "Run `chronyc makestep` there while no job runs."))
    for device, file in rows.filter(is_local & ~is_unsynchronized).select("device", "file").rows():
        message, fix = f"{device} serves its own clock's time.", "Check `services.time_sources`, and the route to them."
        lines = (f"Reference ID {_LOCAL_REFERENCE_ID} ({file})",)
        faults.append(Fault("clock-local", "warning", message, fix, at=((device, None),), evidence=lines))
    is_synchronized = pl.col("synchronised") & pl.col("offset_s").is_not_null()
    table = clocks.select("device", "synchronised", "stratum", "offset_s").sort("device")
    return Result(
        faults,
        [verdicts("clocks", "host", rows, "device", is_synchronized, is_unsynchronized | is_offset)],
        {"clocks": table},
    )


def _fault(rule: str, rows: pl.DataFrame, message: str, fix: str, topic: str = "") -> Fault:
    shown = rows.head(5).select("leap", "source", "offset_s", "file").rows()
    lines = tuple(f"{leap}, reference {source}, offset {offset} s ({file})" for leap, source, offset, file in shown)
    return Fault(
        rule, "error", message, fix, at=tuple((device, None) for device in rows["device"]), evidence=lines, topic=topic
    )
