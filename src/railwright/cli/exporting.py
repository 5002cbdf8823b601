"""`netbox`. It imports its work when it runs."""

import os
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import RenderableType
from rich.table import Table

from railwright.cli.options import AsJson, DesignPath
from railwright.cli.running import BAD_INPUT, FAILED, FAULT, INTERRUPTED, Run, running
from railwright.core.errors import InputError, Problem
from railwright.core.findings import worst_first
from railwright.core.text import count, plural, printable

if TYPE_CHECKING:
    from railwright.model.design.model import Design
    from railwright.outputs.netbox.changes import Plan
    from railwright.outputs.netbox.server import Server

_UPDATES_SHOWN = 20


def netbox(
    source: DesignPath,
    url: Annotated[str, typer.Option(metavar="URL", help="NetBox's home page. The token is read from NETBOX_TOKEN.")],
    apply: Annotated[
        bool, typer.Option("--apply", metavar="", help="Carry the plan out. Without it, nothing is written.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what it takes to bring a design into NetBox, and do it with --apply."""
    with running(as_json) as run:
        from railwright.api.reading import opened

        try:
            from railwright.outputs.netbox.server import TOKEN_VARIABLE, Server, ServerFault
        except ModuleNotFoundError as error:
            fix = "Run `pip install 'railwright[netbox]'`."
            raise InputError(Problem(f"Reaching NetBox needs {error.name}, which is not installed.", fix)) from None
        with closing(Server(url, os.environ.get(TOKEN_VARIABLE, ""))) as server:
            try:
                _bring_in(run, opened(source, run.progress), server, apply)
            except ServerFault as fault:
                run.fail(FAULT, fault.problem)


def _bring_in(run: Run, design: "Design", server: "Server", apply: bool) -> None:
    from railwright.cli import summary
    from railwright.outputs.netbox.apply import Application
    from railwright.outputs.netbox.changes import compare
    from railwright.outputs.netbox.objects import objects_of
    from railwright.outputs.netbox.server import ServerFault

    server.check_version()
    run.progress("Listing the design's objects")
    wanted, limits = objects_of(design)
    plan = compare(wanted, server, run.progress)
    findings = worst_first([*server.cautions(), *limits, *plan.findings])
    blocked = any(finding.severity == "error" for finding in findings)
    if not run.as_json:
        run.show(summary.heading(design), "", *_shown(plan), *summary.findings(summary.as_printable(findings)))
    work, refused = Application(plan, server), []
    if apply and not blocked:
        try:
            refused = work.run(run.progress)
        except (ServerFault, InputError, KeyboardInterrupt) as error:
            so_far = Problem(
                f"{work.done:,} of {count(work.total, 'change')} were made.", "Run this again for the rest."
            )
            if isinstance(error, ServerFault):
                return run.fail(FAULT, error.problem, so_far)
            if isinstance(error, InputError):
                return run.fail(BAD_INPUT, *error.problems, so_far)
            return run.fail(INTERRUPTED, Problem("Interrupted."), so_far)
    run.status = FAILED if blocked or refused else 0
    if run.as_json:
        about = {"ok": not run.status, **summary.about(design), "url": server.url}
        done = {"changes": {"planned": work.total, "made": work.done}}
        found = [finding.as_dict() for finding in (*refused, *findings)]
        return run.show_json({**about, **_as_json(plan), **done, "findings": found})
    if blocked:
        last = "Nothing was written, and nothing will be while an error stands."
    elif not work.total:
        last = f"{server.url} has all of the design. There is nothing to write."
    elif apply:
        last = f"Made {work.done:,} of {count(work.total, 'change')} at {server.url}."
    else:
        last = f"Nothing was written. --apply makes {count(work.total, 'change')} at {server.url}."
    return run.show(*summary.findings(summary.as_printable(refused)), last)


def _as_json(plan: "Plan") -> dict[str, Any]:
    from railwright.outputs.netbox.changes import OUTCOMES

    return {
        "tag": plan.tag.key,
        "objects": [
            {"kind": noun, **{outcome: counts[outcome] for outcome in OUTCOMES}} for noun, counts in plan.counts.items()
        ],
        "updates": [{"kind": one.kind, "name": one.name, "fields": list(one.fields)} for one in plan.writes if one.id],
    }


def _shown(plan: "Plan") -> list[RenderableType]:
    from railwright.outputs.netbox.changes import OUTCOMES

    table = Table("", box=None, pad_edge=False, header_style="dim")
    for outcome in OUTCOMES:
        table.add_column(outcome.capitalize(), justify="right")
    for noun, counts in plan.counts.items():
        if counts.total():
            table.add_row(plural(noun), *(f"{counts[outcome]:,}" for outcome in OUTCOMES))
    updates = [printable(f"Update {one.kind} {one.name}: {', '.join(one.fields)}") for one in plan.writes if one.id]
    if (more := len(updates) - _UPDATES_SHOWN) > 0:
        updates[_UPDATES_SHOWN:] = [f"And {more:,} more, which --json lists."]
    return [table, "", *updates, *[""] * bool(updates)]
