"""The shell snippets and the tally that the probes of services, recovery access and failover tests share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from railwright.checks.results import VERDICTS, Fault, Result
from railwright.core.findings import Severity, Status
from railwright.core.text import count, label, listed
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.format import Table

_MOST_SHOWN = 5
At = tuple[str | None, str | None]
"""A device, and its port."""

SETTINGS = {
    "PROBE_SSH_CONFIG": ("", "An ssh_config with the users, keys and known hosts of the switches. Empty: yours.")
}
SHOWN = r"""# Runs a command, and prints it first as a terminal would.
shown() {
  printf '$ %s\n' "$*"
  "$@" 2>&1 || printf '\nexit status %s\n' "$?"
  echo
}
"""
SSH = """# The first value of an option counts, so no ssh_config can turn these off.
ssh=(ssh -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o BatchMode=yes -o ConnectTimeout=8)
[ -z "$PROBE_SSH_CONFIG" ] || ssh+=(-F "$PROBE_SSH_CONFIG")
"""
EACH = r"""# Calls a function for each row of a list, several at once, and prints their outputs one after another.
each() {
  local at_once=$1 list=$2 work=$3 parts number=0 row
  parts=$(mktemp -d) || return
  while IFS=$'\t' read -r -a row; do
    [ "$((number += 1))" -le "$at_once" ] || wait -n
    "$work" "${row[@]}" > "$parts/$number" < /dev/null &
  done < "$list"
  wait
  find "$parts" -type f -exec cat {} +
  rm -r "$parts"
}
"""


def tsv(rows: Iterable[Sequence[object]]) -> str:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def batch_name(nodes: pl.Series) -> str:
    """A name for a batch's runs, so that one batch of racks does not replace another's."""
    return label(nodes[0]) if nodes.len() else "all"


def batch_devices(index: DesignIndex, nodes: pl.Series) -> pl.Series:
    """The devices in the nodes' racks, and all devices outside the GPU racks."""
    batch_racks = index.design.nodes.filter(pl.col("device").is_in(nodes.implode()))["rack"]
    rack = pl.col("rack")
    in_other_gpu_rack = rack.is_in(index.design.nodes["rack"].implode()) & ~rack.is_in(batch_racks.implode())
    return index.design.devices.filter(~in_other_gpu_rack.fill_null(False))["device"]


def oldest_first(index: DesignIndex, evidence: Evidence, table: Table) -> Iterable[dict[str, Any]]:
    rows = index.with_design_names(evidence.table(table)).sort("reading", "taken", maintain_order=True)
    return rows.drop("taken").iter_rows(named=True)


def without_addresses(check: str, what: str) -> Result:
    message = f"{what} cannot be judged: a wire map gives no addresses, servers or consoles."
    fix = "Test it by other means, and attest or waive the gate."
    fault = Fault("no-addresses", "unknown", message, fix, subjects=(check,), topic=check)
    return Result([fault], [pl.DataFrame([(check, "design", check, None, "unknown", None)], VERDICTS, orient="row")])


class Rule(NamedTuple):
    severity: Severity
    message: str
    """A template, which may hold {topic}, {count} and {items}."""
    fix: str


class Outcome(NamedTuple):
    status: Status
    state: str | None = None
    rule: str | None = None
    said: str = ""
    """What was read, with its file."""


UNKNOWN, PASSED = Outcome("unknown"), Outcome("pass")


class Tally:
    """Collects verdicts, and makes one fault of all items with the same rule and topic."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules, self._rows = rules, list[tuple[str | None, ...]]()
        self._faults = defaultdict[tuple[str, str, str], list[tuple[str, tuple[At, ...], str]]](list)

    def note(
        self,
        check: str,
        unit: str,
        item: str,
        at: At,
        outcome: Outcome,
        topic: str,
        far: Sequence[At] = (),
        shared: bool = False,
    ) -> None:
        """`far` is the item's other end. One that is `shared` belongs to no device, and so counts in every batch."""
        self._rows.append((check, unit, item, None if shared else at[0], outcome.status, outcome.state))
        if outcome.rule:
            self._faults[outcome.rule, topic, unit].append((item, (at, *far), outcome.said))

    def judged(self, *others: Fault) -> Result:
        faults = list(others)
        for (name, topic, unit), rows in self._faults.items():
            rule, items = self._rules[name], tuple(row[0] for row in rows)
            words = {"topic": topic, "count": count(len(items), unit), "items": listed(items, most=3)}
            faults.append(
                Fault(
                    name,
                    rule.severity,
                    rule.message.format(**words),
                    rule.fix.format(**words),
                    at=tuple(dict.fromkeys((device, port) for _, ends, _ in rows for device, port in ends if device)),
                    evidence=tuple(dict.fromkeys(row[2] for row in rows))[:_MOST_SHOWN],
                    subjects=items,
                    topic=topic,
                )
            )
        return Result(faults, [pl.DataFrame(self._rows, VERDICTS, orient="row")])
