"""When the load tests ran, and on which nodes."""

from datetime import timedelta

import polars as pl

from railwright.evidence import formats_of
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import look_up
from railwright.model.observations.performance import HOST_LIST

__all__ = ["HOST_LIST", "LOAD_FORMATS", "hosts_of_runs", "load_tests"]

c = pl.col
LOAD_FORMATS = ("nccl-tests", "nccl-tests-json", "perftest", "fio-json")


def hosts_of_runs(site: DesignIndex, evidence: Evidence) -> pl.DataFrame:
    """A row for each `reading`, `run` and `host` of the design on that run's host list."""
    listed = evidence.table(HOST_LIST).drop_nulls("run")
    return listed.select("reading", "run", host=site.devices_named(listed["host"])).drop_nulls("host").unique()


def load_tests(site: DesignIndex, evidence: Evidence) -> pl.DataFrame:
    """The tests of each reading as one load: the `load_start` and `load_end` for each `host` that took part.

    A row without a host stands for the switches, which every load concerns. Tests that lie among a reading's counters
    and have no time of their own may have run at any time since the reading before.
    """

    def has_format(names: list[str] | tuple[str, ...]) -> pl.Expr:
        return c("formats").list.eval(pl.element().is_in(names)).list.any()

    tests = evidence.files.filter(has_format(LOAD_FORMATS)).select("reading", "taken", "device", "run").unique()
    tests = site.own(tests).drop_nulls("taken")
    counted = [one.name for subject in ("links", "nvlink") for one in formats_of(subject)]
    with_counters = set(evidence.files.filter(has_format(counted))["reading"]) if tests.height else set()
    spans, earlier = [], None
    for place, reading in enumerate(evidence.readings):
        times = tests.filter(reading=place)
        timed_runs = times.filter(c("run").is_not_null(), c("taken").ne_missing(reading.taken))["taken"]
        if times.height and place in with_counters and timed_runs.is_empty() and reading.taken:
            min_window = timedelta(minutes=float(site.criteria.evidence.min_window))
            spans.append((place, earlier or reading.taken - min_window, reading.taken))
        elif times.height:
            own = timed_runs if place in with_counters and timed_runs.len() else times["taken"]
            spans.append((place, min(own), max(own)))
        earlier = reading.taken if place in with_counters else earlier
    time = pl.Datetime("us", "UTC")
    loads = pl.DataFrame(spans, {"reading": pl.Int64, "load_start": time, "load_end": time}, orient="row")

    hosts = look_up(tests, hosts_of_runs(site, evidence), ["reading", "run"])
    hosts = hosts.select("reading", host=pl.coalesce("device", "host")).unique()
    # A run without a host list may have used any node.
    anywhere = (
        hosts.filter(c("host").is_null()).select("reading").join(site.design.nodes.select(host="device"), how="cross")
    )
    everyone = pl.concat([hosts, anywhere, loads.select("reading", host=pl.lit(None, pl.String))]).unique()
    return everyone.join(loads, "reading").drop("reading")
