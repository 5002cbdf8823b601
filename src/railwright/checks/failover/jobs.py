"""What the load kept in a drill: the job, and in the drill under load also the second one."""

from collections import defaultdict
from datetime import UTC
from itertools import pairwise
from statistics import median

from railwright.checks import fio
from railwright.checks.failover import choice
from railwright.checks.failover.choice import SLACK_S
from railwright.checks.failover.notes import Notes
from railwright.checks.failover.runs import Run
from railwright.checks.failover.storage import review_storage
from railwright.core.text import number
from railwright.evidence.design_index import DesignIndex
from railwright.model.observations.format import Row
from railwright.model.observations.performance import NCCL_RANKS, NCCL_RESULTS, NCCL_RUNS
from railwright.simulate.failures.impact import RETRY_WINDOW_S

SECOND_JOB_FILE = "second-job"
_PHASES = ("before", "during", "after")
_NEAR_S = 600
"""Twice what the script gives a job to start."""


class Jobs:
    def __init__(self, site: DesignIndex, run: Run, notes: Notes) -> None:
        self.site, self.run, self.notes, self.drill = site, run, notes, notes.drill

    def review(self) -> None:
        hosts = self._first()
        if self.drill.loaded:
            hosts = sorted({*hosts, *self._second()})
            if fio.has_storage(self.site):
                review_storage(self.site, self.run, self.notes, hosts)

    def _hosts(self, runs: list[Row]) -> list[str]:
        named = {host for row in runs for host in row["hosts"] or ()}
        return sorted(filter(None, map(self.site.device_named, named)))

    def _kept(self, job: str, phase: str, left: float, share: float, file: str) -> None:
        """`left` is of its bandwidth before the failure, and `share` what the simulator leaves it during that."""
        criteria = self.site.criteria.probes
        metric, expected, percent, rule = {
            "during": ("bandwidth left", share, criteria.bandwidth_left, "drill-bandwidth"),
            "after": ("bandwidth afterwards", 1.0, criteria.bandwidth_after, "drill-recovery"),
        }[phase]
        left, least, whose = 100 * left, expected * float(percent), f"{job}'s " * (job != "job")
        self.notes.measured(whose + metric, "%", left, round(100 * expected, 3), left >= least)
        if left < least:
            words = f"the {job} had {left:.1f}% of its bandwidth {phase} the failure, and needs {least:.1f}%"
            self.notes.trouble(rule, words, file)

    def _in_time(self, results: list[Row], phase: str) -> list[tuple[float, float]]:
        """Those from another time, whatever their file is called, say nothing of this phase."""
        times = self.run.times
        since_s, until_s = {
            "before": (times["fail"] - _NEAR_S, times["fail"]),
            "during": (times["down"], times["restore"]),
            "after": (times["up"], times["up"] + float(self.site.criteria.probes.recovery_time) + _NEAR_S),
        }[phase]
        return [one for one in _timed(results) if since_s + SLACK_S < one[0] <= until_s + SLACK_S]

    def _bandwidths(self, phase: str, size_bytes: int) -> dict[str, float]:
        """By file, of those that did not fail."""
        failed, found = {row["file"] for row in self.run.of(NCCL_RUNS, phase) if row["failed"]}, defaultdict(list)
        for row in self.run.of(NCCL_RESULTS, phase):
            if row["size_bytes"] == size_bytes and row["file"] not in failed:
                found[row["file"]].append(row)
        timed = {file: self._in_time(rows, phase) for file, rows in found.items()}
        return {file: median(rate for _, rate in own) for file, own in timed.items() if own}

    def _broke(self, job: Row, phase: str) -> bool:
        """Whether it failed or stood still. Output without results and without an end may only be cut off."""
        has_results = any(row["file"] == job["file"] for row in self.run.of(NCCL_RESULTS, phase))
        return bool(job["failed"] or (job["sampled"] and not has_results))

    def _first(self) -> list[str]:
        """Returns its nodes."""
        runs = {phase: self.run.of(NCCL_RUNS, phase) for phase in _PHASES}
        size_bytes = max((row["size_bytes"] for row in self.run.of(NCCL_RESULTS, "before")), default=0)
        named, hosts = {host for row in runs["before"] for host in row["hosts"] or ()}, self._hosts(runs["before"])
        if len(hosts) < 2 or not (before := self._bandwidths("before", size_bytes)):
            self.notes.lacks.append("no job on two nodes or more gave results with times just before the failure")
            return hosts
        share, may_end = 1.0, False
        if self.drill.kind != choice.SERVER:
            share, may_end = self.drill.share(hosts), self.drill.ends(hosts)
            every = self.site.design.nodes["device"].to_list()
            if share == 1 and self.drill.kind != choice.CONVERGED and self.drill.share(every) < 1:
                self.notes.lacks.append("the job ran on no node that uses the part")
        for phase, rule in (("during", "drill-job"), ("after", "drill-recovery")):
            own = {row["file"] for row in runs[phase] if set(row["hosts"] or named) == named}
            kept = {file: one for file, one in self._bandwidths(phase, size_bytes).items() if file in own}
            broken = [row for row in runs[phase] if row["file"] in own and self._broke(row, phase)]
            if phase == "during" and may_end:
                broken = [row for row in broken if "restart" in self.run.within(row)]
            if broken:
                words = f"the job {'failed' if broken[0]['failed'] else 'stood still'} {phase} the failure"
                self.notes.trouble(rule, words, broken[0]["file"])
            elif not kept:
                self.notes.lacks.append(
                    f"no job of the same nodes and size gave results {phase} the failure, by their times"
                )
            else:
                file = min(kept, key=kept.__getitem__)
                self._kept("job", phase, kept[file] / median(before.values()), share, file)
        return hosts

    def _second(self) -> list[str]:
        """It runs on throughout, and is measured at the times at which the first job was. Returns its nodes."""
        runs, ranks, results = (
            [row for row in self.run.rows[table] if SECOND_JOB_FILE in self.run.within(row)]
            for table in (NCCL_RUNS, NCCL_RANKS, NCCL_RESULTS)
        )
        hosts, timed = self._hosts(runs), _timed(results)
        if len(runs) != 1 or len(hosts) < 2 or not timed or timed[0][0] > self.run.times["fail"]:
            self.notes.lacks.append("no second job on two nodes or more gave results with times before the failure")
            return hosts
        first = {(row["host"], row["bus"]) for row in self.run.of(NCCL_RANKS, "before")}
        if not first.isdisjoint((row["host"], row["bus"]) for row in ranks):
            self.notes.lacks.append("the second job ran on GPUs of the first")
        file, rates = runs[0]["file"], dict[str, list[float]]()
        for phase in _PHASES:
            beside = [at_s for at_s, _ in self._in_time(self.run.of(NCCL_RESULTS, phase), phase)]
            rates[phase] = [
                rate for at_s, rate in timed if beside and beside[0] - SLACK_S <= at_s <= beside[-1] + SLACK_S
            ]
        still_s = self._longest_stop_s([at_s for at_s, _ in timed], whole=bool(runs[0]["sampled"]))
        if runs[0]["failed"]:
            self.notes.trouble("drill-job", "the second job failed", file)
        elif still_s > max(RETRY_WINDOW_S, choice.outage_s(self.site, self.drill)):
            self.notes.trouble("drill-job", f"the second job stood still for {number(still_s, 0)} s or more", file)
        elif missing := [phase for phase in _PHASES if not rates[phase]]:
            self.notes.lacks.append(f"the second job gave no results beside the first {missing[0]} the failure")
        else:
            for phase in ("during", "after"):
                left = median(rates[phase]) / median(rates["before"])
                self._kept("second job", phase, left, self.drill.share(hosts), file)
        return hosts

    def _longest_stop_s(self, times_s: list[float], whole: bool) -> float:
        """Between two results, or in `whole` output from the last one until the part was back."""
        edges = [*times_s, max(times_s[-1], self.run.times["up"])] if whole else times_s
        return max((later - at_s for at_s, later in pairwise(edges) if later > self.run.times["fail"]), default=0)


def _timed(results: list[Row]) -> list[tuple[float, float]]:
    """When each ended, and its bus bandwidth. The script runs its jobs in UTC."""
    rows = (row for row in results if row["ended"] and row["busbw_gbytes_per_s"])
    return sorted((row["ended"].replace(tzinfo=UTC).timestamp(), row["busbw_gbytes_per_s"]) for row in rows)
