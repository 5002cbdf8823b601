"""fio's JSON: a row for each job and direction that moved data, or that failed."""

import re
from collections.abc import Iterator
from typing import Any

from railwright.evidence.performance.values import real, scaled, text, whole
from railwright.model.observations.documents import items, section
from railwright.model.observations.format import Row, Source, Table
from railwright.model.observations.performance import FIO

_SIZE = re.compile(r"(\d{1,12})(?:([kmg])(i?))?b?", re.IGNORECASE)
_LATENCIES = (("lat_ns", 1e-3), ("clat_ns", 1e-3), ("lat", 1), ("clat", 1))
"""Before fio 3 they are in microseconds."""


def fits(source: Source) -> bool:
    return any("fio version" in section(one) for one in source.documents)


def parse(source: Source) -> Iterator[tuple[Table, Row]]:
    for report in (one for one in map(section, source.documents) if "fio version" in one):
        for job in map(section, items(report.get("jobs")) + items(report.get("client_stats"))):
            options = section(report, "global options") | section(job, "job options")
            direct = whole(options.get("direct"))
            about = {
                "job": text(job.get("jobname")),
                "host": text(job.get("hostname")),
                "total": job.get("jobname") == "All clients",
                "version": text(report["fio version"]),
                "error": whole(job.get("error")),
                "group": whole(job.get("groupid")),
                "reported_epoch_s": whole(report.get("timestamp")),
                "pattern": text(options.get("rw", options.get("readwrite"))),
                "target": text(options.get("directory", options.get("filename"))),
                "direct": None if direct is None else direct > 0,
                "block_bytes": _bytes(options.get("bs", options.get("blocksize")), whole(options.get("kb_base"))),
                "queue_depth": whole(options.get("iodepth")),
                "jobs": whole(options.get("numjobs")),
                "asked_runtime_s": whole(options.get("runtime")) if options.get("time_based", "0") != "0" else None,
            }
            ways = [way for way in ("read", "write", "trim", "mixed") if real(section(job, way).get("io_bytes"))]
            yield from ((FIO, about | {"direction": way} | _figures(job[way])) for way in ways)
            if not ways:
                yield FIO, about


def _bytes(size: object, base: int | None) -> int | None:
    """To fio `4k` is 4,096 and `4ki` is 4,000, unless kb_base=1000 turns that the right way round."""
    if not (match := _SIZE.fullmatch(str(size))):
        return None
    step = 1024 if bool(match[3]) == (base == 1000) else 1000
    return whole(int(match[1]) * step ** " kmg".index((match[2] or " ").lower()))


def _figures(way: dict[str, Any]) -> Row:
    means = (scaled(section(way, key).get("mean"), factor) for key, factor in _LATENCIES)
    tails = (scaled(section(way, key, "percentile").get("99.000000"), factor) for key, factor in _LATENCIES)
    return {
        # Before fio 3, `io_bytes` counted KiB.
        "io_bytes": whole(
            scaled(way["io_bytes"], 1024) if "lat" in way and "io_kbytes" not in way else way["io_bytes"]
        ),
        "runtime_s": scaled(way.get("runtime"), 1e-3),
        "iops": real(way.get("iops")),
        "kibytes_per_s": real(way.get("bw")),
        "gbytes_per_s": scaled(way.get("bw_bytes"), 1e-9) or scaled(way.get("bw"), 1024e-9),
        "mean_latency_us": next(filter(None, means), None),
        "p99_latency_us": next(filter(None, tails), None),
    }
