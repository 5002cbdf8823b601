"""One request to the explorer: its query, the URLs that lead on from it, and the rendering of its page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from urllib.parse import quote, urlencode

import polars as pl
from starlette.responses import HTMLResponse

from railwright.core.errors import refuse
from railwright.core.text import quoted, suggest
from railwright.core.units import ceil_div
from railwright.outputs.drawings.style import Paint, Style
from railwright.outputs.reports.pages import environment
from railwright.simulate.failures import Impact
from railwright.web.colors import Coloring
from railwright.web.watch import State

_STICKY_PARAMETERS = ("colour", "fail", "slow")
"""The query parameters that every link on a page carries along."""


@dataclass(frozen=True)
class Pagination:
    """One page of a list that is too long to show whole."""

    number: int
    pages: int
    start: int
    size: int


class Request:
    def __init__(self, state: State, path: str, query: Mapping[str, list[str]]) -> None:
        self.state, self.view_model, self.path = state, state.view_model, path
        stripped = {name: [value.strip() for value in values if value.strip()] for name, values in query.items()}
        self.query = {name: list(dict.fromkeys(values)) for name, values in stripped.items() if values}

    def all(self, name: str) -> list[str]:
        return self.query.get(name, [])

    def get(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def choice(self, name: str, choices: Iterable[object]) -> str | None:
        known = [str(choice) for choice in choices]
        if (word := self.get(name)) and word not in known:
            raise refuse("", f"This design has no {name} {quoted(word)}.", suggest(word, known) if known else "")
        return word or None

    @staticmethod
    def options(values: Iterable[object], marks: Mapping[object, str] | None = None) -> list[tuple[object, str]]:
        """The value and label of each tab in a row of tabs. A label is the value and its mark."""
        return [(value, f"{value} {(marks or {}).get(value, '')}".strip()) for value in values]

    def paginate(self, items: int, size: int) -> Pagination:
        pages, word = max(ceil_div(items, size), 1), self.get("page")[:9]
        number = min(max(int(word), 1), pages) if word.isascii() and word.isdigit() else 1
        return Pagination(number, pages, (number - 1) * size, size)

    def url(self, path: str, **values: object) -> str:
        fields = {name: self.all(name) for name in _STICKY_PARAMETERS} | values
        present = {name: value for name, value in fields.items() if value is not None}
        return f"{path}?{urlencode(present, doseq=True, safe=':/', quote_via=quote)}".rstrip("?")

    def changed(self, **values: object) -> str:
        """The URL of this page with some parameters changed. None removes a parameter."""
        return self.url(self.path, **{**self.query, "page": None, **values})

    def show(self, name: str) -> str:
        return self._show_url + quote(name, safe=":/")

    @cached_property
    def _show_url(self) -> str:
        return self.url("/show", id="")

    def failing(self, name: str) -> str:
        return self.url("/fail", fail=list(dict.fromkeys([*self.all("fail"), name])), colour=None)

    @property
    def simulated(self) -> bool:
        """Whether the page shows a simulated outage."""
        return bool(self.all("fail") or self.all("slow"))

    @cached_property
    def outage(self) -> tuple[Impact, Coloring]:
        return self.view_model.outage(tuple(self.all("fail")), tuple(self.all("slow")))

    @property
    def colors(self) -> list[str]:
        names = list(self.view_model.colorings)
        return ["outage", *names] if self.simulated else names

    @cached_property
    def color(self) -> str:
        default = "outage" if self.simulated else "health" if self.view_model.health.acceptance else "rail"
        return self.choice("colour", self.colors) or default

    @property
    def coloring(self) -> Coloring:
        return self.outage[1] if self.color == "outage" else self.view_model.colorings[self.color]

    def states(self, links: Sequence[str]) -> dict[str, Paint]:
        """Each link's state in the simulated outage, or else in the evidence, whichever coloring the page uses."""
        if not (self.simulated or self.view_model.health.acceptance):
            return {}
        rows = self.view_model.links.select("row", "link").filter(pl.col("link").is_in(list(links)))
        return (self.outage[1] if self.simulated else self.view_model.colorings["health"]).painted_links(rows)

    def style(self, paints: Mapping[str, Paint]) -> Style:
        return Style(self.show, paints)

    def page(self, template: str, http_status: int = HTTPStatus.OK, /, **values: object) -> HTMLResponse:
        context = {
            "request": self,
            "state": self.state,
            "view_model": self.view_model,
            "design": self.view_model.design,
        }
        return html(environment("railwright.web").get_template(template).render(**context, **values), http_status)


def html(text: str, status: int = HTTPStatus.OK) -> HTMLResponse:
    """A file's name may hold bytes that are not UTF-8, so those are replaced."""
    return HTMLResponse(text.encode(errors="replace"), status)
