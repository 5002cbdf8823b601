"""What a catalog entry says. The entries themselves are the YAML files in `data/`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from railwright.model.catalog.entry import Amount, Data, Few, Gbps, LinuxName, Part, PortName, Sourced, Unit, template
from railwright.model.catalog.software import Buffer, Service, System, TableSizes

Protocol = Literal["ethernet", "infiniband"]
Medium = Literal["dac", "acc", "aec", "aoc", "mmf", "smf", "cat"]
GENERIC = "generic"
"""The vendor of a part that many makers sell, and that is coded to suit the device that it goes into."""

_MOST_GPUS = 16

Feed = Literal["ac", "busbar"]
GbpsOrSerial = Annotated[int, Field(ge=0, le=12_800)]
"""A console has 0."""
Reach = Annotated[int, Field(ge=1, le=10_000_000)]
Many = Annotated[int, Field(ge=1, le=100_000)]
Positive = Annotated[float, Field(ge=1, le=1e7)]


@cache
def _whole_metres(most: int) -> tuple[float, ...]:
    return tuple(map(float, range(1, most + 1)))


class Mode(Data):
    ports: Annotated[int, Field(ge=1, le=8)] = 1
    stride: Annotated[int, Field(ge=1, le=2)] = 1
    """2 where the mode works on odd cages only and disables the next even one."""


class Cage(Data):
    """A kind of socket: a transceiver cage or an RJ45 jack."""

    accepts: tuple[str, ...]
    lane_gbps: tuple[GbpsOrSerial, ...]
    lanes: Annotated[int, Field(ge=1, le=16)] = 8
    modes: dict[GbpsOrSerial, Mode]
    """By link speed in Gb/s."""
    limit_w: Amount | None = None
    strong_every: Few = 1
    strong_limit_w: Amount | None = None
    """The higher limit of cage 1 and every `strong_every` after it."""


class CageRun(Data):
    kind: str
    count: Few


class PortNames(Data):
    """Templates over `cage`; `port0`, `port1` and `lane1`, which place a port in its cage; and `switch_lane0`."""

    whole: Annotated[PortName, template("cage", "switch_lane0")]
    split: Annotated[PortName, template("cage", "port0", "port1", "lane1", "switch_lane0")]
    management: PortName


class Switch(Part):
    protocol: Protocol
    os: str
    also_runs: tuple[str, ...] = ()
    cages: Annotated[tuple[CageRun, ...], Field(min_length=1)]
    height_ru: Annotated[int, Field(ge=1, le=44)]
    typical_w: Amount
    """With passive cables: optics add to this, never to `max_w`."""
    max_w: Amount | None = None
    weight_kg: Amount | None = None
    feed: Feed = "ac"
    adaptive_routing_gbps: tuple[Gbps, ...] = ()
    """The port speeds at which it routes by load."""
    buffer: Buffer | None = None
    tables: dict[str, tuple[TableSizes, ...]] = {}
    """By operating system, in order of preference."""

    @property
    def cage_count(self) -> int:
        return sum(run.count for run in self.cages)


class ConsoleServer(Part):
    ports: Few
    port_name: Annotated[str, template("port")]
    uplink: PortName
    height_ru: Annotated[int, Field(ge=1, le=4)]
    typical_w: Amount
    max_w: Amount
    weight_kg: Amount | None = None


class Module(Part):
    form: str
    protocols: tuple[Protocol, ...] = ("ethernet", "infiniband")
    lane_gbps: Gbps
    """Toward the cage."""
    sockets: Annotated[int, Field(ge=1, le=4)] = 1
    socket_gbps: Gbps
    optics: str
    """Two modules see each other only if this is the same."""
    splits_to_gbps: Gbps | None = None
    """The slowest link that has fibres of its own; none where wavelengths share a fibre."""
    medium: Literal["mmf", "smf"]
    connector: str
    fibres: Few
    """Lit at one socket when it runs at full speed."""
    reach_m: Reach
    amplified_reach_m: Reach | None = None
    """Of a coherent module, over a DWDM line system."""
    loss_budget_db: Amount | None = None
    max_w: Amount | None = None
    on_request: bool = False
    """Used only when cluster.yaml names it."""


class Cable(Part):
    """A family of assemblies that differ in length alone."""

    medium: Medium
    head: str
    tail: str
    """A module form for cables with built-in ends, a connector for fibre."""
    heads: Few = 1
    tails: Few = 1
    protocols: tuple[Protocol, ...] = ("ethernet", "infiniband")
    gbps: GbpsOrSerial | None = None
    lane_gbps: GbpsOrSerial | None = None
    head_w: Amount = 0
    tail_w: Amount = 0
    lengths_m: tuple[Annotated[float, Field(gt=0, le=100_000)], ...] = ()
    made_to_m: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Made to any whole number of metres up to this, in place of stock lengths."""
    polarity: Literal["A", "B"] = "B"
    """Of fibre. Type B, like a duplex cord, joins each transmitter to a receiver."""
    part: Annotated[str, template("m", "code")]
    """A template over `m` (7, 1.5) and `code` (007, 01A)."""

    @property
    def lengths(self) -> tuple[float, ...]:
        return tuple(sorted(self.lengths_m)) or _whole_metres(self.made_to_m or 0)

    def part_at(self, length_m: float) -> str:
        code = f"{int(length_m):02}A" if length_m % 1 == 0.5 else f"{length_m:03g}"
        return self.part.format(m=f"{length_m:g}", code=code)


class Adapter(Data):
    """A scale-out NIC. Each of its cages is on a rail of its own."""

    name: str
    gpus: Few = 1
    """The GPUs that share one card."""
    cages: Few = 1
    cage: str
    gbps: Gbps
    """Of one cage."""
    limit_gbps: Gbps | None = None
    """What the card passes over all its cages together, if that is less."""
    splits: dict[Protocol, dict[Gbps, Annotated[int, Field(ge=1, le=8)]]]
    """The most ports that a cage offers at each link speed."""
    infiniband_ports: tuple[LinuxName, ...] = ()
    """By rail."""


class Dpu(Data):
    name: str
    cage: str
    ports: tuple[LinuxName, LinuxName]
    port_gbps: Gbps
    limit_gbps: Annotated[Gbps, Field(ge=2)]
    """What the card passes over both ports together."""


class Jack(Data):
    port: LinuxName
    host: bool = False
    """The host's own LAN port; every other jack leads to a management controller."""


class RackPart(Data):
    """Equipment that comes in an NVL72 rack, other than compute trays."""

    role: str
    name: str
    model: str
    units: tuple[Unit, ...]
    jacks: tuple[Jack, ...] = ()


class Platform(Sourced):
    title: str
    sold_by: Literal["racks", "nodes"]
    node: str
    """What the installer calls a node."""
    model: str
    gpus_per_node: Annotated[int, Field(ge=1, le=_MOST_GPUS)]
    cpus_per_node: Annotated[int, Field(ge=0, le=1024)]
    node_units: Annotated[tuple[Unit, ...], Field(min_length=1)]
    node_height_ru: Unit
    nvlink_domain: Literal["rack", "node"]
    nvlink_two_way_gbytes_per_s: Many
    gpu_memory_gb: Many
    usable_gpu_memory_gb: Positive | None = None
    gpu_memory_gbytes_per_s: Positive | None = None
    gpu_dense_tflops: dict[Literal["bf16", "fp8", "fp4"], Positive] = {}
    """One GPU's peak, without sparsity."""
    adapter: Adapter
    gpu_order: tuple[Annotated[int, Field(ge=0, le=_MOST_GPUS - 1)], ...] = ()
    """The GPUs, as nvidia-smi numbers them, in the order of their rails. Default: 0, 1, 2 and so on."""
    data_direct: bool = False
    """Jobs reach a GPU's memory through its adapter's Data Direct function, and not through the CPU."""
    dpus: Annotated[tuple[Dpu, ...], Field(min_length=1)]
    jacks: Annotated[tuple[Jack, ...], Field(min_length=1)]
    rack_parts: tuple[RackPart, ...] = ()
    rack_switch: str | None = None
    rack_switch_units: tuple[Unit, ...] = ()
    feed: Feed = "ac"
    """What its rack offers."""
    nominal_w: Amount
    peak_w: Amount | None = None
    weight_kg: Amount | None = None
    """These three are for one of what it is sold by."""
    liquid_share: Annotated[float, Field(ge=0, le=1)] = 0
    coolant_l_per_min: dict[Annotated[int, Field(ge=0, le=100)], Amount] = {}
    """For one rack, by supply temperature in °C."""
    racks_per_cdu: Few | None = None

    @model_validator(mode="before")
    @classmethod
    def _straight_by_default(cls, entry: object) -> object:
        """Fills in `gpu_order`, so that every stored catalog states it."""
        if isinstance(entry, dict) and entry.get("gpu_order") in (None, [], ()):
            with suppress(TypeError, ValueError, OverflowError):  # The field itself reports a bad count.
                return entry | {"gpu_order": tuple(range(min(int(entry.get("gpus_per_node", 0)), _MOST_GPUS)))}
        return entry

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        adapter = self.adapter
        if self.gpus_per_node % adapter.gpus or adapter.gpus % adapter.cages:
            raise ValueError(
                f"{self.gpus_per_node} GPUs do not go {adapter.gpus} to a card of {adapter.cages} cages. "
                "Each must divide the one before."
            )
        if sorted(self.gpu_order) != list(range(self.gpus_per_node)):
            raise ValueError(
                f"`gpu_order` must name each of the GPUs 0 to {self.gpus_per_node - 1} once, in the order of the rails."
            )
        # A test of one rail gives nccl-tests a first GPU and a count.
        per_rail = self.gpus_per_node // self.rails
        for rail in range(self.rails):
            sharing = self.gpu_order[rail * per_rail : (rail + 1) * per_rail]
            if max(sharing) - min(sharing) >= per_rail:
                raise ValueError(
                    f"`gpu_order` puts GPUs {min(sharing)} and {max(sharing)} on rail {rail + 1}. "
                    "GPUs that share a rail must have consecutive numbers."
                )
        if "infiniband" in adapter.splits and len(adapter.infiniband_ports) < self.rails:
            raise ValueError(
                f"The adapter has fewer `infiniband_ports` than the {self.rails} rails. Name one for each."
            )
        if self.rack_switch and not self.rack_switch_units:
            raise ValueError("The `rack_switch` has no units. Give `rack_switch_units`.")
        neighbours = pairwise(sorted(self.node_units))
        if crowded := [upper for lower, upper in neighbours if upper - lower < self.node_height_ru]:
            raise ValueError(
                f"Nodes are {self.node_height_ru}U high, so the one at unit {crowded[0]} overlaps the one below. "
                "Space the `node_units` further apart."
            )
        return self

    @property
    def rails(self) -> int:
        return self.gpus_per_node // self.adapter.gpus * self.adapter.cages

    @property
    def host_lan_ports(self) -> list[str]:
        return [jack.port for jack in self.jacks if jack.host]

    @property
    def nodes_per_rack(self) -> int:
        return len(self.node_units)

    @property
    def nodes_per_unit(self) -> int:
        """Nodes in one of what cluster.yaml counts."""
        return self.nodes_per_rack if self.sold_by == "racks" else 1


class Pairing(Data):
    """How an architecture builds the fabrics of one platform."""

    switch: str
    planes: Annotated[int, Field(ge=1, le=8)]
    downlinks: Few
    link_gbps: Gbps
    rails_per_leaf: Few = 1
    host_jacks: bool = True
    """The hosts' own 1G LAN ports are cabled."""
    pod_nodes: Many | None = None
    unit_nodes: Few
    """NVIDIA's scalable unit."""
    support_servers: Annotated[int, Field(ge=0, le=4096)]
    support_links: Annotated[Few, Field(multiple_of=2)]
    source: str | None = None
    """None where NVIDIA has not published the pairing."""


class Architecture(Data):
    title: str
    even_spines: bool = False
    converged_switch: str
    management_switch: str
    aggregation_switch: str
    interconnect_switch: str
    console_server: str
    platforms: dict[str, Pairing]


class Equipment(Sourced):
    """Something that needs room and a management port, and that the network order does not buy."""

    model: str
    height_ru: Unit | None = None
    nominal_w: Amount = 0
    weight_kg: Amount | None = None
    jack: LinuxName | None = None


class Catalog(Data):
    cages: dict[str, Cage]
    port_names: dict[str, PortNames]
    systems: dict[str, System]
    services: dict[str, Service]
    switches: dict[str, Switch]
    console_servers: dict[str, ConsoleServer]
    modules: dict[str, Module]
    cables: dict[str, Cable]
    """In order of preference within a medium."""
    structured: dict[str, Part]
    platforms: dict[str, Platform]
    architectures: dict[str, Architecture]
    equipment: dict[str, Equipment]

    def cage_runs(self, switch: str) -> Iterator[tuple[int, CageRun, Cage]]:
        """Each run of like cages, with the number of its first."""
        first = 1
        for run in self.switches[switch].cages:
            yield first, run, self.cages[run.kind]
            first += run.count

    def cage_at(self, switch: str, number: int) -> Cage:
        return [cage for first, _, cage in self.cage_runs(switch) if first <= number][-1]

    def run_for(self, switch: str, gbps: int) -> tuple[int, CageRun, Cage] | None:
        return next((found for found in self.cage_runs(switch) if gbps in found[2].modes), None)

    def port_name(self, switch: str, os: str, cage: int, slot: int = 0, slots: int = 1) -> str:
        """`slot` counts the ports of a cage from 0."""
        before = sum(kind.lanes * min(max(cage - first, 0), run.count) for first, run, kind in self.cage_runs(switch))
        names, lane = self.port_names[os], slot * self.cage_at(switch, cage).lanes // slots
        places = {"cage": cage, "port0": slot, "port1": slot + 1, "lane1": lane + 1, "switch_lane0": before + lane}
        return (names.split if slots > 1 else names.whole).format(**places)

    def speeds(self, switch: str) -> list[int]:
        return sorted({gbps for _, _, cage in self.cage_runs(switch) for gbps in cage.modes})

    def part(self, name: str) -> Part | None:
        """A switch, console server, module, cable family or part of structured cabling."""
        groups = (self.switches, self.console_servers, self.modules, self.cables, self.structured)
        return next((group[name] for group in groups if name in group), None)
