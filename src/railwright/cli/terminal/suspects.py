"""The layout of `suspects`."""

from rich.text import Text

from railwright import api
from railwright.cli.terminal.common import Layout, heading, labeled
from railwright.core.text import count, listed, printable

_STYLES = {"suspect": "bold red", "open": "bold magenta", "ruled-out": "green"}
_MOST_SHOWN = 20


def suspects(result: "api.Suspects", good_were_named: bool) -> Layout:
    slow = f"{count(len(result.slow), 'slow node')}."
    yield heading(result.design)
    yield slow if good_were_named else f"{slow} All others are taken to be fine; --good names those that are."
    yield ""
    rows = []
    for suspect in result.shared[:_MOST_SHOWN]:
        nodes = f"{len(suspect.slow):,} slow, {suspect.good:,} good"
        if suspect.untested:
            nodes += f", {suspect.untested:,} untested"
        label = Text.assemble((f"{suspect.status:11}", f"not dim {_STYLES[suspect.status]}"), suspect.kind)
        rows.append((label, f"{nodes}: {printable(listed(suspect.parts, most=3))}"))
    if rows:
        yield from (labeled(rows), "")
    if len(result.shared) > _MOST_SHOWN:
        yield from (f"And {len(result.shared) - _MOST_SHOWN:,} more; --json has them.", "")
    yield Text(printable(result.conclusion))
