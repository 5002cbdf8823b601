"""Times the work on failures with the design loaded, in CPU seconds."""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from railwright import api
from railwright.core import parallel
from railwright.outputs.reports.predictions.failure_ranking import report_tables
from railwright.simulate import failures
from railwright.simulate.failures.random_years import monte_carlo
from railwright.simulate.outage import outage


def cpu_s(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def row(folder: Path, racks: int) -> str:
    (spec := folder / "cluster.yaml").write_text(f"name: bench\nplatform: gb300-nvl72\nracks: {racks}\n")
    design = api.load(spec)
    links = design.links.filter(fabric="compute")["link"].sample(1000, seed=1)
    times = (
        cpu_s(lambda: failures.ranking(design)),
        cpu_s(lambda: failures.impact(design, outage(design, ["p1-leaf-001-r1"]))),
        cpu_s(lambda: failures.worst_failure(design)),
        cpu_s(lambda: report_tables(design)),
        cpu_s(lambda: failures.link_losses(design, [[link] for link in links])),
        cpu_s(lambda: monte_carlo(design)),
    )
    memory_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"| {racks:,} | {' | '.join(f'{seconds:.2f}' for seconds in times)} | {memory_gb:.1f} |"


if __name__ == "__main__":
    parallel.WORTH_A_POOL_S = float("inf")  # Other processes' time would not be counted.
    print("| Racks | Every single failure | One outage | Worst | Report | 1,000 links | 1,000 years | Memory, GB |")
    print("|--:" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for size in map(int, sys.argv[1:] or (8, 64, 1408)):
            print(row(Path(scratch), size), flush=True)
    print("\nThe target is 10 s for every single failure of 64 racks.")
