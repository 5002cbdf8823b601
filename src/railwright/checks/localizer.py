"""The part that several slow links have in common."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from railwright.checks.links.parts import parts_of
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.tables import look_up

c = pl.col
MOST = 0.8
"""A part is blamed when this share of what was tested through it is slow."""
_SMALL = ("module", "NIC", "cable", "cassette", "panel")


@dataclass(frozen=True)
class Shared:
    kind: str
    parts: tuple[str, ...]
    """In words. There are several where the same links pass through them all."""
    links: tuple[str, ...]
    tested: int


def in_batch(site: DesignIndex, rows: pl.DataFrame) -> pl.DataFrame:
    return rows if site.batch is None else rows.filter(c("device").is_in(site.batch.implode()))


def parts_along(site: DesignIndex, links: pl.Series) -> pl.DataFrame:
    """The parts, from modules to planes, that carry several of these links: `kind`, `part`, `link`."""
    design = site.design
    ends = site.ends.filter(c("link").is_in(links.implode()))
    media = design.cables.select("medium", label="cable").unique("label", keep="first")
    ends = look_up(ends, media, "label").with_columns(nic=pl.when(role="node").then("nic"))
    hosts = ends.filter(role="node")
    larger = pl.concat(
        [
            ends.select(kind=pl.when(role="node").then("role").otherwise(pl.lit("switch")), part="device", link="link"),
            hosts.select(kind=pl.lit("rack"), part=pl.format("rack {}", "rack"), link="link"),
            hosts.select(kind=pl.lit("rail"), part=pl.format("rail {}", "rail"), link="link"),
            hosts.select(kind=pl.lit("plane"), part=pl.format("plane {}", "plane"), link="link"),
            hosts.select(kind=pl.lit("fabric"), part=pl.lit("the compute fabric"), link="link"),
        ]
    )
    larger = larger.drop_nulls().filter(pl.len().over("part") > 1)
    return pl.concat([parts_of(site, ends).filter(c("kind").is_in(_SMALL)).select(larger.columns), larger])


def shared_by(parts: pl.DataFrame, slow: Collection[str]) -> Iterator[Shared]:
    """The part with most slow links first, and each link once. `parts` has only links that were tested."""
    left = set(slow)
    groups = parts.group_by("kind", "part", maintain_order=True).agg(
        bad=c("link").filter(c("link").is_in(list(left))).sort(), tested=pl.len()
    )
    groups = groups.filter(c("bad").list.len() >= pl.max_horizontal(2, MOST * c("tested")))
    alike = defaultdict[tuple[tuple[str, ...], int], list[tuple[str, str]]](list)
    for kind, part, bad, tested in groups.rows():
        alike[tuple(bad), tested].append((kind, part))
    for (bad, tested), named in sorted(alike.items(), key=lambda one: (-len(one[0][0]), one[0][1])):
        if len(own := [link for link in bad if link in left]) >= max(2, len(bad) / 2):
            left.difference_update(own)
            yield Shared(named[0][0], tuple(part for _, part in named), tuple(own), tested)


def spared(parts: pl.DataFrame, slow: Collection[str]) -> dict[str, list[tuple[str, int]]]:
    """For each slow link: its parts, the smallest first, with how many other links through each are fine."""
    rows = parts.filter(~c("kind").is_in(["rack", "rail", "plane", "fabric"])).with_columns(
        slow=c("link").is_in(list(slow))
    )
    rows = rows.with_columns(fine=(~c("slow")).sum().over("part")).filter("slow", c("fine") > 0)
    found = defaultdict[str, list[tuple[str, int]]](list)
    for link, part, fine in rows.sort("fine", maintain_order=True).select("link", "part", "fine").rows():
        found[link].append((part, fine))
    return found
