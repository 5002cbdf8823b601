"""Detects trapped air, which makes every GPU of a rack run steadily warmer at the same power and coolant temperature.

The measure is a tray's degrees over the supply for each watt. Load and supply temperature cancel out of it.
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import polars as pl

from railwright.checks.cooling.plant import CoolingAudit, first_lines
from railwright.checks.results import Fault
from railwright.core.findings import Status
from railwright.core.text import count, listed
from railwright.model.observations.cooling import COOLANT, PARTS, SENSORS

_LOADED_W = 300
"""An idle GPU is only a few degrees over the coolant, which is no more than the sensors' error."""
_LIKE_LOAD = 0.3
"""The measure is not quite the same at every load, so only readings this near the last one's are compared."""
_MOST_TRAYS, _LEAST_READINGS = 2 / 3, 3


@dataclass(frozen=True)
class _Trend:
    steps: list[float]
    """The median tray's rise at each reading, from 0 at the first."""
    rises: list[float]
    """Each tray's rise at the last reading."""
    lines: tuple[str, ...]

    def beyond(self, shared: float, limit: float) -> bool:
        is_widespread = sum(rise - shared >= limit / 2 for rise in self.rises) >= _MOST_TRAYS * len(self.rises)
        return is_widespread and self.steps[-1] - shared >= limit


def _figures(audit: CoolingAudit) -> pl.DataFrame:
    plant = audit.plant
    cooled = [(node, plant.rack[node], cdu) for cdu, nodes in plant.cooled_by.items() for node in nodes]
    trays = pl.DataFrame(cooled, dict.fromkeys(("device", "rack", "cdu"), pl.String), orient="row").drop_nulls()
    supplies = audit.rows(COOLANT).filter(pl.col("loop").ne_missing("primary"))
    supplies = supplies.group_by("reading", cdu="device").agg(pl.col("supply_c").mean())
    sensors = audit.rows(SENSORS).filter(pl.col("measure").is_in(["gpu_c", "gpu_w"]))
    means = (pl.col("value").filter(pl.col("measure") == name).mean().alias(name) for name in ("gpu_c", "gpu_w"))
    gpus = (
        sensors.group_by("reading", "device", "part").agg(*means, pl.col("file").first()).drop_nulls(["gpu_c", "gpu_w"])
    )
    loaded = gpus.filter(pl.col("gpu_w") >= _LOADED_W).group_by("reading", "device")
    rows = loaded.agg(pl.col("gpu_c", "gpu_w").mean(), pl.col("file").min()).join(trays, on="device")
    rows = rows.join(supplies, on=["reading", "cdu"])
    rows = rows.with_columns(c_per_kw=(pl.col("gpu_c") - pl.col("supply_c")) / pl.col("gpu_w") * 1000)
    return rows.filter(pl.col("c_per_kw") > 0).sort("device", "reading")


def _trends(audit: CoolingAudit, figures: pl.DataFrame) -> dict[str, _Trend]:
    comparable = figures.filter((pl.col("gpu_w") / pl.col("gpu_w").last().over("device") - 1).abs() <= _LIKE_LOAD)
    comparable = comparable.filter(pl.len().over("device") > 1)
    comparable = comparable.with_columns(rise=pl.col("c_per_kw") / pl.col("c_per_kw").first().over("device") - 1)
    medians = pl.col("rise", "gpu_c", "gpu_w", "supply_c").median()
    steps = (
        comparable.group_by("rack", "reading")
        .agg(medians, pl.col("file").first(), rises="rise")
        .sort("rack", "reading")
    )
    trends = {}
    for (rack,), rack_steps in steps.partition_by("rack", as_dict=True).items():
        # A reading counts only if it has at least half of the rack's trays.
        rows = [row for row in rack_steps.to_dicts() if 2 * len(row["rises"]) >= len(audit.plant.nodes_of[str(rack)])]
        lines = [
            f"{row['file']} and others: GPUs at {row['gpu_c']:.1f} °C and {row['gpu_w']:.0f} W, "
            f"coolant at {row['supply_c']:.1f} °C"
            for row in rows
        ]
        if len(rows) > 1:
            trends[str(rack)] = _Trend(
                [row["rise"] for row in rows], rows[-1]["rises"], first_lines(lines[:1] + lines[1:][-7:])
            )
    return trends


def judge_decline(audit: CoolingAudit) -> pl.DataFrame:
    plant, figures = audit.plant, _figures(audit)
    trends, limit = _trends(audit, figures), plant.limits.decline / 100
    chassis = audit.rows(PARTS).filter(pl.col("kind") == "chassis", pl.col("serial").is_not_null())
    swapped = set(chassis.filter(pl.col("serial").n_unique().over("device", "resource") > 1)["device"])
    read_cdus = set(audit.rows(COOLANT).filter("current").drop_nulls("supply_c")["device"])
    for cdu in plant.cooled_by:
        on_cdu = {rack: trends[rack] for rack in plant.racks_of(cdu) if rack in trends}
        rises = [trend.steps[-1] for trend in on_cdu.values()]
        everywhere = (
            len(on_cdu) > 1 and median(rises) >= limit and all(trend.beyond(0, limit / 2) for trend in on_cdu.values())
        )
        if everywhere:
            message = (
                f"All {len(on_cdu)} racks that were read on {cdu} cool worse, by {median(rises):.0%} in "
                "degrees per watt. "
                "So the cause is in what they share, not air in one rack."
            )
            fix = "Check its filters, pumps and supply sensor, and the coolant's condition."
            audit.fault("cooling-decline", "error", cdu, message, fix, next(iter(on_cdu.values())).lines)
        for rack, trend in on_cdu.items():
            status: Status = "fail" if everywhere else "pass" if cdu in read_cdus else "unknown"
            if trend.beyond(min(rises) if everywhere else 0, limit):
                swaps = [node for node in plant.nodes_of[rack] if node in swapped]
                audit.faults.append(fault := _trapped_air(audit, rack, trend, swaps, alone=len(on_cdu) == 1))
                status = "fail" if everywhere or fault.severity == "error" else "unknown"
            audit.verdicts.append(("cooling trend", "rack", rack, plant.nodes_of[rack][0], status, None))
    if unjudged := [rack for cdu in plant.cooled_by for rack in plant.racks_of(cdu) if rack not in trends]:
        message = f"Trapped air was not looked for in {count(len(unjudged), 'rack')}."
        fix = f"Give {_LEAST_READINGS} readings of the trays' sensors and their CDU, hours apart, under similar load."
        audit.faults.append(Fault("no-trend", "info", message, fix, subjects=tuple(unjudged), topic="racks"))
    return figures.drop("file")


def _trapped_air(audit: CoolingAudit, rack: str, trend: _Trend, swaps: list[str], alone: bool) -> Fault:
    nodes, rise = audit.plant.nodes_of[rack], trend.steps[-1]
    # One reading alone may have caught the GPUs still warm from a higher load.
    lasting = len(trend.steps) >= _LEAST_READINGS and trend.steps[-2] >= rise / 4
    lasting &= all(later >= earlier - rise / 2 for earlier, later in pairwise(trend.steps))
    message = (
        f"All of rack {rack} cools worse: its degrees per watt rose {rise:.0%} over {len(trend.steps)} readings, "
        "which neither load nor supply temperature explains. Air in its loop does that."
    )
    if swaps:
        message += f" The serial number of {listed(swaps, most=3)} changed meanwhile."
    if alone:
        message += " No other rack on its CDU was there to compare."
    fix = "Purge the rack's manifold as its maker says, check its valves, and fill up the CDU. Then read it again."
    if not lasting:
        fix, blinds = f"Take another reading. If the rise persists: {fix}", ("cooling trend",)
        return Fault(
            "trapped-air",
            "warning",
            message,
            fix,
            (),
            ((nodes[0], None),),
            trend.lines,
            subjects=(rack,),
            blinds=blinds,
        )
    at = tuple((node, None) for node in swaps or nodes[:1])
    return Fault("trapped-air", "error", message, fix, (), at, trend.lines, nodes=nodes, subjects=(rack,))
