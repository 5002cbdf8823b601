"""Holds jobs against published runs, and times them. Prints the tables in docs/validation.md and benchmarks.md."""

import json
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from railwright import api
from railwright.outputs.reports.predictions.job import predicted
from railwright.simulate.collectives import Collective, timed
from railwright.simulate.jobs.advice import proposal
from railwright.simulate.jobs.request import Training, from_arguments
from railwright.simulate.jobs.step import step_of
from railwright.simulate.jobs.training import Trained, trained
from railwright.simulate.network import Network
from railwright.simulate.placement import chosen_gpus

H100 = {
    "like": "hgx-b300",
    "adapter": {"gbps": 400},
    "gpu_memory_gb": 80,
    "nvlink_two_way_gbytes_per_s": 900,
    "gpu_memory_gbytes_per_s": 3350,
    "gpu_dense_tflops": {"bf16": 989, "fp8": 1979},
}
SYSTEMS = {
    "GB300": {"platform": "gb300-nvl72", "racks": 4},
    "GB200": {"platform": "gb200-nvl72", "racks": 4, "architecture": "superpod-infiniband"},
    "B300": {"platform": "hgx-b300", "nodes": 32},
    "H100": {"platform": "h100", "nodes": 2048, "catalog": {"platforms": {"h100": H100}}, "compute": {"planes": 1}},
}
# System, GPUs, model, precision, batch, TP/PP/CP/VP/EP, and tokens a second from each GPU.
RUNS = (
    ("GB300", "4x64", "deepseek-v3", "fp8", 4096, (1, 2, 1, 8, 32), 6338),
    ("GB200", "4x64", "deepseek-v3", "fp8", 4096, (1, 4, 1, 4, 64), 4969),
    ("B300", "256", "deepseek-v3", "fp8", 4096, (1, 8, 1, 1, 8), 3541),
    ("GB300", "4x64", "llama-3.1-405b", "fp8", 1536, (4, 8, 1, 4, 1), 1048),
    ("GB200", "4x64", "llama-3.1-405b", "fp8", 1536, (4, 16, 1, 8, 1), 783),
    ("H100", "1024", "llama-3.1-405b", "fp8", 1536, (8, 8, 2, 8, 1), 326),
    ("GB300", "4x64", "qwen3-235b-a22b", "fp8", 8192, (1, 4, 1, 12, 32), 9015),
    ("GB200", "64", "gpt-oss-120b", "fp8", 1280, (1, 1, 1, 1, 64), 28947),
    ("GB200", "64", "llama-3.1-70b", "fp8", 256, (2, 4, 1, 5, 1), 3712),
    # Published as 430 and 400 TFLOP/s. Their virtual stages are not, so each holds one layer here.
    ("H100", "8192", "llama-3.1-405b", "bf16", 2048, (8, 16, 1, 8, 1), 430 / 2.524),
    ("H100", "16384", "llama-3.1-405b", "bf16", 2048, (8, 16, 1, 8, 1), 400 / 2.524),
)
DEEP_EP_US = {16: (118, 195), 32: (155, 273), 64: (173, 314)}


def design(**keys: object) -> api.Design:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "cluster.yaml")).write_text(json.dumps({"name": "jobs", **keys}))
        return api.load(path)


def implied(result: Trained, step_s: float) -> float:
    low, high = 0.01, 1.0
    for _ in range(20):
        job = replace(result.job, gpu=replace(result.job.gpu, efficiency=(low + high) / 2))
        slow = step_of(job, [s.transfer for s in result.sent], [s.time_s for s in result.sent]).time_s > step_s
        low, high = (job.gpu.efficiency, high) if slow else (low, job.gpu.efficiency)
    return low


def published() -> None:
    networks = {name: Network(design(**keys)) for name, keys in SYSTEMS.items()}
    print("| Model | System | Batch | TP/PP/CP/VP/EP | Measured, s | Predicted, s | Error | Implied efficiency |")
    print("|---|---|--:|---|--:|--:|--:|--:|")
    for system, gpus, model, precision, batch, sizes, rate in RUNS:
        layout = dict(zip(("tp", "pp", "cp", "vp", "ep"), sizes, strict=True))
        asked = from_arguments(Training, model=model, gpus=gpus, precision=precision, batch=batch, **layout)
        result = trained(networks[system], asked)
        step_s, ours = batch * result.job.sequence / result.all_gpus / rate, result.step_s or 0
        print(
            f"| {model}, {precision.upper()} | {result.all_gpus:,} {system} | {batch:,} | {'/'.join(map(str, sizes))} "
            f"| {step_s:.2f} | {ours:.2f} | {ours / step_s - 1:+.0%} | {implied(result, step_s):.0%} |"
        )
    print("\n| GPUs | Dispatch, µs | Predicted | Combine, µs | Predicted |\n|--:|--:|--:|--:|--:|")
    for ranks, measured in DEEP_EP_US.items():
        group = chosen_gpus(networks["H100"].design, str(ranks))[None]
        both = (timed(networks["H100"], [Collective("all-to-all", 128 * 8 * 7168 * n, group)])[0] for n in (1, 2))
        print(f"| {ranks} |", *(f"{us} | {t.time_s * 1e6:.0f} |" for us, t in zip(measured, both, strict=True)))


def speed() -> None:
    print("\n| With the design loaded | CPU, s | Peak memory with the design, GB |\n|---|--:|--:|")

    def line(title: str, started: float) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"| {title} | {time.process_time() - started:.2f} | {peak / 1e9:.1f} |", flush=True)

    for racks in (8, 1408):
        loaded = design(platform="gb300-nvl72", racks=racks)
        for model in ("llama-3.1-405b", "deepseek-v3"):
            started, network = time.process_time(), Network(loaded)
            figures = predicted(network, trained(network, from_arguments(Training, model=model))).figures
            line(f"{model} on {figures['gpus']:,} GPUs", started)
    started, network = time.process_time(), Network(loaded)
    result = trained(network, from_arguments(Training, model="deepseek-v3", tp=1, pp=8, ep=64))
    predicted(network, result, proposal(network, result))
    line("The same with EP 64 across racks, and a proposal", started)


if __name__ == "__main__":
    if "speed" not in sys.argv:
        published()
    if "published" not in sys.argv:
        speed()
