"""From slow pairs to what they share. A port is cleared by a good result with another partner."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from railwright.checks.localizer import MOST
from railwright.core.arrays import islands

c = pl.col
Row = dict[str, Any]
ENDS = ("source", "target")


@dataclass(frozen=True)
class Path:
    kind: str
    candidates: tuple[str, ...]
    """In words; the same tests pass through them all."""
    tests: list[Row]
    tested: int

    @property
    def ports(self) -> dict[int, list[Row]]:
        """Those behind the leaf or on the rail that all its tests have in common; without one, both ends of each."""
        what = "rail" if self.kind == "rails" else "leaf"
        common = set.intersection(*({test[f"{end}_{what}"] for end in ENDS} for test in self.tests))
        found = defaultdict[int, list[Row]](list)
        for test, end in product(self.tests, ENDS):
            if not common or test[f"{end}_{what}"] in common:
                found[test[end]].append(test)
        return dict(sorted(found.items()))


@dataclass(frozen=True, eq=False)
class Blame:
    tests: pl.DataFrame
    """Numbered by `id`, without the slow ones that a repair has overtaken."""
    ports: dict[int, list[Row]]
    """Those that are slow, each with its tests."""
    doubts: list[dict[int, list[Row]]]
    """Groups of ports of which some are slow, and no test tells which."""
    paths: list[Path]


def blame(tests: pl.DataFrame, ports: pl.DataFrame, directed: bool) -> Blame:
    """`directed` is for bandwidth, where a port may send well and receive badly."""
    tests = tests.with_row_index("id")
    slow = tests.filter(~c("good")).rows(named=True)
    suspects, mended = _suspects(tests, slow, directed)
    tests, slow = tests.filter(~c("id").is_in(mended)), [test for test in slow if test["id"] not in mended]
    sure = {suspects[test["id"]][0] for test in slow if len(suspects[test["id"]]) == 1}
    unsure = [test for test in slow if len(own := suspects[test["id"]]) == 2 and sure.isdisjoint(own)]
    doubts = []
    for group in _groups(unsure, ports.height):
        common = set.intersection(*({test[end] for end in ENDS} for own in group.values() for test in own))
        if len(common) == 1:
            sure |= common
        else:
            doubts.append(group)
    blamed = defaultdict[int, list[Row]](list)
    for test in slow:
        for port in sure.intersection(suspects[test["id"]]):
            blamed[port].append(test)
    rest = [test for test in slow if not suspects[test["id"]]]
    others = tests.filter(c("good") | c("id").is_in([test["id"] for test in rest]))
    return Blame(tests, dict(sorted(blamed.items())), doubts, list(_paths(others, rest, ports)) if rest else [])


def _suspects(tests: pl.DataFrame, slow: list[Row], directed: bool) -> tuple[dict[int, list[int]], set[int]]:
    """The ends of each slow test that nothing clears, and the tests of ports that have been good since."""
    involved = list({test[end] for test in slow for end in ENDS})
    good = defaultdict[tuple[int, str], list[tuple[int, float]]](list)
    for end in ENDS:
        for port, reading, measured in (
            tests.filter("good", c(end).is_in(involved)).select(end, "reading", "measured").rows()
        ):
            good[port, end if directed else ""].append((reading, measured))
    suspects, mended = {}, set()
    for test in slow:
        # A result clears a port only if it shows as much as the slow test asked for, and is not from before it.
        asked = (test["limit"] or 0) if directed else 0
        clearing = {
            test[end]: [
                reading
                for reading, measured in good[test[end], end if directed else ""]
                if reading >= test["reading"] and measured >= asked
            ]
            for end in ENDS
        }
        suspects[test["id"]] = [port for port, readings in clearing.items() if not readings]
        if all(clearing.values()) and max(map(min, clearing.values())) > test["reading"]:
            mended.add(test["id"])
    return suspects, mended


def _groups(tests: list[Row], size: int) -> list[dict[int, list[Row]]]:
    source, target = (np.array([test[end] for test in tests], np.int64) for end in ENDS)
    first, found = islands(source, target, size), defaultdict[int, dict[int, list[Row]]](dict)
    for test in tests:
        for end in ENDS:
            found[int(first[test[end]])].setdefault(test[end], []).append(test)
    return [dict(sorted(group.items())) for group in found.values()]


def _paths(tests: pl.DataFrame, slow: list[Row], ports: pl.DataFrame) -> Iterator[Path]:
    """For slow pairs whose ports are fine with others: the stretch that most of them cross, and few good ones."""
    left = {test["id"]: test for test in slow}
    groups = _stretches(tests, ports).group_by("kind", "part", maintain_order=True)
    counted = groups.agg(bad=c("id").filter(~c("good")).unique(), fine=c("good").sum()).filter(c("bad").list.len() > 1)
    stretches = [(kind, part, set(bad), fine) for kind, part, bad, fine in counted.rows()]
    while stretches := [one for one in stretches if len(one[2]) >= max(2, MOST * (len(one[2]) + one[3]))]:
        kind, _, best, fewest = max(stretches, key=lambda one: (len(one[2]), -one[3]))
        alike = tuple(part for _, part, bad, fine in stretches if fine == fewest and bad == best)
        yield Path(kind, alike, [left.pop(test) for test in sorted(best)], len(best) + fewest)
        stretches = [
            (kind, part, bad - best if not bad.isdisjoint(best) else bad, fine) for kind, part, bad, fine in stretches
        ]
    for plane in sorted({test["source_plane"] for test in left.values()}):
        own = [test for test in left.values() if test["source_plane"] == plane]
        yield Path("unknown", (f"plane {plane}",), own, len(own))


def _stretches(tests: pl.DataFrame, ports: pl.DataFrame) -> pl.DataFrame:
    """A row for each test and all that it depends on between its two ports."""
    plane, above, rails = c("source_plane"), c("tiers") > 0, c("crosses_rails")
    low, high = (pick("source_rail", "target_rail") for pick in (pl.min_horizontal, pl.max_horizontal))
    first_leaf = ports.group_by("pod").agg(c("leaf").first())
    pods = (c(f"{end}_pod").replace_strict(first_leaf["pod"], first_leaf["leaf"]) for end in ENDS)
    ways = [
        *(("uplinks", above, pl.format("the uplinks of {}", f"{end}_leaf")) for end in ENDS),
        ("uplinks", above, pl.format("the uplinks out of {}", "source_leaf")),
        ("uplinks", above, pl.format("the uplinks into {}", "target_leaf")),
        ("rails", rails, pl.format("the routes between the rails of plane {}", plane)),
        ("rails", rails, pl.format("the routes between rails {} and {} of plane {}", low, high, plane)),
        *(
            ("rails", rails, pl.format("the routes to and from rail {} of plane {}", f"{end}_rail", plane))
            for end in ENDS
        ),
        ("spines", above, pl.format("the spines of plane {}", plane)),
        *(
            ("spines", above, pl.format("the spines above {}", pod))
            for pod in pods
            if first_leaf.height > ports["plane"].n_unique()
        ),
        ("spines", c("tiers") > 1, pl.format("the cores of plane {}", plane)),
    ]
    rows = pl.concat(
        tests.filter(where).select("id", "good", kind=pl.lit(kind), part=part) for kind, where, part in ways
    )
    return rows.unique(["id", "part"], maintain_order=True)
