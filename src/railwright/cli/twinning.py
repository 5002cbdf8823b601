"""`twin`."""

import signal
from dataclasses import dataclass
from pathlib import Path

from railwright.api.reading import opened
from railwright.cli import summary
from railwright.cli.options import parsed, words_in
from railwright.cli.running import FAILED, MISSING_EVIDENCE, Run
from railwright.core.errors import refuse
from railwright.core.text import count, listed, quoted, suggest
from railwright.core.units import size
from railwright.intent import Intent
from railwright.lab.twin import export as exporting
from railwright.lab.twin import verdicts
from railwright.lab.twin.failover_tests import CHECKS, programme
from railwright.lab.twin.machine import Machine, fitting_lab
from railwright.lab.twin.part import Part, chosen_part
from railwright.lab.twin.steps import Expected, Step
from railwright.model.design.tables import FABRICS
from railwright.model.spec.values import numbers_in


@dataclass(frozen=True)
class Choice:
    design: Path
    fabrics: list[str] | None
    plane: int | None
    racks: str | None

    def part(self, run: Run) -> Part:
        fabrics = [word.lower() for word in words_in(self.fabrics)] or ["compute"]
        for word in fabrics:
            if word not in FABRICS:
                raise refuse("--fabric", f"{quoted(word)} is not a fabric.", suggest(word, FABRICS))
        racks = None
        if self.racks is not None:
            racks = {number for span in parsed("--racks", numbers_in, self.racks) for number in span}
        return chosen_part(Intent(opened(self.design, run.progress)), fabrics, self.plane, racks)


def test(run: Run, choice: Choice, every_failure: bool) -> None:
    part = choice.part(run)
    outcome = verdicts.test(part, fitting_lab(part), every_failure, run.progress)
    statuses = {one.status for one in outcome.coverage}
    run.status = FAILED if "fail" in statuses else MISSING_EVIDENCE if "unknown" in statuses else 0
    absent = [check for check in CHECKS if check not in {one.check for one in outcome.coverage}]
    notes = [f"This part gives nothing to check for {listed(absent, most=len(CHECKS))}."] if absent else []
    notes.append(verdicts.CANNOT_SHOW)
    if run.as_json:
        run.show_json(
            {
                "ok": not run.status,
                **summary.about(part.intent.design),
                "findings": [finding.as_dict() for finding in outcome.findings],
                "coverage": [check.as_dict() for check in outcome.coverage],
                "failures": outcome.failures,
                "memory_bytes": outcome.memory_bytes,
                "notes": notes,
            }
        )
        return
    rows = [
        (
            summary.status_label(one.status, one.check),
            count(one.passed + one.failed, one.unit)
            + f", {one.failed:,} wrong" * bool(one.failed)
            + f"; {one.unknown:,} not tried" * bool(one.unknown),
        )
        for one in outcome.coverage
    ]
    staged = [title.removeprefix("With ").removesuffix(" down") for title in outcome.failures]
    failed = [f"Failed in turn: {', '.join(staged) if len(staged) < 9 else count(len(staged), 'part')}."] * bool(staged)
    head = f"{part}; {size(outcome.memory_bytes)}"
    run.show(
        summary.heading(part.intent.design),
        head,
        "",
        summary.labelled(rows),
        "",
        *summary.findings(outcome.findings),
        *failed,
        *notes,
    )


def up(run: Run, choice: Choice) -> None:
    part = choice.part(run)
    lab = fitting_lab(part)

    def ready(_step: Step, wrong: list[Expected], _memory_bytes: int) -> None:
        run.show(f"Up: {part}.", *(f"{one.says}." for one in wrong[:5]), verdicts.CANNOT_SHOW)
        signal.signal(signal.SIGINT, lambda *_: None)  # From here on, that key is the shell's.

    verdicts.run(Machine(part, lab), programme(part, lab, False)[:1], ready, run.progress, shell=True)


def export(run: Run, choice: Choice, to: str, out: Path) -> None:
    if to.lower() not in exporting.FORMS:
        raise refuse("--to", f"{quoted(to)} is not a kind of lab.", suggest(to, list(exporting.FORMS)))
    part = choice.part(run)
    names = exporting.write(exporting.FORMS[to.lower()](part), out)
    if run.as_json:
        run.show_json({"ok": True, **summary.about(part.intent.design), "out": str(out), "files": names})
    else:
        run.show(f"Wrote {count(len(names), 'file')} to {out}: {part}. Start from {out / names[0]}")
