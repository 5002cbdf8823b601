"""Times `accept` on full synthetic evidence: from raw files, and again with the snapshots of that first run.

With `--beside`, another checkout is timed on the same evidence in the same run, and the targets are shares of its CPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

from commands import Cost, once, spec

MOST_CPU_SHARES = {"first run": 1 / 2, "second run": 1 / 8}


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(
        median(cost.wall_s for cost in costs),
        median(cost.cpu_s for cost in costs),
        median(cost.memory_gb for cost in costs),
    )


def timed_accept(design: Path, evidence: Path) -> Cost:
    """One run of the checkout that the environment names. An older one needs no flag for synthetic evidence."""
    usage = subprocess.check_output([sys.executable, "-m", "railwright", "accept", "--help"], text=True)
    flags = ["--allow-synthetic"] if "-synthetic" in usage else []
    return once(("accept", design, evidence, *flags))


def main(folder: Path, racks: int, runs: int, beside: Path | None) -> None:
    design, evidence = spec(folder, racks), folder / "evidence"
    once(("synthesize", design, "--out", evidence))
    costs: dict[str, list[Cost]] = {}
    # The checkouts take turns, so that a busy spell of the machine slows both.
    for run in range(runs):
        if beside:
            variables = {"PYTHONPATH": str(beside.resolve() / "src"), "RAILWRIGHT_CACHE": "off"}
            with patch.dict(os.environ, variables):
                costs.setdefault("other checkout", []).append(timed_accept(design, evidence))
        with patch.dict(os.environ, {"RAILWRIGHT_CACHE": str(folder / f"cache-{run}")}):
            for title in MOST_CPU_SHARES:
                costs.setdefault(title, []).append(timed_accept(design, evidence))
    medians = {title: median_cost(measured) for title, measured in costs.items()}
    print("| Command | Wall, s | CPU, s | Memory, GB | Share of the other's CPU |\n|---|--:|--:|--:|---|")
    for title, cost in medians.items():
        verdict = ""
        if beside and title in MOST_CPU_SHARES:
            share = cost.cpu_s / medians["other checkout"].cpu_s
            verdict = f"{share:.1%}; at most {MOST_CPU_SHARES[title]:.1%}"
            if share > MOST_CPU_SHARES[title]:
                verdict += " MISSED"
        figures = f"{cost.wall_s:.2f} | {cost.cpu_s:.2f} | {cost.memory_gb:.2f}"
        print(f"| `accept`, {racks} racks, {title} | {figures} | {verdict} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--racks", type=int, default=64)
    parser.add_argument("--runs", type=int, default=3, help="The median of this many is reported.")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="A folder that holds src/railwright.")
    arguments = parser.parse_args()
    if arguments.beside and not (arguments.beside / "src/railwright").is_dir():
        parser.error(f"{arguments.beside} holds no src/railwright.")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), arguments.racks, arguments.runs, arguments.beside)
