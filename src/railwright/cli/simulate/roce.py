"""`simulate roce`."""

from typing import Annotated

import typer

from railwright.cli.options import AsJson, DesignPath, Plot, parsed
from railwright.cli.running import running


def command(
    design: DesignPath,
    senders: Annotated[int | None, typer.Option(metavar="N", help="Default: 16, or as many as there are.")] = None,
    receiver: Annotated[
        str | None, typer.Option(metavar="ID", help="Of the incast. Default: the first GPU port, or storage link.")
    ] = None,
    fabric: Annotated[
        str | None, typer.Option(metavar="NAME", help="compute or converged. Default: compute, if it is Ethernet.")
    ] = None,
    nic: Annotated[str, typer.Option(metavar="NAME", help="DCQCN's settings: connectx or paper.")] = "connectx",
    duration: Annotated[str, typer.Option(metavar="TIME", help="How long to follow it, up to 200 ms.")] = "10 ms",
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """An incast under DCQCN and PFC with this design's `qos`: queue, marking, pauses and throughput."""
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli.predicting import show
        from railwright.core.units import parse_seconds
        from railwright.outputs.reports.predictions.roce import prediction
        from railwright.simulate.roce import incast

        seconds = float(parsed("--duration", parse_seconds, duration))
        found = opened(design, run.progress)
        show(run, found, prediction(found, incast(found, senders, receiver, fabric, nic, seconds)), plot)
