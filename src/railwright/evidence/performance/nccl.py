"""nccl-tests. The columns vary with release and collective, and NCCL's own log may land anywhere, even within a row."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from railwright.evidence.performance.nccl_run import Run, collective_in, release
from railwright.evidence.performance.values import real, text, unlabelled, whole
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Row, Source, Table, Unreadable

PREDICTED = "# Predicted by Railwright"
_LONGEST_LINE = 2000
_REDOPS = ("sum", "prod", "max", "min", "avg", "mulsum", "none")
_HALVES = {"": "out_of_place", "in_place_": "in_place"}
_FIGURES = ("time_us", "algbw_gbytes_per_s", "busbw_gbytes_per_s")
_LOG = re.compile(r":\d{1,9}:\d{1,9} \[-?\d{1,3}\] (?:\S{1,80} )?NCCL (INFO|WARN) ?")
_ROW = re.compile(r"\d{1,18}\s+\d{1,18}\s+[a-z]")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d$")
_CELL = re.compile(rf"-?[\d.]+(?:e[-+]\d\d)?|N/A|{'|'.join(_REDOPS)}|float|half|double")
_RANK = re.compile(r"# ?Rank (\d{1,9}) (?:Group (\d{1,9}) )?Pid \d+ on (\S+) device (\d{1,3}) (?:\[([^\] ]*)\] ?)?(.*)")
END_OF_SAMPLE = "# End of the sample"
"""The test plan adds this to what it keeps of a running job. It tells a job that stalled from a file that was cut."""
_OPENINGS = ("# nccl-tests version", "# Collective test starting", "# nThread", "# Using devices", "# size count")
_COMPLETION = re.compile(
    r"Got completion (?:from peer (\S{1,100}?)(?:<\d+>)? )?with (?:status=|error )(?:([A-Z_]+)\()?(\d{1,3})"
)
_STATUSES = {
    4: "local protection error",
    5: "work request flushed",
    10: "remote access error",
    11: "remote operation error",
    12: "retries exceeded",
    13: "receiver not ready",
}
_FAILURE = re.compile(r"(?:([\w.-]{1,100}): )?(Test (?:NCCL|CUDA) failure.*|Test timeout.*)")
_ABORTED = re.compile(
    r"Segmentation fault|exited on signal|exited with non-zero status|returned a non-zero exit code|srun: error:"
    r"|\*\*\* (?:JOB|STEP) .{1,200} CANCELLED|Invalid number of GPUs|Test failure \S+:\d|MPI_ABORT was invoked"
)
_CONNECTION = re.compile(r"\[(?:send|receive)\] via NET/([^/ ]+)(\S*)")


def fits(source: Source) -> bool:
    """`busbw` alone is a word of many reports."""
    return (
        any(mark in source.text for mark in ("# nThread", "Test NCCL failure", "Test CUDA failure", PREDICTED))
        or "Got completion from peer" in source.text
        or any(_result(unlabelled(line).split()) for line in source.lines if len(line) < _LONGEST_LINE)
    )


def parse(source: Source) -> Iterator[tuple[Table, Row]]:
    runs, stage, predicted = [Run()], -1, False
    begun, named, logged = list[str](), None, _Log()
    for raw in source.lines:
        line = " ".join(unlabelled(raw[:_LONGEST_LINE]).split())
        opening = next((n for n, words in enumerate(_OPENINGS) if line.startswith(words)), None)
        predicted = line.startswith(PREDICTED) or (predicted and opening not in (0, 1, 2))
        if predicted:
            continue
        if opening is not None:
            # Ranks that were started without MPI each print a heading; a new run follows results or a failure.
            if runs[-1].results or (opening <= stage and runs[-1].about.get("failed")):
                runs.append(Run())
            stage, begun = opening, []
            if named:
                runs[-1].about["collective"], named = named, None
        run = runs[-1]
        if log := _LOG.search(line):
            before = line[: log.start()].split()
            logged.read(run, before[-1] if before else None, log[1], line[log.end() :])
            if not (_ROW.match(line) or (begun and len(before) > 1 and _CELL.fullmatch(before[0]))):
                continue
            cells = [*before[:-1], *_unglued(before[-1], run)]
        elif line.startswith("#"):
            _comment(run, line)
            continue
        elif _ROW.match(line) or (begun and _CELL.fullmatch(line.partition(" ")[0])):
            cells = _STAMP.sub("", line).split()
        else:
            logged.read(run, None, "", line)
            named = collective_in(line) or named
            continue
        begun = cells if _ROW.match(line) else begun + cells
        if found := _result(begun, "error" in run.columns):
            run.results.append(found[0] | {"ended": _stamp(line)})
            run.checked, begun = run.checked or found[1], []
        elif len(begun) > 24:
            begun = []
    if PREDICTED in source.text and not any(run.results or run.about.get("failed") for run in runs):
        raise Unreadable("It is a prediction by Railwright, and no measurement.")
    for test, run in enumerate(runs, 1):
        yield from run.rows(test)


def _stamp(line: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(match[0]) if (match := _STAMP.search(line)) else None
    return None


def _unglued(word: str, run: Run) -> list[str]:
    """A log line starts with its host's name, straight after the last cell that was printed."""
    host = (run.ranks.get(0) or {}).get("host")
    if host and word.endswith(host):
        return word.removesuffix(host).split()
    return [match[0]] if (match := _CELL.match(word)) else []


def _result(cells: list[str], deviations: bool = False) -> tuple[Row, bool] | None:
    """Read by the cells themselves, since the heading may name a column that the rows leave blank.

    With `deviations`, as in old releases, the last column is the largest rounding error, and counts nothing.
    """
    cells = _STAMP.sub("", " ".join(cells)).split()
    if len(cells) < 11 or not _ROW.match(" ".join(cells[:3])):
        return None
    redop = cells[3] if cells[3] in _REDOPS else None
    rest = cells[4:] if redop else cells[3:]
    root = rest.pop(0) if len(rest) % 2 else None
    # Timing of each iteration adds four columns to either half.
    if len(rest) not in (8, 16) or (root and whole(root) is None) or any(c != "N/A" and real(c) is None for c in rest):
        return None
    row: Row = {"size_bytes": int(cells[0]), "elements": int(cells[1]), "type": cells[2], "redop": redop}
    row["root"], halves = whole(root), (rest[:4], rest[len(rest) // 2 :][:4])
    for prefix, (*figures, wrong) in zip(_HALVES, halves, strict=True):
        row |= {prefix + name: real(figure) for name, figure in zip(_FIGURES, figures, strict=True)}
        row[f"{prefix}wrong"] = None if deviations else whole(wrong)
    return row, any(half[3] != "N/A" for half in halves)


def _comment(run: Run, line: str) -> None:
    about = run.about
    if match := _RANK.match(line):
        rank = {"rank": int(match[1]), "group": whole(match[2]), "host": match[3], "gpu_index": int(match[4])}
        run.ranks[int(match[1])] = rank | {"bus": match[5], "model": match[6] or None}
    elif line.startswith("# size count"):
        run.columns = line.split()
    elif match := re.match(r"# nccl-tests version (\S+)(?:.* nccl-library=(\d+))?", line):
        about |= {"tests_version": match[1], "nccl_version": release(match[2])}
    elif line == END_OF_SAMPLE:
        about["sampled"] = True
    elif line.startswith("# Collective test"):
        about["collective"] = collective_in(line) or about.get("collective")
    elif match := re.match(r"# nThread .* validation: (\d+)", line):
        about["validated"] = match[1] != "0"
    elif match := re.match(r"# Out of bounds values ?: (\d+)", line):
        about |= {"out_of_bounds": whole(match[1]), "finished": True}
    elif match := re.match(r"# Avg bus bandwidth ?: (\S+)( FAILED)?", line):
        about |= {"average_busbw_gbytes_per_s": real(match[1]), "finished": True}
        if match[2]:
            run.fail("The average bus bandwidth is below the least that was asked for.")


class _Log:
    """A warning may run over several lines, of which only the first names its host."""

    def __init__(self) -> None:
        self.host: str | None = None
        self.warning: str | None = None
        self.wants_adapter = False

    def read(self, run: Run, host: str | None, level: str, line: str) -> None:
        about = run.about
        if level:
            self.host, self.wants_adapter = host, False
            self.warning = line if level == "WARN" else self.warning
        if match := _COMPLETION.search(line):
            status = int(match[3])
            if about.get("completion_status") == 5 != status:  # A flush only follows another error.
                about["failed"] = False
            self.wants_adapter = not about.get("failed")
            cause = f"RDMA completion status {status}" + (f": {_STATUSES[status]}" if status in _STATUSES else "")
            run.fail(f"{cause}.", peer=match[1], completion_status=status, error_host=self.host)
        elif "Test " in line and (match := _FAILURE.search(line)):
            run.fail(match[2] + f" after: {self.warning}" * bool(self.warning), error_host=match[1])
            self.warning = None
        elif level != "INFO" and _ABORTED.search(line):
            run.fail(line)
        if self.wants_adapter and (match := re.search(r"\bhca (\S+)", line)):
            about["adapter"] = match[1]
        if match := _CONNECTION.search(line):
            about["network"] = match[1]
            run.direct.add("GDRDMA" in match[2])
            if host and "GDRDMA" not in match[2] and host not in about.setdefault("copying_hosts", []):
                about["copying_hosts"].append(host)
            if host and "GDRDMA" in match[2]:
                run.by_pcie[host] = run.by_pcie.get(host, False) or "GDRDMA(PCI)" in match[2]
        elif match := re.match(r"NCCL_IB_HCA set to =?(\w\S*)", line):
            about["adapters_asked"] = [name.partition(":")[0] for name in match[1].split(",")]
        elif match := re.match(r"NCCL_MNNVL_ENABLE set by environment to (\d)", line):
            about["multi_node_nvlink"] = match[1] != "0"
        elif match := re.match(r"NCCL version (\d+\.\d+\.\d+)", line):
            about["nccl_version"] = match[1]
        elif match := re.match(r"Using network (\S+)", line):
            about["network"] = match[1]
        elif level and (match := re.search(r"\bnranks (\d{1,9})\b", line)):
            about["ranks"] = max(about.get("ranks") or 0, int(match[1]))
        elif match := re.match(r"Connected all rings, use ring PXN \d GDR (\d)", line):
            about["gpudirect_rdma"] = match[1] == "1" and about.get("gpudirect_rdma") is not False


def _reports(source: Source) -> list[dict[str, Any]]:
    return [one for one in source.documents if isinstance(one, dict) and "nccl_version" in one and "args" in one]


def fits_json(source: Source) -> bool:
    return bool(_reports(source))


def parse_json(source: Source) -> Iterator[tuple[Table, Row]]:
    """The report also holds the whole environment, with any secrets. None of that is kept."""
    for test, report in enumerate(_reports(source), 1):
        config = section(report, "config")
        # The key was misspelt in the first releases that wrote it.
        average = section(report, "average_bus_bandwidth") or section(report, "average_bus_bandwidith")
        validation = whole(config.get("validation"))
        run = Run(
            {
                "collective": collective_in(" ".join(text(word) or "" for word in items(report["args"])[:1])),
                "nccl_version": release(report["nccl_version"]),
                "validated": None if validation is None else validation > 0,
                "out_of_bounds": whole(section(report, "out_of_bounds").get("count")),
                "average_busbw_gbytes_per_s": real(average.get("bandwidth", average.get("bandwidith"))),
                "finished": "out_of_bounds" in report,
            }
        )
        for one in map(section, items(config.get("devices"))):
            if (rank := whole(one.get("rank"))) is not None:
                run.ranks[rank] = {
                    "rank": rank,
                    "group": whole(one.get("group")),
                    "host": text(one.get("hostname")),
                    "gpu_index": whole(one.get("device")),
                    "bus": text(one.get("device_hex")),
                    "model": text(one.get("device_info")),
                }
        for one in map(section, items(report.get("results"))):
            if (size := whole(one.get("size"))) is not None:
                run.results.append(row := _json_result(one) | {"size_bytes": size})
                run.checked |= row["wrong"] is not None
        if error := next(filter(None, map(text, items(report.get("errors")))), None):
            # NCCL's last warning, which a run that went on to its end has survived.
            run.about |= {"error": error[:300], "failed": not run.about["finished"]}
        if average.get("okay") in ("false", False):
            run.fail("The average bus bandwidth is below the least that was asked for.")
        yield from run.rows(test)


def _json_result(one: dict[str, Any]) -> Row:
    row: Row = {"elements": whole(one.get("count")), "root": whole(one.get("root"))}
    row |= {"type": text(one.get("type")), "redop": text(one.get("redop"))}
    for prefix, key in _HALVES.items():
        half = section(one, key)
        figures = (half.get("time", half.get("cpu_time")), half.get("alg_bw"), half.get("bus_bw"))
        row |= {prefix + name: real(figure) for name, figure in zip(_FIGURES, figures, strict=True)}
        row[f"{prefix}wrong"] = whole(half.get("nwrong"))
    return row
