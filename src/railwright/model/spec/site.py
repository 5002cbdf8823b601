"""The sections of cluster.yaml that describe the site: its floor, cabling, names and accidents."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from railwright.model.spec import values as v
from railwright.model.spec.section import Asn, Section, key
from railwright.model.spec.services import Ranges

Feed = Annotated[Literal["ac", "busbar", "both"], v.one_of("ac", "busbar", "both")]
Polarity = Annotated[Literal["A", "B"], v.one_of("A", "B")]
Polish = Annotated[Literal["APC", "UPC"], v.one_of("APC", "UPC")]
Place = Annotated[int, Field(ge=1, le=1000)]
SiteLinks = Annotated[int, Field(ge=0, le=256, multiple_of=2)]
Metres = Annotated[float, Field(ge=-100_000, le=100_000)]

_PLACE = ("cluster", "name", "hall", "row", "row_letter", "position", "su", "rack_in_su")
RACK_FIELDS = (*_PLACE, "number")
DEVICE_FIELDS = (*_PLACE, "rack", "ru", "role", "fabric", "plane", "rail", "pod", "group", "number", "index")
LABEL_FIELDS = ("cluster", "name", "fabric", "plane", "rail", "number", "rack", "ru", "device", "cage", "socket")
LABEL_FIELDS_AT_FAR_END = ("far_rack", "far_ru", "far_device", "far_cage")
ROLES = ("node", "leaf", "spine", "core", "management", "console", "nvlink-switch", "power-shelf", "cdu", "rear-door")
OTHER_ROLES = ("support", "storage", "edge", "operator", "interconnect", "site")
_NAMED = (*ROLES, *OTHER_ROLES, *(f"{f}-{tier}" for f in ("compute", "converged", "oob") for tier in ROLES[1:4]))


class Blocked(Section):
    hall: Place = key(1, "The hall.")
    row: Place = Field(description="The row, as `racks.csv` counts it.")
    positions: v.Numbers = Field(description="Such as `4` or `[4, 9-10]`. The racks beyond them move along.")


class Position(Section):
    rack: v.Name = Field(description="The rack's default name, such as `r001`.")
    name: v.Name | None = key(None, "The site's name for it.")
    hall: Place | None = key(None, "Its hall.")
    row: Place | None = key(None, "Its row.")
    position: Place | None = key(None, "Its place in the row.")
    x_m: Metres | None = key(None, "Its middle, along the rows. Default: from its hall and position.")
    y_m: Metres | None = key(None, "Its middle, across the rows. Default: from its hall and row.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.x_m is None) != (self.y_m is None):
            raise ValueError(f"{self.rack} has only one of x and y. Give both, or neither.")
        return self


class Floor(Section):
    halls: Place | None = key(None, "The halls that there are; GPU rows are spread over them. Default: as needed.")
    rows_per_hall: Place | None = key(None, "Rows of GPU racks in a hall. Default: 8, or what `halls` needs.")
    racks_per_row: Annotated[int, Field(ge=2, le=64, multiple_of=2)] = key(
        16, "GPU racks in a row, an even number. Every two have a network rack between them."
    )
    rack_pitch: Annotated[v.Amount, v.metres(0.5, 3)] = key("0.6 m", "From one rack to the next in a row.")
    rack_width: Annotated[v.Amount, v.metres(0.5, 3)] = key("0.6 m", "Of a rack's footprint, for the floor load.")
    rack_depth: Annotated[v.Amount, v.metres(0.6, 3)] = key("1.2 m", "From a rack's front to its back.")
    cold_aisle: Annotated[v.Amount, v.metres(0.3, 20)] = key("1.8 m", "Between the fronts of rows 1 and 2, 3 and 4.")
    hot_aisle: Annotated[v.Amount, v.metres(0.3, 20)] = key("1.8 m", "Between the backs of rows 2 and 3.")
    between_halls: Annotated[v.Amount, v.metres(0, 1000)] = key("6 m", "From one hall's last rack to the next's first.")
    tray_height: Annotated[v.Amount, v.metres(2.3, 10)] = key("2.6 m", "Of the cable trays above the floor.")
    slack: Annotated[v.Amount, v.metres(0, 20)] = key("0.5 m", "Added to every cable that leaves its rack.")
    cdus: Annotated[Literal["ends", "middle", "outside"], v.one_of("ends", "middle", "outside")] = key(
        "ends", "Where CDUs stand: at the `ends` of their row, in its `middle`, or `outside` it in a gallery."
    )
    mirrored: v.Numbers | None = key(None, "Halls whose rows run from the other end.")
    blocked: Annotated[tuple[Blocked, ...], v.LIST] = key([], "Positions that columns or doors take.")
    positions: Annotated[tuple[Position, ...], v.LIST, v.OR_SHEET] = key(
        [], "Where racks really stand: a list, or a CSV or XLSX file with these columns, such as an edited `racks.csv`."
    )
    trays_from: Annotated[Literal["bottom", "top"], v.one_of("bottom", "top")] = key(
        "bottom", "Where number 1 is, of a rack's trays, NVLink switches and power shelves. It moves no cable."
    )
    network_rack_power: v.Power = key("30 kW", "The most that one network rack may draw with every cage filled.")
    bay_feed: Feed = key("ac", "What the network racks of the bays offer: `ac`, `busbar` or `both`.")
    row_feed: Feed = key("ac", "The same for the racks of the network rows.")
    front_clearance: Annotated[v.Amount, v.metres(0, 5)] = key("1.2 m", "Room needed to draw a tray out.")
    rear_clearance: Annotated[v.Amount, v.metres(0, 5)] = key("0.9 m", "Room needed behind a rack.")
    load_limit: v.FloorLoad | None = key(None, "What the floor bears under a rack's footprint, such as `2500 kg/m2`.")


class Jumper(Section):
    polarity: Polarity | None = key(None, "Type `A` (straight) or `B` (flipped). Default: what the path needs.")
    pinned: bool | None = key(None, "At the panel. Default: the opposite of the trunk.")
    polish: Polish | None = key(None, "At the panel. Default: that of the trunk.")


class Trunk(Section):
    fibres: Annotated[int, Field(ge=16, le=864)] = key(144, "The most strands in one trunk.")
    polarity: Polarity = key("B", "Type `A` (straight) or `B` (flipped).")
    pinned: bool = key(True, "Its MPO connectors have pins.")
    polish: Polish | None = key(None, "Default: that of the modules.")


class Structured(Section):
    beyond: Annotated[v.Amount, v.metres(0, 2000)] = key("10 m", "Routes between racks longer than this take trunks.")
    panel_ports: Annotated[int, Field(ge=6, le=288)] = key(48, "Connectors in a 1U panel.")
    connection_loss: v.Loss = key("0.35 dB", "Of one mated pair.")
    trunk: Trunk = key({}, "The trunks.")
    a_jumper: Jumper = key({}, "Pins the jumpers at end A to what the site already has. `check` judges the path.")
    b_jumper: Jumper = key({}, "The same at end B.")


class Media(Section):
    prefer: (
        Annotated[Literal["copper", "multimode", "single-mode"], v.one_of("copper", "multimode", "single-mode")] | None
    ) = key(
        None,
        "The first medium to try: `copper`, `multimode` or `single-mode`; where it does not fit or reach, the next. "
        "Default: multimode on the compute fabric, as in NVIDIA's parts lists, and copper elsewhere.",
    )
    modules: Annotated[tuple[v.ModuleName, ...], v.LIST, v.or_one({"type": "string"})] = key(
        [], "Modules to use in every cage that they fit. `check` then judges their reach and power."
    )
    structured: Annotated[Structured | None, v.SWITCHED, v.OR_SWITCH] = key(
        False, "Trunks, panels and jumpers in place of long direct fibres: `true`, or these keys."
    )


class Naming(Section):
    racks: dict[Annotated[str, v.one_of("gpu", "network", "cdu")], Annotated[str, v.template(RACK_FIELDS)]] = key(
        {}, "A template for `gpu`, `network` or `cdu` racks."
    )
    devices: dict[Annotated[str, v.one_of(*_NAMED)], Annotated[str, v.template(DEVICE_FIELDS)]] = key(
        {}, "A template for a role, such as `node`, or for a tier of one fabric, such as `compute-leaf`."
    )
    cables: Annotated[str, v.template((*LABEL_FIELDS, *LABEL_FIELDS_AT_FAR_END))] | None = key(
        None, "A template for cable labels."
    )


class Overrides(Section):
    ports: dict[v.Identifier, v.Name] = key({}, "Each dead `switch:port` or `switch:cage`, and the spare to use.")
    addresses: dict[v.Identifier, v.Address] = key({}, "Each `device:interface`, and the address that it must have.")
    missing: Annotated[tuple[v.Name, ...], v.LIST, v.or_one({"type": "string"})] = key(
        [], "Nodes and GPU racks that are not there. Their ports and addresses are kept for them."
    )


class RemoteSite(Section):
    name: v.Name = Field(description="The other site, as a host name.")
    distance: Annotated[v.Amount, v.metres(1, 10_000_000)] = Field(description="Along the fibre, such as `80 km`.")
    links: SiteLinks = key(2, "Links of 400G today, an even number. `0` only keeps room for the site.")
    grow_to: SiteLinks = key(0, "Links to keep ports and addresses for, so that adding them moves nothing.")
    over: Annotated[Literal["dark-fibre", "dwdm"], v.one_of("dark-fibre", "dwdm")] = key(
        "dark-fibre", "`dark-fibre`, or an amplified `dwdm` line system."
    )
    module: v.ModuleName | None = key(None, "Default: the first coherent module in the catalog that reaches.")
    asn: Asn | None = key(None, "The AS number of its routers. Default: a free private one.")
    prefixes: Ranges = key([], "Its addresses, whose routes are taken from it. Default: any that are not ours.")


class Interconnect(Section):
    switch: v.SwitchName | None = key(None, "The pair that holds the coherent modules. Default: the architecture's.")
    sites: Annotated[tuple[RemoteSite, ...], v.LIST] = key([], "The other sites.")
