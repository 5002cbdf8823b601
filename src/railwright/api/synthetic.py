"""Making synthetic evidence."""

from dataclasses import asdict, dataclass
from pathlib import Path

from railwright.api.arguments import MOST_SEED, FilePath, Strings, as_list, check_range, chosen_word, split_at_commas
from railwright.api.designs import Source, load
from railwright.api.results import Json, as_json, name_and_revision
from railwright.core.progress import Progress, silent
from railwright.lab import synthetic
from railwright.lab.synthetic.scene import Planted
from railwright.model.design.model import Design


@dataclass(frozen=True, eq=False)
class SyntheticEvidence:
    """What `synthesize` wrote. Public: `ok`, `out`, and `planted`, each with `fault`, `subjects` and `message`."""

    design: Design
    out: Path
    planted: tuple[Planted, ...]
    file_count: int
    ok = True

    def as_dict(self) -> Json:
        planted = [asdict(fault) for fault in self.planted]
        return as_json({"ok": self.ok, **name_and_revision(self.design), "out": str(self.out), "planted": planted})


def synthesize(
    design: Source,
    out: FilePath,
    *,
    fault: Strings = None,
    only: Strings = None,
    readings: int = 2,
    seed: int = 0,
    progress: Progress = silent,
) -> SyntheticEvidence:
    """Makes up evidence for a demonstration or a rehearsal, in the new folder `out`: `readings`, an hour apart.

    `fault` names the faults to plant, each as "NAME" or "NAME=WHERE". `only` names subjects, such as "cabling,links".
    """
    check_range("readings", readings, 1, 100)
    check_range("seed", seed, 0, MOST_SEED)
    chosen = {chosen_word("only", word, synthetic.KINDS, "subject") for word in split_at_commas(only)}
    subjects = [subject for subject in synthetic.KINDS if subject in chosen or not chosen]
    design, out = load(design, progress=progress), Path(out)
    scene, file_count = synthetic.synthesize(design, out, subjects, as_list(fault), readings, seed, progress)
    return SyntheticEvidence(design, out, tuple(scene.planted), file_count)
