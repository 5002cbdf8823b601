"""The SVG elements of our own drawings. Text is escaped here. Styles are attributes, which every viewer supports."""

from html import escape
from pathlib import Path

from railwright.model.design.model import Design

INK, MUTED, RULE, PAPER = "#1b2430", "#5b6675", "#aab3c0", "#ffffff"
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#7f7f00")
"""The first six are Okabe and Ito's, which people with color blindness can tell apart."""
_MARK = 'data-drawn-by="railwright"'


def is_ours(path: Path) -> bool:
    """Whether Railwright drew this file. A new drawing may replace only such a file."""
    with path.open("rb") as file:
        return _MARK.encode() in file.read(1000)


def caption(design: Design) -> str:
    return f"{design.name} · revision {design.revision}"


def element(tag: str, content: str = "", **attributes: object) -> str:
    def formatted(value: object) -> str:
        return f"{round(value, 1):g}" if isinstance(value, float) else escape(str(value))

    written = "".join(f' {name.replace("_", "-")}="{formatted(value)}"' for name, value in attributes.items())
    return f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>"


def text(x: float, y: float, content: str, size: float = 12, fill: str = INK, **attributes: object) -> str:
    return element("text", escape(content), x=x, y=y, font_size=size, fill=fill, **attributes)


def title(content: str) -> str:
    return element("title", escape(content))


def document(width: float, height: float, heading: str, footer: str, shapes: list[str]) -> str:
    """A white sheet with a heading, and a footer line."""
    content = [
        title(heading),
        element("rect", width=width, height=height, fill=PAPER),
        text(16, 26, heading, 16, font_weight=600),
        *shapes,
        text(16, height - 12, footer, 11, MUTED),
    ]
    return element(
        "svg",
        "\n" + "\n".join(content) + "\n",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:g} {height:g}",
        width=width,
        height=height,
        # A screen reader skips the links within an image.
        role="group" if any(shape.startswith("<a ") for shape in shapes) else "img",
        data_drawn_by="railwright",
        font_family="Helvetica, Arial, sans-serif",
    )
