"""Acceptance."""

from collections.abc import Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from railwright.api.reading import Source, load
from railwright.checks.acceptance import Acceptance, accepted
from railwright.checks.acceptance.waivers import Statements, statements_in
from railwright.checks.check import all_checks
from railwright.checks.engine import read_for
from railwright.core.progress import Progress, silent
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.batches import devices_in_racks
from railwright.model.design.model import Design


def accept(
    design: Source, *evidence: str | PathLike[str], racks: str | None = None, allow_synthetic: bool = False
) -> Acceptance:
    """Judges the eight gates. `racks`, such as "1-4", accepts a batch.

    Synthetic evidence gives each gate's status, but is `ok` only with `allow_synthetic`.
    """
    return judged(load(design), [Path(path) for path in evidence], racks, allow_synthetic=allow_synthetic)


def judged(
    design: Design,
    paths: Sequence[Path],
    racks: str | None,
    progress: Progress = silent,
    cores: bool = False,
    allow_synthetic: bool = False,
) -> Acceptance:
    devices = None if racks is None else devices_in_racks(design, racks)
    site, said = DesignIndex(design, devices), [Statements()]
    evidence = read_for(
        all_checks().values(),
        site,
        paths,
        progress,
        cores,
        beside=lambda folders: said.append(statements_in(folders)),
    )
    return accepted(site, evidence, said[-1], datetime.now(UTC), allow_synthetic, progress)
