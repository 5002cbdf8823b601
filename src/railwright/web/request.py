"""One request: what it asks for, the addresses that lead on from it, and its page."""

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
from railwright.web.colors import Colouring
from railwright.web.watch import State

_KEPT = ("colour", "fail", "slow")
"""These go along from page to page."""


@dataclass(frozen=True)
class Part:
    """Of a list that is too long for one page."""

    number: int
    pages: int
    start: int
    size: int


class Request:
    def __init__(self, state: State, path: str, query: Mapping[str, list[str]]) -> None:
        self.state, self.atlas, self.path = state, state.atlas, path
        given = {name: [one.strip() for one in values if one.strip()] for name, values in query.items()}
        self.query = {name: list(dict.fromkeys(values)) for name, values in given.items() if values}

    def all(self, name: str) -> list[str]:
        return self.query.get(name, [])

    def one(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def choice(self, name: str, choices: Iterable[object]) -> str | None:
        known = [str(one) for one in choices]
        if (word := self.one(name)) and word not in known:
            raise refuse("", f"This design has no {name} {quoted(word)}.", suggest(word, known) if known else "")
        return word or None

    @staticmethod
    def options(values: Iterable[object], marks: Mapping[object, str] | None = None) -> list[tuple[object, str]]:
        """For tabs that are named by their values."""
        return [(value, f"{value} {(marks or {}).get(value, '')}".strip()) for value in values]

    def part(self, items: int, size: int) -> Part:
        pages, word = max(ceil_div(items, size), 1), self.one("page")[:9]
        number = min(max(int(word), 1), pages) if word.isascii() and word.isdigit() else 1
        return Part(number, pages, (number - 1) * size, size)

    def url(self, path: str, **values: object) -> str:
        fields = {name: self.all(name) for name in _KEPT} | values
        given = {name: value for name, value in fields.items() if value is not None}
        return f"{path}?{urlencode(given, doseq=True, safe=':/', quote_via=quote)}".rstrip("?")

    def changed(self, **values: object) -> str:
        return self.url(self.path, **{**self.query, "page": None, **values})

    def show(self, name: str) -> str:
        return self._shown + quote(name, safe=":/")

    @cached_property
    def _shown(self) -> str:
        return self.url("/show", id="")

    def failing(self, name: str) -> str:
        return self.url("/fail", fail=list(dict.fromkeys([*self.all("fail"), name])), colour=None)

    @property
    def imagined(self) -> bool:
        return bool(self.all("fail") or self.all("slow"))

    @cached_property
    def outage(self) -> tuple[Impact, Colouring]:
        return self.atlas.outage(tuple(self.all("fail")), tuple(self.all("slow")))

    @property
    def colours(self) -> list[str]:
        return [*["outage"] * self.imagined, *self.atlas.colourings]

    @cached_property
    def colour(self) -> str:
        usual = "outage" if self.imagined else "health" if self.atlas.health.judged else "rail"
        return self.choice("colour", self.colours) or usual

    @property
    def colouring(self) -> Colouring:
        return self.outage[1] if self.colour == "outage" else self.atlas.colourings[self.colour]

    def states(self, links: Sequence[str]) -> dict[str, Paint]:
        """In the outage, or else in the evidence, whatever colour was chosen."""
        if not (self.imagined or self.atlas.health.judged):
            return {}
        rows = self.atlas.links.select("row", "link").filter(pl.col("link").is_in(list(links)))
        return (self.outage[1] if self.imagined else self.atlas.colourings["health"]).painted_links(rows)

    def look(self, paints: Mapping[str, Paint]) -> Style:
        return Style(self.show, paints)

    def page(self, template: str, http_status: int = HTTPStatus.OK, /, **values: object) -> HTMLResponse:
        context = {"request": self, "state": self.state, "atlas": self.atlas, "design": self.atlas.design}
        return html(environment("railwright.web").get_template(template).render(**context, **values), http_status)


def html(text: str, status: int = HTTPStatus.OK) -> HTMLResponse:
    """A file's name may hold bytes that are not UTF-8, so those are replaced."""
    return HTMLResponse(text.encode(errors="replace"), status)
