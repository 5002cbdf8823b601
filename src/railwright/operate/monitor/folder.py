"""A folder in which readings accumulate: which of them are whole, and which are the latest for each subject."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from railwright.core.errors import InputError
from railwright.core.text import quoted
from railwright.evidence.choice import CHOICE
from railwright.evidence.folders import ABOUT, UNFINISHED, files_of, readings_in

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
_CLOCK_SLACK = timedelta(minutes=5)
_SPARE = 2
"""More readings are watched than are judged, since the newest may still be changing."""
Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Whole:
    path: Path
    taken: datetime
    stamp: Stamp


@dataclass
class _Entry:
    path: Path
    outside: tuple[int, ...]
    taken: datetime | None = None
    subjects: Sequence[str] = ()
    """Those that `collect` was asked for. Empty for all."""
    problem: str | None = None
    stamp: Stamp | None = None
    since_s: float = 0
    checked: bool = False
    damage: str | None = None


@dataclass
class Survey:
    windows: dict[str, tuple[Whole, ...]] = field(default_factory=dict)
    """By subject, the oldest first."""
    unfinished: int = 0
    unusable: dict[str, str] = field(default_factory=dict)
    """Why, by name."""


def stamp_of(folder: Path) -> Stamp:
    """Changes with any file. Dates say only whether something changed, never when it was read."""
    files = size = changed = 0
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:  # It may be pruned meanwhile.
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    about = entry.stat(follow_symlinks=False)
                    files, size, changed = files + 1, size + about.st_size, changed + about.st_mtime_ns
    return files, size, changed


class Folder:
    """A reading is whole once `collect` has taken its mark away, and nothing in it has changed for `settle_s`."""

    def __init__(
        self, path: Path, design_name: str, readings: int, settle_s: float, clock: Callable[[], float]
    ) -> None:
        self.path, self.settle_s = path, settle_s
        self._name, self._readings, self._clock = design_name, readings, clock
        self._entries: dict[str, _Entry] = {}

    def survey(self, subjects: Sequence[str]) -> Survey:
        with os.scandir(self.path) as listed:
            found = (self._entry(one) for one in listed if one.name != "lost+found" and not one.name.startswith("."))
            self._entries = {entry.path.name: entry for entry in found if entry}
        survey, now = Survey(), datetime.now(UTC)
        windows, watched = {subject: list[Whole]() for subject in subjects}, dict.fromkeys(subjects, 0)
        never = datetime.max.replace(tzinfo=UTC)
        for entry in sorted(self._entries.values(), key=lambda e: (e.taken or never, e.path.name), reverse=True):
            own = [name for name in subjects if not entry.subjects or name in entry.subjects]
            own = [n for n in own if len(windows[n]) < self._readings and watched[n] < self._readings + _SPARE]
            if not own:
                continue
            # One that has been overtaken is no news.
            news, problem = not all(windows[name] for name in own), entry.problem
            if entry.taken and entry.taken > now + _CLOCK_SLACK:
                problem = f"It says that it was taken at {entry.taken:%F %T} UTC, which is in the future."
            if (entry.path / UNFINISHED).exists():
                survey.unfinished += news
                continue
            if not problem:
                watched |= {name: watched[name] + 1 for name in own}
            if not self._settled(entry, deep=not problem):
                survey.unfinished += news
            elif problem := problem or entry.damage:
                if news:
                    survey.unusable[entry.path.name] = problem
            elif entry.taken and entry.stamp:
                for name in own:
                    windows[name].insert(0, Whole(entry.path, entry.taken, entry.stamp))
        survey.windows = {name: tuple(window) for name, window in windows.items()}
        return survey

    def _entry(self, listed: os.DirEntry[str]) -> _Entry | None:
        """Its time and subjects are read again only if they may have changed: a year has many readings."""
        path = Path(listed.path)
        outside = tuple(_changed(one) for one in (path, path / ABOUT, path / CHOICE))
        if (known := self._entries.get(listed.name)) and known.outside == outside:
            return known
        entry = _Entry(path, outside, since_s=self._clock())
        if not listed.is_dir():
            entry.problem = "It is an archive. Unpack it here."
            return entry if listed.name.lower().endswith(_ARCHIVES) else None
        try:
            reading = readings_in(path, path.name, lambda _: True)[0] if (path / ABOUT).is_file() else None
            if not reading or not reading.taken:
                entry.problem = f"It has no {ABOUT} that says when it was taken."
                return entry
            entry.taken, entry.subjects = reading.taken, reading.choice.subjects if reading.choice else ()
            if reading.cluster not in (None, self._name):
                entry.problem = f"It is evidence of {quoted(reading.cluster)}, not of {quoted(self._name)}."
        except (InputError, OSError) as error:
            entry.problem = str(error)
        return entry

    def _settled(self, entry: _Entry, deep: bool) -> bool:
        if deep and (stamp := stamp_of(entry.path)) != entry.stamp:
            entry.stamp, entry.since_s, entry.checked, entry.damage = stamp, self._clock(), False, None
        if self._clock() - entry.since_s < self.settle_s:
            return False
        if deep and not entry.checked:
            entry.checked = True
            try:  # One device's bad time would otherwise spoil every judgement that the reading is part of.
                for _ in files_of(readings_in(entry.path, entry.path.name, lambda _: True)[0]):
                    pass
            except (InputError, OSError) as error:
                entry.damage = str(error)
        return True


def _changed(path: Path) -> int:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0
