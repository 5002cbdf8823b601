"""Old names, until their users have moved."""

from collections.abc import Sequence
from pathlib import Path

from railwright.api.acceptance import Acceptance, accept
from railwright.core.progress import Progress
from railwright.model.design.model import Design


def judged(design: Design, paths: Sequence[Path], racks: None, progress: Progress, cores: bool) -> Acceptance:
    return accept(design, *paths, racks=racks, all_cores=cores, progress=progress)
