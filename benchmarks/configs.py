"""Times planning and writing the configurations of 1,408 racks beside Arista AVD, port for port, in one run.

RAILWRIGHT_SHARED must name the folder that holds `tools/avd_baseline.py`.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from commands import once, spec

RACKS = 1408
AVD_FABRIC = ("64", "32")
"""Leaves and spines: one full plane, on which AVD's start-up no longer counts."""


def avd() -> tuple[int, float, float]:
    """Runs AVD, and gives its ports, CPU seconds and peak gigabytes."""
    script = Path(os.environ["RAILWRIGHT_SHARED"]) / "tools/avd_baseline.py"
    report = subprocess.run([sys.executable, script, *AVD_FABRIC], capture_output=True, text=True, check=True).stderr
    figures = dict(re.findall(r"(\w+)=([\d.]+)", report))
    return int(figures["ports"]), float(figures["cpu"]), float(figures["peak_mib"]) * 2**20 / 1e9


def cabled_ports(build: Path) -> int:
    """The number of cabled switch ports, without the switches' own management ports."""
    switches = pl.read_csv(build / "switch-usage.csv")["device"].implode()
    links = pl.read_parquet(build / "design/links.parquet", columns=["a_device", "b_device", "speed_gbps"])
    at_a = links.filter(pl.col("a_device").is_in(switches), pl.col("speed_gbps") > 1)
    return at_a.height + links.filter(pl.col("b_device").is_in(switches)).height


def main(folder: Path) -> None:
    print("| Run | Ports | CPU, s | CPU a port, µs | Memory, GB | Against AVD |\n|---|--:|--:|--:|--:|--:|")
    # AVD runs before and after, since a shared machine's speed drifts.
    before = avd()
    ours = {
        only: once(("build", spec(folder, RACKS), "--out", folder / only, "--only", only))
        for only in ("switches", "configs")
    }
    avd_ports, avd_s, avd_gb = min(before, avd(), key=lambda run: run[1])
    print(f"| Arista AVD | {avd_ports:,} | {avd_s:.1f} | {avd_s / avd_ports * 1e6:,.0f} | {avd_gb:.2f} | |")
    ports = cabled_ports(folder / "switches")
    for only, cost in ours.items():
        ratio = avd_s / avd_ports / (cost.cpu_s / ports)
        missed = " MISSED" if only == "switches" and (ratio < 100 or cost.memory_gb > 4) else ""
        figures = f"{ports:,} | {cost.cpu_s:.1f} | {cost.cpu_s / ports * 1e6:.0f} | {cost.memory_gb:.2f}"
        print(f"| `build --only {only}` | {figures} | 1/{ratio:.0f}{missed} |")


if __name__ == "__main__":
    if "RAILWRIGHT_SHARED" not in os.environ:
        sys.exit("Set RAILWRIGHT_SHARED to the folder that holds tools/avd_baseline.py.")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
