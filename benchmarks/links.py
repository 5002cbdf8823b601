"""Times `verify links` on 100,000 mlxlink files: two readings of 50,000 ports, a hundredth of them faulty."""

import json
import os
import tempfile
from pathlib import Path

from commands import once, spec

from railwright import api
from railwright.evidence.design_index import DesignIndex
from railwright.lab.synthetic.link_outputs import mlxlink
from railwright.nos.samples import PortHealth

RACKS, PORTS = 96, 50_000
MOST_S, MOST_GB = 60, 4
# mlxlink prints some sixty fields more than are read, and they take time too.
UNREAD = {f"Another Module Field {n}": {"values": ["N/A"] * 2} if n % 5 == 0 else "Unspecified" for n in range(60)}


def main(folder: Path) -> None:
    path = spec(folder, RACKS)
    ends = DesignIndex(api.load(path)).ends.filter(fabric="compute").sort("link").head(PORTS)
    for hours in (1, 2):
        home = folder / "evidence" / str(hours)
        for number, (device, name) in enumerate(ends.select("device", "port").rows()):
            errors = (9_000 * hours,) * 3 + (20_000_000 if number % 100 == 0 and hours == 2 else 9_000 * hours,)
            bins = (281_250_000_000 * hours, sum(errors), 70 * hours, *(0,) * 13)
            port = PortHealth(
                name, 400, f"S{number}", None, (), (1.0,) * 4, seconds=3600 * hours, errors=errors, bins=bins
            )
            document = json.loads(mlxlink(port))
            document["result"]["output"]["Module Info"] |= UNREAD
            (home / device / name).mkdir(parents=True)
            (home / device / name / "mlxlink.json").write_text(json.dumps(document, indent=1))
        (home / "reading.yaml").write_text(f"taken: 2026-01-01T0{hours}:00:00Z\n")
    cost = once(("verify", "links", path, folder / "evidence"), exit_code=1)
    missed = " MISSED" if cost.wall_s > MOST_S or cost.memory_gb > MOST_GB else ""
    print("| Command | Wall, s | CPU, s | Memory, GB | Target |\n|---|--:|--:|--:|---|")
    figures = f"{cost.wall_s:.1f} | {cost.cpu_s:.1f} | {cost.memory_gb:.2f} | {MOST_S} s, {MOST_GB} GB{missed}"
    print(f"| `verify links`, {2 * ends.height:,} mlxlink files | {figures} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RAILWRIGHT_CACHE"] = f"{scratch}/cache"
        main(Path(scratch))
