"""The failover test of a DNS and time server: whether it stopped, the others served meanwhile, and it came back."""

from railwright.checks.failover.notes import Notes
from railwright.checks.failover.runs import Run
from railwright.model.observations.probes import DNS_ANSWERS, TIME_SOURCES

_ANSWERS = ("NOERROR", "NXDOMAIN")


def stopped(run: Run, server: str) -> bool:
    return _answered(run, "before", server) == [True, True] and _answered(run, "during", server) == [False, False]


def review_servers(run: Run, notes: Notes) -> None:
    part = notes.drill.part
    others = [server.address for server in notes.drill.intent.servers.inband if server.address != part]
    asked = run.of(DNS_ANSWERS, "during")
    for row in asked:
        if row["server"] != part and row["status"] not in _ANSWERS:
            words = f"{row['server'] or 'the resolver'} gave no names ({row['status']})"
            notes.fail("drill-service", words, row["file"])
    by_resolver = [row for row in asked if "resolver" in run.within(row)]
    if not by_resolver:
        notes.missing.append("the node's own resolver was not tried")
    elif all(row["server"] == part for row in by_resolver):
        notes.fail("drill-service", "the node's resolver asked no other server", by_resolver[0]["file"])
    for row in run.of(DNS_ANSWERS, "after"):
        if row["server"] == part and row["status"] not in (*_ANSWERS, "silent"):
            notes.fail("drill-recovery", f"{part} gave no names ({row['status']}) after the failure", row["file"])
    for phase, servers, rule in (("during", others, "drill-service"), ("after", [part], "drill-recovery")):
        for server in servers:
            names, time = _answered(run, phase, server)
            if time is False or (names is False and phase == "after"):
                words = f"{server} gave no {'time' if time is False else 'names'} {phase} the failure"
                notes.fail(rule, words, run.name)
            elif None in (names, time):
                notes.missing.append(f"{server} was not asked for names and time {phase} the failure")


def _answered(run: Run, phase: str, server: str) -> list[bool | None]:
    """Whether the server answered for DNS, and for time. None where it was not asked."""
    names = [row["status"] != "silent" for row in run.of(DNS_ANSWERS, phase) if row["server"] == server]
    times = [row["state"] == "good" for row in run.of(TIME_SOURCES, phase) if row["server"] == server]
    return [answers[-1] if answers else None for answers in (names, times)]
