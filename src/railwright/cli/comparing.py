"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright.cli import options
from railwright.cli.running import running
from railwright.cli.simulate import workload


def compare(
    designs: Annotated[list[Path], typer.Argument(metavar="DESIGN...", help="cluster.yaml files or build folders.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUES", help="Try each value of a key of cluster.yaml: compute.planes=1,2."),
    ] = None,
    model: Annotated[str, workload.MODEL] = "deepseek-v3",
    gpus: workload.Gpus = None,
    efficiency: workload.Efficiency = None,
    dask: options.Dask = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Set designs side by side: cost, power, step time and the worst failure."""
    with running(as_json) as run:
        from railwright.api.comparing import candidates
        from railwright.cli.predicting import show
        from railwright.outputs.comparison import compared
        from railwright.outputs.reports.predictions.comparison import predicted
        from railwright.simulate.jobs.request import Training, from_flags
        from railwright.simulate.models import model_named

        name, job = model_named(model).name, from_flags(Training, model=model, gpus=gpus, efficiency=efficiency)
        found = candidates(designs, vary or (), run.progress)
        run.progress(f"Weighing {len(found)} designs")
        show(run, None, predicted(compared(found, job, dask), name), plot)
