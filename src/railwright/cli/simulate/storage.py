"""`simulate storage`."""

from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, Any

import typer

from railwright.cli.options import AsJson, DesignPath, Failed, Plot, Slowed, parsed
from railwright.cli.running import running
from railwright.cli.simulate import workload
from railwright.core.errors import refuse


def _option(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words)


def command(
    design: DesignPath,
    checkpoint: Annotated[str | None, _option("SIZE", "Such as 8TB. Default: all GPU memory of the job.")] = None,
    model: Annotated[str | None, _option("NAME", "A preset or a YAML file, which gives both sizes.")] = None,
    weights: Annotated[str | None, _option("SIZE", "For a cold start. Default: a seventh of the checkpoint.")] = None,
    image: Annotated[str, _option("SIZE", "What each node pulls through the border.")] = "20 GB",
    within: Annotated[str | None, _option("TIME", "The deadline for writing a checkpoint, such as 120s.")] = None,
    read_within: Annotated[str | None, _option("TIME", "For a restart, a cold start and an image pull.")] = None,
    gpus: workload.Gpus = None,
    racks: workload.Racks = None,
    tenant: workload.Tenant = None,
    metadata: Annotated[str, _option("SHARE", "On top of the payload.")] = "0%",
    protection: Annotated[str, _option("SCHEME", "8+2 for erasure coding, or 2x for two copies.")] = "1x",
    other_jobs: Annotated[str | None, _option("SIZE", "What other jobs write or read at the same time.")] = None,
    cache: Annotated[str, _option("SHARE", "Of a restart or an image, found on the node's own disks.")] = "0%",
    local_disks: Annotated[str | None, _option("RATE", "Of one node, for the cache and to stage checkpoints.")] = None,
    system_write: Annotated[str | None, _option("RATE", "What the storage system takes, such as 200GB/s.")] = None,
    system_read: Annotated[str | None, _option("RATE", "What it gives.")] = None,
    back_end: Annotated[str | None, _option("RATE", "Of its own network, which then carries the protection.")] = None,
    failed: Failed = None,
    slowed: Slowed = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Checkpoint, restart, cold start and image pulls: the time, the rate needed, and which limit binds."""
    with running(as_json) as run:
        from railwright.api.reading import opened
        from railwright.cli.predicting import show
        from railwright.core import units
        from railwright.outputs.reports.predictions.storage import prediction
        from railwright.simulate import storage
        from railwright.simulate.models import model_named
        from railwright.simulate.outage import outage

        def positive(flag: str, parse: Callable[[str], Fraction], text: str | None) -> float | None:
            if text is None:
                return None
            if not (amount := parsed(flag, parse, text)):
                raise refuse(flag, "It cannot be zero.", "Give more, or leave it out.")
            return float(amount)

        def rate(flag: str, text: str | None) -> float | None:
            return positive(flag, lambda words: units.parse_gbps(words) * 10**9 / 8, text)

        def share(flag: str, text: str) -> float:
            if (percent := parsed(flag, units.parse_percent, text)) > 100:
                raise refuse(flag, f"{text} is more than the whole.", "Give 0% to 100%.")
            return float(percent / 100)

        size, parameters = units.parse_amount_bytes, model_named(model).parameters if model is not None else 0
        demand = storage.Demand(
            checkpoint_bytes=positive("--checkpoint", size, checkpoint)
            or parameters * storage.CHECKPOINT_BYTES
            or None,
            weights_bytes=positive("--weights", size, weights) or parameters * storage.WEIGHT_BYTES or None,
            image_bytes=positive("--image", size, image) or 0,
            write_within_s=positive("--within", units.parse_seconds, within),
            read_within_s=positive("--read-within", units.parse_seconds, read_within),
            metadata=share("--metadata", metadata),
            protection=parsed("--protection", storage.parse_protection, protection),
            cached=share("--cache", cache),
            other_bytes=float(parsed("--other-jobs", size, other_jobs or "0")),
            system_write_rate=rate("--system-write", system_write),
            system_read_rate=rate("--system-read", system_read),
            back_end_rate=rate("--back-end", back_end),
            local_rate=rate("--local-disks", local_disks),
        )
        found = opened(design, run.progress)
        job, broken = storage.job_gpus(found, gpus, racks, tenant), outage(found, failed or (), slowed or ())
        show(run, found, prediction(found, storage.storage(found, demand, job, broken)), plot)
