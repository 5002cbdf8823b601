"""Monitoring with Prometheus: the exporter, and the files that Prometheus and Grafana need."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from railwright.api.arguments import FilePath, Strings, as_list, chosen_word, parsed, split_at_commas, whole_seconds
from railwright.api.designs import Source, load
from railwright.api.results import WrittenFiles
from railwright.checks.check import collected_checks
from railwright.core.errors import refuse_argument
from railwright.core.files import refuse_file
from railwright.core.folder import new_folder
from railwright.core.progress import Progress, silent
from railwright.core.text import quoted
from railwright.core.units import parse_seconds
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.folders import ABOUT
from railwright.operate.monitor.files import files

_YEAR_MINUTES = 525_600


def monitor_files(
    design: Source,
    out: FilePath,
    *,
    target: Strings = "127.0.0.1:9731",
    stale_after: str = "60 min",
    progress: Progress = silent,
) -> WrittenFiles:
    """Writes alert rules, their tests, a scrape configuration and a Grafana dashboard into the new folder `out`.

    `target` is the host and port of each exporter. Evidence that is older than `stale_after` raises an alert.
    """
    minutes = parsed("stale_after", parse_seconds, stale_after) / 60
    if minutes.denominator > 1 or not 1 <= minutes <= _YEAR_MINUTES:
        message = f"{quoted(stale_after)} is out of range."
        raise refuse_argument("stale_after", message, "Give whole minutes, from 1 min to 365 d.")
    if not (targets := as_list(target)):
        raise refuse_argument("target", "No exporter is named.", "Write it like watcher:9731.")
    design, out = load(design, progress=progress), Path(out)
    texts = files(design, targets, int(minutes))
    with new_folder(out):
        for name, text in texts.items():
            (out / name).write_bytes(text.encode())
    return WrittenFiles(design, out, tuple(texts))


def run_exporter(
    design: Source,
    evidence: Path,
    *,
    port: int,
    listen: str,
    racks: str | None,
    only: Strings,
    readings: int,
    settle: str,
    log: Callable[[str], None],
    progress: Progress,
) -> None:
    """Checks each reading that appears in `evidence`, and serves the results until it is interrupted."""
    # Starlette, uvicorn and the checks are slow to import, and writing the files needs none of them.
    from railwright.operate.monitor.exporter import Exporter
    from railwright.operate.monitor.server import Server, watch
    from railwright.operate.monitor.shard import Shard

    settle_s = whole_seconds("settle", settle, 0, 86_400)
    if not evidence.is_dir():
        fix = "Make it, and collect each reading into a new one in it."
        raise refuse_file(evidence, "There is no such folder.", fix)
    if (evidence / ABOUT).is_file():
        raise refuse_file(evidence, "This is one reading.", "Name the folder in which readings accumulate.")
    subjects = [chosen_word("only", word, collected_checks(), "subject") for word in split_at_commas(only)]
    with Server(listen, port) as server:
        shard = Shard(DesignIndex(load(design, progress=progress)), racks)
        exporter = Exporter(shard, evidence, subjects, readings, settle_s, log, cores=True)
        with server.serving(exporter), suppress(KeyboardInterrupt):
            log(f"Serving {server.url}. A reading in {evidence} is judged once it is unchanged for {settle_s} s.")
            if not server.host.is_loopback:
                log("Whoever can reach that address can read the names of devices and tenants.")
            watch(exporter, threading.Event())
