"""What a check is, and the registry of all checks.

A check is a module or package in `checks/` that defines `CHECK`. Nothing else needs to name it.
"""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Literal

import polars as pl

from railwright import checks
from railwright.checks.results import Result
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.format import Table

GateName = Literal["physical", "recovery", "services", "rack", "scale-out", "application", "storage", "failure"]
GATES: dict[str, str] = {
    "physical": "Physical",
    "recovery": "Recovery access",
    "services": "Foundational services",
    "rack": "Rack",
    "scale-out": "Scale-out",
    "application": "Application",
    "storage": "Storage",
    "failure": "Failure",
}
"""The title of each acceptance gate, in the order in which their tests are run."""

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
"""The schema of a check's table `measurements`. Two rows are like for like if their first five columns are the same."""


@dataclass(frozen=True)
class Stage:
    """One script of the test plan."""

    name: str
    about: str
    script: str
    """Bash, which starts in the plan's folder and writes below "$EVIDENCE"."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Host lists and the like, by their path in the plan's folder."""
    nodes: int = 0
    """How many nodes Slurm must give the script. With none it is run by hand, from the operator's machine."""
    hosts: str = ""
    """The file among `files` that lists those nodes."""
    minutes: int = 0


@dataclass(frozen=True)
class Check:
    """One subject that evidence is judged on, such as `cabling` or `storage`."""

    name: str
    gate: GateName
    tables: Sequence[Table]
    """The observations that `judge` reads."""
    judge: Callable[[DesignIndex, Evidence], Result]
    """Returns the faults, and a verdict on every item that the design demands. Its limits are in `index.criteria`."""
    stages: Callable[[DesignIndex, pl.Series], list[Stage]] | None = None
    """The test plan's scripts that make this check's evidence on the given nodes. None if `collect` brings it."""
    settings: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The variables that those scripts read from site.sh, each with its default and its meaning."""
    order: int = 100
    """Where the check comes among those of its gate."""
    reads_failover_tests: bool = False
    """Only such a check sees what was recorded while a part was taken down on purpose."""
    beyond_batch: Callable[[DesignIndex, pl.Series], pl.Series] | None = None
    """For the devices of a batch, the devices outside it that are judged with it."""


@cache
def all_checks() -> dict[str, Check]:
    """Every check by its name, in the order of the gates."""
    modules = (import_module(f"{checks.__name__}.{entry.name}") for entry in pkgutil.iter_modules(checks.__path__))
    defined = [check for module in modules if isinstance(check := getattr(module, "CHECK", None), Check)]
    defined.sort(key=lambda check: (list(GATES).index(check.gate), check.order, check.name))
    return {check.name: check for check in defined}


def collected_checks() -> list[str]:
    """The names of the checks whose evidence `collect` brings, without any script of the test plan."""
    return [name for name, check in all_checks().items() if not check.stages]


def host_list(nodes: Iterable[str]) -> str:
    """A file of host names, as Slurm reads it."""
    return "".join(f"{node}\n" for node in nodes)
