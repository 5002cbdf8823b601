"""A folder in which readings accumulate: which of them are whole, and which are the latest for each subject."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from railwright.checks.check import all_checks
from railwright.core.errors import InputError
from railwright.core.text import quoted
from railwright.evidence import SUBJECTS, formats, formats_of
from railwright.evidence.choice import CHOICE
from railwright.evidence.folders import ABOUT, UNFINISHED, files_of, readings_in

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
_CLOCK_SLACK = timedelta(minutes=5)
_SPARE_READINGS = 2
"""More readings are watched than are judged, since the newest may still be changing."""


@dataclass(frozen=True)
class WholeReading:
    path: Path
    taken: datetime
    stamp: int


Window = tuple[WholeReading, ...]
"""The readings from which a subject is judged, the oldest first."""


@dataclass
class _Entry:
    """What is known of one reading in the folder."""

    path: Path
    outer_times: tuple[int, ...]
    """When its folder, reading.yaml and collect.json last changed."""
    taken: datetime | None = None
    hand_filled: bool = False
    subjects: Collection[str] | None = None
    """Those that `collect` was asked for, or that a hand-filled reading holds. Empty for all; None if not yet known."""
    problem: str | None = None
    stamp: int | None = None
    unchanged_since_s: float = 0
    inspected: bool = False
    damage: str | None = None

    def touches(self, subject: str) -> bool:
        sources = _sources_of(subject)
        return not self.subjects or not sources or not sources.isdisjoint(self.subjects)


@dataclass
class Survey:
    windows: dict[str, Window] = field(default_factory=dict)
    """By subject."""
    unfinished: int = 0
    unusable: dict[str, str] = field(default_factory=dict)
    """The reason, by the reading's name."""


def format_names_of(subject: str) -> set[str]:
    """The formats of a subject that `collect` knows. For any other check, those that give one of its tables."""
    if subject in SUBJECTS:
        return {known.name for known in formats_of(subject)}
    tables = set(all_checks()[subject].tables)
    return {known.name for known in formats() if not tables.isdisjoint(known.tables)}


@cache
def _sources_of(subject: str) -> frozenset[str]:
    """The subjects of `collect` that bring a check's evidence."""
    if subject in SUBJECTS:
        return frozenset([subject])
    return frozenset(source for source in SUBJECTS if format_names_of(source) & format_names_of(subject))


def stamp_of(folder: Path) -> int:
    """A number that changes with any file's name or content. File dates never say when something was read."""
    stamp, waiting = 1, [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:  # The reading may be pruned meanwhile.
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    status = entry.stat(follow_symlinks=False)
                    stamp += hash((entry.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stamp


class Folder:
    """A reading is whole once `collect` has removed its marker, and nothing in it has changed for `settle_s`.

    `subjects_in` tells which subjects a hand-filled reading holds, or nothing if it may bear on all of them.
    """

    def __init__(
        self,
        path: Path,
        design_name: str,
        readings: int,
        settle_s: float,
        clock: Callable[[], float],
        subjects_in: Callable[[Path], Collection[str]] = lambda path: (),
    ) -> None:
        self.path, self.settle_s = path, settle_s
        self._design_name, self._readings, self._clock, self._subjects_in = design_name, readings, clock, subjects_in
        self._entries: dict[str, _Entry] = {}

    def survey(self, subjects: Sequence[str]) -> Survey:
        survey, now, most_watched = Survey(), datetime.now(UTC), self._readings + _SPARE_READINGS
        windows, watched = {subject: list[WholeReading]() for subject in subjects}, dict.fromkeys(subjects, 0)
        hand_filled = 0
        for entry in self._newest_first():
            problem = entry.problem
            if entry.taken and entry.taken > now + _CLOCK_SLACK:
                problem = f"It says that it was taken at {entry.taken:%F %T} UTC, which is in the future."
            short = [name for name in subjects if len(windows[name]) < self._readings and watched[name] < most_watched]
            touched = [name for name in short if entry.touches(name)]
            # The latest hand-filled readings may yet gain any subject. Older ones are not parsed in search of one.
            may_gain_subjects = False
            if entry.hand_filled and not problem:
                hand_filled += 1
                may_gain_subjects = hand_filled <= most_watched
                if not may_gain_subjects and entry.subjects is None:
                    continue
            if not (short if may_gain_subjects else touched):
                continue
            is_marked = (entry.path / UNFINISHED).exists()
            is_whole = not is_marked and self._settled(entry, deep=not problem)
            touched = [name for name in short if entry.touches(name)]
            # A reading that a newer one has overtaken is not reported.
            is_news = not all(windows[name] for name in touched)
            if not problem and not is_marked:
                watched |= {name: watched[name] + 1 for name in touched}
            if not is_whole:
                survey.unfinished += is_news
            elif problem := problem or entry.damage:
                if is_news:
                    survey.unusable[entry.path.name] = problem
            elif entry.taken and entry.stamp is not None:
                for name in touched:
                    windows[name].insert(0, WholeReading(entry.path, entry.taken, entry.stamp))
        survey.windows = {name: tuple(window) for name, window in windows.items()}
        return survey

    def _newest_first(self) -> list[_Entry]:
        with os.scandir(self.path) as listing:
            visible = (listed for listed in listing if listed.name != "lost+found" and not listed.name.startswith("."))
            self._entries = {entry.path.name: entry for entry in map(self._entry, visible) if entry}
        never = datetime.max.replace(tzinfo=UTC)
        return sorted(self._entries.values(), key=lambda entry: (entry.taken or never, entry.path.name), reverse=True)

    def _entry(self, listed: os.DirEntry[str]) -> _Entry | None:
        """A reading's time and subjects are read again only if they may have changed: a year has many readings."""
        path = Path(listed.path)
        outer_times = tuple(map(_change_time_ns, (path, path / ABOUT, path / CHOICE)))
        if (known := self._entries.get(listed.name)) and known.outer_times == outer_times:
            return known
        entry = _Entry(path, outer_times, unchanged_since_s=self._clock())
        if not listed.is_dir():
            entry.problem = "It is an archive. Unpack it here."
            return entry if listed.name.lower().endswith(_ARCHIVES) else None
        try:
            reading = readings_in(path, path.name, lambda _: True)[0] if (path / ABOUT).is_file() else None
            if not reading or not reading.taken:
                entry.problem = f"It has no {ABOUT} that says when it was taken."
                return entry
            entry.taken, entry.hand_filled = reading.taken, not reading.choice
            if reading.choice:
                entry.subjects = reading.choice.subjects
            if reading.cluster not in (None, self._design_name):
                entry.problem = f"It is evidence of {quoted(reading.cluster)}, not of {quoted(self._design_name)}."
        except (InputError, OSError) as error:
            entry.problem = str(error)
        return entry

    def _settled(self, entry: _Entry, deep: bool) -> bool:
        """Whether a reading has been unchanged for long enough. With `deep`, every file in it counts."""
        if deep and (stamp := stamp_of(entry.path)) != entry.stamp:
            entry.stamp, entry.unchanged_since_s, entry.inspected, entry.damage = stamp, self._clock(), False, None
        if self._clock() - entry.unchanged_since_s < self.settle_s:
            return False
        if deep and not entry.inspected:
            entry.inspected = True
            try:  # One device's bad time would otherwise spoil every judgment that the reading is part of.
                for _ in files_of(readings_in(entry.path, entry.path.name, lambda _: True)[0]):
                    pass
            except (InputError, OSError) as error:
                entry.damage = str(error)
            if entry.hand_filled:
                entry.subjects = () if entry.damage else self._subjects_in(entry.path)
        return True


def _change_time_ns(path: Path) -> int:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0
