"""Judging evidence."""

from collections.abc import Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import polars as pl

from railwright.api.reading import Source, load
from railwright.checks import admission
from railwright.checks.engine import tables_of, verified
from railwright.checks.results import Verification
from railwright.core.errors import refuse
from railwright.core.progress import Progress, silent
from railwright.core.text import quoted, suggest
from railwright.evidence import SUBJECTS
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import read_evidence
from railwright.model.design.model import Design


def verify(subject: str, design: Source, *evidence: str | PathLike[str]) -> Verification:
    """Judges `cabling`, `links`, `hosts`, `nvlink` or `cooling`. Folders or archives are readings in time order."""
    return judged(subject_named(subject, "subject"), load(design), [Path(path) for path in evidence])


def subject_named(word: str, key: str, known: Sequence[str] = SUBJECTS) -> str:
    if word.strip().lower() not in known:
        raise refuse(key, f"{quoted(word)} is not a subject.", suggest(word, known))
    return word.strip().lower()


def judged(
    subject: str,
    design: Design,
    paths: Sequence[Path],
    devices: pl.Series | None = None,
    progress: Progress = silent,
    cores: bool = False,
) -> Verification:
    site = DesignIndex(design, devices)
    evidence = read_evidence(paths, {*tables_of(subject), *admission.TABLES}, site.device_named, progress, cores)
    progress(f"Judging {subject}")
    return verified(subject, site, evidence, datetime.now(UTC))
