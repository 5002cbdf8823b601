"""Judges the latest whole readings, and keeps the page that a scrape gets."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from railwright.checks.check import all_checks
from railwright.checks.engine import Runner, concluded, read_for
from railwright.core.errors import InputError
from railwright.core.text import count
from railwright.evidence import SUBJECTS, formats_of
from railwright.evidence.reading import Evidence
from railwright.model.design.tables import look_up
from railwright.operate.monitor import metrics
from railwright.operate.monitor.folder import Folder, Survey, Whole, stamp_of
from railwright.operate.monitor.series import series
from railwright.operate.monitor.shard import Shard

c = pl.col
READINGS, SETTLE_S, RETRY_S = 3, 30, 60
GZIP = 16 + zlib.MAX_WBITS


@dataclass(frozen=True)
class _Result:
    window: tuple[Whole, ...]
    texts: dict[str, bytes]
    """By metric."""
    taken: datetime | None
    duration_s: float


class _Page:
    """Compressed once. A scrape only adds the few series that change by the second."""

    def __init__(self, results: dict[str, _Result]) -> None:
        self.results, self.parts = results, list[bytes]()
        for name in metrics.METRICS:
            if texts := [text for result in results.values() if (text := result.texts.get(name))]:
                self.parts += [metrics.heading(name), *texts]
        self.packer = zlib.compressobj(1, wbits=GZIP)
        self.packed = [self.packer.compress(part) for part in self.parts]


class Exporter:
    """One thread calls `look`, and any others `page`."""

    def __init__(
        self,
        shard: Shard,
        path: Path,
        subjects: Sequence[str] | None = None,
        readings: int = READINGS,
        settle_s: float = SETTLE_S,
        tell: Callable[[str], None] = lambda words: None,
        clock: Callable[[], float] = time.monotonic,
        cores: bool = False,
    ) -> None:
        self._shard, self._tell, self._clock, self._cores = shard, tell, clock, cores
        self.folder = Folder(path, shard.site.design.name, readings, settle_s, clock)
        self._survey, self._readable = Survey(), True
        self._failed: dict[str, tuple[tuple[Whole, ...], float]] = {}
        self.survey_s = 0.0
        # Until there is a reading, everything is unknown.
        results, nothing = {}, self._runner((), ())
        for subject in subjects or SUBJECTS:
            try:
                results[subject] = self._judged(subject, (), nothing, clock())
            except InputError as error:
                if subjects:
                    raise
                tell(f"Leaving out {subject}. {error.problems[0].message}")
        self.subjects, self._page = tuple(results), _Page(results)

    def look(self) -> None:
        started = self._clock()
        try:
            survey = self.folder.survey(self.subjects)
        except OSError as error:
            if self._readable:
                self._tell(f"{self.folder.path} cannot be listed: {error.strerror}. The last result stands.")
            self._readable = False
            return
        for name, problem in survey.unusable.items() - self._survey.unusable.items():
            self._tell(f"Passing over {name}. {problem}")
        self._survey, self._readable, self.survey_s = survey, True, self._clock() - started
        due = defaultdict[tuple[Whole, ...], list[str]](list)
        for subject, window in survey.windows.items():
            if self._is_due(subject, window):
                due[window].append(subject)
        for window, subjects in due.items():
            self._renew(window, subjects)

    def _is_due(self, subject: str, window: tuple[Whole, ...]) -> bool:
        served = self._page.results[subject].window
        if window == served:
            self._failed.pop(subject, None)
        if not window or window == served:
            return False
        # While a retry adds to the latest reading, an older one must not take its place.
        if served and window[-1].taken < served[-1].taken and served[-1].path.exists():
            return False
        # Nor does pruning make a better judgement: it only takes the counters' past away.
        if set(window) <= set(served) and window[-1] == served[-1]:
            return False
        tried, when_s = self._failed.get(subject, ((), 0))
        return tried != window or self._clock() - when_s >= RETRY_S

    def _renew(self, window: tuple[Whole, ...], subjects: list[str]) -> None:
        started, fresh, runner = self._clock(), {}, None
        for subject in subjects:
            try:
                runner = runner or self._runner(window, subjects)
                fresh[subject] = self._judged(subject, window, runner, started)
            except (Exception, pl.exceptions.PanicException) as error:  # The watch must outlive any one reading.
                self._failed[subject] = window, self._clock()
                self._tell(f"Judging {subject} failed, and the last result stands. {type(error).__name__}: {error}")
        if fresh and all(stamp_of(one.path) == one.stamp for one in window):
            self._page = _Page(self._page.results | fresh)
            for subject in fresh:
                self._failed.pop(subject, None)
            number = sum(part.count(b"\n") for part in self._page.parts if not part.startswith(b"#"))
            self._tell(
                f"Judged {', '.join(fresh)} from {count(len(window), 'reading')} up to {window[-1].path.name}, "
                f"in {self._clock() - started:.1f} s. Serving {number:,} series."
            )

    def _runner(self, window: Sequence[Whole], subjects: Sequence[str]) -> Runner:
        site, checks = self._shard.site, [all_checks()[subject] for subject in subjects]
        paths = [one.path for one in window]
        return Runner(checks, site, read_for(checks, site, paths, cores=self._cores, only=self._shard.reads))

    def _judged(self, subject: str, window: tuple[Whole, ...], runner: Runner, started_s: float) -> _Result:
        shard, site, evidence = self._shard, self._shard.site, runner.admitted.evidence
        judged = shard.narrowed(runner.result(all_checks()[subject]))
        outputs = _outputs(subject, shard, evidence)
        told = sorted(outputs["reading"].unique())
        about = {
            "evidence_readings": pl.DataFrame({"value": [len(told)]}),
            "evidence_synthetic": pl.DataFrame({"value": [evidence.synthetic]}),
            "device_missed_outputs": _missed(shard, outputs, len(window) - 1),
        }
        found = {name: rows.with_columns(subject=pl.lit(subject)) for name, rows in about.items()}
        found |= series(shard, concluded(subject, site, evidence.synthetic, judged, None))
        texts = {name: metrics.lines(name, rows) for name, rows in found.items()}
        return _Result(window, texts, window[told[-1]].taken if told else None, self._clock() - started_s)

    def page(self, packed: bool = False) -> list[bytes]:
        page = self._page
        if not packed:
            return [*page.parts, self._now(page)]
        packer = page.packer.copy()
        return [*page.packed, packer.compress(self._now(page)), packer.flush()]

    def _now(self, page: _Page) -> bytes:
        design, now, results = self._shard.site.design, datetime.now(UTC), page.results.values()
        by_subject: dict[str, list[float | None]] = {
            "evidence_age_seconds": [
                round((now - one.taken).total_seconds()) if one.taken else None for one in results
            ],
            "judgement_failed": [subject in self._failed for subject in page.results],
            "judgement_duration_seconds": [round(one.duration_s, 3) for one in results],
        }
        found = {name: pl.DataFrame({"subject": list(page.results), "value": own}) for name, own in by_subject.items()}
        states = {"unfinished": self._survey.unfinished, "unusable": len(self._survey.unusable)}
        found["folder_readings"] = pl.DataFrame({"state": list(states), "value": list(states.values())})
        found["folder_readable"] = pl.DataFrame({"value": [self._readable]})
        found["design_info"] = pl.DataFrame(
            {"name": design.name, "revision": design.revision, "criteria": metrics.criteria_hash(design), "value": 1}
        )
        texts = (metrics.heading(name) + metrics.lines(name, rows) for name, rows in found.items())
        return b"".join(texts)


def _outputs(subject: str, shard: Shard, evidence: Evidence) -> pl.DataFrame:
    """What each reading holds of the subject, by content: file names may change."""
    names = [one.name for one in formats_of(subject)]
    rows = evidence.files.select("reading", "device", "port", "formats").explode("formats")
    return shard.site.own(rows.filter(c("formats").is_in(names)))


def _missed(shard: Shard, outputs: pl.DataFrame, last: int) -> pl.DataFrame:
    """The outputs that each device gave in an earlier reading, and not in the last."""
    rows = (
        shard.of_own_devices(outputs.drop_nulls("device")).group_by("device", "port", "formats").agg(c("reading").max())
    )
    counted = rows.filter(c("reading") < last).group_by("device").agg(value=pl.len()).sort("device")
    return look_up(counted, shard.devices, "device")
