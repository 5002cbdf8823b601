"""Several training jobs at once."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from railwright.core.arrays import Ints, Mask
from railwright.core.errors import InputError, Problem, refuse
from railwright.core.text import quoted
from railwright.model.spec.document import Document, dotted
from railwright.model.spec.section import Section
from railwright.model.spec.side_files import read_as
from railwright.simulate.collectives import timed
from railwright.simulate.jobs.request import Training
from railwright.simulate.jobs.step import step_of
from railwright.simulate.jobs.training import Sent, Trained, placed
from railwright.simulate.network import Network
from railwright.simulate.placement import chosen_gpus

MOST_JOBS = 16
_OUTLAST = 4
"""The others' transfers are stretched to this many times ours, so that they run for the whole of it."""


class _File(Section):
    jobs: tuple[Training, ...]


@dataclass(frozen=True)
class Shared:
    name: str
    alone: Trained
    step_s: float | None
    """The mean, when the jobs keep no time with each other."""
    worst_step_s: float | None
    """When every transfer meets the heaviest of each other job."""
    bottleneck: str | None
    """Of the transfer that loses most, if any does."""


def together(network: Network, path: Path) -> list[Shared]:
    file, document = read_as(path, _File, "It needs `jobs`, a list in which each has a `model`.")
    if not 1 <= len(file.jobs) <= MOST_JOBS:
        message = f"The file has {len(file.jobs)} jobs."
        raise InputError(Problem(message, f"List from 1 to {MOST_JOBS}.", "jobs", document.file, 1))
    free, results = np.ones(network.gpus, np.bool_), dict[str, Trained]()
    for index, asked in enumerate(file.jobs):
        name = asked.name or f"job {index + 1}"
        try:
            if name in results or not name.isprintable():
                raise refuse("--name", f"{quoted(name)} is taken, or cannot be printed.", "Choose another.")
            if asked.site:
                raise refuse("--site", "A job across sites is predicted alone.", "Use `simulate job --site`.")
            results[name] = placed(network, asked, _free_gpus(network, asked, free), path.parent)
        except InputError as error:
            raise InputError(*(_located(problem, document, index) for problem in error.problems)) from None
        free[results[name].gpus] = False
    loud = [result for result in results.values() if result.step and result.fabric_bytes]
    return [_shared(network, name, own, [r for r in loud if r is not own]) for name, own in results.items()]


def _located(problem: Problem, document: Document, index: int) -> Problem:
    if problem.file:
        return problem
    path = ("jobs", index, problem.key.removeprefix("--").replace("-", "_"))
    return replace(problem, key=dotted(path), file=document.file, line=document.line_of(path))


def _free_gpus(network: Network, asked: Training, free: Mask) -> Ints:
    """As the job would get alone, but from what the jobs above it have left."""
    wanted = chosen_gpus(network.design, asked.gpus, asked.racks, asked.tenant)
    pool = chosen_gpus(network.design, None, asked.racks, asked.tenant)
    left = pool[free[pool]]
    if not asked.gpus or asked.gpus.strip().isdigit():
        found = left[: len(wanted)] if asked.gpus else left
    else:
        rest, counts = iter(network.by_domain(left)), np.bincount(network.domain_of[wanted])
        found = np.concatenate([next((d[:n] for d in rest if len(d) >= n), left[:0]) for n in counts[counts > 0]])
    if not len(found) or (asked.gpus and len(found) < len(wanted)):
        message = f"The jobs above leave {len(left):,} of these {len(pool):,} GPUs, with no room for "
        raise refuse("--gpus", f"{message}{asked.gpus or 'another'}.", "Give each job `gpus` or `racks` that fit.")
    return found


def _on_fabric_s(result: Trained, sent: Sent) -> float:
    return sent.time_s * sent.transfer.count(result.job) * bool(sent.fabric_bytes)


def _shared(network: Network, name: str, own: Trained, others: list[Trained]) -> Shared:
    if not (own.step and own.fabric_bytes and others):
        return Shared(name, own, own.step_s, own.step_s, None)
    heaviest = [max(r.sent, key=lambda sent: sent.fabric_bytes * sent.transfer.count(r.job)) for r in others]
    theirs = [(sent.transfer.collective(r.job, r.gpus), sent.time_s) for r, sent in zip(others, heaviest, strict=True)]
    quiet = math.prod(max(0, 1 - sum(_on_fabric_s(r, s) for s in r.sent) / (r.step_s or math.inf)) for r in others)
    worst, losses = [], []
    for sent in own.sent:
        time_s = sent.time_s
        if sent.fabric_bytes:
            load = [replace(c, size_bytes=c.size_bytes * max(1, _OUTLAST * time_s / took)) for c, took in theirs]
            timing = timed(network, [sent.transfer.collective(own.job, own.gpus), *load])[0]
            if timing.time_s > time_s * (1 + 1e-6):
                losses.append(((timing.time_s - time_s) * sent.transfer.count(own.job), timing.bottleneck))
                time_s = timing.time_s
        worst.append(time_s)
    worst_s = step_of(own.job, [sent.transfer for sent in own.sent], worst).time_s
    mean_s = own.step.time_s + (1 - quiet) * (worst_s - own.step.time_s)
    return Shared(name, own, mean_s, worst_s, max(losses)[1] if losses else None)
