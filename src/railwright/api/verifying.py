"""Judging evidence."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from railwright.api.reading import Source, load
from railwright.checks.check import all_checks
from railwright.checks.engine import Runner, read_for
from railwright.checks.results import Verification
from railwright.core.errors import refuse
from railwright.core.progress import Progress, silent
from railwright.core.text import quoted, suggest
from railwright.evidence import SUBJECTS
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.model import Design


def verify(subject: str, design: Source, *evidence: str | PathLike[str]) -> Verification:
    """Judges `cabling`, `links`, `hosts`, `nvlink` or `cooling`. Folders or archives are readings in time order."""
    collected = [name for name, check in all_checks().items() if not check.stages]
    return judged(subject_named(subject, "subject", collected), load(design), [Path(path) for path in evidence])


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
    check = all_checks()[subject]
    evidence = read_for([check], site, paths, progress, cores)
    progress(f"Judging {subject}")
    return Runner([check], site, evidence).verification(check)
