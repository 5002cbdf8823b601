"""The designs that a build folder held before. Each is a build folder of its own, in `earlier/`."""

import json
import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from railwright.core.folder import RECORD, Staging, settle
from railwright.model.design import store
from railwright.model.design.model import Design

EARLIER = "earlier"
"""The folder within a build folder, and the group of its files."""
MOST_REVISIONS = 5
MOST_VARIANTS = 3
"""The most kept designs that differ from a later one only in what the revision leaves out, such as inventory."""
_STAMP = "design/replaced.json"
_FOLDER_NAME = re.compile(r"(\d+)-(\w+)", re.ASCII)


@dataclass(frozen=True)
class KeptDesign:
    revision: str
    replaced: datetime
    """When a build replaced it, in UTC."""
    path: Path
    """The kept design's folder, which can be used wherever a build folder can."""


def kept_designs(folder: Path) -> tuple[KeptDesign, ...]:
    """The earlier designs in a build folder, the last replaced first. Several may have the same revision."""
    settle(folder)
    kept = []
    for _, revision, path in _numbered_folders(folder):
        try:
            replaced = datetime.fromisoformat(json.loads((path / _STAMP).read_text(encoding="utf-8"))["replaced"])
        except (OSError, ValueError, KeyError, TypeError):
            continue
        kept.append(KeptDesign(revision, replaced, path))
    return tuple(kept)


def is_kept_design(folder: Path) -> bool:
    folder = folder.resolve()
    return folder.parent.name == EARLIER and (folder / _STAMP).is_file()


def is_same_design(design: Design, other: Design) -> bool:
    """Whether two designs match, also in name, prices, spares, criteria, catalog and inventory."""
    return (
        design.revision == other.revision
        and design.spec.model_dump(mode="json") == other.spec.model_dump(mode="json")
        and design.catalog.model_dump(mode="json") == other.catalog.model_dump(mode="json")
        and design.inventory.equals(other.inventory)
    )


def stage_earlier(staging: Staging, next_revision: str, replace_present: bool) -> str | None:
    """Carries the kept designs into the next build. With `replace_present`, the folder's design joins them.

    Returns the name of its new folder. The oldest designs then make room.
    """
    folder = staging.folder
    if not replace_present:
        staging.keep({EARLIER})
        return None
    revision = store.revision_in(folder) or ""
    revision = revision if re.fullmatch("[0-9a-f]{12}", revision) else "unknown"
    last_number = max((number for number, _, _ in _numbered_folders(folder)), default=0)
    name = f"{EARLIER}/{last_number + 1:03}-{revision}"
    # Copied as they are, so that even a design which this release cannot read is not lost. The record of files lets
    # `diff` compare with the configurations as they were written.
    for file in (*staging.recorded({"design"}), RECORD):
        if (folder / file).is_file():
            shutil.copy2(folder / file, staging.path(EARLIER, f"{name}/{file}"))
    replaced = datetime.now(UTC).isoformat(timespec="seconds")
    staging.write(EARLIER, f"{name}/{_STAMP}", json.dumps({"replaced": replaced}) + "\n")
    dropped = tuple(f"{EARLIER}/{design.path.name}/" for design in _surplus(folder, revision, next_revision))
    staging.keep({EARLIER}, but_under=dropped)
    return name


def _surplus(folder: Path, present_revision: str, next_revision: str) -> list[KeptDesign]:
    """The kept designs that go when the present one joins them. Variants of one revision push out no other revision."""
    revisions, surplus = {next_revision, present_revision}, []
    variants = 1 if present_revision == next_revision else 0
    present_manifest = (folder / store.MANIFEST).read_bytes()
    for design in kept_designs(folder):
        manifest = design.path / store.MANIFEST
        if manifest.is_file() and manifest.read_bytes() == present_manifest:
            surplus.append(design)
        elif design.revision in revisions:
            variants += 1
            if variants > MOST_VARIANTS:
                surplus.append(design)
        elif len(revisions - {next_revision}) < MOST_REVISIONS:
            revisions.add(design.revision)
        else:
            surplus.append(design)
    return surplus


def _numbered_folders(folder: Path) -> list[tuple[int, str, Path]]:
    """The number, revision and path of each kept design, the highest number first."""
    matches = ((_FOLDER_NAME.fullmatch(path.name), path) for path in folder.glob(f"{EARLIER}/*"))
    return sorted(((int(match[1]), match[2], path) for match, path in matches if match), reverse=True)
