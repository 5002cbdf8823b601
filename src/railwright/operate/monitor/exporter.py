"""Judges the latest whole readings, and keeps the page that a scrape gets."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from railwright.checks.check import all_checks, collected_checks
from railwright.checks.engine import Runner, concluded, read_for
from railwright.core.errors import InputError
from railwright.core.text import count
from railwright.evidence import SUBJECTS
from railwright.evidence.reading import Evidence
from railwright.evidence.snapshot_cache import CACHE_VARIABLE, SnapshotCache
from railwright.model.design.tables import look_up
from railwright.operate.monitor import metrics
from railwright.operate.monitor.folder import Folder, Survey, Window, format_names_of, stamp_of
from railwright.operate.monitor.series import series
from railwright.operate.monitor.shard import Shard

c = pl.col
READINGS, SETTLE_S, RETRY_S = 3, 30, 60
_FAR_FUTURE = datetime(5000, 1, 1, tzinfo=UTC)
"""A wrong date beyond this would overflow when an age is added to it."""
GZIP = 16 + zlib.MAX_WBITS


@dataclass(frozen=True)
class _Served:
    """The series of one subject, and what they were judged from."""

    window: Window
    texts: dict[str, bytes]
    """By metric."""
    taken: datetime | None
    duration_s: float
    expires: datetime | None
    """When the next of its files becomes too old to count."""


class _Page:
    """The metrics page, compressed once. A scrape only adds the few series that change by the second."""

    def __init__(self, results: dict[str, _Served]) -> None:
        self.results, self.parts = results, list[bytes]()
        for name in metrics.METRICS:
            if texts := [text for result in results.values() if (text := result.texts.get(name))]:
                self.parts += [metrics.heading(name), *texts]
        self.packer = zlib.compressobj(1, wbits=GZIP)
        self.packed = [self.packer.compress(part) for part in self.parts]


class Exporter:
    """Judges each subject when a reading touches it. One thread calls `look`, and any others `page`."""

    def __init__(
        self,
        shard: Shard,
        path: Path,
        subjects: Sequence[str] | None = None,
        readings: int = READINGS,
        settle_s: float = SETTLE_S,
        tell: Callable[[str], None] = lambda message: None,
        clock: Callable[[], float] = time.monotonic,
        cores: bool = False,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._shard, self._tell, self._clock, self._cores, self._now = shard, tell, clock, cores, now
        self.folder = Folder(path, shard.site.design.name, readings, settle_s, clock, self._subjects_in)
        self._survey, self._readable = Survey(), True
        self._failed: dict[str, tuple[Window, float]] = {}
        self.survey_s = self._parse_s = 0.0
        # Until there is a reading, everything is unknown.
        results, no_evidence = {}, Runner((), shard.site, self._read((), ()))
        for subject in subjects or collected_checks():
            try:
                results[subject] = self._judged(subject, (), no_evidence, clock(), None)
            except InputError as error:
                if subjects:
                    raise
                tell(f"Leaving out {subject}. {error.problems[0].message}")
        self.subjects, self._page = tuple(results), _Page(results)
        if SnapshotCache.outside([path]) is None:
            tell(f"Each reading is parsed several times. Set {CACHE_VARIABLE} to a private folder outside {path}.")

    def look(self) -> None:
        """Surveys the folder, and judges the subjects that are due."""
        started, self._parse_s = self._clock(), 0.0
        try:
            survey = self.folder.survey(self.subjects)
        except OSError as error:
            if self._readable:
                self._tell(f"{self.folder.path} cannot be listed: {error.strerror}. The last result stands.")
            self._readable, windows = False, {}
        else:
            for name, problem in survey.unusable.items() - self._survey.unusable.items():
                self._tell(f"Passing over {name}. {problem}")
            self._survey, self._readable, windows = survey, True, survey.windows
            self.survey_s = self._clock() - started - self._parse_s
        due = defaultdict[Window, list[str]](list)
        for subject in self.subjects:
            if self._is_due(subject, window := windows.get(subject, ())):
                due[window].append(subject)
        for window, subjects in due.items():
            self._renew(window, subjects)

    def _subjects_in(self, reading: Path) -> list[str]:
        """The subjects of a hand-filled reading's files. What is parsed for this is kept as a snapshot."""
        started = self._clock()
        try:
            files = self._read([reading], self.subjects).files
        except (Exception, pl.exceptions.PanicException):  # Judging it will fail too, and say why.
            return []
        finally:
            self._parse_s += self._clock() - started
        if files["problem"].count():  # An error in place of an output may be of any subject.
            return []
        format_names = set(files["formats"].explode().unique())
        return [subject for subject in SUBJECTS if format_names & format_names_of(subject)]

    def _is_due(self, subject: str, window: Window) -> bool:
        served = self._page.results[subject]
        has_expired = served.expires is not None and self._now() > served.expires
        if not has_expired and window == served.window:
            self._failed.pop(subject, None)
        if not has_expired and not _is_better(window, served.window):
            return False
        tried, tried_s = self._failed.get(subject, (None, 0))
        return tried != window or self._clock() - tried_s >= RETRY_S

    def _renew(self, window: Window, subjects: list[str]) -> None:
        started, fresh, runner, expires = self._clock() - self._parse_s, {}, None, None
        for subject in subjects:
            try:
                runner, expires = (runner, expires) if runner else self._admitted(window, subjects)
                fresh[subject] = self._judged(subject, window, runner, started, expires)
            except (Exception, pl.exceptions.PanicException) as error:  # The watch must outlive any one reading.
                self._failed[subject] = window, self._clock()
                self._tell(f"Judging {subject} failed, and the last result stands. {type(error).__name__}: {error}")
        if fresh and all(stamp_of(reading.path) == reading.stamp for reading in window):
            self._page = _Page(self._page.results | fresh)
            for subject in fresh:
                self._failed.pop(subject, None)
            series_count = sum(part.count(b"\n") for part in self._page.parts if not part.startswith(b"#"))
            source = f"{count(len(window), 'reading')} up to {window[-1].path.name}" if window else "no reading"
            self._tell(
                f"Judged {', '.join(fresh)} from {source}, in {self._clock() - started:.1f} s. "
                f"Serving {series_count:,} series."
            )

    def _read(self, paths: Sequence[Path], subjects: Sequence[str]) -> Evidence:
        checks = [all_checks()[subject] for subject in subjects]
        return read_for(checks, self._shard.site, paths, cores=self._cores, only=self._shard.reads)

    def _admitted(self, window: Window, subjects: Sequence[str]) -> tuple[Runner, datetime | None]:
        """A runner on a window's evidence, and when the next of its files becomes too old to count."""
        site, evidence, now = self._shard.site, self._read([reading.path for reading in window], subjects), self._now()
        max_age = timedelta(days=float(site.criteria.evidence.max_age))
        real = [index for index, reading in enumerate(evidence.readings) if not reading.synthetic]
        times = evidence.files.select(c("taken").filter(c("reading").is_in(real)).drop_nulls().unique())["taken"]
        expires = min((taken + max_age for taken in times if now - max_age <= taken < _FAR_FUTURE), default=None)
        return Runner([all_checks()[subject] for subject in subjects], site, evidence, now), expires

    def _judged(
        self, subject: str, window: Window, runner: Runner, started_s: float, expires: datetime | None
    ) -> _Served:
        shard, site, evidence = self._shard, self._shard.site, runner.admitted.evidence
        result = shard.narrowed(runner.result(all_checks()[subject]))
        outputs = _outputs(subject, shard, evidence)
        with_output = sorted(outputs["reading"].unique())
        about_evidence = {
            "evidence_readings": pl.DataFrame({"value": [len(with_output)]}),
            "evidence_synthetic": pl.DataFrame({"value": [evidence.synthetic]}),
            "device_missed_outputs": _missed(shard, outputs, len(window) - 1),
        }
        by_metric = {name: rows.with_columns(subject=pl.lit(subject)) for name, rows in about_evidence.items()}
        by_metric |= series(shard, concluded(subject, site, evidence.synthetic, result, None))
        texts = {name: metrics.lines(name, rows) for name, rows in by_metric.items()}
        taken = window[with_output[-1]].taken if with_output else None
        return _Served(window, texts, taken, self._clock() - started_s, expires)

    def page(self, packed: bool = False) -> list[bytes]:
        """The chunks of the metrics page. With `packed`, they are compressed with gzip."""
        page = self._page
        if not packed:
            return [*page.parts, self._live_series(page)]
        packer = page.packer.copy()
        return [*page.packed, packer.compress(self._live_series(page)), packer.flush()]

    def _live_series(self, page: _Page) -> bytes:
        design, now, results = self._shard.site.design, self._now(), page.results.values()
        by_subject: dict[str, list[float | None]] = {
            "evidence_age_seconds": [
                round((now - served.taken).total_seconds()) if served.taken else None for served in results
            ],
            "judgement_failed": [subject in self._failed for subject in page.results],
            "judgement_duration_seconds": [round(served.duration_s, 3) for served in results],
        }
        by_metric = {
            name: pl.DataFrame({"subject": list(page.results), "value": values}) for name, values in by_subject.items()
        }
        states = {"unfinished": self._survey.unfinished, "unusable": len(self._survey.unusable)}
        by_metric["folder_readings"] = pl.DataFrame({"state": list(states), "value": list(states.values())})
        by_metric["folder_readable"] = pl.DataFrame({"value": [self._readable]})
        by_metric["design_info"] = pl.DataFrame(
            {"name": design.name, "revision": design.revision, "criteria": metrics.criteria_hash(design), "value": 1}
        )
        texts = (metrics.heading(name) + metrics.lines(name, rows) for name, rows in by_metric.items())
        return b"".join(texts)


def _is_better(window: Window, served: Window) -> bool:
    """Whether a window should replace the one that is served."""
    if not window or window == served:
        return False
    if not served:
        return True
    # While a retry adds to the latest reading, an older one must not take its place.
    if window[-1].taken < served[-1].taken and served[-1].path.exists():
        return False
    # Pruning adds nothing: it only takes the counters' past away.
    return not (set(window) <= set(served) and window[-1] == served[-1])


def _outputs(subject: str, shard: Shard, evidence: Evidence) -> pl.DataFrame:
    """What each reading holds of the subject, by content: file names may change."""
    names = format_names_of(subject)
    rows = evidence.files.select("reading", "device", "port", "formats").explode("formats")
    return shard.site.with_design_names(rows.filter(c("formats").is_in(names)))


def _missed(shard: Shard, outputs: pl.DataFrame, last: int) -> pl.DataFrame:
    """The outputs that each device gave in an earlier reading, and not in the last."""
    rows = (
        shard.of_own_devices(outputs.drop_nulls("device")).group_by("device", "port", "formats").agg(c("reading").max())
    )
    counted = rows.filter(c("reading") < last).group_by("device").agg(value=pl.len()).sort("device")
    return look_up(counted, shard.devices, "device")
