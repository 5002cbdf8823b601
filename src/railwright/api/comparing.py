"""The designs that `compare` is given, and those that it makes from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from railwright.api.reading import opened
from railwright.core.errors import refuse
from railwright.core.progress import Progress
from railwright.model.spec.read import read_spec
from railwright.outputs.comparison import Candidate, variants


def candidates(paths: Sequence[Path], varied: Sequence[str], progress: Progress) -> list[Candidate]:
    if not varied:
        found = [Candidate(str(path), opened(path, progress)) for path in paths]
    else:
        for path in paths:
            if path.is_dir() or read_spec(path).spec.wiremap:
                raise refuse(
                    "--vary", f"{path} is not planned from its keys.", "Give a cluster.yaml without `wiremap`."
                )
        found = [
            replace(one, label=f"{path}: " * (len(paths) > 1) + one.label)
            for path in paths
            for one in variants(path, varied)
        ]
    if len(found) < 2:
        raise refuse("", "There is only one design.", "Name another, or add `--vary compute.oversubscription=1,2`.")
    return found
