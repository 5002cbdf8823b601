"""`simulate inference`."""

from typing import Annotated

import typer

from railwright.cli import options
from railwright.cli.running import running
from railwright.cli.simulate import workload


def command(
    design: options.DesignPath,
    model: Annotated[str, workload.MODEL],
    gpus: workload.Gpus = None,
    racks: workload.Racks = None,
    tenant: workload.Tenant = None,
    tp: workload.Tensor = None,
    ep: workload.Expert = None,
    batch: Annotated[
        int | None, workload.size("Requests that a tensor group decodes at once. Default: up to 64.")
    ] = None,
    prompt_tokens: Annotated[int, typer.Option(metavar="N", help="Tokens in a request.")] = 4096,
    output_tokens: Annotated[int, typer.Option(metavar="N", help="Tokens in its answer.")] = 1024,
    precision: workload.Precision = None,
    efficiency: workload.Efficiency = None,
    gpu_hour_price: workload.Price = None,
    routing: options.RoutingName = None,
    queue_pairs: options.QueuePairs = None,
    seed: options.Seed = 0,
    failed: options.Failed = None,
    slowed: options.Slowed = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare three ways of serving a model: tokens, fabric load and cost."""
    given = dict(locals())
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli.predicting import show
        from railwright.outputs.reports.predictions.inference import predicted
        from railwright.simulate.jobs.inference import served
        from railwright.simulate.jobs.request import Inference, from_flags
        from railwright.simulate.network import Network, routing_of
        from railwright.simulate.outage import outage

        asked = from_flags(Inference, **{name: given[name] for name in Inference.model_fields})
        found = opened(design, run.progress)
        run.progress("Routing the flows")
        broken = outage(found, failed or (), slowed or ())
        network = Network(found, broken, routing_of(found, routing, queue_pairs, seed))
        show(run, found, predicted(network, served(network, asked)), plot)
