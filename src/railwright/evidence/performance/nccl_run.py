"""One run of nccl-tests, from text or JSON, and what follows from its figures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from railwright.evidence.performance.values import whole
from railwright.model.observations.format import Row, Table
from railwright.model.observations.performance import NCCL_RANKS, NCCL_RESULTS, NCCL_RUNS

_PROGRAM = re.compile(
    r"\b(all_?reduce|all_?gather|reduce_?scatter|all_?to_?allv?|broadcast|reduce|sendrecv|scatter|gather|hypercube)_perf"
)
_NAMES = {
    "allreduce": "all-reduce",
    "allgather": "all-gather",
    "reducescatter": "reduce-scatter",
    "alltoall": "all-to-all",
    "sendrecv": "send",
}
_TYPE_BYTES = {"half": 2, "bfloat16": 2, "float": 4, "double": 8, "f8e4m3": 1, "f8e5m2": 1, "char": 1, "int": 4} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 32, 64)
}


def collective_in(text: str) -> str | None:
    match = _PROGRAM.search(text)
    return _NAMES.get(word := match[1].replace("_", ""), word) if match else None


def release(code: object) -> str | None:
    """22809 is 2.28.9. Before 2.9 the code had four digits."""
    if not (number := whole(code)):
        return None
    major, rest = divmod(number, 10_000 if number >= 10_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


@dataclass
class Run:
    about: Row = field(default_factory=dict)
    ranks: dict[int, Row] = field(default_factory=dict)
    results: list[Row] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    checked: bool = False
    """Whether any row has a figure in its column of errors."""
    direct: set[bool] = field(default_factory=set)
    """Of each connection over the network: whether it goes straight to the GPU's memory."""
    by_pcie: dict[str, bool] = field(default_factory=dict)
    """For each host with such a connection: whether one of them is marked (PCI)."""

    def fail(self, error: str, **more: object) -> None:
        """The first cause stays. What follows it is mostly its effect on other ranks."""
        if not self.about.get("failed"):
            self.about |= {"failed": True, "error": error[:300], **more}

    def rows(self, test: int) -> Iterator[tuple[Table, Row]]:
        about, ranks = self.about, self.ranks.values()
        if about.get("validated") is None and self.results:
            about["validated"] = self.checked
        wrong = sum(row.get(key) or 0 for row in self.results for key in ("wrong", "in_place_wrong"))
        if wrong or about.get("out_of_bounds"):
            self.fail("Validation found wrong values.")
        elif not about.get("validated"):
            about["out_of_bounds"] = None
        largest = max(self.results, key=lambda row: row["size_bytes"], default=None)
        share = _share(largest) if largest else None
        known = max(max(self.ranks, default=-1) + 1, about.get("ranks") or 0, share if share and share > 1 else 0)
        about |= {
            "test": test,
            "collective": about.get("collective") or (self._told_by(largest, share) if largest and share else None),
            "ranks": known or None,
            "ranks_listed": len(ranks),
            "groups": len({rank["group"] for rank in ranks} - {None}) or None,
            "hosts": list(dict.fromkeys(rank["host"] for rank in ranks if rank["host"])),
            "gpudirect_hosts": list(self.by_pcie),
            "pcie_hosts": [host for host, by_pcie in self.by_pcie.items() if by_pcie],
            "gpudirect_rdma": all(self.direct) if self.direct else about.get("gpudirect_rdma"),
        }
        yield NCCL_RUNS, {"finished": False, "failed": False} | about
        yield from ((NCCL_RANKS, row | {"test": test}) for row in ranks)
        yield from ((NCCL_RESULTS, row | {"test": test}) for row in self.results)

    def _told_by(self, row: Row, share: int) -> str | None:
        """Older releases do not name the collective. Where two would print the same, it stays unknown."""
        reduces, rooted = row["redop"] not in (None, "none"), row["root"] not in (None, -1)
        if share == 1:
            # Only an all-reduce puts more on the bus than it delivers: 4/3 for three ranks.
            algbw, busbw = row.get("algbw_gbytes_per_s") or 0, row.get("busbw_gbytes_per_s") or 0
            if rooted:
                return "reduce" if reduces else "broadcast"
            return "all-reduce" if reduces and algbw >= 0.1 and busbw > 1.2 * algbw else None
        if rooted:
            return None
        if reduces:
            return "reduce-scatter"
        if self.columns and "root" not in self.columns:
            return "all-to-all" if "redop" in self.columns else "all-gather"
        if row.get("wrong") is None or row.get("in_place_time_us") is None:
            return None
        # An all-to-all cannot be checked in place.
        return "all-to-all" if row.get("in_place_wrong") is None else "all-gather"


def _share(row: Row) -> int | None:
    """The size over one rank's part of it: the ranks of a collective that divides its data, and else 1."""
    part = (row["elements"] or 0) * _TYPE_BYTES.get(row["type"], 0)
    return row["size_bytes"] // part if part > 0 and row["size_bytes"] % part == 0 else None
