"""The main predictions, as the report shows them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from railwright.core.arrays import Ints
from railwright.core.errors import InputError
from railwright.model.design.model import Design
from railwright.outputs.reports.predictions import failure_ranking, storage
from railwright.outputs.reports.report_tables import ReportTable
from railwright.simulate import nccl
from railwright.simulate.collectives import Collective, assumptions, timed
from railwright.simulate.jobs.request import Training, from_flags
from railwright.simulate.jobs.training import trained
from railwright.simulate.network import Network
from railwright.simulate.placement import chosen_gpus

_SIZE_BYTES = 2**34
_MOST_GPUS = 18_432
"""So that the report of a very large design does not wait for its predictions."""
_MODELS = ("llama-3.1-405b", "deepseek-v3")


def exhibits(design: Design) -> list[ReportTable | None]:
    network = Network(design)
    gpus = min(network.gpus, _MOST_GPUS)
    timings = [_collectives(network, gpus), _training(network, gpus)]
    if network.gpus > _MOST_GPUS:
        return [*timings, _left_out()]
    return [*timings, storage.exhibit(design), *failure_ranking.report_exhibits(design)]


def _left_out() -> ReportTable:
    rows = [
        ("Storage transfers", "railwright simulate storage"),
        ("Every single failure", "railwright simulate failure"),
    ]
    note = (
        f"Above {_MOST_GPUS:,} GPUs, the report times only the first {_MOST_GPUS:,} and leaves these out. "
        "That does not mean that the design has no single point of failure."
    )
    return ReportTable("Left out at this size", pl.DataFrame(rows, ["Prediction", "Command"], orient="row"), note)


def _collectives(network: Network, most: int) -> ReportTable | None:
    gpus = chosen_gpus(network.design)[:most]
    domains = network.domain_of[gpus]
    sizes = np.bincount(domains)
    one = gpus[domains == sizes.argmax()]
    cases: list[tuple[nccl.Op, str, Ints]] = [("all-reduce", "One NVLink domain", one[None])] * (one.size > 1)
    if gpus.size > one.size:
        scope = "All" if most == network.gpus else "The first"
        cases += [(op, scope, gpus[None]) for op in ("all-reduce", "all-gather", "all-to-all")]
        if one.size > 1 and (sizes == one.size).all():
            cases.append(("all-reduce", f"{one.size} groups, each across the domains", gpus.reshape(-1, one.size).T))
    rows = []
    for op, who, groups in cases:
        timing = timed(network, [Collective(op, _SIZE_BYTES, groups)])[0]
        busbw = nccl.busbw_gbytes_per_s(op, groups.shape[1], _SIZE_BYTES, timing.time_s)
        rows.append((op, who, groups.size, timing.algorithm, round(busbw, 1), timing.bottleneck))
    if not rows:
        return None
    headings = ["Collective", "Among", "GPUs", "Algorithm", "Bus bandwidth, GB/s", "Bottleneck"]
    return ReportTable(
        "Collectives of 16 GiB", pl.DataFrame(rows, headings, orient="row"), " ".join(assumptions(network))
    )


def _training(network: Network, most: int) -> ReportTable | None:
    def steps() -> Iterator[tuple[object, ...]]:
        for model in _MODELS:
            with suppress(InputError):  # It does not fit these GPUs.
                result = trained(
                    network, from_flags(Training, model=model, gpus=None if most == network.gpus else str(most))
                )
                if step := result.step:
                    figures = (result.step_s, step.all_exposed_s, 100 * result.job.gpu.efficiency)
                    yield model, result.all_gpus, str(result.job.layout), *(round(figure or 0, 2) for figure in figures)

    headings = ["Model", "GPUs", "Layout", "Step, s", "Exposed communication, s", "Assumed efficiency, %"]
    note = "In FP8. Compute efficiency is assumed, and decides most of the time; `railwright simulate job` takes yours."
    rows = list(steps())
    return ReportTable("Training", pl.DataFrame(rows, headings, orient="row"), note) if rows else None
