"""`simulate job`."""

from pathlib import Path
from typing import Annotated

import typer

from railwright.cli import options
from railwright.cli.running import running
from railwright.cli.simulate import workload
from railwright.cli.simulate.workload import size


def command(
    design: options.DesignPath,
    model: Annotated[str | None, workload.MODEL] = None,
    jobs: Annotated[Path | None, typer.Option(metavar="FILE", help="Several at once, from a YAML file.")] = None,
    gpus: workload.Gpus = None,
    racks: workload.Racks = None,
    tenant: workload.Tenant = None,
    site: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another site, which trains with as many GPUs.")
    ] = None,
    tp: workload.Tensor = None,
    cp: Annotated[int | None, size("GPUs that split each sequence.")] = None,
    pp: Annotated[int | None, size("Stages of the pipeline.")] = None,
    vp: Annotated[int | None, size("Virtual stages in each.")] = None,
    dp: Annotated[int | None, size("Copies of the model, at one site.")] = None,
    ep: workload.Expert = None,
    batch: Annotated[int | None, size("Sequences in a step.")] = None,
    micro_batch: Annotated[int | None, size("Sequences in one pass. Default: 1.")] = None,
    sequence: Annotated[int | None, size("Tokens in a sequence.")] = None,
    order: Annotated[
        str | None, typer.Option(metavar="KINDS", help="Of the ranks, innermost first. Default: tp,cp,dp,pp.")
    ] = None,
    fsdp: Annotated[
        bool, typer.Option("--fsdp", metavar="", help="Shard weights and gradients, as well as the optimiser.")
    ] = False,
    precision: workload.Precision = None,
    efficiency: workload.Efficiency = None,
    overlap: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Of the traffic, hidden behind computing. Default: 50%.")
    ] = None,
    tokens: Annotated[str | None, typer.Option(metavar="N", help="Of the whole run. Default: 1T.")] = None,
    gpu_hour_price: workload.Price = None,
    routing: options.RoutingName = None,
    queue_pairs: options.QueuePairs = None,
    seed: options.Seed = 0,
    failed: options.Failed = None,
    slowed: options.Slowed = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict a training step, and the time, energy and cost of the run."""
    given = dict(locals()) | {"fsdp": fsdp or None, "site": site or None}
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli.predicting import show
        from railwright.core.errors import refuse
        from railwright.core.text import listed
        from railwright.outputs.reports.predictions.job import predicted, predicted_together
        from railwright.simulate.jobs.advice import proposal
        from railwright.simulate.jobs.request import Training, from_flags
        from railwright.simulate.jobs.together import together
        from railwright.simulate.jobs.training import trained
        from railwright.simulate.models import presets
        from railwright.simulate.network import Network, routing_of
        from railwright.simulate.outage import outage

        flags = {name: given[name] for name in Training.model_fields if given.get(name) is not None}
        if jobs and flags:
            flag = f"--{next(iter(flags)).replace('_', '-')}"
            raise refuse(flag, "With --jobs, each job has its own.", "Move it into the file.")
        if not jobs and model is None:
            raise refuse("--model", "No model is named.", f"Choose {listed(presets(), 'or')}; or give a YAML file.")
        asked = jobs or from_flags(Training, **flags)
        found = opened(design, run.progress)
        run.progress("Routing the flows")
        broken = outage(found, failed or (), slowed or ())
        network = Network(found, broken, routing_of(found, routing, queue_pairs, seed))
        if isinstance(asked, Path):
            prediction = predicted_together(network, together(network, asked))
        else:
            result = trained(network, asked)
            prediction = predicted(network, result, proposal(network, result))
        show(run, found, prediction, plot)
