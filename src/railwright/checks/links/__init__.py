"""Up is not healthy: bit errors, codewords, flaps, light and congestion, for every link."""

from collections.abc import Callable, Iterator

import polars as pl

from railwright.checks.check import Check
from railwright.checks.counter_windows import short_window
from railwright.checks.links import parts, retries
from railwright.checks.links.failover_flaps import links_taken_down
from railwright.checks.links.figures import Figures
from railwright.checks.links.symptoms import CODEWORDS, CONGESTION, FLAPS, LIGHT, SIGNAL, Examination
from railwright.checks.links.windows import AT, Windows
from railwright.checks.results import Fault, Result
from railwright.core.text import count, listed, quoted
from railwright.evidence import links as formats
from railwright.evidence.design_index import DesignIndex, latest
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import SWITCH_ROLES, look_up
from railwright.model.observations import links as t
from railwright.model.observations.command import FABRICS
from railwright.model.observations.probes import DRILL_EVENTS
from railwright.nos import systems_where
from railwright.nos.system import NetworkOS

c = pl.col
TABLES = (t.COUNTERS, t.LANES, t.BINS, t.LIGHT, t.MODULES, t.PRIORITIES, t.RETRIES, *t.IN_BAND.values())
_LEAST_FEC_GBPS = 25
_FLAPS_OF_A_REPAIR = 3
FAST = c("fabric").is_in(FABRICS).fill_null(True) & (c("speed_gbps") >= _LEAST_FEC_GBPS).fill_null(True)
"""The links that have bit errors to tell. A wire map may not say the fabric or the speed, which excuses none."""
BOTH_WAYS, _SHORT = "both directions", "window too short"
_READ_OTHERWISE = (
    "Run mlxlink for those ports, into each port's folder. Where it does not run, read their FEC "
    "counters by other means, and attest or waive this."
)
_FIXES = {
    "discards": "Check that PFC is on for RoCE's priority at both ends, and that the buffers are the planned ones.",
    "pause-unheard": "Turn PFC on for RoCE's priority at the far end.",
    "priority-differs": "Give both ends the planned DSCP map and trust mode. `verify hosts` checks the hosts.",
    "unmarked": "If that traffic was RDMA, set the host's traffic class. `verify hosts` checks it.",
    "pause-storm": "The host stopped taking packets. Check its PCIe link and its driver.",
    "paused": "Look for a slow receiver, and check that ECN marks before PFC pauses.",
    "many-pauses": "The switch does not time its pauses. Look for a slow receiver, and check that ECN marks first.",
    "port-discards": "See in the port's queues if they were RoCE's. If so, check PFC and the buffers at both ends.",
    "ecn": "Look for many senders to one receiver, or for lost uplinks.",
}


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    qos, windows = site.design.spec.qos, Windows(site, evidence.outside_drills())
    figures, unplaced = Figures(windows, qos.priority), windows.unplaced
    del windows  # The figures hold their own copy of every lane and bin.
    examined = Examination(figures, site.criteria.links, site.infiniband, qos.mode != "lossy")
    ends = _ends(site, figures)
    places = ends.select("end", "link", "device", "port")
    taken_down = links_taken_down(site, evidence, look_up(figures.ports.select(*AT, "taken"), places, "end"))
    symptoms = _excused(look_up(examined.symptoms, places, "end"), taken_down)
    # A warning does not speak for the lanes or the counters that were not read.
    failed = symptoms.select(*AT, "check", enough=c("severity") == "error", short=False)
    looks = pl.concat([examined.looked, failed]).group_by(*AT, "check").agg(c("enough", "short").any())
    looks = latest(looks.join(figures.ports.filter("current"), AT, "semi"), "end", "check")
    # Old errors leave the codewords in doubt, however clean the histogram.
    looks = look_up(look_up(looks, examined.old_counts, ["end", "check"]), places, "end")
    now = _standing(symptoms, looks)
    verdicts = _verdicts(ends, looks, now, site.infiniband)
    halves = _halves(ends, looks, _codewords_read(ends, figures, examined), verdicts, site.infiniband)
    faults = [
        *_physical(site, ends, figures, looks, now.filter(c("check") != CONGESTION)),
        *_congested(now.filter(check=CONGESTION)),
        *_recovered(symptoms, now, verdicts, figures.ports, places),
        *_gaps(site, halves, verdicts, unplaced),
        *retries.faults(figures.ports, places),
    ]
    return Result(faults, [verdicts, _both_ways(halves)], _tables(figures, places, symptoms))


def _runs(condition: Callable[[NetworkOS], object]) -> pl.Expr:
    """Whether a device's network OS meets the condition."""
    return c("os").is_in(systems_where(condition)).fill_null(False)


def _tells_no_ber() -> pl.Expr:
    return _runs(lambda system: not system.ber_source)


def _has_ber_from_transceiver() -> pl.Expr:
    return _runs(lambda system: system.ber_source == "transceiver")


def _ends(site: DesignIndex, figures: Figures) -> pl.DataFrame:
    design = site.design
    media = look_up(design.paths, design.cables.select("cable", "medium").unique("cable"), "cable")
    media = media.group_by("link").agg(c("medium").first(), crossed=c("to_device").drop_nulls())
    last = figures.ports.group_by("end").agg(
        c("copper", "fec").drop_nulls().last(),
        c("replaced").any(),
        without_ber=c("module_file").is_not_null().any() & c("ber").is_null().all(),
    )
    partly = latest(figures.lanes.select(*AT, "some_lanes").unique(), "end").drop("reading")
    ends = look_up(look_up(look_up(figures.ends, media, "link"), last, "end"), partly, "end")
    asked = c("role").is_in(["node", "support"]) | _runs(lambda system: system.ber_source)
    # A wire map may name a switch's system in its own way, or not at all. As much is expected of it.
    asked |= ~_tells_no_ber() & c("role").is_in(SWITCH_ROLES)
    # A switch that cannot be asked still has errors. Others' equipment is theirs to read.
    due = (asked | _tells_no_ber()) & FAST
    # Some systems have a BER only from a transceiver that measures it. Reading it again would not help.
    asked &= ~(_has_ber_from_transceiver() & (c("without_ber") | c("some_lanes"))).fill_null(False)
    return ends.with_columns(
        c("replaced", "some_lanes").fill_null(False),
        due=due.fill_null(False),
        tells=(asked & FAST).fill_null(False),
        coded=(~(c("fec") == "off").any()).over("link"),
        optical=(c("medium").is_in(["mmf", "smf"]).any() & ~c("copper").any()).over("link"),
    )


def _excused(symptoms: pl.DataFrame, taken_down: pl.DataFrame) -> pl.DataFrame:
    """A repair unplugs the link, and so does a failover test. The few flaps that follow either are theirs."""
    failed = symptoms.filter(c("check") != CONGESTION, c("symptom") != "flaps", severity="error")
    repairs = failed.select("link", c("reading") + 1, repairs=1).unique()
    rows = look_up(look_up(symptoms, repairs, ["link", "reading"]), taken_down, ["link", "reading"])
    excused = (c("symptom") == "flaps") & (
        c("value") <= _FLAPS_OF_A_REPAIR * pl.sum_horizontal("repairs", "failover_tests")
    )
    severity = pl.when(excused).then(pl.lit("info")).otherwise("severity")
    return rows.with_columns(severity=severity).drop("repairs", "failover_tests")


def _standing(symptoms: pl.DataFrame, looks: pl.DataFrame) -> pl.DataFrame:
    """The symptoms of the latest reading, and the failures before it that no long enough window has cleared."""
    rows = look_up(symptoms, looks.select(*AT, "check", in_latest=True), [*AT, "check"])
    rows = rows.filter(c("severity") != "info", c("in_latest") | (c("counted") & (c("severity") == "error")))
    rows = rows.sort("end", c("in_latest").is_null(), -c("reading"), maintain_order=True)
    rows = rows.filter(c("reading") == c("reading").first().over("end", "check", "symptom", "severity"))
    words = c("words").str.replace("since the reading before", "between two earlier readings")
    not_cleared = pl.format("{}, and no long enough window has cleared that", words)
    return rows.with_columns(words=pl.when("in_latest").then("words").otherwise(not_cleared)).drop("in_latest")


def _counts_roce(infiniband: bool) -> pl.Expr:
    """The ends that must show their RoCE discards. Elsewhere congestion is judged where it was read."""
    return ((c("fabric") == "compute") & ~_tells_no_ber()).fill_null(False) & (not infiniband)


def _verdicts(ends: pl.DataFrame, looks: pl.DataFrame, now: pl.DataFrame, infiniband: bool) -> pl.DataFrame:
    links = ends.group_by("link", maintain_order=True).agg(
        c("device", "coded", "optical").first(),
        c("tells", "due", "some_lanes").any(),
        roce=_counts_roce(infiniband).any(),
    )
    read = looks.group_by("link", "check").agg(c("doubt", "short").any(), ends=c("enough").sum())
    wrong = now.group_by("link", "check").agg(
        failed=(c("severity") == "error").any(), down=(c("symptom") == "down").any()
    )
    down = wrong.filter("down")["link"].implode()
    frames = []
    for check, expected in (
        (SIGNAL, c("coded")),
        (CODEWORDS, c("coded")),
        (FLAPS, True),
        (LIGHT, c("optical")),
        (CONGESTION, c("roce")),
    ):
        rows = look_up(
            look_up(links.with_columns(check=pl.lit(check)), read, ["link", "check"]), wrong, ["link", "check"]
        )
        blind = (c("ends").fill_null(0) == 0) | c("doubt")
        status = pl.when("failed").then(pl.lit("fail")).when(blind).then(pl.lit("unknown")).otherwise(pl.lit("pass"))
        state = (
            pl.when(c("link").is_in(down) & (c("down") | blind))
            .then(pl.lit("down"))
            .when(blind & c("some_lanes") & (check == SIGNAL))
            .then(pl.when("tells").then(pl.lit("some lanes")).otherwise(pl.lit("cannot be asked")))
            .when(blind & c("short") & ~c("failed").fill_null(False))
            .then(pl.lit(_SHORT))
            .when(blind & c("ends").is_not_null() & ~c("failed").fill_null(False))
            .then(pl.lit("no limits" if check == LIGHT else "needs another reading"))
            .when(blind & ~c("tells"))
            .then(pl.lit("cannot be asked"))
            .when(c("ends") == 1)
            .then(pl.lit("one end"))
            .when(c("ends") == 2)
            .then(pl.lit("both ends"))
        )
        rows = rows.filter((c("due") & expected) | (c("ends") > 0))
        frames.append(
            rows.select("check", unit=pl.lit("link"), item="link", device="device", status=status, state=state)
        )
    return pl.concat(frames)


def _codewords_read(ends: pl.DataFrame, figures: Figures, examined: Examination) -> pl.DataFrame:
    """The ends and readings with a count of uncorrected codewords, since a burst of errors may pass a histogram by.

    Where ports of the same kind give a histogram, an end needs a whole one too.
    """
    kind = ("role", "os", "speed_gbps")
    has_one = c("end").is_in(figures.tails["end"].implode())
    expected = ends.filter((has_one.mean().over(kind) >= 0.5) | has_one)["end"].implode()
    counted = examined.errors_counted
    return pl.concat([counted.filter(~c("end").is_in(expected)), counted.join(examined.whole_histograms, AT, "semi")])


def _halves(
    ends: pl.DataFrame, looks: pl.DataFrame, codewords_read: pl.DataFrame, verdicts: pl.DataFrame, infiniband: bool
) -> pl.DataFrame:
    """Errors and light show only where they arrive, so each end must be `read` for each such check that passes."""
    signal = verdicts.filter(c("status") != "fail", check=SIGNAL).select(link="item", home="device")
    rows = ends.filter("due").select(
        "end", "link", "device", "os", "tells", "coded", "optical", roce=_counts_roce(infiniband)
    )
    rows, frames = rows.join(signal, "link", maintain_order="left"), []
    answers = _has_ber_from_transceiver() | c("end").is_in(looks.filter(check=SIGNAL)["end"].implode())
    demanded: dict[str, pl.Expr | bool] = {
        SIGNAL: True,
        CODEWORDS: c("coded"),
        FLAPS: True,
        LIGHT: c("optical"),
        CONGESTION: c("roce"),
    }
    for check, expected in demanded.items():
        passed = c("link").is_in(verdicts.filter(check=check, status="pass")["item"].implode())
        seen = looks.filter("enough", check=check).select(AT)
        if check == CODEWORDS:
            seen = seen.join(codewords_read, AT, "semi")
        short = c("end").is_in(looks.filter("short", check=check)["end"].implode())
        read = c("end").is_in(seen["end"].implode())
        tells = c("tells") if check == SIGNAL else c("tells") | answers
        # Only bit errors make a link count here as read both ways.
        own = rows.filter(passed & expected & (~read | (check == SIGNAL)))
        frames.append(own.select("link", "device", "home", check=pl.lit(check), tells=tells, read=read, short=short))
    return pl.concat(frames)


def _both_ways(halves: pl.DataFrame) -> pl.DataFrame:
    links = halves.group_by("link", maintain_order=True).agg(c("home").first(), c("read").all())
    status = pl.when("read").then(pl.lit("pass")).otherwise(pl.lit("unknown"))
    return links.select(check=pl.lit(BOTH_WAYS), unit=pl.lit("link"), item="link", device="home", status=status)


def _physical(
    site: DesignIndex, ends: pl.DataFrame, figures: Figures, looks: pl.DataFrame, now: pl.DataFrame
) -> Iterator[Fault]:
    if now.is_empty():
        return
    seen = looks.filter("enough")
    sent = latest(figures.light.filter("current").drop_nulls("tx_dbm"), "end").group_by("end").agg(c("tx_dbm").max())
    ends = ends.with_columns(
        read=c("end").is_in(seen.filter(c("check").is_in([SIGNAL, CODEWORDS]))["end"].implode()),
        lit=c("end").is_in(sent["end"].implode()),
        off=c("end").is_in(sent.filter(c("tx_dbm") <= t.DARK_DBM)["end"].implode()),
        ill=c("link").is_in(now["link"].implode()),
    ).with_columns(judged=(c("read") | c("ill")).any().over("link"))
    ends = ends.with_columns(
        sibling_clean=c("cage").is_not_null() & (c("judged") & ~c("ill")).any().over("device", "cage")
    )
    sides = ends.filter("ill").rows_by_key("link", named=True)
    cases = [parts.Case(link, sides[link], own) for link, own in now.rows_by_key("link", named=True).items()]
    yield from parts.faults(cases, parts.parts_of(site, ends.filter("judged")))


def _congested(now: pl.DataFrame) -> Iterator[Fault]:
    """A device's ports share its settings and its buffer."""
    for (device, symptom), rows in now.rows_by_key(["device", "symptom"], named=True, include_key=True).items():
        links, severity = tuple(dict.fromkeys(row["link"] for row in rows)), min(row["severity"] for row in rows)
        yield Fault(
            f"roce-{symptom}",
            severity,
            f"RoCE is hindered on {count(len(rows), 'port')}: {parts.headline(rows)}.",
            _FIXES[symptom],
            links,
            tuple((device, row["port"]) for row in rows),
            parts.lines(rows),
            0 if severity == "error" else 1,
            topic=device,
        )


def _recovered(
    symptoms: pl.DataFrame, now: pl.DataFrame, verdicts: pl.DataFrame, ports: pl.DataFrame, places: pl.DataFrame
) -> Iterator[Fault]:
    """Before and after, for each link that failed in an earlier reading and has passed the same checks since."""
    before = symptoms.filter(severity="error").join(now.filter(severity="error"), "link", "anti", maintain_order="left")
    passed = verdicts.filter(status="pass").select("check", link="item")
    before = latest(
        before.join(before.join(passed, ["link", "check"], "anti"), "link", "anti", maintain_order="left"), "link"
    )
    after = look_up(latest(ports.join(before, "end", "semi"), "end"), places, "end").rows_by_key("link", named=True)
    for link, rows in before.rows_by_key("link", named=True).items():
        figures = [
            f"After: {one['device']}:{one['port']} has no such symptom"
            + (f"; its pre-FEC BER is at most {one['ber']:.1e}" if one["ber"] is not None else "")
            + ", with a new module" * one["replaced"]
            for one in after[link]
        ]
        yield Fault(
            "link-recovered",
            "info",
            f"The link {link} passes now. Before, {parts.headline(rows)}.",
            "If it was repaired, the repair worked. If it was not, the fault comes and goes: read it again.",
            (link,),
            tuple((row["device"], row["port"]) for row in rows),
            (*(f"Before: {line}" for line in parts.lines(rows)), *figures),
        )


def _gaps(site: DesignIndex, halves: pl.DataFrame, verdicts: pl.DataFrame, unplaced: set[str]) -> Iterator[Fault]:
    if unplaced:
        message = f"The port of {count(len(unplaced), 'file')} is not known, such as {quoted(min(unplaced))}."
        yield Fault(
            "unknown-port",
            "warning",
            message,
            "Put each in a folder named after its port, in its device's folder.",
            subjects=tuple(sorted(unplaced)),
            topic="files",
        )
    unknown = verdicts.filter(status="unknown")
    unread = halves.filter(~c("read"), ~c("short"))
    too_short = (*unknown.filter(state=_SHORT)["item"], *halves.filter(~c("read"), "short")["link"])
    if links := tuple(dict.fromkeys(too_short)):
        yield short_window(site, "link", links)
    if names := sorted(unread.filter("tells")["device"].unique()):
        links = tuple(unread.filter("tells")["link"].unique(maintain_order=True))
        checks = listed(
            unread.filter("tells")["check"].replace(CODEWORDS, "uncorrected codewords").unique(maintain_order=True),
            "or",
        )
        message = f"An end of {count(len(links), 'link')} gave no {checks}. Faults show only where they arrive."
        yield Fault(
            "one-end-read", "unknown", message, f"Collect from {listed(names, most=3)} too.", links, topic="links"
        )
    if again := tuple(unknown.filter(state="needs another reading")["item"].unique(maintain_order=True)):
        message = f"The counts of {count(len(again), 'link')} may date from bring-up: {listed(again, most=3)}."
        fix = "Take another reading some minutes later, and verify both together, each with its time."
        yield Fault("needs-another-reading", "unknown", message, fix, again, topic="links")
    mute = {*unknown.filter(state="cannot be asked")["item"], *unread.filter(~c("tells"))["link"]}
    if links := tuple(sorted(mute)):
        message = (
            f"The health of {count(len(links), 'link')} is unknown in one direction or both: their switches do "
            f"not give their bit errors. They are {listed(links, most=3)}."
        )
        fix = formats.READ_IN_BAND if site.infiniband else _READ_OTHERWISE
        yield Fault("links-left-out", "unknown", message, fix, links, topic="links")


def _tables(figures: Figures, places: pl.DataFrame, symptoms: pl.DataFrame) -> dict[str, pl.DataFrame]:
    def placed(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        rows = rows.select(*AT, "taken", *columns).sort(*AT, maintain_order=True)
        return look_up(rows.select("end"), places, "end").drop("end").hstack(rows.drop("end"))

    errors = ("ber", "best_earlier_ber", "raw_errors", "seconds", "snr_host_db", "snr_media_db")
    light = figures.light.select(*AT, "lane", "rx_dbm", "tx_dbm", "rx_low_alarm_dbm", "rx_high_alarm_dbm")
    lanes = figures.lanes.select(*AT, "lane", *errors).join(light, [*AT, "lane"], "full", coalesce=True)
    lanes = look_up(lanes.sort(*AT, "lane"), figures.ports.select(*AT, "taken"), AT)
    inner = {*AT, "taken", "life", "module_file", *t.LIMITS}
    window = ("tool", "recent", "seconds")
    return {
        "lanes": placed(lanes, "lane", *errors, *light.columns[3:]),
        "ports": placed(figures.ports, *(name for name in figures.ports.columns if name not in inner)),
        "bins": placed(figures.bins, *window, "low", "high", "codewords"),
        "priorities": placed(figures.priorities, *window, "priority", "roce", *t.PRIORITY_COUNTS),
        "symptoms": symptoms.select("link", "device", "port", pl.exclude("link", "device", "port", "end")),
    }


CHECK = Check("links", "physical", (*TABLES, DRILL_EVENTS), judge, order=2, reads_failover_tests=True)
