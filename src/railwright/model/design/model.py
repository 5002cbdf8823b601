"""One resolved cluster."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from railwright.core.findings import Finding
from railwright.model.catalog.model import Architecture, Catalog, Pairing, Platform, Protocol
from railwright.model.design.revision import revision_of
from railwright.model.design.tables import ALL_SWITCH_ROLES, FABRICS, SCHEMAS, conform, known_sum, look_up
from railwright.model.spec.model import Spec


@dataclass(frozen=True)
class Step:
    """One line of the arithmetic behind a count."""

    fabric: str
    subject: str
    working: str
    result: str


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    """A spec, and the catalog that its names refer to."""

    spec: Spec
    catalog: Catalog

    @property
    def platform(self) -> Platform:
        """A design from a wire map may have none."""
        return self.catalog.platforms[self.spec.platform or ""]

    @property
    def architecture(self) -> Architecture:
        return self.catalog.architectures[self.spec.architecture]

    @property
    def pairing(self) -> Pairing:
        return self.architecture.platforms[self.spec.platform or ""]

    @property
    def protocol(self) -> Protocol:
        """Of the compute fabric; the others are always Ethernet."""
        return self.catalog.switches[self.pairing.switch].protocol

    @property
    def infiniband(self) -> bool:
        return self.protocol == "infiniband"

    @property
    def gpu_memory_gb(self) -> float:
        """Of one GPU: what is usable, by the user or else the catalog; failing both, the nominal size."""
        return float(self.spec.oem.gpu_memory or self.platform.usable_gpu_memory_gb or self.platform.gpu_memory_gb)

    def os_of(self, fabric: str, model: str) -> str:
        switch, asked = self.catalog.switches[model], getattr(self.spec, fabric).os
        return str(asked) if asked in switch.also_runs else switch.os

    @property
    def os(self) -> pl.Expr:
        """From a device's `fabric` and `model`; empty for what is no switch."""
        known = {
            f"{fabric} {model}": self.os_of(fabric, model) for fabric in FABRICS for model in self.catalog.switches
        }
        return pl.concat_str("fabric", "model", separator=" ").replace_strict(known, default=None)


@dataclass(frozen=True, eq=False, repr=False)
class Design(Basis):
    """What is installed today. `name`, `revision` and the tables of the contract are public; the rest is not."""

    revision: str
    steps: tuple[Step, ...]
    remarks: tuple[Finding, ...]
    """What planning or importing noticed that the tables cannot show."""

    racks: pl.DataFrame
    devices: pl.DataFrame
    gpus: pl.DataFrame
    links: pl.DataFrame
    cables: pl.DataFrame
    paths: pl.DataFrame
    cages: pl.DataFrame
    modules: pl.DataFrame
    consoles: pl.DataFrame
    addresses: pl.DataFrame
    networks: pl.DataFrame
    aggregates: pl.DataFrame
    holdings: pl.DataFrame
    """Every node of the final size: its compute `leaves`, its converged `pair`, and its `turn` in `tenants`.

    The columns that end in `_id` hold those of its tenant's numbers that do not follow from `turn`.
    """
    ports: pl.DataFrame
    inventory: pl.DataFrame

    def __repr__(self) -> str:
        return f"<Design {self.name!r}: {self.gpus.height:,} GPUs>"

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def imported(self) -> bool:
        return self.spec.wiremap is not None

    @property
    def nodes(self) -> pl.DataFrame:
        return self.devices.filter(role="node")

    @property
    def switches(self) -> pl.DataFrame:
        """Ethernet and InfiniBand switches. NVLink switches are parts of their rack."""
        return self.devices.filter(pl.col("role").is_in(ALL_SWITCH_ROLES))

    @property
    def has_infiniband_switches(self) -> bool:
        """In the compute fabric. Unlike `infiniband` it holds for a wire map too, which has no architecture."""
        models = self.switches.filter(fabric="compute")["model"].unique()
        return any(one and one.protocol == "infiniband" for one in map(self.catalog.switches.get, models))

    @property
    def link_lengths(self) -> pl.DataFrame:
        """Each `link`'s `length_m`, through all of its cables. It is unknown if one of theirs is."""
        crossed = look_up(self.paths.select("link", "cable"), self.cables.select("cable", "length_m"), "cable")
        return crossed.group_by("link").agg(known_sum("length_m"))

    def rows_of(self, table: str, chosen: pl.Expr) -> pl.DataFrame:
        """For a few rows of a large table, which a design that is read on demand then never unpacks whole."""
        whole: pl.DataFrame = getattr(self, table)
        return whole.filter(chosen)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in SCHEMAS}


def assembled(
    spec: Spec,
    catalog: Catalog,
    given: Mapping[str, pl.DataFrame],
    steps: tuple[Step, ...],
    remarks: tuple[Finding, ...],
) -> Design:
    """Tables and columns that are not given are empty."""
    tables = {name: conform(name, given.get(name, pl.DataFrame())) for name in SCHEMAS}
    return Design(spec, catalog, revision_of(spec, catalog, tables), steps, remarks, **tables)
