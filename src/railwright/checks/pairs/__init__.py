"""perftest between GPUs: every node link in both directions, across leaves and across rails."""

from collections.abc import Iterator

import polars as pl

from railwright.checks.check import MEASUREMENTS, Check
from railwright.checks.job_zones import kept_apart
from railwright.checks.localizer import in_batch
from railwright.checks.pairs import gaps, limits
from railwright.checks.pairs.blame import ENDS, Blame, Path, Row, blame
from railwright.checks.pairs.expected import predictor
from railwright.checks.pairs.faults import Wording
from railwright.checks.pairs.ports import needs_data_direct, with_ends
from railwright.checks.pairs.results import TABLES, Results, results
from railwright.checks.pairs.rounds import all_pairs, rounds
from railwright.checks.pairs.script import SETTINGS, stages
from railwright.checks.results import Result
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import look_up

c = pl.col
BANDWIDTH, LATENCY, LEAVES, RAILS = "GPU bandwidth", "GPU latency", "paths between leaves", "paths between rails"


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    found, criteria = results(site, evidence), site.criteria.fabric
    ports = found.ports
    planned_rounds = rounds(site, in_batch(site, ports))
    planned = all_pairs(planned_rounds, ports)
    model = predictor(site, ports) if found.tests.height else None
    bandwidths = limits.bandwidths(found.tests, ports, model, criteria)
    fast = blame(limits.without_doubtful(bandwidths, planned_rounds, model, criteria), ports, directed=True)
    # Where no packet finds a path, there is no latency to blame on the ports.
    cut = {(test["source"], test["target"]) for path in fast.paths for test in path.tests if not test["measured"]}
    timed = limits.latencies(found.tests, ports, site)
    cut_off = pl.Series([pair in cut for pair in timed.select(ENDS).rows()], dtype=pl.Boolean)
    quick = blame(timed.filter(c("measured").is_not_null() | ~cut_off), ports, directed=False)

    # A pair that its uplinks or its partner hold back shows nothing of the port's own speed.
    floor = float(criteria.of_expected) / 100
    sends, receives = (
        fast.tests.filter("good", (c("measured") >= c(f"{end}_alone_gbps") * floor).fill_null(c("tiers") == 0))[end]
        for end in ENDS
    )
    at_speed = _vouched(found, sends.filter(sends.is_in(receives.implode())), "bandwidth")
    answering = _vouched(found, pl.concat(quick.tests.filter("good")[end] for end in ENDS), "latency")
    refused = gaps.refused_ports(found)
    faults = [*Wording(site, ports, fast, "bandwidth", at_speed).faults()]
    # A link that passes nothing answers nothing either.
    named = set(ports["link"].gather(_ill(fast)))
    faults += [one for one in Wording(site, ports, quick, "latency", answering).faults() if not named >= {*one.links}]
    faults += [*gaps.no_gpudirect(refused, ports, needs_data_direct(site)), *gaps.left_out(found)]
    faults += gaps.lonely(in_batch(site, ports), planned, at_speed)
    faults += kept_apart(site, "pairs-kept-apart", "Uplinks that join only different groups carry no test.")
    verdicts = [
        _of_links(BANDWIDTH, ports, at_speed, [*_ill(fast), *refused["near"]]),
        _of_links(LATENCY, ports, answering, _ill(quick)),
        *_of_paths(ports, planned, fast, quick),
    ]
    faults += [*gaps.unknown(in_batch(site, pl.concat(verdicts, how="diagonal")), faults)]
    return Result(faults, verdicts, {"measurements": _measurements(ports, fast.tests, quick.tests)})


def _vouched(found: Results, good: pl.Series, measures: str) -> pl.Series:
    """Only a port's own output shows where its buffers were, and a result does not outlast a later try without one."""
    done = found.printed.filter(measures=measures).group_by("near").agg(c("reading").max())
    broken = found.left_out.filter(c("measures").fill_null(measures) == measures, why="unfinished")
    done = look_up(done, broken.group_by("near").agg(broken=c("reading").max()), "near")
    return good.filter(good.is_in(done.filter(c("reading") >= c("broken").fill_null(0))["near"].implode()))


def _check_of(path: Path, test: Row) -> str | None:
    """None where there is nothing but the two links and their leaf."""
    if path.kind == "rails":
        return RAILS
    return LEAVES if test["tiers"] else RAILS if test["crosses_rails"] else None


def _on_paths(found: Blame, check: str | None) -> list[int]:
    blamed = ((path, port, tests) for path in found.paths for port, tests in path.ports.items())
    return [port for path, port, tests in blamed if any(_check_of(path, test) == check for test in tests)]


def _ill(found: Blame) -> list[int]:
    return [*found.ports, *(port for group in found.doubts for port in group), *_on_paths(found, None)]


def _status(failed: pl.Expr, passed: pl.Expr) -> pl.Expr:
    return pl.when(failed).then(pl.lit("fail")).when(passed).then(pl.lit("pass")).otherwise(pl.lit("unknown"))


def _of_links(check: str, ports: pl.DataFrame, good: pl.Series, ill: list[int]) -> pl.DataFrame:
    status = _status(c("at").is_in(ill), c("at").is_in(good.implode()))
    return ports.select(check=pl.lit(check), unit=pl.lit("link"), item="link", device="device", status=status)


def _of_paths(ports: pl.DataFrame, planned: pl.DataFrame, fast: Blame, quick: Blame) -> Iterator[pl.DataFrame]:
    """Each leaf to and from another, and each rail of each rack to and from another rail."""
    of_rack = pl.format("{} plane {} rail {}", pl.coalesce("rack", "device"), "plane", "rail")
    for check, unit, item, device, crosses in (
        (LEAVES, "leaf", c("leaf"), "leaf", "tiers"),
        (RAILS, "rail", of_rack, "device", "crosses_rails"),
    ):
        crossing = c(crosses).cast(pl.Boolean)
        good = fast.tests.filter("good", crossing)
        sends, receives = (c("at").is_in(good[end].implode()).any() for end in ENDS)
        failed = c("at").is_in([*_on_paths(fast, check), *_on_paths(quick, check)]).any()
        wanted = c("at").is_in(planned.filter(crossing)["source"].implode()).any()
        rows = ports.group_by(item.alias("item"), maintain_order=True).agg(
            device=c(device).first(), status=_status(failed, sends & receives), wanted=wanted | failed
        )
        yield rows.filter("wanted").select("item", "device", "status", check=pl.lit(check), unit=pl.lit(unit))


def _measurements(ports: pl.DataFrame, *tests: pl.DataFrame) -> pl.DataFrame:
    rows = with_ends(pl.concat(tests, how="diagonal_relaxed"), ports, "link", "device")
    bandwidth = c("measures") == "bandwidth"
    path = c("tiers").replace_strict(
        {0: "within a leaf", 1: "across spines", 2: "across cores"}, return_dtype=pl.String
    )
    conditions = (
        path,
        pl.when("crosses_rails").then(pl.lit("across rails")),
        pl.when("both").then(pl.lit("both ways")),
    )
    rows = rows.select(
        "size_bytes",
        "measured",
        "run",
        c("expected", "peers").round(2),
        test=pl.format("ib_{}_{}", "operation", pl.when(bandwidth).then(pl.lit("bw")).otherwise(pl.lit("lat"))),
        placement=pl.format("{} to {}", "source_link", "target_link"),
        conditions=pl.concat_str(
            *conditions, pl.when(bandwidth).then(pl.format("{} QP", "queue_pairs")), separator=", ", ignore_nulls=True
        ),
        metric="measures",
        unit=pl.when(bandwidth).then(pl.lit("Gb/s")).otherwise(pl.lit("us")),
        higher_is_better=bandwidth,
        status=_status(~c("good"), c("good")),
        device="source_device",
    )
    return rows.select(MEASUREMENTS.names()).cast(MEASUREMENTS)


CHECK = Check("pairs", "scale-out", TABLES, judge, stages, SETTINGS, order=1)
