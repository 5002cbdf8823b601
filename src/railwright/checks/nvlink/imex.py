"""IMEX: does each partition's list hold its own trays, and has each of them reached all the others?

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
    """One run of nvidia-imex-ctl. A peer is a device, or the address of none."""

    peers: tuple[str, ...]
    states: tuple[str, ...]
    versions: tuple[str | None, ...]
    rows: tuple[str | None, ...]
    file: str = field(compare=False)

    @property
    def cells(self) -> Iterator[tuple[str, str, str]]:
        """Those that are not connected."""
        for peer, row in zip(self.peers, self.rows, strict=True):
            yield from (
                (peer, to, cell) for to, cell in zip(self.peers, (row or "").split(), strict=False) if cell != "C"
            )


def judge(fleet: Fleet, intent: Intent) -> Result:
    partitions = [one for one in intent.tenancy.partitions if one.nodes]
    home = {node: number for number, one in enumerate(partitions) for node in one.nodes}
    reports: dict[int, dict[Report, list[str]]] = {}
    for device, file, peers, states, versions, rows in _read(fleet, home).rows():
        report = Report(tuple(peers), tuple(states), tuple(versions), tuple(rows), file)
        reports.setdefault(home[device], {}).setdefault(report, []).append(device)
    faults, well = list[Fault](), set[str]()
    for number, own in reports.items():
        faults += _faults(partitions[number], own)
        well |= {
            peer
            for report in own
            if sorted(report.peers) == sorted(partitions[number].nodes)
            for peer, state, row in zip(report.peers, report.states, report.rows, strict=True)
            if state == "READY" and row and len(row.split()) == len(report.peers)
        }
    nodes, failed = (
        pl.DataFrame({"device": list(home)}, {"device": pl.String}),
        {n for fault in faults for n in fault.nodes},
    )
    return Result(faults, [verdicts("IMEX", "tray", nodes, "device", pl.col("device").is_in(list(well)), failed)])


def _read(fleet: Fleet, home: dict[str, int]) -> pl.DataFrame:
    """A file under `_cluster/` counts as its local node's, or else its first known node's."""
    rows, site = fleet.site.own(fleet.evidence.table(IMEX)), fleet.site
    # The table of connections follows the list of nodes. Without it, the list may have been cut off.
    rows = rows.filter(pl.any_horizontal(pl.col("connections", "domain_state").is_not_null()).any().over("file"))
    addresses = fleet.design.addresses.filter(pl.col("device").is_in(list(home))).select(bare(), "device")
    by_address = pl.col("address").replace_strict(dict(addresses.rows()), default=None, return_dtype=pl.String)
    rows = rows.with_columns(peer=pl.coalesce(by_address, site.devices_named(rows["address"]), "address"))
    known = pl.col("peer").is_in(list(home))
    teller = pl.coalesce(pl.col("peer").filter(known & pl.col("local")).first(), pl.col("peer").filter(known).first())
    rows = rows.with_columns(device=pl.coalesce("device", teller.over("file"))).filter(
        pl.col("device").is_in(list(home))
    )
    # Any tray's report speaks of its whole partition, so a newer one replaces them all.
    rows = latest(rows.with_columns(home=pl.col("device").replace_strict(home, return_dtype=pl.Int64)), "home")
    return rows.group_by("device", "file", maintain_order=True).agg("peer", "state", "version", "connections")


def _faults(partition: Partition, reports: dict[Report, list[str]]) -> Iterator[Fault]:
    """Each cause in turn, and none for a tray that an earlier one explains."""
    due, blamed, name = set(partition.nodes), set[str](), f"{partition.domain} {partition.name}"

    def fault(rule: str, nodes: list[str], message: str, said: str, topic: str = "") -> Fault:
        blamed.update(nodes)
        at = tuple((node, None) for node in nodes)
        return Fault(rule, "error", message, _FIXES[rule], at=at, evidence=(said,), nodes=tuple(nodes), topic=topic)

    lists: dict[tuple[str, ...], tuple[str, list[str]]] = {}
    for report, tellers in reports.items():
        if sorted(report.peers) != sorted(due):
            lists.setdefault(tuple(sorted(report.peers)), (report.file, []))[1].extend(tellers)
    for peers, (file, tellers) in lists.items():
        nodes = list(dict.fromkeys(tellers))
        missing, more = sorted(due - set(peers)), sorted(set(peers) - due)
        parts = [f"lacks {listed(missing, most=4)}"] * bool(missing) + [
            f"has {listed(more, most=4)} from outside its partition"
        ] * bool(more)
        message = f"The IMEX list of {listed(nodes, most=3)} {listed(parts) or 'has a tray twice'}."
        yield fault("imex-list", nodes, message, f"{len(peers)} nodes, where {name} has {len(due)} ({file})")
    right = [report for report in reports if sorted(report.peers) == sorted(due)]
    down = {
        p: (state, r.file)
        for r in right
        for p, state in zip(r.peers, r.states, strict=True)
        if state != "READY" and p not in blamed
    }
    if len(down) * 2 > max(len(due), 2):
        state, file = next(iter(down.values()))
        yield fault(
            "imex-down",
            sorted(down),
            f"IMEX is not ready on {len(down)} of the {len(due)} trays of {name}.",
            f"{state} ({file})",
            name,
        )
    for peer, (state, file) in down.items():
        if peer not in blamed:
            yield fault("imex-down", [peer], f"IMEX on {peer} is {quoted(state)}, not READY.", f"{state} ({file})")
    versions = {p: v for r in right for p, v in zip(r.peers, r.versions, strict=True) if v and p not in blamed}
    bad = {(a, b): (cell, report.file) for report in right for a, b, cell in report.cells}
    split = next(
        (file for (a, b), (cell, file) in bad.items() if cell == "!V!" and versions.get(a) != versions.get(b)), None
    )
    if split and len(sizes := Counter(versions.values())) > 1:
        usual = max(sizes, key=lambda version: (sizes[version], version))
        odd = sorted(peer for peer, version in versions.items() if version != usual)
        runs = listed(sorted({versions[peer] for peer in odd}))
        message = f"IMEX is {runs} on {listed(odd, most=4)}, and {usual} on the rest of {name}, so they cannot talk."
        yield fault("imex-version", odd, message, f"!V! between them ({split})", name)
    while bad := {pair: one for pair, one in bad.items() if blamed.isdisjoint(pair)}:
        peer = Counter(node for pair in bad for node in pair).most_common(1)[0][0]
        own = {(a if b == peer else b): one for (a, b), one in bad.items() if peer in (a, b)}
        cell, file = next(iter(own.values()))
        message = f"IMEX on {peer} is not connected to {listed(own, most=3)}: {_CELLS.get(cell, cell)}."
        yield fault("imex-disconnected", [peer], message, f"{cell} in the table ({file})")
