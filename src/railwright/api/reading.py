"""Old names, until their users have moved."""

from pathlib import Path

from railwright.api.designs import Source, load_successor
from railwright.api.rules import check as check
from railwright.core.progress import Progress
from railwright.model.design.model import Design


def opened(design: Source, progress: Progress, follows: Design | Path | None = None) -> Design:
    return load_successor(design, follows, progress)
