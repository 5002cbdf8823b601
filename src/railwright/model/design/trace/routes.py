"""The shortest paths between two things, in each fabric and plane that holds both."""

from dataclasses import replace

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import ALL_BETWEEN_SWITCHES
from railwright.model.design.trace.chain import chains
from railwright.model.design.trace.find import Subject
from railwright.model.design.trace.model import Route

_START, _END = "\0start", "\0end"
"""Stand for the two ends, which may be on one node; only switches pass traffic on."""


def routes(design: Design, start: Subject, end: Subject) -> tuple[Route, ...]:
    found: list[tuple[Route, list[str]]] = []
    domain = start.facts.get("nvlink_domain")
    kinds = {(subject.kind, subject.facts.get("role")) for subject in (start, end)}
    if domain and domain == end.facts.get("nvlink_domain") and kinds <= {("gpu", "node"), ("device", "node")}:
        found.append((Route("nvlink", None, 1, (), ()), []))
    switches = design.switches["device"]
    sources, targets = (_attachment(subject, switches) for subject in (start, end))
    for fabric, plane in sources.select("fabric", "plane").unique(maintain_order=True).iter_rows():
        here = pl.col("fabric").eq_missing(fabric) & pl.col("plane").eq_missing(plane)
        if not targets.filter(here).height:
            continue
        between = pl.col("kind").is_in(ALL_BETWEEN_SWITCHES)
        # Management switches may uplink into the converged fabric, whose links then carry their traffic.
        carried = (pl.col("fabric") == "converged") & (fabric == "oob" and _rides_on_converged(design))
        trunk = design.links.lazy().filter(between, here | carried).select("link", "a_device", "b_device").collect()
        steps = pl.concat(
            [
                sources.filter(here).select(tail=pl.lit(_START), head="switch", link="link"),
                trunk.select(tail="a_device", head="b_device", link="link"),
                trunk.select(tail="b_device", head="a_device", link="link"),
                targets.filter(here).select(tail="switch", head=pl.lit(_END), link="link"),
            ]
        )
        if shortest := _shortest(steps):
            paths, crossed, names = shortest
            ends = (start.device, end.device)
            found.append((Route(fabric, plane, paths, tuple(s for s in crossed if s not in ends), ()), names))
    # Each call of `chains` reads whole tables, so one serves every plane.
    used = design.links.filter(pl.col("link").is_in([name for _, names in found for name in names]))
    links = {link.link: link for link in chains(design, used)}
    return tuple(replace(route, links=tuple(links[name] for name in names)) for route, names in found)


def _rides_on_converged(design: Design) -> bool:
    carriers = design.links.filter(kind="management-uplink")["b_device"]
    return bool(carriers.is_in(design.switches.filter(fabric="converged")["device"].implode()).any())


def _attachment(subject: Subject, switches: pl.Series) -> pl.DataFrame:
    """The `switch` at which it enters each fabric, and the `link` that leads there, which a switch itself lacks."""
    links = subject.links
    far = pl.when(pl.col("a_device") == subject.device).then("b_device").otherwise("a_device")
    rows = links.select("fabric", "plane", "link", switch=far)
    if subject.device in switches:
        managed = (links["kind"].is_in(["management", "recovery"])) & (links["a_device"] == subject.device)
        own = rows.filter(~managed).with_columns(link=pl.lit(None, pl.String), switch=pl.lit(subject.device))
        rows = pl.concat([own.unique(maintain_order=True), rows.filter(managed & (links["kind"] != "recovery"))])
        if "oob" in own["fabric"]:
            rows = rows.filter(pl.col("link").is_null())
    return rows


def _shortest(steps: pl.DataFrame) -> tuple[int, list[str], list[str]] | None:
    """Breadth first: the number of shortest paths, and the switches and links of the first."""
    frontier = pl.DataFrame({"tail": [_START], "paths": [1]})
    rounds: list[pl.DataFrame] = []
    seen, last = frontier["tail"], steps.filter(head=_END)
    while _END not in frontier["tail"]:
        leaving = pl.col("tail").is_in(frontier["tail"].implode())
        if (onward := last.filter(leaving)).is_empty():
            onward = steps.filter(leaving).filter(~pl.col("head").is_in(seen.implode()))
        reached = onward.join(frontier, on="tail", maintain_order="left")
        if not reached.height:
            return None
        rounds.append(
            reached.group_by("head", maintain_order=True).agg(pl.col("tail", "link").first(), pl.col("paths").sum())
        )
        frontier = rounds[-1].select("paths", tail="head")
        seen = pl.concat([seen, frontier["tail"]])
    switches, links, at = [], [], _END
    for reached in reversed(rounds):
        at, link = reached.filter(head=at).select("tail", "link").row(0)
        switches.append(at)
        links.append(link)
    return frontier.filter(tail=_END)["paths"][0], switches[-2::-1], [link for link in reversed(links) if link]
