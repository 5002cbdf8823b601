"""Railwright's Python interface. Every other module is private.

>>> from railwright import api
>>> design = api.load("cluster.yaml")
>>> design.links.height
>>> api.build(design, "build").ok
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from railwright.api.building import Build, build
from railwright.api.reading import Check, check, load, trace
from railwright.core.errors import InputError, Problem
from railwright.core.findings import Coverage, Finding
from railwright.model.design.earlier import KeptDesign
from railwright.model.design.model import Design
from railwright.model.design.trace.model import Trace

if TYPE_CHECKING:
    from railwright.api.accepting import accept
    from railwright.api.verifying import verify
    from railwright.checks.acceptance import Acceptance
    from railwright.checks.acceptance.gates import Gate
    from railwright.checks.results import Diagnosis, Place, Verification

__all__ = [
    "Acceptance",
    "Build",
    "Check",
    "Coverage",
    "Design",
    "Diagnosis",
    "Finding",
    "Gate",
    "InputError",
    "KeptDesign",
    "Place",
    "Problem",
    "Trace",
    "Verification",
    "accept",
    "build",
    "check",
    "load",
    "trace",
    "verify",
]

_LATER = {
    "verify": "api.verifying",
    "accept": "api.accepting",
    "Acceptance": "checks.acceptance",
    "Gate": "checks.acceptance.gates",
}
_LATER |= dict.fromkeys(("Diagnosis", "Place", "Verification"), "checks.results")


def __getattr__(name: str) -> Any:
    """Judging evidence is imported when it is first used, so that no other command waits for it."""
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"railwright.{_LATER[name]}"), name)
