"""`test-plan` and `accept`: their work, and how it is shown."""

from contextlib import nullcontext
from pathlib import Path

import polars as pl
from rich.text import Text

from railwright.api.accepting import judged
from railwright.api.reading import opened
from railwright.checks import testplan
from railwright.checks.acceptance.gates import Gate
from railwright.cli import summary
from railwright.cli.judging import EXIT, SYNTHETIC, diagnoses
from railwright.cli.running import Run
from railwright.core.folder import new_folder
from railwright.core.text import count, listed
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.batches import devices_in_racks
from railwright.outputs.reports import acceptance
from railwright.simulate.placement import refuse_without_gpus

_MOST_FINDINGS = 10


def test_plan(run: Run, source: Path, out: Path, racks: str | None) -> None:
    design = opened(source, run.progress)
    refuse_without_gpus(design)
    site, nodes = DesignIndex(design), design.nodes
    if racks is not None:
        nodes = nodes.filter(pl.col("device").is_in(devices_in_racks(design, racks).implode()))
    run.progress("Planning the tests")
    stages, names = testplan.stages(site, nodes["device"]), []
    with new_folder(out):
        for name, text in testplan.plan_files(site, nodes["device"], stages, racks and "".join(racks.split())):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(text.encode())
            if text.startswith("#!"):
                (out / name).chmod((out / name).stat().st_mode | 0o111)
            names.append(name)
    if run.as_json:
        run.show_json({"ok": True, **summary.about(design), "out": str(out), "files": names})
        return
    rows = summary.labelled((stage.name, stage.about) for stage in stages)
    run.show(
        summary.heading(design), "", rows, "", f"Wrote {count(len(names), 'file')}. Start from {out / 'README.md'}"
    )


def accept(
    run: Run,
    source: Path,
    paths: list[Path],
    racks: str | None,
    out: Path | None,
    everything: bool,
    allow_synthetic: bool,
) -> None:
    design = opened(source, run.progress)
    with new_folder(out) if out else nullcontext():
        found = judged(design, paths, racks, run.progress, cores=True, allow_synthetic=allow_synthetic)
        if out:
            for name, text in acceptance.files(found).items():
                (out / name).write_text(text, encoding="utf-8")
    run.status = EXIT.get(found.status, 0)
    if run.as_json:
        run.show_json(acceptance.as_dict(found))
        return
    waived = {waiver.finding for gate in found.gates for waiver in gate.waivers}
    shown = [f for f in found.findings if everything or (f.severity in ("error", "warning") and f.id not in waived)]
    rows = ((summary.status_label(gate.status, gate.title, "not dim"), _words(gate)) for gate in found.gates)
    run.show(
        summary.heading(design),
        *[Text(SYNTHETIC, "bold yellow")] * found.synthetic,
        "",
        *diagnoses(shown, None if everything else _MOST_FINDINGS),
        summary.labelled(rows),
        "",
        Text.assemble(
            (acceptance.verdict(found), summary.STYLES[found.status]),
            (f" Evidence {found.evidence_sha256[:12]}", "dim"),
        ),
        *([f"Report: {(out / 'acceptance.html').resolve()}"] if out else []),
    )


def _words(gate: Gate) -> str:
    if not gate.coverage:
        return "this design gives nothing to check"
    total, failed, unknown = (
        sum(getattr(one, name) for one in gate.coverage) for name in ("total", "failed", "unknown")
    )
    lacking = listed((one.check for one in gate.coverage if one.unknown), most=3)
    return (
        f"{total - unknown:,} of {count(total, 'item')} measured"
        + f", {failed:,} failed" * bool(failed)
        + f"; {sum(gate.attested.values()):,} attested" * bool(gate.attested)
        + f"; {count(len(gate.waivers), 'waiver')}" * bool(gate.waivers)
        + f"; evidence is missing for {lacking}" * bool(unknown)
    )
