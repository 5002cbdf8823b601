"""The arguments that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from railwright.core.errors import refuse
from railwright.core.text import quoted
from railwright.core.units import duration, parse_seconds

DesignPath = Annotated[Path, typer.Argument(metavar="DESIGN", help="A cluster.yaml or a build folder.")]
# Without an empty metavar, the help would show `<bool>` after a switch, as if it took a value.
AsJson = Annotated[bool, typer.Option("--json", metavar="", help="Print one JSON object and nothing else.")]
Failed = Annotated[
    list[str] | None,
    typer.Option("--fail", metavar="ID", help="A link, module, cable, NIC, switch, plane or rack that is down."),
]
Slowed = Annotated[
    list[str] | None, typer.Option("--slow", metavar="ID=SPEED", help="One that is slow, at 200G or 50%.")
]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result in this SVG file.")]
RoutingName = Annotated[
    str | None, typer.Option("--routing", metavar="NAME", help="adaptive or ecmp. Default: the design's.")
]
QueuePairs = Annotated[
    int | None, typer.Option(min=1, max=128, metavar="N", help="Of a connection, under ECMP. Default: as in nccl.conf.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="The same seed gives the same result.")]
Dask = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, in place of the local cores.")
]
Evidence = Annotated[
    list[Path], typer.Argument(metavar="EVIDENCE...", help="Folders or archives: readings, the oldest first.")
]
Batch = Annotated[str | None, typer.Option(metavar="NUMBERS", help="Only this batch of GPU racks, such as 1-4.")]
Subjects = Annotated[
    list[str] | None, typer.Option(metavar="SUBJECTS", help="Some of cabling, links, hosts, nvlink and cooling.")
]
Everything = Annotated[
    bool, typer.Option("--all", metavar="", help="Print every finding, and not just the worst ones.")
]
NewFolder = Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes a free one.")]

T = TypeVar("T")


def words_in(given: list[str] | None) -> list[str]:
    """Of an option that may be repeated, and may hold commas."""
    return [word.strip() for text in given or () for word in text.split(",")]


def parsed(flag: str, parse: Callable[[str], T], text: str) -> T:
    """For the parsers that raise ValueError with a sentence."""
    try:
        return parse(text)
    except ValueError as error:
        raise refuse(flag, str(error)) from None


def whole_seconds(flag: str, text: str, least_s: int, most_s: int) -> int:
    """A bare number is seconds, as in other programs' time-outs."""
    seconds = parsed(flag, parse_seconds, f"{text} s" if text.strip().isdigit() else text)
    if seconds.denominator > 1 or not least_s <= seconds <= most_s:
        fix = f"Give whole seconds, from {least_s} s to {duration(most_s)}."
        raise refuse(flag, f"{quoted(text)} is out of range.", fix)
    return int(seconds)
