"""Watches the design's files for edits, and keeps the last design that was valid."""

import gc
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from railwright import api
from railwright.core.errors import InputError, Problem
from railwright.core.progress import Progress, silent
from railwright.core.text import listed
from railwright.model.design.store import MANIFEST
from railwright.model.spec.read import files_named
from railwright.web.view_model import ViewModel

Stamps = dict[Path, tuple[int, int, int] | None]


@dataclass(frozen=True)
class State:
    view_model: ViewModel
    changed_at: datetime | None = None
    changes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    """The problems that kept the last edit out of `view_model`."""
    evidence_changed: bool = False
    """Changed evidence is not checked again automatically, since a reading may be half written."""
    stamp: str = field(init=False, default_factory=lambda: secrets.token_hex(8))
    """Tells a page that it is out of date, also after a restart."""

    @property
    def news(self) -> str:
        """What the last edit changed, or why it was refused."""
        if self.problems:
            return "\n".join(["The edit has an error. The last good design stays.", *map(str, self.problems)])
        return f"Revision {self.view_model.design.revision}: {listed(self.changes, most=40) or 'no count has changed'}."


class Watch:
    def __init__(self, source: Path, evidence: Sequence[Path], progress: Progress = silent) -> None:
        self.source, self.evidence, self.busy = source, evidence, False
        self._loaded_stamps = self._polled_stamps = _stamps(self._files())
        self._evidence_stamps = _stamps(evidence)
        self.state = State(self._load(progress, None))

    def _files(self) -> list[Path]:
        if self.source.is_dir():
            return [self.source / MANIFEST]
        with suppress(InputError, OSError):
            return [self.source, *files_named(self.source)]
        return [self.source]

    def _load(self, progress: Progress, last: ViewModel | None) -> ViewModel:
        design = api.load(self.source, progress=progress)
        progress("Applying the design rules")
        rules = api.check(design)
        # A design that had errors from the start is shown anyway, so that the user can watch the fixes.
        if not rules.ok and last and last.buildable:
            raise InputError(
                *(Problem(finding.message, finding.fix) for finding in rules.findings if finding.severity == "error")
            )
        acceptance = api.accept(design, *self.evidence, all_cores=True, progress=progress) if self.evidence else None
        # Large tables are held by reference cycles of too few objects to trigger a collection.
        gc.collect()
        progress("Drawing")
        view_model = ViewModel(design, rules.findings, acceptance)
        del acceptance
        gc.collect()
        return view_model

    def poll(self, tell: Callable[[str], None]) -> None:
        """Reloads the design if it was edited. A file counts as saved once two polls find it unchanged."""
        if not self.state.evidence_changed and _stamps(self.evidence) != self._evidence_stamps:
            self.state = replace(self.state, evidence_changed=True)
        before, self._polled_stamps = self._polled_stamps, _stamps(list(self._polled_stamps))
        if self._polled_stamps != before or self._polled_stamps == self._loaded_stamps:
            return
        self._loaded_stamps = self._polled_stamps = _stamps(self._files())
        self.busy, last, now = True, self.state.view_model, datetime.now().astimezone()
        try:
            evidence, view_model = _stamps(self.evidence), self._load(silent, last)
            self._evidence_stamps, state = evidence, State(view_model, now, _changes(last.counts, view_model.counts))
        except InputError as error:
            state = State(last, now, problems=error.problems)
        except Exception as error:  # The server must keep running, whatever an edit causes.
            state = State(last, now, problems=(Problem(f"{type(error).__name__}: {error}."),))
        self.state, self.busy = state, False
        tell(state.news)


def _stamps(paths: Sequence[Path]) -> Stamps:
    """Each file's modification time, size and inode, or None if it is missing."""
    stamps: Stamps = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError, ValueError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps


def _changes(old: dict[str, int], new: dict[str, int]) -> tuple[str, ...]:
    pairs = ((name, old.get(name, 0), new.get(name, 0)) for name in new | old)
    return tuple(f"{name} {was:,} → {now:,} ({now - was:+,})" for name, was, now in pairs if was != now)
