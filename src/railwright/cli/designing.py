"""`build` and `check`."""

from pathlib import Path
from typing import Any

from railwright.api import reading
from railwright.api.building import Build, build_reviewed, chosen_groups
from railwright.api.reading import opened
from railwright.cli import overview, summary
from railwright.cli.running import FAILED, Run
from railwright.core.findings import Finding
from railwright.core.text import count
from railwright.facts.design_facts import DesignFacts
from railwright.model.design.model import Design


def answer(design: Design, ok: bool, findings: tuple[Finding, ...]) -> dict[str, Any]:
    return {"ok": ok, **summary.about(design), "findings": [f.as_dict() for f in findings]}


def written(built: Build, out: Path) -> dict[str, Any]:
    """What a build did to its folder, for programs."""
    return {
        "out": str(out),
        "files": built.files,
        "notes": built.notes,
        "removed": built.removed,
        "replaced": str(built.replaced) if built.replaced else None,
        "earlier": [
            {"revision": kept.revision, "replaced": kept.replaced.isoformat(), "path": str(kept.path)}
            for kept in built.earlier
        ],
    }


def build(run: Run, spec: Path, out: Path, only: list[str] | None) -> None:
    groups = chosen_groups(only)
    review = DesignFacts(opened(spec, run.progress, out))
    run.progress("Counting the order")
    # Worked out first, so that nothing can fail once the folder has changed.
    if review.design.imported:
        figures, shown = overview.wire_map_figures(review.design), overview.wire_map_overview(review.design)
    else:
        figures, shown = overview.figures(review), overview.overview(review)
    built = build_reviewed(review, out, groups, run.progress, stored=spec.is_dir())
    run.status = 0 if built.ok else FAILED
    if run.as_json:
        run.show_json(answer(built.design, built.ok, built.findings) | written(built, out) | {"summary": figures})
    elif built.ok:
        report = [f"Report: {(out / 'report.html').resolve()}"] * ("report.html" in built.files)
        wrote = f"Wrote {count(len(built.files), 'file')} to {out}"
        run.show(*shown, *summary.findings_in_brief(built.findings), *built.notes, wrote, *report)
    else:
        run.show(*summary.findings(built.findings), "Nothing was written: mend the errors first.")


def check(run: Run, source: Path) -> None:
    design = opened(source, run.progress)
    checked = reading.check(design)
    run.status = 0 if checked.ok else FAILED
    if run.as_json:
        rules = [
            {"rule": v.rule, "status": v.status, "unit": v.unit, "total": v.judged + v.unknown, "unknown": v.unknown}
            for v in checked.rules
        ]
        run.show_json(answer(design, checked.ok, checked.findings) | {"rules": rules})
    else:
        run.show(
            summary.heading(design),
            "",
            summary.coverage(checked.rules),
            "",
            *summary.findings(checked.findings),
            summary.totals(checked.findings),
        )
