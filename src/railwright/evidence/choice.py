"""What `collect` was asked to read. It is saved in the reading, and says which devices the reading should hold."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from railwright.core.files import read_bytes, refuse_file

CHOICE = "collect.json"


@dataclass(frozen=True)
class Choice:
    """The subjects and devices of one run of `collect`. An empty list stands for all."""

    name: str
    subjects: list[str]
    racks: str | None
    devices: list[str]

    def as_json(self) -> str:
        return f"{json.dumps(asdict(self), indent=2)}\n"


def choice_in(folder: Path) -> Choice | None:
    """The choice of a reading, or None if it was filled by hand."""
    if not (folder / CHOICE).is_file():
        return None
    try:
        saved = json.loads(read_bytes(folder / CHOICE, 10_000_000))
        subjects = [str(subject).strip().lower() for subject in saved["subjects"]]
        racks = None if saved.get("racks") is None else str(saved["racks"])
        return Choice(str(saved["name"]), subjects, racks, [str(pattern) for pattern in saved.get("devices", ())])
    except (ValueError, TypeError, KeyError, RecursionError):
        raise refuse_file(folder / CHOICE, "The file is damaged.", "Restore it, or collect again.") from None
