"""One serving copy of a model: its size, its memory, and the work of a pass through it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from railwright.core import units
from railwright.core.arrays import Ints
from railwright.core.errors import InputError, refuse_argument
from railwright.core.units import ceil_div
from railwright.simulate.collectives import Collective
from railwright.simulate.jobs.gpu import VALUE_BYTES, WIRE_BYTES, Gpu, Precision
from railwright.simulate.jobs.layout import split_problem
from railwright.simulate.jobs.request import Inference
from railwright.simulate.models import Model

CACHE_BYTES: dict[Precision, int] = {"bf16": 2, "fp8": 1, "fp4": 1}
"""The size of a value in the KV cache, or on its way to an expert."""
USUAL_BATCH = 64


@dataclass(frozen=True)
class Replica:
    asked: Inference
    model: Model
    gpu: Gpu
    tp: int
    ep: int
    batch: int
    """Requests that each tensor group decodes at once."""

    @property
    def gpus(self) -> int:
        return max(self.tp, self.ep)

    @property
    def cache_shards(self) -> int:
        """A latent cache serves all heads, so each GPU of a tensor group holds the whole of it."""
        return 1 if self.model.latent else min(self.tp, self.model.key_heads)

    def weight_bytes(self, touched: float = 1) -> float:
        """The weights on the fullest GPU. Without EP, the tensor group splits each expert."""
        model, held = self.model, 1 / self.tp
        if model.experts and self.ep > 1:
            held = ceil_div(model.experts.count, self.ep) / model.experts.count
        parameters = model.dense_parameters / self.tp + model.expert_parameters * held * touched
        return parameters * VALUE_BYTES[self.asked.precision]

    def cache_bytes(self, tokens: float) -> float:
        """The KV cache of one request on one GPU."""
        return self.model.cache_bytes(tokens, CACHE_BYTES[self.asked.precision]) / self.cache_shards

    @property
    def max_requests(self) -> int:
        """How many requests fit in memory at their longest."""
        longest = self.cache_bytes(self.asked.prompt_tokens + self.asked.output_tokens)
        return int((self.gpu.memory_bytes - self.weight_bytes()) // longest)

    def prefill_s(self) -> dict[str, float]:
        return self._work(self.asked.prompt_tokens, self.asked.prompt_tokens / 2, 0)

    def decode_s(self) -> dict[str, float]:
        context = self.asked.prompt_tokens + self.asked.output_tokens / 2
        return self._work(self.batch, context, self.batch * self.cache_bytes(context))

    def _work(self, tokens: int, context: float, cache_bytes: float) -> dict[str, float]:
        """Matrices and attention each wait for arithmetic or for memory, whichever is slower."""
        experts, work = self.model.experts, {"GPU arithmetic": 0.0, "GPU memory bandwidth": 0.0}
        touched = 1 - (1 - experts.active / experts.count) ** (tokens * self.gpus / self.tp) if experts else 1
        for flops, size in (
            (2 * self.model.active_parameters, self.weight_bytes(touched)),
            (self.model.attention_flops(context), cache_bytes),
        ):
            arithmetic_s = tokens * flops / self.tp / self.gpu.flops_per_s
            memory_s = size / self.gpu.memory_bytes_per_s
            work["GPU memory bandwidth" if memory_s > arithmetic_s else "GPU arithmetic"] += max(arithmetic_s, memory_s)
        return work

    def collectives(self, rows: Ints, tokens: int) -> Iterator[tuple[str, Collective, int]]:
        """The collectives of a pass in which each tensor group has `tokens`, with how often each runs."""
        model, values = self.model, tokens * self.model.hidden
        spread = model.expert_layers if self.ep > 1 else 0
        if self.tp > 1:
            summed = Collective("all-reduce", values * WIRE_BYTES, rows.reshape(-1, self.tp))
            yield "tensor traffic", summed, 2 * model.layers - spread
        if model.experts and spread:
            for size in (CACHE_BYTES[self.asked.precision], WIRE_BYTES):
                routed = Collective("all-to-all", values / self.tp * model.experts.active * size, rows)
                yield "expert traffic", routed, spread


def sized(asked: Inference, model: Model, gpu: Gpu, most_gpus: int, ep: int | None) -> Replica:
    """Experts spread as far as they may. The tensor group is the least that has room for the batch."""
    if problem := split_problem(model, asked.tp or 1, ep or 1):
        raise InputError(problem)
    if ep and ep > 1 and ep % (asked.tp or 1):
        raise refuse_argument("ep", f"TP {asked.tp} does not divide EP {ep}.", "Use a multiple of it.")
    usual = [n for n in (1, 2, 4, 8, 16, 32, 64) if n <= most_gpus and not split_problem(model, n, 1)]
    tensors = [asked.tp] if asked.tp else [n for n in usual if not ep or ep == 1 or not ep % n]
    widest, batch = min(most_gpus, model.experts.count if model.experts else 1), asked.batch or USUAL_BATCH
    options = [Replica(asked, model, gpu, tp, ep or max(1, widest - widest % tp), batch) for tp in tensors]
    best = max(options, key=lambda replica: min(replica.max_requests, batch))
    if best.max_requests >= (asked.batch or 1):
        return replace(best, batch=min(best.max_requests, batch))
    requests, cache_bytes = asked.batch or 1, best.cache_bytes(asked.prompt_tokens + asked.output_tokens)
    message = (
        f"With TP {best.tp} and EP {best.ep}, a GPU needs {units.size(best.weight_bytes())} for weights + "
        f"{requests:,} x {units.size(cache_bytes)} for the cache = "
        f"{units.size(best.weight_bytes() + requests * cache_bytes)}, "
        f"and has {units.size(gpu.memory_bytes)}."
    )
    raise refuse_argument("model", message, "Raise `gpus`, `tp` or `ep`, or lower `batch` or `precision`.")
