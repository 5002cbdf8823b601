"""Two designs side by side: the extra order, the work, and what it disturbs."""

from functools import cached_property

import polars as pl

from railwright.core.findings import Finding, Severity
from railwright.core.text import count, listed
from railwright.facts.bom import bill_of_materials
from railwright.model.design.model import Design
from railwright.operate.diff.work import ADDS, MOVES, REMOVES, work_list

_DONE = {"move": "moved", "rename": "renamed", "replace": "replaced", "relabel": "relabelled", "change": "changed"}
_DONE |= {"remove": "removed", "disconnect": "disconnected"} | dict.fromkeys(
    ("place", "mount", "pull", "fit", "connect", "add"), "added"
)


class Difference:
    def __init__(self, old: Design, new: Design) -> None:
        self.old, self.new = old, new

    @cached_property
    def work(self) -> pl.DataFrame:
        return work_list(self.old, self.new)

    @cached_property
    def order(self) -> pl.DataFrame:
        """Parts whose order changes: `extra` to buy, or left over if that is below zero. A wire map has no order."""
        old, new = (
            bill_of_materials(d).select("part", "category", pl.col("order").alias(n))
            for d, n in ((self.old, "old"), (self.new, "new"))
        )
        rows = new.join(old, on=["part", "category"], how="full", coalesce=True, maintain_order="left_right")
        rows = rows.fill_null(0).select("part", "category", "old", "new", extra=pl.col("new") - pl.col("old"))
        return rows.clear() if self.old.imported or self.new.imported else rows.filter(pl.col("extra") != 0)

    @cached_property
    def counts(self) -> dict[str, int]:
        """By action, of those that occur."""
        found = dict(self.work.group_by("action").len().rows())
        return {action: found[action] for action in (*ADDS, *MOVES, *REMOVES) if action in found}

    @cached_property
    def new_cables(self) -> int:
        """Those that carry only new links."""
        labels = self.work.filter(action="connect link")["cable"].str.split(" + ").explode().drop_nulls().unique()
        links = self.work.filter(action="connect link")["subject"].implode()
        carrying_others = self.new.paths.filter(~pl.col("link").is_in(links))["cable"]
        return labels.filter(~labels.is_in(carrying_others.implode())).len()

    def in_words(self, actions: tuple[str, ...], verbs: bool = True) -> str:
        return listed(
            (_phrase(action, n, verbs) for action, n in self.counts.items() if action in actions), most=len(actions)
        )

    def findings(self, no_moves: bool) -> tuple[Finding, ...]:
        found = []
        for action in (action for action in self.counts if action not in ADDS):
            rows = self.work.filter(action=action)
            first = rows.row(0, named=True)
            change = f"from {first['old']} to {first['new']}" if first["new"] else first["old"]
            severity: Severity = "error" if no_moves and action in MOVES else "warning"
            fix = "Plan a maintenance window." if action in MOVES else "Make sure that it is meant to go."
            subjects = rows["subject"].str.replace(":.*", "") if action.endswith("module") else rows["subject"]
            message = f"{_phrase(action, rows.height)}; first {first['subject']}, {change}."
            rule = action.replace(" ", "-")
            found.append(Finding(rule, severity, tuple(subjects.unique(maintain_order=True)), message, fix, rule))
        return tuple(found)


def _phrase(action: str, number: int, verb: bool = True) -> str:
    doing, thing = action.split()
    return count(number, {"asn": "AS number"}.get(thing, thing)) + f" {_DONE[doing]}" * verb
