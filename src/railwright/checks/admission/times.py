"""The rules on time: evidence is recent, and old output does not pose as the latest."""

from datetime import datetime, timedelta

import polars as pl

from railwright.checks.admission.exclusion import left_out
from railwright.checks.load_tests import hosts_of_runs
from railwright.checks.results import Fault
from railwright.core.text import count, listed, number
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import look_up

c = pl.col
_CLOCK_SLACK = timedelta(days=1)


def within_age(
    index: DesignIndex, evidence: Evidence, now: datetime, dated: bool
) -> tuple[Evidence, bool, list[Fault]]:
    """Leaves out what is out of date. If all of it is, it stays to show its faults, and the second result is True.

    Synthetic evidence has a fixed date, so its age counts from its own last reading. A folder without a time is as old
    as a dated one that is named before it.
    """
    max_age_days = float(index.criteria.evidence.max_age)
    synthetic = c("reading").is_in(
        [position for position, reading in enumerate(evidence.readings) if reading.synthetic]
    )
    last_synthetic = max(
        (reading.taken for reading in evidence.readings if reading.synthetic and reading.taken), default=now
    )
    today = pl.when(synthetic).then(last_synthetic).otherwise(now)
    files = evidence.files.with_columns(at_earliest=c("taken").fill_null(c("taken").min().over("reading")))
    reasons = (
        (
            "old-evidence",
            c("at_earliest").forward_fill() < today - timedelta(days=max_age_days),
            f"is more than {number(max_age_days)} days old",
            "Collect and test again, or agree on a longer `criteria.evidence.max_age`.",
        ),
        (
            "future-evidence",
            c("taken") > today + _CLOCK_SLACK,
            "is dated in the future",
            "Set the clock that dated it, and test again.",
        ),
        (
            "undated-evidence",
            c("at_earliest").is_null() & ~synthetic & dated,
            "has no time",
            "Give it a reading.yaml with `taken:`.",
        ),
    )
    faults, numbers = [], []
    for rule, applies, words, fix in reasons:
        if (unfit := files.filter(applies)).height:
            names = listed((evidence.readings[position].name for position in unfit["reading"].unique().sort()), most=4)
            message = f"Evidence in {names} {words}, so nothing passes on it: {count(unfit.height, 'file')}."
            faults.append(Fault(rule, "warning", message, fix, topic="readings"))
            numbers.append(unfit["number"])
    if not numbers:
        return evidence, False, []
    recent = evidence.without_files(pl.concat(numbers))
    return (recent, False, faults) if recent.files.height else (evidence, True, faults)


def in_order(index: DesignIndex, evidence: Evidence) -> tuple[Evidence, list[Fault]]:
    """Leaves out the folder of a device or a run that, by its own time, is older than one in an earlier reading."""
    if len(evidence.readings) < 2:
        return evidence, []
    reading_times = {position: reading.taken for position, reading in enumerate(evidence.readings)}
    of_reading = c("reading").replace_strict(reading_times, return_dtype=evidence.files.schema["taken"])
    if evidence.files.select(c("taken").eq_missing(of_reading).all()).item():
        return evidence, []  # No folder has a time of its own, and the readings are in order.
    files = evidence.outside_drills().files.select("number", "file", "reading", "taken", "device", "run", "formats")
    files = index.with_design_names(files).drop_nulls("taken")
    folder = ["reading", "taken", "device", "run", "kind"]
    files = files.with_columns(kind=c("formats").list.first())
    folders = look_up(files.select(folder).unique(), hosts_of_runs(index, evidence), ["reading", "run"])
    # Runs compete if they are the same test on the same node, whatever their folders are called.
    folders = folders.with_columns(about=pl.coalesce("device", "host", "run"))
    keys = ["about", "kind"]
    newest = folders.group_by(*keys, "reading").agg(c("taken").max()).sort("reading")
    before = newest.select(*keys, "reading", before=c("taken").cum_max().shift().over(keys))
    moved_here = (c("taken") < c("before")) | ((c("taken") == c("before")) & (c("taken") < of_reading))
    older = folders.join(before, [*keys, "reading"]).filter(moved_here)
    older = files.join(older, folder, "semi", nulls_equal=True, maintain_order="left")
    fix = "Put it back in the reading of its time, or correct its reading.yaml, and read it again for this one."
    faults = left_out("older-output", older["file"], "as no newer than the same output in an earlier reading", fix)
    return evidence.without_files(older["number"]), faults
