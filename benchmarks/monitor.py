"""What one more reading costs `monitor serve`, once it has as many as it judges. An argument gives the racks."""

import gzip
import http.client
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import once, spec
from memory import Peak

from railwright.evidence import SUBJECTS
from railwright.operate.monitor.exporter import READINGS


def cpu_s(pid: int) -> float:
    """The CPU time of a process, with that of its workers that have ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def logged(server: subprocess.Popen[str], pattern: str) -> re.Match[str]:
    for line in server.stdout:
        if match := re.search(pattern, line):
            return match
        if "failed" in line or "Passing over" in line:
            sys.exit(line)
    sys.exit("The exporter has ended.")


def scraped(port: int) -> bytes:
    """The metrics page, compressed as Prometheus asks for it."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
    return connection.getresponse().read()


def main(folder: Path, racks: int) -> None:
    design, readings = spec(folder, racks), folder / "readings"
    once(("synthesize", design, "--out", readings, "--only", ",".join(SUBJECTS), "--readings", READINGS + 1))
    last = max(readings.iterdir())
    waiting = last.rename(folder / "waiting")
    command = [sys.executable, "-m", "railwright", "monitor", "serve", design, readings, "--port", "0", "--settle", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            with Peak(server.pid) as together:
                port = int(logged(server, r":(\d+)/metrics")[1])
                logged(server, "Judged")
                before_s = cpu_s(server.pid)
                waiting.rename(last)
                wall_s = float(logged(server, rf"up to {last.name}, in ([\d.]+) s")[1])
                busy_s, started = cpu_s(server.pid) - before_s, time.perf_counter()
                packed = scraped(port)
                scrape_s = time.perf_counter() - started
        finally:
            server.terminate()
    page = gzip.decompress(packed)
    series = sum(not line.startswith(b"#") for line in page.splitlines())
    print("| Command | Wall, s | CPU, s | Memory, GB | Series | Page, MB | Compressed, MB | Scrape, s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    costs = f"{wall_s:.0f} | {busy_s:.0f} | {together.bytes / 1e9:.2f}"
    sizes = f"{series:,} | {len(page) / 1e6:.0f} | {len(packed) / 1e6:.1f} | {scrape_s:.2f}"
    print(f"| `monitor serve`, {racks} racks, for each reading | {costs} | {sizes} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RAILWRIGHT_CACHE"] = f"{scratch}/cache"
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 64)
