"""Times `verify cabling` from raw files. Name sizes in racks to run only those."""

import os
import sys
import tempfile
from pathlib import Path

from commands import once, spec

TARGETS_S = {64: 5, 1408: 90}
MOST_GB = 4
FAULTS = ("reversed-rack", "exchanged-rails", "swapped-cables", "crossed-legs", "dead-module", "wrong-mtu")


def main(folder: Path, sizes: list[int]) -> None:
    print("| Command | Wall, s | CPU, s | Memory, GB | Target |\n|---|--:|--:|--:|---|")
    for racks in sizes:
        build, evidence = folder / f"build-{racks}", folder / f"evidence-{racks}"
        once(("build", spec(folder, racks), "--out", build, "--only", "tables"))
        faults = (word for fault in FAULTS for word in ("--fault", fault))
        once(("synthesize", build, "--out", evidence, "--only", "cabling", "--readings", 1, *faults))
        cost, most_s = once(("verify", "cabling", build, evidence), exit_code=1), TARGETS_S.get(racks)
        target = f"{most_s} s, {MOST_GB} GB" if most_s else ""
        if most_s and (cost.wall_s > most_s or cost.memory_gb > MOST_GB):
            target += " MISSED"
        title = f"`verify cabling`, {racks:,} racks with {len(FAULTS)} faults"
        print(f"| {title} | {cost.wall_s:.2f} | {cost.cpu_s:.2f} | {cost.memory_gb:.2f} | {target} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RAILWRIGHT_CACHE"] = f"{scratch}/cache"
        main(Path(scratch), [int(racks) for racks in sys.argv[1:]] or list(TARGETS_S))
