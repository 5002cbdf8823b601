"""The edge of the out-of-band network: a management switch port for every BMC, switch and piece of plant."""

import polars as pl

from railwright.core.text import count
from railwright.model.catalog.model import Jack
from railwright.model.design.model import Step
from railwright.model.design.tables import ALL_SWITCH_ROLES, look_up
from railwright.plan.context import PlanContext
from railwright.plan.parts import Block, Parts, devices, jack, links, no_devices, ordinal, switch_port
from railwright.plan.racking import NetworkRacks

FACILITY_ROLES = ("cdu", "rear-door")
JACK_GBPS = 1


def management_port(brief: PlanContext) -> pl.Expr:
    """The name of the one management jack of a switch, a console server or other equipment."""
    catalog = brief.catalog
    by_os = {os: names.management for os, names in catalog.port_names.items()}
    by_model: dict[str, str | None] = {item.model: item.jack for item in catalog.equipment.values()}
    by_model |= {model: server.uplink for model, server in catalog.console_servers.items()}
    return brief.os.replace_strict(by_os, default=pl.col("model").replace_strict(by_model, default=None))


def _jacks(brief: PlanContext, equipment: pl.DataFrame) -> pl.DataFrame:
    """Every jack of the nodes and rack parts, device by device."""
    platform, asked = brief.platform, brief.spec.oob.host_jacks
    host_jacks = brief.pairing.host_jacks if asked is None else asked
    by_role: dict[str, tuple[Jack, ...]] = {"node": platform.jacks} | {p.role: p.jacks for p in platform.rack_parts}
    kinds = pl.DataFrame(
        [
            (role, number, jack.port, host_jacks or not jack.host)
            for role, jacks in by_role.items()
            for number, jack in enumerate(jacks)
        ],
        ["role", "number", "port", "cabled"],
        orient="row",
    )
    return equipment.join(kinds, on="role", maintain_order="left_right")


def _management_links(rows: pl.DataFrame) -> pl.DataFrame:
    kind = pl.when(pl.col("role").is_in(FACILITY_ROLES)).then(pl.lit("facility")).otherwise(pl.lit("management"))
    a, b = jack(pl.col("device"), pl.col("port")), switch_port(pl.col("switch"), Block.DOWN, pl.col("index"))
    return links(rows, a, b, fabric="oob", kind=kind, speed_gbps=JACK_GBPS)


def within_racks(brief: PlanContext, placed: pl.DataFrame) -> Parts:
    """The jacks of an NVL72 rack go to its own switches. Servers have none, and are served like the rest."""
    switches = placed.filter(pl.col("serves") == "rack").select("rack", switch="device", side=ordinal("rack"))
    if not switches.height:
        return Parts(no_devices(), _management_links(placed.clear()))
    per_rack = len(brief.platform.rack_switch_units)
    # A device's jacks alternate between the switches, so that losing one switch leaves most devices a way in.
    # Ports are counted before uncabled jacks are dropped, so that cabling them later moves nothing.
    rows = _jacks(brief, placed).with_columns(side=(pl.col("slot") + pl.col("number")) % per_rack)
    rows = look_up(rows.with_columns(index=ordinal("rack", "side")), switches, ["rack", "side"]).filter("cabled")
    working = f"{rows.height // brief.racks} jacks a rack, on the rack's own {count(per_rack, 'switch')}"
    step = Step("oob", "Switches in GPU racks", working, f"{switches.height:,}")
    return Parts(no_devices(), _management_links(rows.sort("near", maintain_order=True)), (step,))


def within_areas(brief: PlanContext, placed: pl.DataFrame, racks: NetworkRacks) -> Parts:
    """Everything else goes to switches in the network racks of its area."""
    model = brief.architecture.management_switch
    roles = (*ALL_SWITCH_ROLES, "support", *FACILITY_ROLES)
    columns = "device", "role", "port", "stage", "area", "home"
    rows = placed.filter(pl.col("role").is_in(roles)).with_columns(port=management_port(brief)).select(columns)
    if not brief.platform.rack_switch:
        rows = pl.concat([_jacks(brief, placed).filter("cabled").select(columns), rows])
    ports = brief.cages(model, JACK_GBPS, "oob").ports
    height_ru = brief.catalog.switches[model].height_ru
    rows, switches = serve_areas(
        rows, ports, racks, "mgmt", role="management", model=model, height_ru=height_ru, serves="area"
    )
    working = (
        f"{count(rows.height, 'jack')} in {count(rows['area'].n_unique(), 'area')} of the floor, {ports} to a switch"
    )
    step = Step("oob", "Switches in network racks", working, f"{switches.height:,}")
    return Parts(switches.with_columns(as_group="device"), _management_links(rows), (step,))


def serve_areas(
    rows: pl.DataFrame, ports: int, racks: NetworkRacks, word: str, **columns: object
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Opens a box of `ports` in each area as growth needs it: the rows with `switch` and `index`, and the boxes."""
    rows = rows.sort("stage", maintain_order=True).with_columns(turn=ordinal("area"))
    rows = rows.with_columns(box=pl.col("turn") // ports, index=pl.col("turn") % ports)
    firsts = rows.filter(pl.col("index") == 0)
    boxes = devices(firsts, fabric="oob", site="area", home=pl.col("home"), stage=pl.col("stage"), **columns)
    boxes = racks.place(boxes).with_columns(device=pl.format(f"{{}}-{word}{{}}", "rack", ordinal("rack") + 1))
    named = firsts.select("area", "box", switch=boxes["device"])
    return look_up(rows, named, ["area", "box"]), boxes
