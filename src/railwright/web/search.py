"""Finds names from a part of them."""

import re
from dataclasses import dataclass

import polars as pl

from railwright.model.design.model import Design
from railwright.model.design.tables import natural

c = pl.col
_COLUMNS = ("name", "kind", "about", "target")
_LONGEST = 200


@dataclass(frozen=True)
class Hit:
    name: str
    kind: str
    about: str | None
    target: str
    """The identifier whose page shows it."""


def _entries(rows: pl.DataFrame, name: str, kind: pl.Expr, about: pl.Expr, target: str | None = None) -> pl.DataFrame:
    found = rows.select(name=name, kind=kind.cast(pl.String), about=about.cast(pl.String), target=target or name)
    return found.drop_nulls("name").with_columns(key=c("name").str.to_lowercase())


class Index:
    def __init__(self, design: Design, modules: pl.DataFrame) -> None:
        """`modules` has the serials that devices have reported."""
        self._design, devices, lit = design, design.devices, pl.lit
        groups = {"tenant": "tenant", "rack": "rack", "nvlink_domain": "NVLink domain"}
        place = pl.concat_str("model", "rack", pl.format("U{}", "ru"), separator=" · ", ignore_nulls=True)
        self._modules = modules
        self._macs = _entries(design.inventory, "mac", lit("MAC"), c("device")).with_columns(
            c("key").str.replace_all(":", "")
        )
        self._names = [
            *(
                _entries(devices.unique(column, keep="first", maintain_order=True), column, lit(kind), lit(None))
                for column, kind in groups.items()
            ),
            _entries(devices, "device", c("role").fill_null("device"), place),
            _entries(design.gpus, "gpu", lit("GPU"), pl.format("rail {}", "rail")),
            _entries(design.inventory.unique("serial", maintain_order=True), "serial", lit("serial"), c("device")),
            _entries(modules, "serial", lit("module"), c("link"), "link"),
            _entries(design.cables, "cable", lit("cable"), c("part")),
        ]
        self._devices = self._names[len(groups)].select("key", "name")

    def alias(self, text: str) -> str | None:
        """What a module's serial or a host's full name stands for."""
        link = self._modules.filter(c("serial").str.to_lowercase() == text.lower())["link"]
        host = self._devices.filter(key=text.lower().partition(".")[0])["name"]
        return next(iter((*link, *host)), None)

    def search(self, text: str, most: int) -> tuple[list[Hit], int]:
        """The first hits, and the number of all. Names that start with the text come before those that hold it."""
        text = text.strip().lower()[:_LONGEST]
        if not text:
            return [], 0
        found = [*self._ports(text), *self._addresses(text)]
        holding = [rows.filter(c("key").str.contains(text, literal=True)) for rows in self._names]
        if len(digits := re.sub(r"[:.\s-]", "", text)) >= 4:
            holding.append(self._macs.filter(c("key").str.contains(digits, literal=True)))
        if not any(rows.height for rows in (*found, *holding)):
            loose = _loosely(text)
            holding = [rows.filter(c("key").str.contains(loose)) for rows in self._names] if loose else []
        starts = c("key").str.starts_with(text)
        found += [rows.filter(chosen) for chosen in (starts, ~starts) for rows in holding]
        hits = [Hit(*row) for rows in found for row in rows.head(most).select(_COLUMNS).rows()]
        return hits[:most], sum(rows.height for rows in found)

    def _ports(self, text: str) -> list[pl.DataFrame]:
        host, *rest = re.split(r"[:/\s]+", text, maxsplit=1)
        if not rest or not (named := self._devices.filter(key=host)["name"]).len():
            return []
        ports = pl.concat(
            self._design.links.select(device=f"{near}_device", port=f"{near}_port", peer=f"{far}_device").filter(
                c("device") == named[0]
            )
            for near, far in ("ab", "ba")
        ).filter(c("port").str.to_lowercase().str.starts_with(rest[0]))
        ports = ports.sort(natural("port")).with_columns(name=pl.format("{}:{}", "device", "port"))
        return [_entries(ports, "name", pl.lit("port"), pl.format("to {}", "peer"))]

    def _addresses(self, text: str) -> list[pl.DataFrame]:
        if not re.fullmatch(r"[0-9]+\.[0-9./]*|[0-9a-f]*:[0-9a-f:/]*", text):
            return []
        rows = self._design.addresses.filter(c("address").str.starts_with(text))
        about = pl.format("{}:{}", "device", "interface")
        return [rows.select(name="address", kind=pl.lit("address"), about=about, target="address")]


def _loosely(text: str) -> str:
    """People leave out the zeros of r001-tray01, and put a space where they do not know what comes."""
    pattern = ""
    for word in re.findall(r"[a-z0-9]+", text)[:8]:
        gap = r"\D(?:.*\D)?" if word[0].isdigit() else r"(?:\D.*)?" if pattern[-1:].isdigit() else ".*"
        pattern += gap * bool(pattern) + re.sub(r"0*([0-9]+)", r"0*\1", word)
    return pattern + r"(?:\D|$)" * pattern[-1:].isdigit()
