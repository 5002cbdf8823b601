"""`diff`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from railwright.api.reading import opened
from railwright.api.writing import CONFIGS, MOST_LINKS_UNASKED
from railwright.cli import summary
from railwright.cli.running import Run, status_of
from railwright.core.csv_out import write_csv
from railwright.core.errors import InputError, Problem
from railwright.core.findings import Finding, Severity
from railwright.core.folder import recorded_hashes
from railwright.core.text import count, listed, number
from railwright.model.design.model import Design
from railwright.operate.diff import growth
from railwright.operate.diff.configs import ConfigChange, config_changes, hashes, in_words
from railwright.operate.diff.difference import Difference
from railwright.operate.diff.growth import GrowthOption
from railwright.operate.diff.renumbering import Renumbering, have_tenants
from railwright.operate.diff.tenants import TenantChange, tenant_change
from railwright.operate.diff.work import ADDS, MOVES, REMOVES, with_configs

_MOST_STEPS_IN_JSON = 100_000
_MOST_PARTS_SHOWN = 60
_MOST_DEVICES_SHOWN = 60
_GROWTH_ROWS = {
    "spines_today": "Compute spines and cores at first",
    "switches_today": "All switches at first",
    "modules_today": "Modules at first",
    "cables_today": "Cables at first",
    "cost_today": "Cost at first",
    "links_recabled": "Links recabled on growing",
    "devices_moved": "Devices moved on growing",
    "addresses_changed": "Addresses changed on growing",
    "parts_left_over": "Parts left over",
    "cost_in_all": "Cost in all, without labour",
}


def diff(
    run: Run, old: Path, new: Path, no_moves: bool, out: Path | None, compare_growth: bool, compare_configs: bool
) -> None:
    if out and (out.exists() or not out.parent.is_dir()):
        cause = "This exists already." if out.exists() else "Its folder does not exist."
        raise InputError(Problem(cause, "Name a new CSV file.", file=str(out)))
    old_design = opened(old, run.progress)
    new_design = opened(new, run.progress, old_design)
    run.progress("Comparing")
    ids_needed = renumbered = tuple[Finding, ...]()
    if have_tenants(old_design, new_design):
        severity: Severity = "error" if no_moves else "warning"
        if not new.is_dir():
            new_design, ids_needed = Renumbering(old_design, new_design).avoided(severity)
        renumbered = Renumbering(old_design, new_design).findings(severity)
    change = Difference(old_design, new_design)
    findings, notes, options = (*ids_needed, *renumbered, *change.findings(no_moves)), [], tuple[GrowthOption, ...]()
    if ids_needed:
        notes.append(
            f"This comparison holds once {new} has those ids. Until then, `build` stops rather than replace the old "
            "design, and a build in a new folder renumbers."
        )
    if growth.is_growth(change.old, change.new):
        if compare_growth or growth.is_quick(change.new):
            run.progress("Planning the other way to grow")
            if not (options := growth.growth_options(change)):
                notes.append("The other way to grow cannot be planned with these settings, so there is no comparison.")
        else:
            notes.append(
                "`--compare-growth` sets buying spines now against recabling later; it plans the cluster again."
            )
    configs = None
    if change.old.imported or change.new.imported:
        notes.append("A wire map tells nothing of orders, addresses or empty cages, so those are not compared.")
    elif (configs := _configs(run, ((old, change.old), (new, change.new)), compare_configs)) is None:
        notes.append(
            "`--compare-configs` lists the devices whose configurations change; at this size it takes a while."
        )
    work = with_configs(change.work, configs or ())
    tenants = tenant_change(change.old, change.new)
    if out:
        write_csv(work, out)
    run.status = status_of(findings)
    if not run.as_json:
        steps = count(work.height, "step")
        where = (
            f"Wrote the work list of {steps} to {out}" if out else f"`--out work.csv` writes the work list: {steps}."
        )
        run.show(
            *_shown(change, work, options, configs, bool(ids_needed)),
            *(_tenants_shown(tenants) if tenants else ()),
            *summary.findings(findings),
            *notes,
            *[where] * bool(work.height or out),
        )
        return
    if work.height > _MOST_STEPS_IN_JSON:
        notes.append(f"`work` holds the first {_MOST_STEPS_IN_JSON:,} of {work.height:,} steps; `--out` writes all.")
    run.show_json(
        {
            "ok": not run.status,
            "old_revision": change.old.revision,
            "new_revision": change.new.revision,
            "findings": [finding.as_dict() for finding in findings],
            "counts": change.counts,
            "new_cables": change.new_cables,
            "order": change.order.to_dicts(),
            "configs": None if configs is None else [asdict(one) for one in configs],
            "tenants": tenants and asdict(tenants),
            "growth": [asdict(option) for option in options],
            "work": work.head(_MOST_STEPS_IN_JSON).to_dicts(),
            "notes": notes,
        }
    )


def _configs(run: Run, sides: tuple[tuple[Path, Design], ...], asked: bool) -> tuple[ConfigChange, ...] | None:
    """A build folder's files count as they were written, by whichever release. None if it would take long."""
    known = [recorded_hashes(path, CONFIGS) if path.is_dir() else None for path, _ in sides]
    large = (design.links.height > MOST_LINKS_UNASKED for _, design in sides)
    if not asked and any(slow and not files for slow, files in zip(large, known, strict=True)):
        return None
    run.progress("Comparing the configurations")
    before, after = (files or hashes(design, CONFIGS) for files, (_, design) in zip(known, sides, strict=True))
    return config_changes(before, after)


def _shown(
    change: Difference,
    work: pl.DataFrame,
    options: tuple[GrowthOption, ...],
    configs: tuple[ConfigChange, ...] | None,
    needs_ids: bool,
) -> list[RenderableType]:
    old, new = change.old, change.new
    title = Text.assemble(
        (" to ".join(dict.fromkeys((old.name, new.name))), "bold"),
        (f"  revision {old.revision} to {new.revision}", "dim"),
    )
    if change.work.is_empty() and change.order.is_empty() and not configs:
        same = old.revision == new.revision or old.imported or new.imported
        compared = "name or address" if configs is None else "name, address or configuration"
        if needs_ids:
            return [title, f"Tenants' numbers differ. With the ids below, no cable, {compared} does.", ""]
        return [title, "Nothing differs." if same else f"Settings differ, but no cable, {compared}."]
    rows = {
        "Adds": change.in_words(ADDS, verbs=False)
        + f"; {count(change.new_cables, 'new cable')}" * bool(change.new_cables),
        "Moves": change.in_words(MOVES),
        "Removes": change.in_words(REMOVES, verbs=False),
    }
    if change.work.is_empty():
        rows = {"Moves": "no cable, name or address"}
    if work.height:
        rows["Window"] = f"{work['window'].sum():,} of {count(work.height, 'step')} touch what is live"
    if configs is not None:
        rows["Configs"] = in_words(configs, _MOST_DEVICES_SHOWN)
    parts: list[RenderableType] = [
        title,
        "",
        summary.labelled((label, words or "nothing") for label, words in rows.items()),
    ]
    if change.order.height:
        extra = pl.col("extra")
        lines = change.order.select(
            "part", "old", "new", buy=pl.when(extra > 0).then(extra), spare=pl.when(extra < 0).then(-extra)
        )
        parts.append(_table(("Part", "Before", "After", "To order", "Left over"), lines.head(_MOST_PARTS_SHOWN).rows()))
        if lines.height > _MOST_PARTS_SHOWN:
            parts += [f"`--json` has all {lines.height:,} parts.", ""]
    if options:
        figures = [(label, *(getattr(option, name) for option in options)) for name, label in _GROWTH_ROWS.items()]
        parts.append(
            _table(
                ("Two ways to grow", *(option.option for option in options)),
                [row for row in figures if None not in row],
            )
        )
    return parts if change.order.height or options else [*parts, ""]


def _tenants_shown(change: TenantChange) -> list[RenderableType]:
    kinds = {
        "Arriving": change.arriving,
        "Leaving": change.leaving,
        "Changed": change.changed,
        "Untouched": change.untouched,
    }
    rows = ((kind, listed(names, most=_MOST_DEVICES_SHOWN) or "none") for kind, names in kinds.items())
    parts: list[RenderableType] = [Text("Tenants", "bold"), summary.labelled(rows), ""]
    for title, steps in (("Steps", change.steps), ("Rollback", change.rollback)):
        lines = [(str(place), f"{step.message}  {listed(step.devices, most=3)}") for place, step in enumerate(steps, 1)]
        parts += [Text(title, "bold"), summary.labelled(lines), ""]
    return [*parts, "`--json` has each step's devices and commands, and each partition before and after."]


def _table(headings: tuple[str, ...], rows: list[tuple[Any, ...]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(heading, justify="right" if place else "left", overflow="fold")
    for label, *figures in rows:
        table.add_row(label, *("" if figure is None else number(figure) for figure in figures))
    return table
