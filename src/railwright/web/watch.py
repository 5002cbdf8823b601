"""Follows edits, and keeps the last design that was good."""

import gc
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from railwright.api import accepting
from railwright.api.reading import check, opened
from railwright.core.errors import InputError, Problem
from railwright.core.progress import Progress, silent
from railwright.core.text import listed
from railwright.model.design.store import MANIFEST
from railwright.model.spec.read import files_named
from railwright.web.view_model import ViewModel

Stamps = dict[Path, tuple[int, int, int] | None]


@dataclass(frozen=True)
class State:
    atlas: ViewModel
    changed_at: datetime | None = None
    changes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    """Of the last edit, which `atlas` therefore lacks."""
    evidence_changed: bool = False
    """It is not judged again unasked, since a reading may be half written."""
    stamp: str = field(init=False, default_factory=lambda: secrets.token_hex(8))
    """Tells a page that it is out of date, also after a restart."""

    @property
    def news(self) -> str:
        if self.problems:
            return "\n".join(["The edit has a fault. The last good design stays.", *map(str, self.problems)])
        return f"Revision {self.atlas.design.revision}: {listed(self.changes, most=40) or 'no count has changed'}."


class Watch:
    def __init__(self, source: Path, evidence: Sequence[Path], progress: Progress = silent) -> None:
        self.source, self.evidence, self.busy = source, evidence, False
        self._read = self._seen = _stamps(self._files())
        self._judged = _stamps(evidence)
        self.state = State(self._atlas(progress, None))

    def _files(self) -> list[Path]:
        if self.source.is_dir():
            return [self.source / MANIFEST]
        with suppress(InputError, OSError):
            return [self.source, *files_named(self.source)]
        return [self.source]

    def _atlas(self, progress: Progress, last: ViewModel | None) -> ViewModel:
        design = opened(self.source, progress)
        progress("Applying the design rules")
        rules = check(design)
        # A design that had errors from the start must be seen to be mended.
        if not rules.ok and last and last.buildable:
            raise InputError(*(Problem(one.message, one.fix) for one in rules.findings if one.severity == "error"))
        judged = accepting.judged(design, self.evidence, None, progress, cores=True) if self.evidence else None
        # Large tables hang in cycles of a few objects, too few to set off a collection.
        gc.collect()
        progress("Drawing")
        atlas = ViewModel(design, rules.findings, judged)
        del judged
        gc.collect()
        return atlas

    def look(self, tell: Callable[[str], None]) -> None:
        """A file counts as saved once two looks find it the same."""
        if not self.state.evidence_changed and _stamps(self.evidence) != self._judged:
            self.state = replace(self.state, evidence_changed=True)
        before, self._seen = self._seen, _stamps(list(self._seen))
        if self._seen != before or self._seen == self._read:
            return
        self._read = self._seen = _stamps(self._files())
        self.busy, last, now = True, self.state.atlas, datetime.now().astimezone()
        try:
            evidence, atlas = _stamps(self.evidence), self._atlas(silent, last)
            self._judged, state = evidence, State(atlas, now, _changes(last.counts, atlas.counts))
        except InputError as error:
            state = State(last, now, problems=error.problems)
        except Exception as error:  # Whatever an edit brings about, the pages must go on.
            state = State(last, now, problems=(Problem(f"{type(error).__name__}: {error}."),))
        self.state, self.busy = state, False
        tell(state.news)


def _stamps(paths: Sequence[Path]) -> Stamps:
    stamps: Stamps = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError, ValueError):
            about = path.stat()
            stamps[path] = about.st_mtime_ns, about.st_size, about.st_ino
    return stamps


def _changes(old: dict[str, int], new: dict[str, int]) -> tuple[str, ...]:
    pairs = ((name, old.get(name, 0), new.get(name, 0)) for name in new | old)
    return tuple(f"{name} {was:,} → {now:,} ({now - was:+,})" for name, was, now in pairs if was != now)
