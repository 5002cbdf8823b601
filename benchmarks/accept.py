"""Times `accept` on full synthetic evidence, and prints its row of the table in docs/benchmarks.md."""

import tempfile
from pathlib import Path

from commands import measure, once, spec

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        once(("synthesize", spec(folder, 64), "--out", folder / "evidence"))
        measure(
            "`accept`, 64 racks",
            "accept",
            spec(folder, 64),
            folder / "evidence",
            "--allow-synthetic",
            most_s=60,
            most_gb=2,
        )
