"""What makes a drawing one to explore: links from its shapes, and their colours."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from railwright.outputs.drawings import svg


@dataclass(frozen=True, order=True)
class Paint:
    order: int
    """In a legend."""
    words: str
    mark: str
    """Says what the fill says, to those who cannot see that."""
    fill: str


@dataclass(frozen=True)
class Style:
    url: Callable[[str], str | None] = lambda name: None
    paints: Mapping[str, Paint] = field(default_factory=dict)

    def fill(self, name: str, usual: str) -> str:
        return self.paints[name].fill if name in self.paints else usual

    def mark(self, name: str) -> str:
        return self.paints[name].mark if name in self.paints else ""

    def linked(self, name: str, shapes: Iterable[str], about: str = "") -> list[str]:
        if not (url := self.url(name)):
            return list(shapes)
        words = (about or name) + (f", {self.paints[name].words}" if name in self.paints else "")
        return [svg.element("a", svg.title(words) + "".join(shapes), href=url)]


PLAIN = Style()
_TINT = 0.35


def tint(colour: str) -> str:
    """Pale enough for dark text on it."""
    return "#" + "".join(f"{round(255 - _TINT * (255 - int(colour[n : n + 2], 16))):02x}" for n in (1, 3, 5))
