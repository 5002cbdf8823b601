"""`simulate collective`."""

from typing import Annotated

import typer

from railwright.cli import options
from railwright.cli.running import running
from railwright.cli.simulate import workload


def command(
    design: options.DesignPath,
    op: Annotated[
        str, typer.Option(metavar="NAME", help="all-reduce, all-gather, reduce-scatter, all-to-all or broadcast.")
    ] = "all-reduce",
    size: Annotated[
        str,
        typer.Option(metavar="BYTES", help="Of the buffer, such as 16GiB. LOW..HIGH doubles from one to the other."),
    ] = "1MiB..16GiB",
    gpus: workload.Gpus = None,
    racks: workload.Racks = None,
    tenant: workload.Tenant = None,
    groups: Annotated[
        int, typer.Option(min=1, metavar="N", help="Deal the GPUs in turn to N groups, which run at once.")
    ] = 1,
    algorithm: Annotated[
        str | None, typer.Option(metavar="NAME", help="ring, tree, nvls or sharp. Default: as NCCL would choose.")
    ] = None,
    routing: options.RoutingName = None,
    queue_pairs: options.QueuePairs = None,
    seeds: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Hash seeds to try, under ECMP.")] = 9,
    seed: options.Seed = 0,
    failed: options.Failed = None,
    slowed: options.Slowed = None,
    dask: options.Dask = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Time a collective, as nccl-tests would."""
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli.predicting import show
        from railwright.outputs.reports.predictions.collective import predicted
        from railwright.simulate import sweep
        from railwright.simulate.network import routing_of
        from railwright.simulate.outage import outage
        from railwright.simulate.placement import chosen_gpus

        kind, sizes = sweep.op_named(op), options.parsed("--size", sweep.sizes_in, size)
        found = opened(design, run.progress)
        members = sweep.dealt(chosen_gpus(found, gpus, racks, tenant), groups)
        scene = sweep.Scene(
            found, outage(found, failed or (), slowed or ()), routing_of(found, routing, queue_pairs, seed)
        )
        run.progress("Routing the flows")
        show(run, found, predicted(sweep.sweep(scene, kind, members, sizes, algorithm, seeds, dask)), plot)
