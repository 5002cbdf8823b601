"""Following an identifier through a design."""

from railwright.core.errors import InputError, Problem
from railwright.model.design.model import Design
from railwright.model.design.trace.chain import chains, onward
from railwright.model.design.trace.find import Subject, find
from railwright.model.design.trace.model import Trace
from railwright.model.design.trace.routes import routes


def follow(design: Design, identifier: str, to: str | None = None) -> Trace:
    return followed(design, find(design, identifier), to)


def followed(design: Design, subject: Subject, to: str | None = None) -> Trace:
    if to is None:
        above = () if subject.kind == "device" else onward(design, subject.links)
        return Trace(subject.name, subject.kind, subject.facts, subject.members, chains(design, subject.links), above)
    other = find(design, to)
    for end in (subject, other):
        if not end.device:
            raise InputError(Problem(f"A path cannot end at {end.name}.", "Name one GPU, device, port or address."))
    if (subject.name, subject.kind) == (other.name, other.kind):
        raise InputError(Problem(f"Both ends are {subject.name}.", "Name two different things, or only one."))
    facts, found = subject.facts, routes(design, subject, other)
    if apart := _kept_apart(design, subject, other):
        facts, found = facts | {"kept_apart": apart}, tuple(route for route in found if route.fabric != "nvlink")
    return Trace(subject.name, subject.kind, facts, to=other.name, routes=found)


def _kept_apart(design: Design, *ends: Subject) -> str | None:
    if design.imported or not design.spec.tenants or any(end.facts.get("role") != "node" for end in ends):
        return None
    one, other = (end.facts.get("tenant") or f"the unsold of {end.facts['rack']}" for end in ends)
    return None if one == other else f"{one} from {other}"
