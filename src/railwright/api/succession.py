"""A build over an earlier one: keeping the design that it replaces, and saying what changes and what goes."""

import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from railwright.api.build_files import GROUPS
from railwright.core.errors import InputError
from railwright.core.findings import Finding
from railwright.core.folder import Staging
from railwright.core.progress import Progress
from railwright.core.text import count, listed
from railwright.model.design import store
from railwright.model.design.earlier import EARLIER, is_same_design, stage_earlier
from railwright.model.design.model import Design
from railwright.operate.diff.difference import Difference
from railwright.operate.diff.renumbering import Renumbering, have_tenants
from railwright.operate.diff.work import ADDS, MOVES, REMOVES

_MOST_NAMED = 4


class RenumberingError(Exception):
    """The build would renumber a running tenant, which cluster.yaml does not ask for."""

    def __init__(self, findings: tuple[Finding, ...]) -> None:
        super().__init__(*(finding.message for finding in findings))
        self.findings = findings


class Succession:
    """Stages the designs that `out` keeps, and compares `design` with the one there. Raises RenumberingError."""

    def __init__(self, staging: Staging, out: Path, design: Design, progress: Progress, *, stored: bool) -> None:
        self.findings: tuple[Finding, ...] = ()
        self.notes: list[str] = []
        has_design, old = store.revision_in(out) is not None, None
        if has_design:
            try:
                old = store.read_folder(out, on_demand=True)
            except InputError:
                self.notes.append("The earlier build cannot be read, so what moved is unknown.")

        differs = has_design and not (old and is_same_design(old, design))
        kept_name = stage_earlier(staging, design.revision, replace_present=differs)
        self.kept_at = out / kept_name if kept_name else None
        """Where the replaced design will be."""
        diff_command = shlex.join(["railwright", "diff", str(self.kept_at), str(out)])
        if old and old.revision != design.revision:
            progress("Comparing with the earlier build")
            self._compare(old, design, stored, diff_command)
        if old and kept_name:
            self.notes.append(f"The earlier design is kept. What changed: {diff_command}")
        elif kept_name:
            self.notes.append(f"What is left of the earlier build is kept in {self.kept_at}.")

    def _compare(self, old: Design, new: Design, stored: bool, diff_command: str) -> None:
        if have_tenants(old, new):
            renumbering = Renumbering(old, new)
            if not stored and (ids_needed := renumbering.avoided("error")[1]):
                raise RenumberingError(ids_needed)
            self.findings += renumbering.findings("warning")
        if old.spec.tenants:
            from railwright.operate.diff.tenants import lost_nodes  # Jinja would slow the start of every command.

            fix = f"Drain and wipe them before loading these files; `{diff_command}` has the steps and the rollback."
            self.findings += lost_nodes(old, new, fix)
        change = Difference(old, new)
        self.findings += change.findings(no_moves=False)
        moves = change.in_words(MOVES) or "nothing moved"
        if _nodes_change_hands(old, new) or any(finding.rule == "tenant-loses-nodes" for finding in self.findings):
            moves = f"{change.in_words(MOVES) or 'no cable moved'}; {old.platform.node}s change hands"
        words = (change.in_words(ADDS), moves, change.in_words(REMOVES))
        self.notes.append(f"Since revision {old.revision}: {'; '.join(filter(None, words))}.")


def _nodes_change_hands(old: Design, new: Design) -> bool:
    """Whether a node is sold, resold or given back. Nodes are matched by place, since they may have been renamed."""
    nodes = old.nodes.join(new.nodes, on=["rack", "ru"])
    return nodes["tenant"].ne_missing(nodes["tenant_right"]).any()


def removal_notes(removed: Mapping[str, str], not_written: Collection[str]) -> list[str]:
    """`removed` has each file with its group. `not_written` are the groups that this build left out."""
    notes = []
    stale = {name: group for name, group in removed.items() if group in not_written}
    if stale:
        groups = ",".join(group for group in GROUPS if group in set(stale.values()))
        notes.append(
            f"Removed {count(len(stale), 'file')} that the new design makes out of date: {_by_folder(stale)}. "
            f"To write the new ones, `build` with `only={groups}`."
        )
    if obsolete := [name for name, group in removed.items() if name not in stale and group != EARLIER]:
        notes.append(f"Removed {count(len(obsolete), 'file')} that the new design lacks: {_by_folder(obsolete)}.")
    if dropped := dict.fromkeys(name.split("/")[1] for name, group in removed.items() if group == EARLIER):
        notes.append(
            f"Removed {listed(f'{EARLIER}/{name}' for name in dropped)}: only the last few designs are kept, once each."
        )
    return notes


def _by_folder(names: Collection[str]) -> str:
    """Names a few files, and counts many by their top folder."""
    if len(names) <= _MOST_NAMED:
        return listed(names)
    folders = Counter(name.partition("/")[0] for name in names if "/" in name)
    loose = [name for name in names if "/" not in name]
    return listed([*(f"{number:,} in {folder}/" for folder, number in folders.items()), *loose])
