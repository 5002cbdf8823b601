"""`simulate failure`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright.cli.options import AsJson, Dask, DesignPath, Failed, Plot, Seed, Slowed
from railwright.cli.running import running
from railwright.core.errors import refuse


def command(
    path: DesignPath,
    components: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The same as --fail.")] = None,
    fail: Failed = None,
    slow: Slowed = None,
    monte_carlo: Annotated[
        bool,
        typer.Option(
            "--monte-carlo", metavar="", help="Draw years of failures: interruptions a month, and spares to hold."
        ),
    ] = False,
    rates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sheet in place of `spares.rates`. Implies --monte-carlo.")
    ] = None,
    years: Annotated[
        int | None, typer.Option(min=1, max=10_000, metavar="N", help="To draw. Default: 1000. Implies --monte-carlo.")
    ] = None,
    seed: Seed = 0,
    dask: Dask = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Show who is cut off or slowed by a failure. Without one, rank every single failure."""
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli.predicting import show
        from railwright.facts.failure_rates import own_rates, read_rates
        from railwright.outputs.reports.predictions import failure, failure_ranking, failure_years
        from railwright.simulate import failures
        from railwright.simulate.failures import random_years
        from railwright.simulate.outage import outage
        from railwright.simulate.placement import refuse_without_compute_links

        named, at_random = [*(components or ()), *(fail or ())], bool(monte_carlo or rates or years)
        if at_random and (named or slow):
            raise refuse("--monte-carlo", "It draws its own failures.", "Leave out the components.")
        if dask is not None and not at_random:
            raise refuse("--dask", "Only a Monte Carlo run is spread over a cluster.", "Add --monte-carlo.")
        own = read_rates(rates) if rates else ()
        design = opened(path, run.progress)
        refuse_without_compute_links(design)
        run.progress("Working out failures")
        if at_random:
            own = own or own_rates(design.spec.spares.rates)
            drawn = random_years.monte_carlo(design, own, years or random_years.YEARS, seed, dask)
            prediction = failure_years.prediction(design, drawn)
        elif named or slow:
            prediction = failure.prediction(design, failures.impact(design, outage(design, named, slow or ())))
        else:
            prediction = failure_ranking.prediction(design, failures.ranking(design))
        show(run, design, prediction, plot)
