"""Whether storage stayed busy, and kept working, throughout the failover test under load."""

from collections import defaultdict
from statistics import mean

from railwright.checks.failover import choice
from railwright.checks.failover.notes import Notes
from railwright.checks.failover.runs import Run
from railwright.checks.storage.results import WRITE, Limits
from railwright.core.text import listed, number
from railwright.evidence.design_index import DesignIndex
from railwright.model.observations.performance import FIO

_SHARE_OF_WRITE_RATE = 0.5
"""The share of the required write rate that mixed reading and writing must reach."""


def review_storage(index: DesignIndex, run: Run, notes: Notes, nodes: list[str]) -> None:
    rows, times, rates = run.rows[FIO], run.times, defaultdict[str, float](float)
    for file, error in {row["file"]: row["error"] for row in rows if row["error"]}.items():
        notes.fail("drill-storage", f"fio met the I/O error {error}", file)
    # A mount that hangs gives no error.
    max_outage_s = choice.outage_s(index, notes.drill)
    for file, slow_s in {
        row["file"]: latency_s for row in rows if (latency_s := (row["p99_latency_us"] or 0) / 1e6) > max_outage_s
    }.items():
        notes.fail("drill-storage", f"1% of fio's requests waited {number(slow_s, 1)} s or more", file)
    for row in rows:
        throughout = row["start"] and row["start"] < times["fail"] and times["up"] < row["end"]
        if throughout and row["direct"] and (node := row["node"] or run.device_of(index, row)) in nodes:
            rates[node] += row["gbytes_per_s"] or 0
    if idle := [node for node in nodes if not rates.get(node)]:
        notes.missing.append(f"fio did not keep storage busy from start to end on {listed(idle, most=3)}")
    elif nodes:
        if (write_rate := Limits(index.design).least(WRITE, nodes)) is None:
            notes.missing.append("nothing says what rate storage must keep, so set `criteria.storage.write_per_gpu`")
            return
        least, measured = write_rate * _SHARE_OF_WRITE_RATE, mean(rates.values())
        notes.measured("storage of a node", "GB/s", measured, None, measured >= least)
        if measured < least:
            words = f"storage gave a node {number(measured, 2)} GB/s, and must give {number(least, 2)}"
            notes.fail("drill-storage", words, run.name)
