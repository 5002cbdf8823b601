"""The part of a design that one exporter answers for, and the labels that say where each thing is."""

from collections.abc import Iterable

import polars as pl

from railwright.checks.results import Fault, Result
from railwright.evidence.design_index import DesignIndex
from railwright.model.design.batches import devices_in_racks
from railwright.model.design.tables import look_up, natural
from railwright.operate.monitor.metrics import PORT

c = pl.col


class Shard:
    """Exporters whose `racks` make up the design share out its devices and links, with none left over or twice."""

    def __init__(self, site: DesignIndex, racks: str | None = None) -> None:
        self.site, design = site, site.design
        unit = pl.format("U{}", "ru")
        self.devices = design.devices.select(
            "device", "rack", "tray", "tenant", "fabric", "plane", place=_words(c("rack"), unit)
        )
        self.gpus = look_up(design.gpus.select("gpu", "device", "rail"), self.devices, "device")
        # Both ends carry the rack, tray and tenant of end A, so that a filter shows whole links.
        near = self.devices.select("rack", "tray", "tenant", a_device="device")
        self.links = look_up(design.links, near, "a_device").select(
            "link", "fabric", "plane", "rail", "rack", "tray", "tenant", device="a_device"
        )
        place = _words(c("rack"), unit, pl.format("cage {}", "hole"))
        ends = site.ends.select("link", "device", "port", cable="label", place=place)
        self.ports = look_up(ends, self.links.drop("device"), "link").select(PORT)
        self._own: set[str] | None = None
        if racks is not None:
            own = _devices_of(site, racks)
            self._known = {*self.devices["device"], *self.links["link"]}
            self.links, self.gpus = (rows.filter(c("device").is_in(own.implode())) for rows in (self.links, self.gpus))
            self.ports = self.ports.join(self.links, "link", "semi", maintain_order="left")
            self._own, self._read = {*own, *self.links["link"]}, {*own, *self.ports["device"]}

    def reads(self, folder: str) -> bool:
        """Its own devices, the far ends of its links, and strangers, which are a finding."""
        return self._own is None or (device := self.site.device_named(folder)) is None or device in self._read

    def of_own_devices(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows if self._own is None else rows.filter(c("device").is_in(list(self._own)))

    def narrowed(self, judged: Result) -> Result:
        """What concerns no device, such as a file that cannot be read, concerns every shard."""
        if self._own is None:
            return judged
        ours = c("device").is_in(list(self._own)) | c("device").is_null()
        return Result(self._faults(judged.faults, self._own), [v.filter(ours) for v in judged.verdicts], judged.tables)

    def _faults(self, faults: Iterable[Fault], own: set[str]) -> list[Fault]:
        def about(fault: Fault) -> Iterable[str]:
            return fault.links or self._known.intersection((*fault.nodes, *fault.subjects, *(d for d, _ in fault.at)))

        return [fault for fault in faults if not (names := about(fault)) or not own.isdisjoint(names)]


def _words(*parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(*parts, separator=" ", ignore_nulls=True)


def _devices_of(site: DesignIndex, racks: str) -> pl.Series:
    """A device outside the GPU racks goes with the first rack among those that are fewest links away."""
    design, chosen = site.design, devices_in_racks(site.design, racks)
    order = design.nodes.select("rack").drop_nulls().unique().with_columns(home=natural("rack").rank("dense"))
    homes = design.devices.join(order, "rack").select("device", "home")
    asked = homes.filter(c("device").is_in(chosen.implode()))["home"].implode()
    reached = homes
    while reached.height:
        further = site.ends.join(reached, "device").select("home", device="peer").join(homes, "device", "anti")
        reached = further.group_by("device").agg(c("home").min())
        homes = pl.concat([homes, reached])
    return look_up(design.devices, homes, "device").filter(c("home").fill_null(1).is_in(asked))["device"]
