"""Published collective measurements of 512 MiB and more on Blackwell, beside what Railwright predicts for them."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

from railwright import api
from railwright.simulate.network import routing_of
from railwright.simulate.placement import chosen_gpus
from railwright.simulate.sweep import Scene, op_named, sweep

SYSTEMS = {
    "GB200, RoCE": "platform: gb200-nvl72\nracks: 3",
    "GB200, NDR": "platform: gb200-nvl72\nracks: 20\narchitecture: superpod-infiniband",
    "GB300, RoCE": "platform: gb300-nvl72\nracks: 18",
    "GB300, 400G": "platform: gb300-nvl72\nracks: 18\ncompute: {bandwidth_per_gpu: 400G}",
    "B200, 400G": "platform: hgx-b300\nnodes: 4\ncompute: {bandwidth_per_gpu: 400G}",
    "B300, XDR": "platform: dgx-b300\nnodes: 2\narchitecture: superpod-infiniband",
}
AR, AG, RS, A2A = "all-reduce", "all-gather", "reduce-scatter", "all-to-all"


@dataclass(frozen=True)
class Measurement:
    source: str
    system: str
    gpus: str
    op: str
    gib: float
    busbw_gbytes_per_s: float
    algorithm: str | None = None
    """Where the source forced one."""


def _sizes(source: str, system: str, gpus: str, first_gib: float, *rates: float) -> list[Measurement]:
    return [Measurement(source, system, gpus, AR, first_gib * 2**n, rate) for n, rate in enumerate(rates)]


def _ops(source: str, system: str, gpus: str, *rates: float) -> list[Measurement]:
    return [Measurement(source, system, gpus, op, 16, rate) for op, rate in zip((AR, AG, RS, A2A), rates, strict=False)]


MEASUREMENTS = [
    *_sizes("CoreWeave", "GB200, NDR", "72", 0.5, 586.1, 681.2, 757.8, 839.2, 834.6),
    *_sizes("CoreWeave", "GB200, NDR", "20x72", 0.5, 151.0, 218.9, 286.5, 346.4, 381.5, 405.7),
    *_sizes("A4X", "GB200, RoCE", "4", 8, 683),
    *_ops("A4X", "GB200, RoCE", "8", 842, 683, 693, 683),
    *_ops("A4X", "GB200, RoCE", "32", 909, 691, 708, 676),
    *_ops("A4X", "GB200, RoCE", "64", 910, 693, 707, 667),
    *_ops("A4X", "GB200, RoCE", "72", 877, 674, 697, 627),
    *_ops("A4X", "GB200, RoCE", "72", 905, 681, 703, 651),
    *_sizes("A4X", "GB200, RoCE", "4+4", 8, 325.9),
    *_ops("A4X", "GB200, RoCE", "8+8", 691, 378, 379, 88),
    *_ops("A4X", "GB200, RoCE", "32+32", 798, 688, 702, 83),
    *_ops("A4X", "GB200, RoCE", "72+72", 748, 674, 691, 65),
    *_ops("A4X", "GB200, RoCE", "72+72", 688, 704, 700, 41),
    Measurement("NCCL 1801", "GB200, NDR", "3x4", AR, 16, 196.7, "ring"),
    Measurement("NCCL 1801", "GB200, NDR", "3x4", AR, 16, 234.4, "tree"),
    Measurement("NCCL 1801", "GB200, NDR", "3x8", AR, 16, 393.7, "ring"),
    Measurement("NCCL 1801", "GB200, NDR", "3x8", AR, 16, 485.7, "tree"),
    *_ops("Azure", "GB300, 400G", "72", 937),
    *_ops("Azure", "GB300, 400G", "18x4", 200),
    *_sizes("A4X Max", "GB300, RoCE", "4", 1, 647),
    *_ops("A4X Max", "GB300, RoCE", "72", 933),
    *_ops("A4X Max", "GB300, RoCE", "18x4", 379),
    *_ops("A4X Max", "GB300, RoCE", "32+32", 845, 675, 693, 153),
    *_ops("A4X Max", "GB300, RoCE", "4x64", 613, 676, 692),
    Measurement("Bekman", "B200, 400G", "8", AR, 8, 838.0, "nvls"),
    Measurement("Bekman", "B200, 400G", "8", AR, 8, 682.2, "ring"),
    *_sizes("Bekman", "B200, 400G", "4x8", 1, 362.0),
    *_ops("Bekman", "B200, 400G", "4x8", 381.8),
    *_sizes("Crusoe", "B300, XDR", "8+8", 2, 741.2, 821.7),
]


@cache
def _scene(system: str) -> Scene:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cluster.yaml"
        path.write_text(f"name: measured\n{SYSTEMS[system]}\n", encoding="utf-8")
        design = api.load(path)
    return Scene(design, None, routing_of(design))


@cache
def predicted(row: Measurement) -> tuple[float, str]:
    """The bus bandwidth, and the algorithm."""
    scene, size = _scene(row.system), int(row.gib * 2**30)
    found = sweep(scene, op_named(row.op), chosen_gpus(scene.network.design, row.gpus)[None], [size], row.algorithm)
    timing = found.points[0].timing
    return found.busbw_gbytes_per_s(size, timing.time_s), timing.algorithm


def error(row: Measurement) -> float:
    return predicted(row)[0] / row.busbw_gbytes_per_s - 1


def summary() -> str:
    errors = [abs(error(row)) for row in MEASUREMENTS]
    return (
        f"The median error of these {len(errors)} measurements is {median(errors):.1%}; "
        f"{sum(e <= 0.1 for e in errors)} are within 10%, and {sum(e <= 0.25 for e in errors)} within 25%.\n"
    )


def rows() -> list[tuple[str, ...]]:
    return [
        (
            row.source,
            row.system,
            row.gpus,
            row.op,
            f"{row.gib:g}",
            f"{predicted(row)[1]}, forced" if row.algorithm else predicted(row)[1],
            f"{row.busbw_gbytes_per_s:.0f}",
            f"{predicted(row)[0]:.0f}",
            f"**{error(row):+.0%}**" if abs(error(row)) > 0.25 else f"{error(row):+.0%}".replace("-0%", "+0%"),
        )
        for row in MEASUREMENTS
    ]
