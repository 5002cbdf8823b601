"""`synthesize`."""

from dataclasses import asdict
from pathlib import Path

from railwright.api.reading import opened
from railwright.api.verifying import subject_named
from railwright.cli import summary
from railwright.cli.running import Run
from railwright.core.text import count
from railwright.lab import synthetic


def synthesize(run: Run, source: Path, out: Path, faults: list[str], only: list[str], readings: int, seed: int) -> None:
    asked = {subject_named(word, "--only", synthetic.KINDS) for word in only or synthetic.KINDS}
    design, subjects = opened(source, run.progress), [subject for subject in synthetic.KINDS if subject in asked]
    scene, files = synthetic.synthesize(design, out, subjects, faults, readings, seed, run.progress)
    if run.as_json:
        run.show_json(
            {"ok": True, **summary.about(design), "out": str(out), "planted": [asdict(one) for one in scene.planted]}
        )
        return
    planted = (summary.labelled((one.fault, one.message) for one in scene.planted), "") if scene.planted else ()
    run.show(*planted, f"Wrote {count(files, 'file')} of synthetic evidence to {out}, in {count(readings, 'reading')}.")
