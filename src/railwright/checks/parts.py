"""What each gate is made of, and what its parts share.

A part is a module here with the `TABLES` that it reads, `judge(site, evidence)` like a subject of `verify`, and
`stages(site, nodes)`, which gives the tests that make its evidence. Its `SETTINGS` are the variables that those read.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType

import polars as pl

from railwright.evidence import SUBJECTS

GATES: dict[str, tuple[str, tuple[str, ...]]] = {
    "physical": ("Physical", ("cabling", "links", "cooling")),
    "recovery": ("Recovery access", ("recovery",)),
    "services": ("Foundational services", ("services",)),
    "rack": ("Rack", ("hosts", "nvlink", "domains")),
    "scale-out": ("Scale-out", ("pairs", "counters")),
    "application": ("Application", ("collectives",)),
    "storage": ("Storage", ("storage",)),
    "failure": ("Failure", ("drills",)),
}
"""Each one's title, and its parts in the order in which their tests are run."""
PARTS = tuple(part for _, parts in GATES.values() for part in parts if part not in SUBJECTS)

MEASUREMENTS = pl.Schema(
    {
        "test": pl.String,
        "placement": pl.String,
        "size_bytes": pl.Int64,
        "conditions": pl.String,
        "metric": pl.String,
        "unit": pl.String,
        "higher_is_better": pl.Boolean,
        "measured": pl.Float64,
        "expected": pl.Float64,
        "peers": pl.Float64,
        "status": pl.String,
        "device": pl.String,
        "run": pl.String,
    }
)
"""A part's table `measurements`. Two rows are like for like if their first five columns are the same."""


def module_of(part: str) -> ModuleType:
    return import_module(f"railwright.checks.{'failover' if part == 'drills' else part}")


@dataclass(frozen=True)
class Stage:
    """One script of the test plan."""

    name: str
    about: str
    script: str
    """For bash. It starts in the plan's folder, and writes below "$EVIDENCE"."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Host lists and the like, by their path in the plan's folder."""
    nodes: int = 0
    """That Slurm must give it. With none it is run by hand, from the operator's machine."""
    hosts: str = ""
    """The one among `files` that lists those nodes."""
    minutes: int = 0


def host_list(nodes: Iterable[str]) -> str:
    """As Slurm reads one."""
    return "".join(f"{node}\n" for node in nodes)
