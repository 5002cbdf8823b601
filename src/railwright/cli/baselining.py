"""`baseline`: its work, and how it is shown."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from railwright.api.accepting import judged
from railwright.api.reading import opened
from railwright.cli import summary
from railwright.cli.judging import EXIT, SYNTHETIC, show_judgement
from railwright.cli.predicting import table
from railwright.cli.running import Run
from railwright.core import units
from railwright.core.files import refuse_file
from railwright.core.text import count, listed
from railwright.evidence.design_index import DesignIndex
from railwright.operate import baselines
from railwright.operate.baselines import canary, regressions
from railwright.outputs.reports.acceptance import verdict
from railwright.outputs.reports.report_tables import ReportTable


def save(run: Run, source: Path, paths: list[Path], out: Path, racks: str | None) -> None:
    baselines.refuse_taken(out)
    # A synthetic baseline is marked as one, and so is every comparison with it.
    found = judged(opened(source, run.progress), paths, racks, run.progress, cores=True, allow_synthetic=True)
    run.status = EXIT.get(found.status, 0)
    tables = baselines.save(found, out, racks) if found.ok else {}
    counts = {name: rows.height for name, rows in tables.items()}
    unread = baselines.unrecorded(found, tables["versions"]) if found.ok else []
    if run.as_json:
        gates = [{"name": gate.name, "status": gate.status} for gate in found.gates]
        about = {"ok": found.ok, "synthetic": found.synthetic, "out": str(out) if found.ok else None}
        run.show_json(
            about | summary.about(found.design) | {"gates": gates, "stored": counts, "missing_versions": unread}
        )
    elif found.ok:
        stored = listed(count(rows, name.removesuffix("s")) for name, rows in counts.items())
        gaps = [f"It has no version of {listed(unread, 'or')}, so a change there will not show."] if unread else []
        if blind := baselines.without_retries(found, tables["ports"]):
            gaps.append(f"It has no RDMA retries of {count(blind, 'node link')}, so a rise there will not show.")
        run.show(verdict(found), *[SYNTHETIC] * found.synthetic, f"Stored {stored} in {out}", *gaps)
    else:
        run.show(
            verdict(found), "Only an accepted run is a baseline, so nothing was stored. `railwright accept` says more."
        )


def compare(run: Run, source: Path, folder: Path, paths: list[Path], racks: str | None, everything: bool) -> None:
    design = opened(source, run.progress)
    stored = baselines.opened(folder, design.name)
    racks = stored.about["batch"] if racks is None else racks
    later = judged(design, paths, racks, run.progress, cores=True)
    if later.synthetic != stored.about["synthetic"]:
        kinds = ("real", "synthetic") if later.synthetic else ("synthetic", "real")
        message = "This baseline is of {} evidence, and the later run is {}.".format(*kinds)
        raise refuse_file(folder, message, "Compare real runs with real ones, and synthetic runs with synthetic ones.")
    notes = [f"Against the run that was accepted on {stored.about['accepted_on']}."]
    if later.racks:
        notes.append(f"Only {listed(later.racks, most=4)}.")
    if later.evidence_sha256 == stored.about["evidence_sha256"]:
        notes.append("This is the baseline's own evidence, not a later run.")
    found = regressions.compared(DesignIndex(design), stored, later)
    show_judgement(run, design, found, everything, ("measurements", "versions"), notes)


def first_group(run: Run, source: Path) -> None:
    design = opened(source, run.progress)
    group = canary.first_group(design)
    if run.as_json:
        run.show_json({"ok": True, "name": design.name, "revision": design.revision, **asdict(group)})
        return
    whose = f"held by {listed(group.tenants)}" if group.tenants else "of no tenant"
    share = f"{count(group.gpus, 'GPU')}, {group.gpus / design.gpus.height:.1%} of all, {whose}"
    facts = [("Nodes", f"{f'Rack {group.rack}: ' * bool(group.rack)}{listed(group.nodes, most=2)}; {share}")]
    facts += [("NVOS", f"The {len(group.nvlink_switches)} NVLink switches of that rack, with its nodes")] * bool(
        group.nvlink_switches
    )
    rows = [
        (
            one.device,
            f"{one.kind}, of {one.alike:,}",
            units.bandwidth(one.lost_gbps) if one.lost_gbps else "",
            listed(one.drain, most=1),
            one.unmanaged,
        )
        for one in group.switches
    ]
    headings = ["Switch", "One", "GPU bandwidth lost meanwhile", "Drain first", "Devices out of reach"]
    run.show(
        summary.heading(design),
        "",
        summary.labelled(facts),
        table(ReportTable("", pl.DataFrame(rows, headings, orient="row"))),
        "Take the switches one at a time. Save a baseline of that rack's test plan before, and compare with it after.",
    )
