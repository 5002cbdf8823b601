"""`verify`: its work, and how its answer is shown."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from railwright.api.reading import opened
from railwright.api.verifying import judged
from railwright.checks.results import Diagnosis, Verification
from railwright.cli import summary
from railwright.cli.running import FAILED, MISSING_EVIDENCE, Run
from railwright.core import units
from railwright.core.findings import Coverage
from railwright.core.text import count, printable, shortened
from railwright.model.design.batches import devices_in_racks
from railwright.model.design.model import Design

EXIT = {"pass": 0, "fail": FAILED, "unknown": MISSING_EVIDENCE}
SYNTHETIC = "This evidence is synthetic: no device said it."
_MOST_FINDINGS, _MOST_LINES = 20, 4


def verify(
    run: Run,
    subject: str,
    source: Path,
    paths: list[Path],
    racks: str | None,
    everything: bool,
    out: Path | None = None,
) -> None:
    design = opened(source, run.progress)
    devices = None if racks is None else devices_in_racks(design, racks)
    found = judged(subject, design, paths, devices, run.progress, cores=True)
    notes = []
    if out:
        from railwright.outputs.reports.repairs import write_work_sheets

        notes.append(f"Wrote {count(write_work_sheets(design, found, out), 'work sheet')} to {out}")
    elif steps := found.tables["moves"]["step"].n_unique() if subject == "cabling" else 0:
        notes.append(
            f"Wrong cables take {count(steps, 'move')} to mend. `--out DIR` writes a work sheet for each rack."
        )
    show_judgement(run, design, found, everything, ("moves",) * (subject == "cabling"), notes)


def show_judgement(
    run: Run, design: Design, found: Verification, everything: bool, tables: Sequence[str], notes: Sequence[str]
) -> None:
    """`tables` go into the JSON, and `notes` to the terminal."""
    run.status = EXIT[found.status]
    if run.as_json:
        run.show_json(
            {
                "ok": found.ok,
                **summary.about(design),
                "status": found.status,
                "synthetic": found.synthetic,
                "findings": [finding.as_dict() for finding in found.findings],
                "coverage": [asdict(one) | {"status": one.status} for one in found.coverage],
            }
            | {name: json.loads(found.tables[name].write_json()) for name in tables}
        )
        return
    run.show(
        summary.heading(design),
        *[Text(SYNTHETIC, "bold yellow")] * found.synthetic,
        "",
        *diagnoses(found.findings, None if everything else _MOST_FINDINGS),
        _covered(found.coverage) if found.coverage else f"This design has nothing to check for {found.subject}.",
        "",
        *notes,
        Text.assemble((found.status, summary.STYLES[found.status]), f": {summary.totals(found.findings)}"),
    )


def _covered(coverage: Sequence[Coverage]) -> RenderableType:
    def words(one: Coverage) -> str:
        plain = {"pass": one.passed, "fail": one.failed, "unknown": one.unknown}
        counts, states = (", ".join(f"{n:,} {word}" for word, n in own.items() if n) for own in (plain, one.states))
        return f"{count(one.total, one.unit)}: {counts}" + f" ({states})" * bool(states)

    return summary.labelled((summary.status_label(one.status, one.check), words(one)) for one in coverage)


def diagnoses(findings: Sequence[Diagnosis], most: int | None) -> list[RenderableType]:
    rows: list[tuple[str | Text, str | Text]] = []
    for finding in findings[:most]:
        rows.append((summary.severity(finding), Text.assemble(printable(finding.message), (f" [{finding.id}]", "dim"))))
        for title, lines in (("  where", [*map(str, finding.places)]), ("  seen", finding.evidence)):
            shown = shortened(lines, _MOST_LINES)
            rows += [(title * (not row), Text(printable(line), "dim")) for row, line in enumerate(shown)]
        if finding.gpus_affected or finding.lost_gbps:
            rows.append(("  harm", _cost(finding)))
        rows += [("  do", printable(finding.fix)), ("", "")]
    rest = [f"And {len(findings) - most:,} more; `--all` prints them.", ""] if most and len(findings) > most else []
    return [summary.labelled(rows), *rest] if rows else []


def _cost(finding: Diagnosis) -> str:
    parts = []
    if finding.lost_gbps:
        parts.append(f"costs {units.bandwidth(finding.lost_gbps)} of GPU bandwidth")
    if finding.gpus_affected:
        parts.append(f"affects {finding.whose_gpus(most=4)}")
    if finding.gpus_cut_off:
        parts.append(f"{finding.gpus_cut_off:,} cut off or not to be relied on")
    return "; ".join(parts)
