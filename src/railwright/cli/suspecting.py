"""`suspects`. It imports its work when it runs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from railwright.cli.options import AsJson, DesignPath
from railwright.cli.running import running
from railwright.core.text import count, listed, printable

if TYPE_CHECKING:
    from railwright.checks.suspects import Suspect

_STYLES = {"suspect": "bold red", "open": "bold magenta", "ruled-out": "green"}
_MOST_SHOWN = 20


def suspects(
    design: DesignPath,
    nodes: Annotated[
        list[str],
        typer.Argument(metavar="NODE...", help="The slow ones: names, ranges like r001-tray[01-05], or a file."),
    ],
    good: Annotated[
        list[str] | None, typer.Option(metavar="NODES", help="Those known to be fine, likewise. Default: all others.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the parts that slow nodes share, and those that the other nodes rule out."""
    with running(as_json) as run:
        from rich.text import Text

        from railwright.api.reading import opened
        from railwright.checks import suspects as work
        from railwright.cli import summary
        from railwright.evidence.design_index import DesignIndex

        site = DesignIndex(opened(design, run.progress))
        slow = work.nodes_named(site, nodes, "NODE")
        found = work.suspects(site, slow, work.nodes_named(site, good, "--good") if good else None)
        conclusion = _conclusion(found, slow)
        if as_json:
            about = {"ok": True, **summary.about(site.design), "slow": slow}
            run.show_json(about | {"conclusion": conclusion, "shared": [asdict(one) for one in found]})
            return
        rows = (
            (
                Text.assemble((f"{one.status:11}", f"not dim {_STYLES[one.status]}"), one.kind),
                f"{len(one.slow):,} slow, {one.good:,} good"
                + f", {one.untested:,} untested" * bool(one.untested)
                + f": {printable(listed(one.parts, most=3))}",
            )
            for one in found[:_MOST_SHOWN]
        )
        run.show(
            summary.heading(site.design),
            f"{count(len(slow), 'slow node')}."
            + " All others are taken to be fine; --good names those that are." * (not good),
            "",
            *((summary.labelled(rows), "") if found else ()),
            *[f"And {len(found) - _MOST_SHOWN:,} more; --json has them.", ""] * (len(found) > _MOST_SHOWN),
            Text(printable(conclusion)),
        )


def _conclusion(found: Sequence["Suspect"], slow: Sequence[str]) -> str:
    def named(one: "Suspect") -> str:
        alike = len(one.parts) - 1
        return f"the {one.kind} {one.parts[0]}" + f" (or {count(alike, 'other')} like it)" * bool(alike)

    left, blamed = set(slow), []
    likely = [one for one in found if one.status == "suspect"]
    for one in likely:
        if not left.isdisjoint(one.slow):
            left.difference_update(one.slow)
            blamed.append(listed((named(other) for other in likely if other.slow == one.slow), "or", 3))
    if blamed:
        places = "; then at ".join(blamed[:4]) + "; and more" * (len(blamed) > 4)
        rest = f" That does not explain {listed(sorted(left), most=4)}." if left else ""
        return f"Look first at {places}: nearly every node there is slow.{rest}"
    if doubt := next((one for one in found if one.status == "open"), None):
        others = count(doubt.untested, "other node")
        return f"Nothing is shown yet. Test the {others} on {named(doubt)} before you blame it."
    shared = "Every part that they share serves nodes that are fine" if found else "They share no part"
    return f"{shared}. Look at each node and its own links, with the pair tests and `verify hosts`."
