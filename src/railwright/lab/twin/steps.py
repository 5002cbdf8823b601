"""What the twin does and what it then expects, as data for the program inside it."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Expected(NamedTuple):
    check: str
    kind: str
    """How it is looked at: `session`, `route`, `egress`, `reach`, `apart`, `link` or `boot`."""
    box: str
    details: tuple[str | int, ...]
    subject: str
    """In the design's own names."""
    says: str
    """What is wrong if it does not hold."""
    far_end: str | None = None
    """As likely to be at fault as the subject."""


@dataclass
class Step:
    title: str
    expected: list[Expected]
    down: list[tuple[str, str]] = field(default_factory=list)
    """Boxes' ports. All others are up."""


class Address(NamedTuple):
    box: str
    ip: str
    subject: str


def reach(check: str, source: Address, target: Address, size: int = 0) -> Expected:
    """There and back, in packets of `size` that may not be fragmented."""
    says = f"{source.subject} does not reach {target.subject}" + f" with {size:,} bytes" * bool(size)
    return Expected(
        check, "reach", source.box, (source.ip, target.box, target.ip, size), source.subject, says, target.subject
    )


def apart(check: str, source: Address, target: Address) -> Expected:
    """Not even one way."""
    says = f"{source.subject} reaches {target.subject}"
    return Expected(check, "apart", source.box, (source.ip, target.box, target.ip, 0), source.subject, says)
