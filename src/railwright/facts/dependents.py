"""What hangs on a device without a link to it: NVLink switches, power, cooling, and the servers of DHCP and DNS."""

import polars as pl

from railwright.intent.servers import DEFAULT_SERVERS
from railwright.model.design.model import Design
from railwright.model.design.tables import ON_A_JACK, look_up
from railwright.plan.layout import Layout, cdu_position_name

IS_DATA = ~pl.col("kind").is_in(ON_A_JACK).fill_null(False)
"""Of a link: it goes down with the host, unlike a management controller's."""
REASONS = {
    "nvlink-switch": "Every GPU of the rack has links to each NVLink switch. Its nodes count as out of service.",
    "cdu": "The design holds no spare CDU, so the nodes that it cools stop. A spare on the loop would save them.",
    "power-shelf": "Power shelves are taken to be N+N: a rack runs on half of them, and its nodes stop with fewer.",
    "rear-door": "A rear door's heat goes into the room. Whether the room can take it is not modelled.",
}


def halted_by(design: Design) -> pl.DataFrame:
    """Each NVLink switch and CDU as `device`, with the `place` that it serves and the `nodes` that stop without it."""
    by_rack = design.nodes.drop_nulls("rack").select("rack", node="device")
    switches = design.devices.filter(role="nvlink-switch").select("device", place=pl.coalesce("rack", "nvlink_domain"))
    served = [by_rack.select("node", place="rack"), design.nodes.select(node="device", place="nvlink_domain")]
    cdus = design.devices.filter(role="cdu").select("device", place="rack")
    if not design.imported and (most := design.platform.racks_per_cdu):
        layout = Layout(design.spec.floor.racks_per_row, 1)
        position = cdu_position_name(layout.run_of(pl.col("rack_number") - 1, most))
        nodes = design.holdings.filter("installed").select(node="device", default_name=position)
        served.append(look_up(nodes, design.racks, "default_name").select("node", place="rack"))
    places = pl.concat(served).drop_nulls().group_by("place").agg(nodes="node")
    return pl.concat([switches, cdus]).join(places, on="place", maintain_order="left")


def without_power(design: Design, dead: list[str]) -> list[str]:
    """The nodes of racks that have lost more than half of their power shelves."""
    shelves = design.devices.filter(role="power-shelf").group_by("rack").agg(gone=pl.col("device").is_in(dead).mean())
    return design.nodes.join(shelves.filter(pl.col("gone") > 0.5), on="rack", how="semi")["device"].to_list()


def services(design: Design) -> dict[str, list[str]]:
    """The devices that give each service to the nodes. Any one is enough. Servers outside the design are left out."""
    roles = {"storage": "storage", "support": "support", "border": "edge"}
    found = {name: design.devices.filter(role=role)["device"].to_list() for name, role in roles.items()}
    if not design.imported:
        asked = [_server(design, word) for word in design.spec.services.servers]
        servers = asked or found["support"][:DEFAULT_SERVERS]
        found["dhcp"] = [server for server in servers[:1] if server]
        # One that is outside the design outlasts every failure in it.
        found["dns"] = found["ntp"] = servers if all(servers) else []
    return {name: devices for name, devices in found.items() if devices}


def _server(design: Design, word: str) -> str:
    named = design.devices.filter(pl.col("device").str.to_lowercase() == word.lower())
    held = design.addresses.filter(pl.col("address").str.starts_with(f"{word}/"))
    return next(iter([*named["device"], *held["device"]]), "")
