"""The drill of a DNS and time server: did it stop, did the others serve meanwhile, and did it come back?"""

from railwright.checks.failover.notes import Notes
from railwright.checks.failover.runs import Run
from railwright.model.observations.probes import DNS_ANSWERS, TIME_SOURCES

_ANSWERS = ("NOERROR", "NXDOMAIN")


def stopped(run: Run, server: str) -> bool:
    return _heard(run, "before", server) == [True, True] and _heard(run, "during", server) == [False, False]


def review_servers(run: Run, notes: Notes) -> None:
    part = notes.drill.part
    others = [one.address for one in notes.drill.intent.servers.inband if one.address != part]
    asked = run.of(DNS_ANSWERS, "during")
    for row in asked:
        if row["server"] != part and row["status"] not in _ANSWERS:
            words = f"{row['server'] or 'the resolver'} gave no names ({row['status']})"
            notes.trouble("drill-service", words, row["file"])
    by_resolver = [row for row in asked if "resolver" in run.within(row)]
    if not by_resolver:
        notes.lacks.append("the node's own resolver was not tried")
    elif all(row["server"] == part for row in by_resolver):
        notes.trouble("drill-service", "the node's resolver asked no other server", by_resolver[0]["file"])
    for row in run.of(DNS_ANSWERS, "after"):
        if row["server"] == part and row["status"] not in (*_ANSWERS, "silent"):
            notes.trouble("drill-recovery", f"{part} gave no names ({row['status']}) after the failure", row["file"])
    for phase, servers, rule in (("during", others, "drill-service"), ("after", [part], "drill-recovery")):
        for server in servers:
            names, time = _heard(run, phase, server)
            if time is False or (names is False and phase == "after"):
                words = f"{server} gave no {'time' if time is False else 'names'} {phase} the failure"
                notes.trouble(rule, words, run.name)
            elif None in (names, time):
                notes.lacks.append(f"{server} was not asked for names and time {phase} the failure")


def _heard(run: Run, phase: str, server: str) -> list[bool | None]:
    """For DNS and for time. None where it was not asked."""
    names = [row["status"] != "silent" for row in run.of(DNS_ANSWERS, phase) if row["server"] == server]
    times = [row["state"] == "good" for row in run.of(TIME_SOURCES, phase) if row["server"] == server]
    return [own[-1] if own else None for own in (names, times)]
