"""Writing a chart where the caller asked for it."""

from collections.abc import Callable
from pathlib import Path

from railwright.core.errors import refuse_argument
from railwright.outputs.drawings.svg import is_ours


def write_plot(draw_svg: Callable[[], str], path: Path) -> None:
    """Replaces an earlier plot of ours, but no other file."""
    if path.suffix.lower() != ".svg":
        raise refuse_argument("plot", f"Plots are SVG, but the name is {path.name}.", "End it with .svg.")
    if path.exists() and not is_ours(path):
        raise refuse_argument("plot", f"{path} exists, and is not a plot of Railwright's.", "Choose another name.")
    path.write_text(draw_svg(), encoding="utf-8")
