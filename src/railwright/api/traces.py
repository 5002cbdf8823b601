"""Following an identifier through a design."""

from dataclasses import asdict, dataclass
from pathlib import Path

from railwright.api.designs import Source, load
from railwright.api.results import Json, as_json, field_values
from railwright.core.progress import Progress, silent
from railwright.model.design.model import Design
from railwright.model.design.store import read_folder
from railwright.model.design.trace import follow, model


@dataclass(frozen=True, kw_only=True)
class Trace(model.Trace):
    """What an identifier names, and its links.

    Public: `ok`, `subject`, `kind`, `facts`, `members`, `links`, `onward`, `to` and `routes`, each as in the JSON.
    """

    name: str
    revision: str
    ok = True

    def as_dict(self) -> Json:
        return as_json({"ok": self.ok, "name": self.name, "revision": self.revision} | asdict(self))


def trace(design: Source, identifier: str, to: str | None = None, *, progress: Progress = silent) -> Trace:
    """Follows a GPU, device, port, cable label, address, serial or MAC. With `to`, finds the paths between the two."""
    if not isinstance(design, Design) and Path(design).is_dir():
        design = read_folder(Path(design), on_demand=True)
    design = load(design, progress=progress)
    return Trace(**field_values(follow(design, identifier, to)), name=design.name, revision=design.revision)
