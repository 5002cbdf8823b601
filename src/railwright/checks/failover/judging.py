"""Each drill that the evidence holds, and from those a verdict on each kind."""

from collections import defaultdict

import polars as pl

from railwright.checks.check import MEASUREMENTS
from railwright.checks.failover import choice
from railwright.checks.failover.notes import Notes
from railwright.checks.failover.review import FailoverReview
from railwright.checks.failover.runs import latest_runs
from railwright.checks.failover.scope import Scope
from railwright.checks.probes import without_addresses
from railwright.checks.results import VERDICTS, Fault, Result
from railwright.core.text import listed, quoted
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    if not (intent := site.intent):
        return without_addresses("failure drills", "Failure drills")
    reviews, faults, verdicts = defaultdict[str, list[Notes]](list), list[Fault](), []
    scope = Scope(site, intent)
    for run in latest_runs(site, evidence):
        if kind := choice.kind_of(intent, part := run.part):
            drill = choice.Drill(intent, kind, part, run.loaded and kind in choice.OF_THE_FABRIC)
            if scope.is_concerned_by(drill, run):
                reviews[drill.title].append(scope.noted(FailoverReview(site, drill, run).notes, run))
        else:
            message = f"The drill in {quoted(run.name)} is left out: {quoted(part)} is no part that drills are held of."
            fix = "Name a link, a leaf or a spine as the design does, a plane like plane:1, or a server's address."
            faults.append(Fault("drill-unknown-part", "warning", message, fix, subjects=(part,)))
    for kind in dict.fromkeys([*choice.kinds(intent), *reviews]):
        scope.note_if_too_few_racks(reviews[kind])
        statuses = {review.status for review in reviews[kind]}
        status = "fail" if "fail" in statuses else "pass" if "pass" in statuses else "unknown"
        verdicts.append(("failure drills", "drill", kind, None, status, None))
        faults += [fault for review in reviews[kind] for fault in review.faults]
        for review in reviews[kind] if status == "unknown" else ():
            message = f"The drill of {review.drill.words} shows too little: {listed(review.lacks)}."
            fix = "Run it again, and keep all of its files."
            faults.append(Fault("drill-unproven", "unknown", message, fix, subjects=(kind,), topic=review.drill.words))
    rows = [row for own in reviews.values() for review in own for row in review.measurements]
    tables = {"measurements": pl.DataFrame(rows, MEASUREMENTS)}
    return Result(faults, [pl.DataFrame(verdicts, VERDICTS, orient="row")], tables)
