"""ib_write_bw, ib_send_lat and their like. A log may hold both ends of a test, one after the other or mixed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv6Address

from railwright.evidence.performance.values import real, scaled, unlabelled, whole
from railwright.model.observations.format import Row, Source, Table, Unreadable
from railwright.model.observations.performance import PERFTEST_BANDWIDTH, PERFTEST_LATENCY, PERFTEST_RUNS

_ERRORS = (
    "Completion with error",
    "Failed status",
    "Failed to complete run_iter",
    "Failed to modify QP",
    "Unable to Connect the HCA",
    "Unable to init the socket connection",
    "Unable to open file descriptor for socket",
    "Failed to exchange data between server and clients",
    "Unable to find the Infiniband/RoCE device",
    "Couldn't connect to",
    "Couldn't allocate MR",
    "failed to create mr",
    "Couldn't create IB resources",
    "Couldn't get context for the device",
    "Couldn't read remote address",
    "Did not detect devices",
    "Unexpected CM event",
    "Unable to perform rdma_client function",
    "Failed to init memory",
    "Data Direct is not supported",
    "Couldn't get data direct sysfs path",
)
_GBPS = {"Gb/sec": 1, "MB/sec": 8 * 2**20 / 1e9, "MiB/sec": 8 * 2**20 / 1e9}
"""perftest's MB has always been 2^20 bytes. Newer releases say so."""
_TITLE = re.compile(r"(RDMA_Write(?:_imm)?|RDMA_Read|Send|Atomic \w+) (Bidirectional )?(?:\w+ ){0,2}(BW|Latency) Test$")
_SETTING = re.compile(r"(Device|Link type|Connection type|Number of qps|Mtu|GID index|TOS) ?: ([^\s\[]+)")
_SETTINGS = {"Device": "adapter", "Link type": "link_type", "Connection type": "connection"}
_COUNTS = {"Number of qps": "queue_pairs", "Mtu": "mtu_bytes", "GID index": "gid_index", "TOS": "tos"}
_END = re.compile(r"(local|remote) address: LID (?:0x)?([0-9a-f]{1,8}),? (QPN \w+,? PSN \w+)")
_FURTHER = ((" GID:",), (" GID:",), (" GID:", " local address", " remote address"))
_PAIR = re.compile(r"# pair: (\S+) (\S+) -> (\S+) (\S+)$")
_CUDA = re.compile(r"initializing CUDA|allocated GPU buffer|cuMemAlloc\(\)|--use_cuda|Use CUDA memory ?: ON")
_DATA_DIRECT = ("Calling mlx5dv_reg_dmabuf_mr(", "Using data direct device at", "Couldn't get data direct sysfs path")
_CUDA_DEVICE = re.compile(r"CUDA device (\d{1,3}): PCIe address|Picking device No\. (\d{1,3})")
_COLUMN = re.compile(
    r"(#sl|BW peak|BW average|(?:BW|MsgRate) Port\d|MsgRate|t_[a-z]{3,7}"
    r"|[\d.]{2,4}% percentile|tps average|CPU_Util)(?:\[(\S+?)\])?"
)
_LATENCIES = {
    "t_min": "min_us",
    "t_max": "max_us",
    "t_typical": "typical_us",
    "t_avg": "average_us",
    "t_stdev": "stdev_us",
    "99% percentile": "p99_us",
    "99.9% percentile": "p99_9_us",
}


@dataclass
class _Run:
    about: Row = field(default_factory=dict)
    ends: dict[str, str] = field(default_factory=dict)
    """Each end's first queue pair and sequence number, which are drawn anew for every test."""
    results: dict[tuple[str, ...], tuple[Table, Row]] = field(default_factory=dict)
    """By their cells, since both ends print the same."""


def fits(source: Source) -> bool:
    """Adapters are called dual-port in other output too."""
    return any(mark in source.text for mark in ("#bytes", "# pair: ", " BW Test", " Latency Test", *_ERRORS))


def parse(source: Source) -> Iterator[tuple[Table, Row]]:
    runs, columns, cuda, side = [_Run()], list[tuple[str, str]](), False, None
    waiting, memory = False, Row()
    for raw in source.lines:
        run = runs[-1]
        # Most lines of a large cluster's tests are those of further queue pairs.
        if not side and raw.startswith(_FURTHER[len(run.ends)]):
            continue
        if not (line := _plain(raw[:1000])):
            continue
        if facts := _of_memory(line):
            # Before a title they are of the next test, and between a title and its result of this one.
            started = "operation" in run.about and not run.results and not run.ends and not run.about.get("failed")
            (run.about if started else memory).update(facts)
        if pair := _PAIR.match(line):
            names = ("client", "client_adapter", "server", "server_adapter")
            runs.append(_Run(dict(zip(names, pair.groups(), strict=True))))
            columns, cuda, waiting, memory = [], False, False, {}
        elif "Waiting for client" in line:
            waiting = True
        elif line.startswith("Host allocation selected"):
            cuda = False
            if not run.results:
                run.about["cuda_buffers"] = False
        elif title := _TITLE.match(line):
            if run.results or run.ends or run.about.get("failed"):
                runs.append(run := _Run())
            run.about |= memory | {
                "operation": title[1].lower().removeprefix("rdma_").replace(" ", "_"),
                "bidirectional": bool(title[2]),
                "measures": "bandwidth" if title[3] == "BW" else "latency",
                "cuda_buffers": cuda or bool(run.about.get("cuda_buffers")),
                "is_server": waiting,
            }
            columns, cuda, waiting, memory = [], False, False, {}
        elif _on_a_gpu(line):
            # Releases differ in whether the buffers are made before the title or after it.
            if "operation" in run.about and not run.results and not run.about.get("failed"):
                run.about["cuda_buffers"] = True
            else:
                cuda = True
        elif "#bytes" in line:
            columns = _columns(line)
        elif columns and (found := _result(cells := line.split(), columns)):
            run.results.setdefault(tuple(cells), found)
            run.about.setdefault("measures", "latency" if found[0] is PERFTEST_LATENCY else "bandwidth")
        elif end := _END.match(line):
            side = end[1] if end[1] not in run.ends and end[3] not in run.ends.values() else None
            if side:
                run.ends[side], run.about[f"{side}_lid"] = end[3], int(end[2], 16) or None
        elif line.startswith("GID:") and side:
            run.about[f"{side}_address"], side = _address(line[4:].strip()), None
        elif line.startswith(_ERRORS):
            earlier = run.about.get("error")
            if not run.results:
                run.about, memory = memory | run.about, {}
            run.about |= {"failed": True, "error": (f"{earlier}; {line}" if earlier else line)[:300]}
        elif "operation" in run.about or "Dual-port" in line:
            run.about = _settings(line) | run.about
    for test, run in enumerate(_once(runs), 1):
        yield PERFTEST_RUNS, {"test": test, "failed": False} | run.about
        yield from ((table, row | {"test": test}) for table, row in run.results.values())


@lru_cache(4096)
def _plain(raw: str) -> str:
    """Empty for a rule."""
    line = " ".join(unlabelled(raw).split())
    return line if line.strip("-*") else ""


@lru_cache(4096)
def _on_a_gpu(line: str) -> bool:
    return bool(_CUDA.search(line)) and "CUDA_MEM_MALLOC" not in line


@lru_cache(4096)
def _of_memory(line: str) -> Row:
    """What a line tells of the buffer: the GPU that holds it, and how the adapter reaches it."""
    if line.startswith(_DATA_DIRECT):
        return {"data_direct": True}
    if device := _CUDA_DEVICE.match(line):
        return {"gpus_visible": int(device[1]) + 1} if device[1] else {"gpu": int(device[2])}
    return {}


@lru_cache(64)
def _columns(line: str) -> list[tuple[str, str]]:
    return _COLUMN.findall(line)


@lru_cache(4096)
def _settings(line: str) -> Row:
    found = reversed(_SETTING.findall(line))
    return {_SETTINGS.get(key) or _COUNTS[key]: value if key in _SETTINGS else whole(value) for key, value in found}


def _once(runs: list[_Run]) -> list[_Run]:
    """The far end's report of the same test is dropped where it says nothing new."""
    kept, seen = [], set[tuple[object, ...]]()
    for run in runs:
        said = (tuple(run.results), run.about.get("error"))
        if len(run.ends) < 2 or (run.ends["remote"], run.ends["local"], said) not in seen:
            kept.append(run)
        seen.add((run.ends.get("local"), run.ends.get("remote"), said))
    return [run for run in kept if run.about or run.results]


def _result(cells: list[str], columns: list[tuple[str, str]]) -> tuple[Table, Row] | None:
    if columns[0][0] == "#sl":  # The service level stands before the iterations.
        cells, columns = cells[:1] + cells[2:], columns[1:]
    figures = list(map(real, cells[2:]))
    if not columns or len(figures) < len(columns) or None in figures or not all(cell.isdecimal() for cell in cells[:2]):
        return None
    row: Row = {"size_bytes": whole(cells[0]), "iterations": whole(cells[1])}
    named, unit = dict(zip((name for name, _ in columns), figures, strict=False)), columns[0][1]
    if "BW average" not in named:
        if unit != "usec":
            raise Unreadable("Its latencies are not in microseconds. Run the test without -C.")
        return PERFTEST_LATENCY, row | {key: named.get(name) for name, key in _LATENCIES.items()}
    if unit not in _GBPS:
        raise Unreadable("Its bandwidth is in neither Gb/sec nor MB/sec.")
    peak = named.get("BW peak") or None  # A test that runs for a duration measures no peak, and prints 0.
    return PERFTEST_BANDWIDTH, row | {
        "average_gbps": scaled(named["BW average"], _GBPS[unit]),
        "peak_gbps": scaled(peak, _GBPS[unit]),
        "rate_mpps": named.get("MsgRate"),
        "printed_average": named["BW average"],
        "printed_peak": named.get("BW peak"),
        "printed_unit": unit,
    }


@lru_cache(65536)
def _address(gid: str) -> str | None:
    """Sixteen bytes in decimal. RoCE v2 over IPv4 keeps the address in the last four."""
    try:
        address = IPv6Address(bytes(int(part) for part in gid.split(":")))
    except ValueError:
        return None
    return str(address.ipv4_mapped or address)
