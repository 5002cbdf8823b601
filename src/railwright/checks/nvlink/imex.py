"""Checks that each partition's IMEX node list holds its trays, and that each tray is connected to all the others.

`Domain State: UP` is not read as health: it is printed above cells that say otherwise.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Fault, Result, verdicts
from railwright.core.text import listed, quoted
from railwright.evidence.design_index import latest
from railwright.intent import Intent
from railwright.intent.addressing import bare
from railwright.intent.tenancy import Partition
from railwright.model.observations.nvlink import IMEX

_CELLS = {
    "!V!": "version mismatch",
    "!M!": "node map mismatch",
    "!A!": "authentication error",
    "N": "never connected",
    "D": "disconnected",
    "R": "recovering",
    "A": "still authenticating",
    "I": "not reachable",
}
_FIXES = {
    "imex-list": (
        "Install nodes_config.cfg from each tray's configs/ folder, and restart nvidia-imex on the whole partition."
    ),
    "imex-down": "Start nvidia-imex there, read its log, and check that TCP ports 50000 and 50005 reach it.",
    "imex-version": "Install the same driver and IMEX on the whole partition, and restart nvidia-imex.",
    "imex-disconnected": (
        "Check its nodes_config.cfg, and that TCP port 50000 is open between the trays. Restart nvidia-imex there."
    ),
}


@dataclass(frozen=True)
class Report:
    """One run of nvidia-imex-ctl. A peer is a device name, or an address that no device has."""

    peers: tuple[str, ...]
    states: tuple[str, ...]
    versions: tuple[str | None, ...]
    rows: tuple[str | None, ...]
    file: str = field(compare=False)

    @property
    def cells(self) -> Iterator[tuple[str, str, str]]:
        """The cells of the connection table that are not `C` (connected), as (from, to, state)."""
        for peer, row in zip(self.peers, self.rows, strict=True):
            yield from (
                (peer, to, cell) for to, cell in zip(self.peers, (row or "").split(), strict=False) if cell != "C"
            )


def judge(fleet: Fleet, intent: Intent) -> Result:
    partitions = [partition for partition in intent.tenancy.partitions if partition.nodes]
    partition_of = {node: number for number, partition in enumerate(partitions) for node in partition.nodes}
    reports: dict[int, dict[Report, list[str]]] = {}
    for device, file, peers, states, versions, rows in _read(fleet, partition_of).rows():
        report = Report(tuple(peers), tuple(states), tuple(versions), tuple(rows), file)
        reports.setdefault(partition_of[device], {}).setdefault(report, []).append(device)
    faults, healthy = list[Fault](), set[str]()
    for number, partition_reports in reports.items():
        faults += _faults(partitions[number], partition_reports)
        healthy |= {
            peer
            for report in partition_reports
            if sorted(report.peers) == sorted(partitions[number].nodes)
            for peer, state, row in zip(report.peers, report.states, report.rows, strict=True)
            if state == "READY" and row and len(row.split()) == len(report.peers)
        }
    nodes, failed = (
        pl.DataFrame({"device": list(partition_of)}, {"device": pl.String}),
        {node for fault in faults for node in fault.nodes},
    )
    return Result(faults, [verdicts("IMEX", "tray", nodes, "device", pl.col("device").is_in(list(healthy)), failed)])


def _read(fleet: Fleet, partition_of: dict[str, int]) -> pl.DataFrame:
    """The latest IMEX reports. A file under `_cluster/` belongs to its local node, or else its first known node."""
    rows = fleet.index.with_design_names(fleet.evidence.table(IMEX))
    # The table of connections follows the list of nodes. Without it, the list may have been cut off.
    rows = rows.filter(pl.any_horizontal(pl.col("connections", "domain_state").is_not_null()).any().over("file"))
    addresses = fleet.design.addresses.filter(pl.col("device").is_in(list(partition_of))).select(bare(), "device")
    by_address = pl.col("address").replace_strict(dict(addresses.rows()), default=None, return_dtype=pl.String)
    rows = rows.with_columns(peer=pl.coalesce(by_address, fleet.index.devices_named(rows["address"]), "address"))
    known = pl.col("peer").is_in(list(partition_of))
    reporter = pl.coalesce(pl.col("peer").filter(known & pl.col("local")).first(), pl.col("peer").filter(known).first())
    rows = rows.with_columns(device=pl.coalesce("device", reporter.over("file"))).filter(
        pl.col("device").is_in(list(partition_of))
    )
    # Any tray's report speaks of its whole partition, so a newer one replaces them all.
    rows = latest(rows.with_columns(home=pl.col("device").replace_strict(partition_of, return_dtype=pl.Int64)), "home")
    return rows.group_by("device", "file", maintain_order=True).agg("peer", "state", "version", "connections")


def _faults(partition: Partition, reports: dict[Report, list[str]]) -> Iterator[Fault]:
    """The IMEX faults of one partition. A tray that an earlier fault explains is not blamed again."""
    planned, blamed, name = set(partition.nodes), set[str](), f"{partition.domain} {partition.name}"

    def fault(rule: str, nodes: list[str], message: str, line: str, topic: str = "") -> Fault:
        blamed.update(nodes)
        at = tuple((node, None) for node in nodes)
        return Fault(rule, "error", message, _FIXES[rule], at=at, evidence=(line,), nodes=tuple(nodes), topic=topic)

    wrong_lists: dict[tuple[str, ...], tuple[str, list[str]]] = {}
    for report, reporters in reports.items():
        if sorted(report.peers) != sorted(planned):
            wrong_lists.setdefault(tuple(sorted(report.peers)), (report.file, []))[1].extend(reporters)
    for peers, (file, reporters) in wrong_lists.items():
        nodes = list(dict.fromkeys(reporters))
        missing, extra = sorted(planned - set(peers)), sorted(set(peers) - planned)
        parts = []
        if missing:
            parts.append(f"lacks {listed(missing, most=4)}")
        if extra:
            parts.append(f"has {listed(extra, most=4)} from outside its partition")
        message = f"The IMEX list of {listed(nodes, most=3)} {listed(parts) or 'has a tray twice'}."
        yield fault("imex-list", nodes, message, f"{len(peers)} nodes, where {name} has {len(planned)} ({file})")
    valid_reports = [report for report in reports if sorted(report.peers) == sorted(planned)]
    down = {
        peer: (state, report.file)
        for report in valid_reports
        for peer, state in zip(report.peers, report.states, strict=True)
        if state != "READY" and peer not in blamed
    }
    if len(down) * 2 > max(len(planned), 2):
        state, file = next(iter(down.values()))
        yield fault(
            "imex-down",
            sorted(down),
            f"IMEX is not ready on {len(down)} of the {len(planned)} trays of {name}.",
            f"{state} ({file})",
            name,
        )
    for peer, (state, file) in down.items():
        if peer not in blamed:
            yield fault("imex-down", [peer], f"IMEX on {peer} is {quoted(state)}, not READY.", f"{state} ({file})")
    versions = {
        peer: version
        for report in valid_reports
        for peer, version in zip(report.peers, report.versions, strict=True)
        if version and peer not in blamed
    }
    disconnected = {
        (source, target): (cell, report.file) for report in valid_reports for source, target, cell in report.cells
    }
    mismatch_file = next(
        (
            file
            for (source, target), (cell, file) in disconnected.items()
            if cell == "!V!" and versions.get(source) != versions.get(target)
        ),
        None,
    )
    if mismatch_file and len(sizes := Counter(versions.values())) > 1:
        usual = max(sizes, key=lambda version: (sizes[version], version))
        outliers = sorted(peer for peer, version in versions.items() if version != usual)
        runs = listed(sorted({versions[peer] for peer in outliers}))
        message = (
            f"IMEX is {runs} on {listed(outliers, most=4)}, and {usual} on the rest of {name}, so they cannot talk."
        )
        yield fault("imex-version", outliers, message, f"!V! between them ({mismatch_file})", name)
    while disconnected := {pair: entry for pair, entry in disconnected.items() if blamed.isdisjoint(pair)}:
        peer = Counter(node for pair in disconnected for node in pair).most_common(1)[0][0]
        unreachable = {
            (source if target == peer else target): entry
            for (source, target), entry in disconnected.items()
            if peer in (source, target)
        }
        cell, file = next(iter(unreachable.values()))
        message = f"IMEX on {peer} is not connected to {listed(unreachable, most=3)}: {_CELLS.get(cell, cell)}."
        yield fault("imex-disconnected", [peer], message, f"{cell} in the table ({file})")
