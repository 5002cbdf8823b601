"""Storage transfers in words, tables and a chart."""

from math import isfinite
from typing import Any

import polars as pl

from railwright.core import units
from railwright.core.errors import InputError
from railwright.core.findings import Finding
from railwright.core.text import count, listed, number
from railwright.model.design.model import Design
from railwright.outputs.drawings import chart
from railwright.outputs.reports.predictions import Prediction, foot, outage_names
from railwright.outputs.reports.report_tables import ReportTable
from railwright.simulate.storage import Demand, Storage, Transfer, storage

_MOST_NODES_READING = 5000
"""In the report. Reads are routed to each pair of leaves in turn, which takes seconds beyond that."""
_READS_ELSEWHERE = "`railwright simulate storage` gives the reads."
_REMEDIES = {
    "DPU card limit": "Spread it over more nodes",
    "node links": "Spread it over more nodes",
    "leaf uplinks": "Lower `converged.oversubscription`",
    "service uplinks": "Raise `bandwidth_per_gpu` of `storage` or `border`, or `converged.leaves` if it is pinned",
    "spine uplinks": "Lower `converged.oversubscription`",
    "peer links": "Give the converged fabric spines",
    "storage links": "Raise `storage.bandwidth_per_gpu`",
    "border links": "Raise `border.bandwidth_per_gpu`",
    "storage system": "Choose a faster storage system",
    "storage back end": "Choose a faster back end, or lighter protection",
    "local disks": "Choose faster disks",
}


def prediction(design: Design, found: Storage) -> Prediction:
    figures = {
        "nodes": found.nodes,
        "gpus": found.gpus or None,
        "outage": outage_names(found.outage),
        "node_limit_gbytes_per_s": _giga(found.node_rate),
        "storage_links_gbytes_per_s": _giga(found.storage_rate),
        "stall_s": _finite(found.stall_s),
        **{each.name.replace(" ", "_"): _figures(each) for each in found.transfers},
    }
    figures.setdefault("image_pull", None)
    shown = [each for each in found.transfers if each.name in ("checkpoint", "restart") or each.within_s]
    exhibits = tuple(one for one in (_summary(found), *map(_terms, shown), _limits(found)) if one.table.height)
    findings = tuple(finding for each in found.transfers if (finding := _finding(found, each)))
    return Prediction(
        figures, _facts(found), exhibits, _assumptions(design, found), lambda: _chart(design, found), findings
    )


def exhibit(design: Design) -> ReportTable | None:
    """For the report. None if the design has no storage links, or is a wire map that says too little."""
    reads = design.nodes.height <= _MOST_NODES_READING
    try:
        found = storage(design, Demand(), reads=reads)
    except InputError:
        return None
    summary, image = _summary(found), units.size(found.demand.image_bytes)
    others = f"A cold start reads a seventh of that, and an image is {image}." if reads else _READS_ELSEWHERE
    note = f"One job writes all GPU memory. {others} Times are the cabling's: the storage system may be slower."
    return ReportTable("Storage", summary.table, f"{note} {summary.note}")


def _finite(value: float | None) -> float | None:
    return value if value is not None and isfinite(value) else None


def _giga(rate: float | None) -> float | None:
    return None if rate is None else _finite(rate / 1e9)


def _time(seconds: float) -> str:
    if not isfinite(seconds):
        return "never"
    if seconds < 0:
        return f"-{units.duration(-seconds)}"
    return units.duration(seconds) if seconds else "0 s"


def _rate(bytes_per_s: float) -> str:
    return f"{number(bytes_per_s / 1e9, 1 if bytes_per_s >= 1e10 else 2)} GB/s"


def _binds(each: Transfer) -> str:
    return "no path" if each.cut_off else each.limits[0].name


def _figures(each: Transfer) -> dict[str, Any]:
    needs = [term.needed_rate or 0 for term in each.terms]
    return {
        "payload_bytes": round(each.payload_bytes),
        "time_s": _finite(each.time_s),
        "gbytes_per_s": _giga(each.payload_bytes / each.time_s) if each.time_s else None,
        "bottleneck": _binds(each),
        "within_s": each.within_s,
        "payload_needed_gbytes_per_s": _giga(each.terms[0].needed_rate),
        "needed_gbytes_per_s": _giga(sum(needs[:-1])) if each.within_s else None,
        "failure_needed_gbytes_per_s": _giga(sum(needs)) if each.within_s else None,
        "healthy_time_s": _finite(each.healthy_s),
        "failure": each.failure,
        "failure_time_s": _finite(each.degraded_s),
        "cut_off": list(each.cut_off),
        "terms": [
            {
                "term": term.name,
                "size_bytes": round(term.size_bytes),
                "time_s": _finite(term.time_s),
                "needed_gbytes_per_s": _giga(term.needed_rate),
            }
            for term in each.terms
        ],
        "limits": [{"limit": one.name, "at": one.where or None, "time_s": one.time_s} for one in each.limits],
    }


def _facts(found: Storage) -> dict[str, str]:
    def ceiling(rate: float) -> str:
        return f"{_rate(rate)} ({units.bandwidth(rate * 8e-9)})" + (
            f", or {_rate(rate / found.gpus)} a GPU" if found.gpus else ""
        )

    facts = {
        "Job": f"{count(found.gpus, 'GPU')} in " * bool(found.gpus) + count(found.nodes, "node"),
        "Its DPUs": ceiling(found.node_rate),
        "Storage links": ceiling(found.storage_rate),
    }
    if found.outage:
        facts["Failed"] = listed(found.outage.names)
    written = found.transfers[0]
    if written.within_s:
        rate = written.payload_bytes / written.within_s
        facts["Needed"] = (
            f"{units.size(written.payload_bytes)} in {_time(written.within_s)} is {_rate(rate)} "
            f"({units.bandwidth(round(rate * 8e-9, 0 if rate > 1e10 else 2))}) of payload alone"
        )
    if found.stall_s is not None:
        facts["Staged"] = f"The job waits {_time(found.stall_s)} for its local disks, which drain while it runs"
    return facts


def _summary(found: Storage) -> ReportTable:
    rows = [
        {
            "Transfer": each.name.capitalize(),
            "Way": "write" if each.write else "read",
            "Payload": units.size(each.payload_bytes),
            "Time": _time(each.time_s),
            "GB/s": round(each.payload_bytes / each.time_s / 1e9, 1) if each.time_s else None,
            "Bound by": _binds(each),
        }
        | ({"When whole": _time(each.healthy_s)} if found.outage else {"A leaf lost": _time(each.degraded_s)})
        for each in found.transfers
    ]
    note = "The leaf is the one with most links to storage or the border, or with most of the job: whichever is worse."
    return ReportTable("Transfers", pl.DataFrame(rows), "" if found.outage else note)


def _terms(each: Transfer) -> ReportTable:
    def row(name: str, size: float, seconds: float, rate: float | None) -> dict[str, Any]:
        sign, needed = "-" * (size < 0), _giga(rate)
        cells = {"Term": name, "Size": sign + units.size(abs(size)) if size else None, "Time": _time(seconds)}
        return cells | ({"Needs, GB/s": None if needed is None else round(needed, 1)} if each.within_s else {})

    *terms, failed = each.terms
    size, rate = sum(term.size_bytes for term in terms), sum(term.needed_rate or 0 for term in terms)
    absent = "local cache" if each.write else "protection"
    rows = [
        *(row(t.name.capitalize(), t.size_bytes, t.time_s, t.needed_rate) for t in terms if t.name != absent),
        row("Together", size, each.healthy_s, rate),
        row(f"Failed: {each.failure}", 0, failed.time_s, failed.needed_rate),
        row("With that failure", size, each.degraded_s, rate + (failed.needed_rate or 0)),
    ]
    title = f"{each.name.capitalize()}, term by term" + (f", within {_time(each.within_s)}" if each.within_s else "")
    return ReportTable(title, pl.DataFrame(rows))


def _limits(found: Storage) -> ReportTable:
    met = {one.name for each in found.transfers if not each.cut_off for one in each.limits}
    names = [name for name in _REMEDIES if name in met]
    columns: dict[str, list[str | None]] = {"Limit": [name[0].upper() + name[1:] for name in names]}
    for each in found.transfers:
        times = {one.name: _time(one.time_s) for one in each.limits if not each.cut_off}
        columns[each.name.capitalize()] = [times.get(name) for name in names]
    table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    return ReportTable("Limits", table, "The time that each would take alone, at its busiest link or card.")


def _finding(found: Storage, each: Transfer) -> Finding | None:
    if each.cut_off:
        message = f"The {each.name} never ends: there is no path for {listed(each.cut_off, most=3)}."
        return Finding("storage-cut-off", "error", each.cut_off, message, "Restore a link, or move the job.", each.name)
    if not each.within_s or max(each.time_s, each.degraded_s) <= each.within_s * (1 + 1e-9):
        return None
    allowed, limit = _time(each.within_s), each.limits[0]
    if each.time_s > each.within_s * (1 + 1e-9):
        message = f"The {each.name} takes {_time(each.time_s)}, not {allowed}. It is bound by the {limit.name}"
        message += f", as at {limit.where}." if limit.where else "."
        fix = f"{_REMEDIES[limit.name]}: it needs {number(each.time_s / each.within_s)} times the rate there."
        fix = "Repair what has failed." if found.outage and each.healthy_s <= each.within_s else fix
        return Finding("storage-deadline", "error", (limit.where,) * bool(limit.where), message, fix, each.name)
    outcome = f"takes {_time(each.degraded_s)}, not {allowed}" if isfinite(each.degraded_s) else "never ends"
    message = f"With {each.failure}, the {each.name} {outcome}."
    return Finding("storage-margin", "warning", (), message, "Size it for one failure, or allow longer.", each.name)


def _assumptions(design: Design, found: Storage) -> tuple[str, ...]:
    demand = found.demand
    unknown = {"writes": demand.system_write_rate, "reads": demand.system_read_rate}
    missing = [word for word, rate in unknown.items() if not rate]
    sized, loose = demand.checkpoint_bytes or demand.weights_bytes, design.nodes["nvlink_domain"].has_nulls()
    said = {
        f"The storage system keeps up with its links for {listed(missing)}, since its rate is not given.": missing,
        "The checkpoint is all the memory of the job's GPUs.": not demand.checkpoint_bytes,
        "Each GPU writes an equal shard, and a restart reads it once. The transfers do not overlap.": True,
        "A cold start reads the weights once for each NVLink domain.": sized,
        "A node whose domain the wire map does not tell reads its own copy.": sized and loose,
        "The weights are a seventh of the checkpoint.": not demand.weights_bytes,
        "Traffic spreads evenly over bonds, shortest paths and all storage links, so a slow link holds it up.": True,
        "Storage is reached by RoCE. Each node pulls its image by TCP through the border.": len(found.transfers) > 3,
        "Storage is reached by RoCE. No image is pulled: there are no border links.": len(found.transfers) == 3,
        "Protection crosses only the back end.": demand.protection and demand.back_end_rate,
        "The nodes send the protection too, since no back end is given.": demand.protection
        and not demand.back_end_rate,
        "Other jobs run on the other nodes, if any, and go first on each link that they share.": demand.other_bytes,
        "Reading the cache takes no time, since the local disks' rate is not given.": demand.cached
        and not demand.local_rate,
    }
    return tuple(words for words, holds in said.items() if holds)


def _chart(design: Design, found: Storage) -> str:
    def parts(each: Transfer) -> dict[str, float | None]:
        payload, cache, *others = each.terms
        return {"payload": payload.time_s + cache.time_s, **{term.name: term.time_s for term in others}}

    rows = {f"{each.name.capitalize()}, {units.size(each.payload_bytes)}": parts(each) for each in found.transfers}
    failures = listed(dict.fromkeys(each.failure for each in found.transfers))
    notes = foot(design, "payload is net of the local cache", f"failed: {failures}")
    return chart.bars("Storage transfers, term by term", notes, chart.Axis("Seconds"), rows)
