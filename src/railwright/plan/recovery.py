"""Recovery access, for when the out-of-band network itself is down.

Every switch has a console cable. The console servers, and the management ports of the out-of-band switches in network
racks, connect directly to an operator's switch in each hall, so they do not depend on what they recover.
"""

import polars as pl

from railwright.core.text import count
from railwright.model.design.model import Step
from railwright.model.design.tables import ALL_SWITCH_ROLES, look_up
from railwright.plan.context import PlanContext
from railwright.plan.management import RJ45_GBPS, management_port, serve_areas
from railwright.plan.parts import Parts, devices, links, numbered, ordinal, pick, rj45_port
from railwright.plan.racking import NetworkRacks

HANDOVER_M = 5.0
"""The cable run from the middle of a hall to the operator's switch."""


def console_servers(context: PlanContext, placed: pl.DataFrame, racks: NetworkRacks) -> Parts:
    """Plan the console servers. Console cables are links of kind `console` until cabling is done."""
    model = context.architecture.console_server
    server = context.catalog.console_servers[model]
    switches = placed.filter(pl.col("role").is_in(ALL_SWITCH_ROLES))
    rows, servers = serve_areas(
        switches, server.ports, racks, "con", role="console", model=model, height_ru=server.height_ru
    )
    port = pick((server.port_name.format(port=port + 1) for port in range(server.ports)), pl.col("index"))
    a, b = rj45_port(pl.col("device"), "console", "console"), rj45_port(pl.col("switch"), port, "console")
    working = f"{count(rows.height, 'switch')} in {count(rows['area'].n_unique(), 'area')}, {server.ports} to a server"
    step = Step("oob", "Console servers", working, f"{servers.height:,}")
    return Parts(servers, links(rows, a, b, fabric="oob", kind="console", speed_gbps=0), (step,))


def operator_access(context: PlanContext, placed: pl.DataFrame, floor: pl.DataFrame) -> Parts:
    middle_y = (pl.col("y_m").min() + pl.col("y_m").max()).over("hall") / 2
    far_m = (pl.col("x_m") - pl.col("tray_x_m")).abs() + (pl.col("y_m") - middle_y).abs() + HANDOVER_M
    oob_devices = placed.filter(
        pl.col("fabric") == "oob", pl.col("rack").is_not_null(), pl.col("serves").ne_missing("rack")
    )
    rows = look_up(oob_devices, floor.select("rack", "hall", far_m=far_m), "rack").sort("stage", maintain_order=True)
    rows = rows.with_columns(operator=pl.format("operator-hall{}", numbered(pl.col("hall") - 1, 2)))
    first_in_hall = rows.unique("hall", keep="first").sort("hall")
    a = rj45_port(pl.col("device"), management_port(context))
    b = rj45_port(pl.col("operator"), pl.format("port{}", ordinal("hall") + 1))
    working = f"Console servers and the out-of-band switches in network racks, in {count(first_in_hall.height, 'hall')}"
    return Parts(
        devices(first_in_hall, device=pl.col("operator"), role="operator", fabric="oob", stage=pl.col("stage")),
        links(rows, a, b, fabric="oob", kind="recovery", speed_gbps=RJ45_GBPS, far_m=pl.col("far_m")),
        (Step("oob", "1G ports that the operator provides", working, f"{rows.height:,}"),),
    )
