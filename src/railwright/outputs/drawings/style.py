"""What the explorer adds to a drawing: hyperlinks on its shapes, and their colors."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from railwright.outputs.drawings import svg


@dataclass(frozen=True, order=True)
class Paint:
    order: int
    """The position in a legend."""
    words: str
    mark: str
    """A symbol with the same meaning as the fill, for readers who cannot tell colors apart."""
    fill: str


@dataclass(frozen=True)
class Style:
    url: Callable[[str], str | None] = lambda name: None
    paints: Mapping[str, Paint] = field(default_factory=dict)

    def fill(self, name: str, default: str) -> str:
        return self.paints[name].fill if name in self.paints else default

    def mark(self, name: str) -> str:
        return self.paints[name].mark if name in self.paints else ""

    def linked(self, name: str, shapes: Iterable[str], about: str = "") -> list[str]:
        if not (url := self.url(name)):
            return list(shapes)
        words = (about or name) + (f", {self.paints[name].words}" if name in self.paints else "")
        return [svg.element("a", svg.title(words) + "".join(shapes), href=url)]


PLAIN = Style()
_TINT = 0.35


def tint(color: str) -> str:
    """A version of the color that is pale enough for dark text on it."""
    return "#" + "".join(f"{round(255 - _TINT * (255 - int(color[n : n + 2], 16))):02x}" for n in (1, 3, 5))
