"""Which links are right, wrong, dark, not installed or unknown; why; and the moves that mend them."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from railwright.checks.cabling import causes, dark, slots
from railwright.checks.cabling.neighbors import TABLES, sightings
from railwright.checks.cabling.observed_topology import PORT, ObservedTopology, heard_line
from railwright.checks.cabling.repair import Repair, moves_table
from railwright.checks.cabling.settings import judge_settings
from railwright.checks.cabling.untangle import Untangler
from railwright.checks.check import Check
from railwright.checks.results import MOST_LINES, Fault, Result
from railwright.core.text import count, listed, quoted
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import FABRIC_NAMES, ON_A_JACK

BY_STATE = "links judged by their state alone"
_STATUS = dict.fromkeys(("right", "harmless", "up"), "pass") | dict.fromkeys(("wrong", "dark"), "fail")
_CALLED = {"stranger": "wrong", "dead": "dark", "disputed": "unknown", "foreign": "up"}


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    seen = sightings(site, evidence)
    picture, repairs = ObservedTopology(site, seen.heard, seen.ports), list[Repair]()
    readable = evidence.files.filter("current", pl.col("problem").is_null())
    reporting = site.devices_named(readable["device"].unique()).drop_nulls()
    if places := slots.displaced(picture):
        repairs += slots.repairs(picture, places)
        del picture  # It is large, and the next is made whole before it would be freed.
        picture = ObservedTopology(site, slots.renamed(seen.heard, places), slots.renamed(seen.ports, places))
        reporting = reporting.replace(places)
    tangle = Untangler(picture)
    repairs += causes.repairs(picture, list(tangle.chains()))
    mended = {link for repair in repairs if repair.moves[0].what == "plug" for link in repair.fault.links}
    links = picture.links.with_columns(
        state=pl.when(pl.col("link").is_in(list(mended))).then(pl.lit("wrong")).otherwise("state")
    )
    links, faults = dark.absent(picture, links, reporting)
    faults += [repair.fault for repair in repairs]
    faults += [*dark.faults(picture, links.filter(state="dark")["link"]), *_strangers(picture, links)]
    faults += [*_half_heard(picture, tangle), *_disputes(picture)]
    verdicts = _verdicts(site, links, repairs)
    faults += _unidentified(verdicts)
    settings = judge_settings(site, seen, verdicts)
    return Result([*faults, *settings.faults], [verdicts, *settings.verdicts], {"moves": moves_table(site, repairs)})


def _verdicts(site: DesignIndex, links: pl.DataFrame, repairs: list[Repair]) -> pl.DataFrame:
    """Being up is enough only where nothing could name the far end: others' equipment, or a jack of unknown MAC."""
    link, state = pl.col("link"), pl.col("state")
    wrong, harmless = (
        [link for r in repairs if (r.fault.severity == "error") == bad for link in r.fault.links]
        for bad in (True, False)
    )
    known = site.design.inventory.drop_nulls("mac").select(pl.concat_str(*PORT, separator=":")).to_series()
    theirs = pl.any_horizontal(pl.col("a_device", "b_device").is_in(site.outsiders.implode()))
    nameless = theirs | (pl.col("kind").is_in(ON_A_JACK) & ~link.is_in(known.implode()))
    # Neither end of a console server's uplink is read. Reaching a console proves it.
    consoles = site.design.devices.filter(role="console")["device"].implode()
    links = links.remove(pl.col("a_device").is_in(consoles), kind="recovery", state="unknown").with_columns(
        state=pl.when(link.is_in(wrong))
        .then(pl.lit("wrong"))
        .when(link.is_in(harmless))
        .then(pl.lit("harmless"))
        .when(state.eq("up") & ~nameless)
        .then(pl.lit("unknown"))
        .otherwise(state.replace(_CALLED))
    )
    names = {fabric: f"{name.lower()} cabling" for fabric, name in FABRIC_NAMES.items()}
    return links.sort(state == "up", maintain_order=True).select(
        check=pl.when(state="up")
        .then(pl.lit(BY_STATE))
        .otherwise(pl.col("fabric").replace_strict(names, default="cabling")),
        unit=pl.lit("link"),
        item="link",
        device="a_device",
        status=state.replace_strict(_STATUS, default="unknown"),
        state=state,
    )


def _unidentified(verdicts: pl.DataFrame) -> Iterator[Fault]:
    if links := tuple(verdicts.filter(check=BY_STATE)["item"]):
        message = (
            f"{count(len(links), 'link')} to BMCs or to others' equipment are up, but nothing names their far ends."
        )
        fix = "With the factory's MACs in `inventory`, the BMCs are checked one by one."
        yield Fault("unidentified", "info", message, fix, links, topic="links")


def _strangers(picture: ObservedTopology, links: pl.DataFrame) -> Iterator[Fault]:
    rows = picture.heard.filter("stranger", ~pl.col("foreign")).join(
        links.select("link", "state"), on="link", maintain_order="left"
    )
    rows = rows.filter(pl.col("state").is_in(["right", "stranger"]))
    for (planned, state), own in rows.partition_by("planned", "state", as_dict=True).items():
        names, words = tuple(own["link"].unique(maintain_order=True)), quoted(own["words"][0])
        seen = tuple(heard_line(*row) for row in own.select(*PORT, "words", "file").head(MOST_LINES).rows())
        if state == "right":
            message = f"{planned} is cabled as planned, but its neighbours hear it as {words}."
            yield Fault(
                "misnamed",
                "warning",
                message,
                "Give it its planned host name.",
                names,
                ((str(planned), None),),
                seen,
                topic=str(planned),
            )
        else:
            message = f"Where {planned} should be, {words} is heard, which is not in the design."
            fix = f"If that is {planned}, give it that host name. Otherwise follow the cable."
            yield Fault(
                "stranger", "error", message, fix, names, tuple(own.select(PORT).rows()), seen, 0, topic=str(planned)
            )


def _half_heard(picture: ObservedTopology, tangle: Untangler) -> Iterator[Fault]:
    unsure = picture.links.filter(pl.col("state") != "right")["link"]
    open_links = (
        set(unsure.filter(unsure.is_in([end.link for end in picture.plan.values()]))) if picture.hints else set()
    )
    free = defaultdict(list)
    for port, other in picture.plan.items():
        if other.link in open_links and port not in tangle.cables:
            free[port.device].append(port.port)
    for port, peer in picture.hints.items():
        if port not in tangle.cables and (end := picture.plan.get(port)):
            candidates = listed(free[peer], "or", 6) or "its spare ports"
            fix = f"Follow the cable; the candidates there are {candidates}. It belongs in {end.peer}."
            message = f"{port} leads to {peer}, and not to {end.peer.device}."
            yield Fault("wrong-peer", "error", message, fix, (end.link,), (port,), (picture.said[port],), 0)


def _disputes(picture: ObservedTopology) -> Iterator[Fault]:
    if links := tuple(sorted(set(picture.links_at(picture.disputed)))):
        ports = sorted(picture.disputed)
        message = f"The ends of {count(len(links), 'link')} contradict each other, such as at {listed(ports, most=3)}."
        fix = "Cables were moved while it was read, or two devices have one name. Wait two minutes, and collect again."
        seen = tuple(line for port in ports if (line := picture.said.get(port)))[:MOST_LINES]
        yield Fault("contradiction", "unknown", message, fix, links, tuple(ports), seen, topic="links")


CHECK = Check("cabling", "physical", TABLES, judge, order=1)
