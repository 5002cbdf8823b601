"""From a list of slow nodes to the parts that they share, and to those that the other nodes rule out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Literal

import polars as pl

from railwright.checks.localizer import MOST, parts_along
from railwright.core.errors import refuse
from railwright.core.files import decoded, read_bytes
from railwright.core.text import listed, nearest, quoted
from railwright.evidence.design_index import DesignIndex

c = pl.col
_MOST_NAMES, _MOST_BYTES = 1_000_000, 20_000_000
_WORD = re.compile(r"(?:[^\s,;\[]|\[[^\[\]]*\]|\[)+")
_SPAN = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)
_SMALL = {"module": "module", "cable": "trunk", "cassette": "cassette", "panel": "panel"}


@dataclass(frozen=True)
class Suspect:
    kind: str
    parts: tuple[str, ...]
    """All of this kind that serve the very same nodes."""
    slow: tuple[str, ...]
    good: int
    untested: int
    status: Literal["suspect", "open", "ruled-out"]


def nodes_named(site: DesignIndex, words: Sequence[str], key: str) -> list[str]:
    """Names, Slurm's ranges such as `r001-tray[01-05,09]`, and files of those."""
    nodes, names = set(site.design.nodes["device"]), list[str]()
    for word in words:
        if site.device_named(word) == word:
            names.append(word)
            continue
        if len(word) < 250 and "\0" not in word and (Path(word).is_file() or "/" in word):
            word = re.sub(r"#.*|\s(max[-_])?slots=\d+", "", decoded(read_bytes(Path(word), _MOST_BYTES), Path(word)))
        for one in _WORD.findall(word):
            names += _expanded(one, _MOST_NAMES - len(names), key)
    found = {name: site.device_named(name) for name in names}
    if unknown := [name for name, node in found.items() if node not in nodes]:
        close = nearest(unknown[0], site.design.nodes["device"].head(3000))
        fix = f"Did you mean {close}?" if close else "Give the design's names of nodes, or a file of them."
        raise refuse(key, f"The design has no node {listed(map(quoted, unknown), 'or', 4)}.", fix)
    return list(dict.fromkeys(node for node in found.values() if node))


def _expanded(word: str, most: int, key: str) -> list[str]:
    pieces, choices = re.split(r"\[([^\[\]]*)\]", word), list[list[tuple[range, int]]]()
    for inside in pieces[1::2]:
        spans = [span for part in inside.split(",") if (span := _SPAN.fullmatch(part.strip()))]
        choices.append([(range(int(span[1]), int(span[2] or span[1]) + 1), len(span[1])) for span in spans])
        if len(spans) <= inside.count(",") or not all(numbers for numbers, _ in choices[-1]):
            raise refuse(key, f"{quoted(word)} is not a range of hosts.", "Write it like r001-tray[01-05,09].")
    if prod(sum(len(numbers) for numbers, _ in spans) for spans in choices) > most:
        message = f"With {quoted(word)}, there are more than the limit of {_MOST_NAMES:,} names."
        raise refuse(key, message, "Check the ranges, and that it is the right file.")
    digits = ([str(n).zfill(width) for numbers, width in spans for n in numbers] for spans in choices)
    return ["".join(a + b for a, b in zip(pieces[::2], (*one, ""), strict=True)) for one in product(*digits)]


def suspects(site: DesignIndex, slow: Sequence[str], good: Sequence[str] | None) -> list[Suspect]:
    """The likeliest first. Without `good`, every node that is not slow is taken to be fine."""
    if not slow:
        raise refuse("NODE", "No node is named.", "Name the slow ones.")
    if both := sorted({*slow} & {*(good or ())}):
        raise refuse("--good", f"{listed(both, most=4)} cannot be both slow and good.", "Take them off one list.")
    is_slow = c("node").is_in(slow)
    rows = (
        _served(site, slow)
        .group_by("kind", "part", maintain_order=True)
        .agg(
            nodes=c("node").sort(),
            slow=c("node").filter(is_slow).sort(),
            good=(~is_slow if good is None else c("node").is_in(good)).sum(),
        )
    )
    rows = rows.filter(c("slow").list.len() >= min(2, len(slow)), c("nodes").list.len() > 1)
    rows = rows.group_by("kind", c("nodes").list.join("\n"), maintain_order=True).agg(
        "part", c("slow", "good").first(), served=c("nodes").list.len().first()
    )
    found = []
    for kind, _, parts, own, sound, served in rows.rows():
        untested, enough = served - len(own) - sound, len(own) >= MOST * served
        cleared = len(own) < MOST * (len(own) + sound)
        found.append(
            Suspect(
                kind,
                tuple("\n".join(parts).split("\n")),
                tuple(own),
                sound,
                untested,
                "suspect" if enough else "ruled-out" if cleared else "open",
            )
        )
    # Where a whole rack is slow, so is every module that serves it, which says nothing more.
    larger = [set(one.slow) for one in found if one.status == "suspect" and one.kind not in _SMALL.values()]
    found = [
        one for one in found if one.kind not in _SMALL.values() or not any(set(one.slow) < slow for slow in larger)
    ]
    order = ("suspect", "open", "ruled-out")
    return sorted(found, key=lambda one: (order.index(one.status), -len(one.slow), one.good + one.untested))


def _served(site: DesignIndex, slow: Sequence[str]) -> pl.DataFrame:
    """The parts on which a slow node depends, with each `node` that does."""
    design = site.design
    links = design.links.filter(c("fabric") != "oob").select("link", "fabric", "kind", "a_device", "b_device")
    own = links.join(design.nodes.select(a_device="device"), "a_device", "semi", maintain_order="left")
    own = own.filter(c("a_device").is_in(slow).any().over("b_device")).rename({"a_device": "node", "b_device": "leaf"})
    small = (
        parts_along(site, own["link"])
        .filter(c("kind").is_in(list(_SMALL)))
        .join(own.select("link", "node"), "link", maintain_order="left")
    )
    names = {
        "kind": c("kind").replace(_SMALL),
        "part": c("part").str.replace(r"^(the module in|cable|cassette|panel) ", ""),
    }
    prefix = pl.when(fabric="compute").then(pl.lit("")).otherwise(pl.lit("converged "))
    rows = pl.concat(
        [
            small.select(**names, node="node"),
            design.nodes.select(kind=pl.lit("rack"), part="rack", node="device").drop_nulls(),
            own.select(kind=prefix + "leaf", part="leaf", node="node"),
        ]
    )
    return pl.concat([rows, _below_spines(site, links, slow)]).unique(maintain_order=True)


def _below_spines(site: DesignIndex, links: pl.DataFrame, slow: Sequence[str]) -> pl.DataFrame:
    """The spines over the same leaves are one part, so that a large design's nodes are not listed for each."""
    down = links.join(site.design.nodes.select(a_device="device"), "a_device", "semi").select(
        node="a_device", leaf="b_device"
    )
    up = links.filter(kind="uplink").select("fabric", leaf="a_device", spine="b_device").unique(maintain_order=True)
    up = up.filter(c("leaf").is_in(down.filter(c("node").is_in(slow))["leaf"].implode()).any().over("spine"))
    sets = up.group_by("fabric", "spine", maintain_order=True).agg(c("leaf").sort())
    sets = sets.group_by("fabric", c("leaf").list.join("\n").alias("key"), maintain_order=True).agg(
        "spine", c("leaf").first()
    )
    kind = pl.when(fabric="compute").then(pl.lit("spine")).otherwise(pl.lit("converged spine"))
    sets = sets.select("leaf", kind=kind, part=c("spine").list.join("\n")).explode("leaf")
    return sets.join(down, "leaf", maintain_order="left").select("kind", "part", "node")
