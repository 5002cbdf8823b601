"""What a judge of evidence hands over, and what a user gets."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import polars as pl

from railwright.core.findings import Finding, Severity
from railwright.core.text import count, listed

Status = Literal["pass", "fail", "unknown"]
VERDICTS = pl.Schema(dict.fromkeys(("check", "unit", "item", "device", "status", "state"), pl.String))
"""A row for everything that a check should have covered. `state` may say more than `status`, such as `dark`."""
MOST_LINES = 8
"""Of evidence in one fault."""


@dataclass(frozen=True)
class Fault:
    """One cause, however many symptoms it has."""

    rule: str
    severity: Severity
    message: str
    fix: str
    links: tuple[str, ...] = ()
    at: tuple[tuple[str, str | None], ...] = ()
    """Where to go: devices, each with a port or without."""
    evidence: tuple[str, ...] = ()
    """What was read, each with its file."""
    left: float | Mapping[str, float] = 1
    """What the fault leaves of each link's bandwidth, or puts at risk: 0 is all of it."""
    nodes: tuple[str, ...] = ()
    """Whose GPUs cannot be relied on at all."""
    gpus: tuple[str, ...] = ()
    """Single GPUs of that kind."""
    subjects: tuple[str, ...] = ()
    """Besides the links. Without either, the devices of `at`."""
    topic: str = ""
    """What makes its identity last, where its subjects may change from run to run."""
    blinds: tuple[str, ...] = ()
    """The checks that cannot judge what it concerns until it is mended. Collecting again would not help those."""

    @property
    def about(self) -> tuple[str, ...]:
        return (*self.links, *self.subjects) or tuple(dict.fromkeys(device for device, _ in self.at))

    @cached_property
    def id(self) -> str:
        return Finding(self.rule, self.severity, self.about, "", "", self.topic).id


@dataclass(frozen=True, eq=False)
class Judged:
    faults: Iterable[Fault]
    verdicts: Iterable[pl.DataFrame]
    """With the columns of VERDICTS; `state` may be left out."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """What else was worked out, such as the moves, or each lane's figures."""


@dataclass(frozen=True)
class Place:
    device: str
    rack: str | None
    ru: int | None
    port: str | None
    cage: str | None
    label: str | None

    def __str__(self) -> str:
        where = " ".join(
            filter(None, (self.rack, f"U{self.ru}" if self.ru else None, self.cage and f"cage {self.cage}"))
        )
        details = ", ".join(filter(None, (where, self.label and f"label {self.label}")))
        return self.device + f":{self.port}" * bool(self.port) + f" ({details})" * bool(details)


@dataclass(frozen=True)
class Diagnosis(Finding):
    places: tuple[Place, ...] = ()
    evidence: tuple[str, ...] = ()
    lost_gbps: float = 0
    """Of the GPUs' bandwidth on the compute fabric, one-way: lost, or at risk."""
    gpus_affected: int = 0
    tenants: tuple[str, ...] = ()
    tenant_gpus: tuple[int, ...] = ()
    """How many of `gpus_affected` each of `tenants` holds. The rest are unsold."""
    gpus_cut_off: int = 0
    """Those of `gpus_affected` that are cut off from the compute fabric, or cannot be relied on at all."""

    @property
    def harm(self) -> tuple[float, ...]:
        figures = self.gpus_cut_off, self.lost_gbps, self.gpus_affected
        return figures if any(figures) else ()

    def whose_gpus(self, most: int = 8) -> str:
        """`36 GPUs`, `36 GPUs of green`, or `36 GPUs (6 of green and 30 unsold)`."""
        total, unsold = count(self.gpus_affected, "GPU"), self.gpus_affected - sum(self.tenant_gpus)
        if not self.tenants:
            return total
        if len(self.tenants) == 1 and not unsold:
            return f"{total} of {self.tenants[0]}"
        shares = [f"{gpus:,} of {tenant}" for tenant, gpus in zip(self.tenants, self.tenant_gpus, strict=True)]
        if len(shares) > most:
            shares[most:] = [f"{sum(self.tenant_gpus[most:]):,} of {count(len(shares) - most, 'other tenant')}"]
        if unsold:
            shares.append(f"{unsold:,} unsold")
        return f"{total} ({listed(shares, most=len(shares))})"

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {
            "places": [asdict(place) for place in self.places],
            "evidence": list(self.evidence),
            "lost_gbps": self.lost_gbps,
            "gpus_affected": self.gpus_affected,
            "gpus_cut_off": self.gpus_cut_off,
            "tenants": list(self.tenants),
            "tenant_gpus": list(self.tenant_gpus),
        }


@dataclass(frozen=True)
class Coverage:
    check: str
    unit: str
    total: int
    passed: int
    failed: int
    unknown: int
    states: dict[str, int]

    @property
    def status(self) -> Status:
        return "fail" if self.failed else "unknown" if self.unknown else "pass"


@dataclass(frozen=True, eq=False)
class Verification:
    """`subject`, `findings`, `coverage`, `synthetic`, `status` and `ok` are public; the rest is not."""

    subject: str
    findings: tuple[Diagnosis, ...]
    coverage: tuple[Coverage, ...]
    synthetic: bool
    verdicts: pl.DataFrame
    tables: Mapping[str, pl.DataFrame]

    @property
    def status(self) -> Status:
        severities = {finding.severity for finding in self.findings}
        statuses = {one.status for one in self.coverage}
        if "error" in severities or "fail" in statuses:
            return "fail"
        return "unknown" if "unknown" in severities | statuses or not statuses else "pass"

    @property
    def ok(self) -> bool:
        return self.status == "pass"
