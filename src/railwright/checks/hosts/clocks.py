"""A clock that follows nothing has an offset of 0, so the offset alone proves nothing."""

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import count, listed, number
from railwright.model.design.tables import look_up
from railwright.model.observations.hosts import CLOCKS

_OWN_CLOCK = "7F7F0101"
"""chrony's reference ID under `local`."""


def judge(fleet: Fleet) -> Result:
    limit_ms = float(fleet.site.criteria.hosts.clock_offset)
    read = fleet.newest(CLOCKS).unique("device", keep="last")
    hosts = fleet.design.devices.filter(
        pl.col("role").is_in(["node", "support"]) | pl.col("device").is_in(read["device"].implode())
    )
    rows = look_up(hosts.select("device", "role"), read, "device")
    alone = pl.col("source").str.to_uppercase().str.starts_with(_OWN_CLOCK).fill_null(False)
    # A time server that is cut off keeps the cluster on one time by itself.
    lost = (~pl.col("synchronised") | (alone & (pl.col("role") != "support"))).fill_null(False)
    off = ~lost & (pl.col("offset_s").abs() * 1000 > limit_ms)
    faults, adrift = [], rows.filter(lost)
    if adrift.height > max(read.height // 2, 1):
        message = (
            f"Of {count(read.height, 'clock')} read, {adrift.height:,} follow no time server: "
            f"{listed(adrift['device'], most=3)}."
        )
        fix = "Check chronyd on the time servers, and that UDP port 123 reaches them."
        faults.append(_fault("clock-unsynchronised", adrift, message, fix, "time servers"))
    else:
        for one in adrift.iter_slices(1):
            message = f"The clock of {one['device'][0]} follows no time server, so its offset means nothing."
            faults.append(
                _fault("clock-unsynchronised", one, message, "See `chronyc sources` there, and restart chronyd.")
            )
    for one in rows.filter(off).iter_slices(1):
        offset_ms = one["offset_s"][0] * 1000
        words = f"{number(abs(offset_ms), 3)} ms {'fast' if offset_ms > 0 else 'slow'}"
        message = f"The clock of {one['device'][0]} is {words}; the limit is {number(limit_ms, 3)} ms."
        faults.append(_fault("clock-offset", one, message, "Run `chronyc makestep` there while no job runs."))
    for device, file in rows.filter(alone & ~lost).select("device", "file").rows():
        message, fix = f"{device} serves its own clock's time.", "Check `services.time_sources`, and the way to them."
        faults.append(
            Fault(
                "clock-local",
                "warning",
                message,
                fix,
                at=((device, None),),
                evidence=(f"Reference ID {_OWN_CLOCK} ({file})",),
            )
        )
    well = pl.col("synchronised") & pl.col("offset_s").is_not_null()
    table = read.select("device", "synchronised", "stratum", "offset_s").sort("device")
    return Result(faults, [verdicts("clocks", "host", rows, "device", well, lost | off)], {"clocks": table})


def _fault(rule: str, rows: pl.DataFrame, message: str, fix: str, topic: str = "") -> Fault:
    shown = rows.head(5).select("leap", "source", "offset_s", "file").rows()
    said = tuple(f"{leap}, reference {source}, offset {offset} s ({file})" for leap, source, offset, file in shown)
    return Fault(
        rule, "error", message, fix, at=tuple((device, None) for device in rows["device"]), evidence=said, topic=topic
    )
