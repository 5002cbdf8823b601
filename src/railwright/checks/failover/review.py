"""One drill: was the part down, how long did traffic stop, and did all come back?"""

import re
from collections import defaultdict

import polars as pl

from railwright.checks.failover import choice, servers
from railwright.checks.failover.choice import SLACK_S, Drill
from railwright.checks.failover.jobs import Jobs
from railwright.checks.failover.notes import Notes
from railwright.checks.failover.runs import Run
from railwright.core.text import count, number
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.probes.drill import EVENTS
from railwright.intent.switch import HOLD_S
from railwright.model.observations.cabling import INFINIBAND, PORTS
from railwright.model.observations.format import Row
from railwright.model.observations.probes import PING_GAPS, PINGS

_SLOWEST_PING_S = 1.1


class FailoverReview:
    def __init__(self, site: DesignIndex, drill: Drill, run: Run) -> None:
        self.site, self.drill, self.run, self.criteria = site, drill, run, site.criteria.probes
        self.notes = Notes(drill, run.name)
        self._has_peers = len(choice.job_nodes(drill.intent, site.design.nodes["device"])) > 1
        times = [run.times.get(event, -1) for event in EVENTS]
        if min(times) < 0 or times != sorted(times):
            self.notes.lacks.append(f"its log needs the steps {', '.join(EVENTS)}, in that order")
        elif run.times["restore"] - run.times["down"] < choice.least_down_s(site, drill):
            self.notes.lacks.append("the part was back before the longest outage that is allowed had passed")
        elif not (servers.stopped(run, drill.part) if drill.kind == choice.SERVER else self._down()):
            self.notes.lacks.append("nothing shows that the part worked before and was then down")
        else:
            if drill.kind == choice.SERVER:
                servers.review_servers(run, self.notes)
            else:
                self._pings()
            if drill.kind != choice.MANAGEMENT and self._has_peers:
                Jobs(site, run, self.notes).review()

    def _ports(self, phase: str) -> list[tuple[bool, str]]:
        """Whether each port of the part's links is up, where that was read. The file's name holds the device's."""
        links, found = self.drill.links, []
        ends = {one for end in "ab" for one in links.select(f"{end}_device", f"{end}_port").rows()}
        by_file = defaultdict[str, list[Row]](list)
        for row in self.run.of(PORTS, phase):
            by_file[self.run.within(row)].append(row)
        for rows in by_file.values():
            if device := self.run.device_of(self.site, rows[0]):
                names = pl.Series([row["port"] for row in rows], dtype=pl.String)
                ports = self.site.ports_named(pl.Series([device] * len(rows)), names)
                ours = (row for row, port in zip(rows, ports, strict=True) if (device, port) in ends)
                found += [(row["up"], row["file"]) for row in ours if row["up"] is not None]
        return found

    def _fabric(self, phase: str) -> dict[tuple[str, int], str]:
        """InfiniBand ports that are up, with their devices' descriptions."""
        rows = (row for row in self.run.of(INFINIBAND, phase) if row["up"] and not row["internal"])
        return {(row["guid"], row["port_number"]): row["description"] or "" for row in rows}

    def _gone(self, phase: str) -> list[str]:
        now = self._fabric(phase)
        return [words for port, words in self._fabric("before").items() if now and port not in now]

    def _left_the_fabric(self) -> bool:
        """As many ports as the part's links have, and none on a device that is known to be another."""
        links, gone = self.drill.links, self._gone("during")
        named = {self.site.device_named(re.split(r"[: ]", words.rpartition(";")[2])[0]) for words in gone}
        return len(gone) == 2 * links.height and named <= {None, *links["a_device"], *links["b_device"]}

    def _silence(self, ping: Row) -> tuple[float, float] | None:
        """The longest during the drill. One that lasts to the end of the ping has no end."""
        gaps = [
            (gap["from_at_s"], gap["to_at_s"])
            for gap in self.run.rows[PING_GAPS]
            if (gap["file"], gap["test"]) == (ping["file"], ping["test"])
        ]
        if ping["ended_at_s"] - ping["last_reply_at_s"] > SLACK_S:
            gaps.append((ping["last_reply_at_s"], float("inf")))
        since = self.run.times["fail"] - SLACK_S
        return max((gap for gap in gaps if gap[1] > since), key=lambda gap: gap[1] - gap[0], default=None)

    def _watching(self) -> list[Row]:
        """Pings that were answered before the failure, and ran until the part was back."""
        times = self.run.times
        return [
            row
            for row in self.run.rows[PINGS]
            if row["interval_s"]
            and row["interval_s"] <= _SLOWEST_PING_S
            and row["first_reply_at_s"] < times["fail"] < row["last_reply_at_s"] + SLACK_S
            and row["ended_at_s"] > times["up"]
        ]

    def _is_cut(self, ping: Row) -> bool:
        return not self.drill.cut.isdisjoint((ping["source"], ping["target"]))

    def _down(self) -> bool:
        during, times = self._ports("during"), self.run.times
        if any(up for up, _ in during):
            return False
        if during and any(up for up, _ in self._ports("before")):
            return True
        if self._left_the_fabric():
            return True
        gaps = [self._silence(ping) for ping in self._watching() if self._is_cut(ping)]
        return bool(gaps) and all(
            gap and gap[0] < times["down"] + SLACK_S and gap[1] > times["restore"] - SLACK_S for gap in gaps
        )

    def _pings(self) -> None:
        managed, outage_s = choice.by_subnet_manager(self.site, self.drill), choice.outage_s(self.site, self.drill)
        limits = {"drill-outage": outage_s, "drill-bystander": float(self.criteria.bystander_outage)}
        limits["drill-recovery"] = float(self.criteria.recovery_time)
        found, back = defaultdict[str, list[float]](list), self.run.times["up"]
        for ping in self._watching():
            start, end = self._silence(ping) or (0.0, 0.0)
            path = f"{ping['source'] or 'the operator'} to {ping['target']}"
            if self._is_cut(ping):
                rule, seconds = "drill-recovery", max(min(end, ping["ended_at_s"]) - back, 0)
                words = f"traffic from {path} stayed away for {number(seconds, 1)} s once the part was back"
            else:
                rule = "drill-outage" if self.drill.crosses(ping["source"], ping["target"]) else "drill-bystander"
                seconds = max(min(end, ping["ended_at_s"]) - start - ping["interval_s"], 0)
                words = f"traffic from {path} stopped for {number(seconds, 1)} s"
            found[rule].append(seconds)
            if seconds > limits[rule]:
                self.notes.trouble(rule, f"{words}, and the limit is {number(limits[rule], 1)} s", ping["file"])
            elif end == float("inf"):
                self.notes.lacks.append(f"the ping from {path} ends before traffic is back")
        for rule, metric, expected in (
            ("drill-outage", "outage", None if managed else float(HOLD_S)),
            ("drill-bystander", "outage of bystanders", 0.0),
            ("drill-recovery", "time to recover", None),
        ):
            if found[rule]:
                self.notes.measured(metric, "s", max(found[rule]), expected, max(found[rule]) <= limits[rule])
        started = (re.search(r"ping-\d+-of-(\d{1,4})", self.run.within(row)) for row in self.run.rows[PINGS])
        if (lost := max((int(one[1]) for one in started if one), default=0) - len(self._watching())) > 0:
            self.notes.lacks.append(
                f"{count(lost, 'ping')} had no answer before the failure, or did not run to the end"
            )
        elif not found["drill-outage"] and not found["drill-recovery"]:
            self.notes.lacks.append("no ping with -D watched traffic that uses the part, from start to end")
        elif not found["drill-bystander"] and self._has_peers:
            self.notes.lacks.append("no ping with -D watched other traffic, from start to end")
        after, gone = self._ports("after"), len(self._gone("after"))
        if down := [file for up, file in after if not up]:
            self.notes.trouble("drill-recovery", f"{count(len(down), 'port')} stayed down", down[0])
        elif gone:
            self.notes.trouble("drill-recovery", f"{count(gone, 'port')} stayed down", self.run.name)
        elif not (after or self._fabric("after") or found["drill-recovery"]):
            self.notes.lacks.append("nothing shows that the part came back")
