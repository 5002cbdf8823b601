"""The planner: from a Spec to a Design.

It sizes, places, wires, names, cables and addresses the cluster at its final size, then keeps what is installed today.
"""

from dataclasses import replace

import polars as pl

from railwright.core.progress import Progress, silent
from railwright.model.catalog.model import Catalog
from railwright.model.design.model import Design, assembled
from railwright.model.design.tables import conform, gpus_of, look_up
from railwright.model.spec.model import Spec
from railwright.plan import gpu_racks
from railwright.plan.addresses import address, bond_numbers
from railwright.plan.aggregation import aggregate
from railwright.plan.cabling import Cabled, cable
from railwright.plan.compute import compute_fabric
from railwright.plan.context import PlanContext
from railwright.plan.converged import converged_fabric
from railwright.plan.floor import lay_out
from railwright.plan.interconnect import interconnect
from railwright.plan.management import within_areas, within_racks
from railwright.plan.naming import with_site_names
from railwright.plan.overrides import with_pinned, without_missing
from railwright.plan.parts import Parts, combine, no_links
from railwright.plan.pools import with_asns
from railwright.plan.port_budget import port_budget
from railwright.plan.ports import assign_ports
from railwright.plan.racking import NetworkRacks
from railwright.plan.recovery import console_servers, operator_access
from railwright.plan.tenants import allocate

_ROLES = {"compute": "scale-out", "converged": "storage in-band external", "oob": "out-of-band"}
_ROLES_OF_KIND = {"storage": "storage", "support": "in-band"} | dict.fromkeys(
    ("border", "interconnect", "site"), "external"
)


def plan(spec: Spec, catalog: Catalog, progress: Progress = silent) -> Design:
    """Plan the cluster that `spec` describes. Raises InputError if it cannot be built."""
    context = PlanContext(spec, catalog)

    progress("Sizing and wiring the fabrics")
    nodes = gpu_racks.nodes(context)
    in_gpu_racks = Parts(pl.concat([nodes, gpu_racks.rack_equipment(context)]), no_links())
    parts = combine([in_gpu_racks, compute_fabric(context, nodes), converged_fabric(context, nodes)])
    parts = combine([parts, interconnect(context, parts.devices)])

    progress("Placing the switches and their management")
    racks = NetworkRacks(context)
    parts = _placed(parts, racks)
    parts = combine([parts, within_racks(context, parts.devices), within_areas(context, parts.devices, racks)])
    parts = combine([parts, _placed(aggregate(context, parts), racks)])
    parts = combine([parts, console_servers(context, parts.devices, racks)])
    floor = lay_out(context, racks.rows)
    parts = combine([parts, operator_access(context, parts.devices, floor)])
    parts, floor = with_site_names(context, parts, floor)

    progress("Choosing cables and transceivers")
    cabled = cable(context, without_missing(context, parts.devices), assign_ports(context, parts), floor)

    progress("Assigning addresses")
    addressed = address(context, cabled.devices, cabled.links)
    addressed["addresses"] = with_pinned(context, addressed["addresses"], addressed["networks"])
    return assembled(spec, catalog, _installed_tables(context, cabled, floor, addressed), parts.steps, parts.remarks)


def _placed(parts: Parts, racks: NetworkRacks) -> Parts:
    return replace(parts, devices=racks.place(parts.devices))


def _installed_tables(
    context: PlanContext, cabled: Cabled, floor: pl.DataFrame, addressed: dict[str, pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    """Build the design's tables from the final-size plan, keeping only what is installed today."""
    today, is_console = pl.col("stage") <= context.nodes_today, pl.col("kind") == "console"
    devices, cages = with_asns(context.spec.addressing, cabled.devices).filter(today), cabled.cages.filter(today)
    allocations = allocate(context, cabled.devices, cabled.links)
    devices = look_up(devices.drop("tenant"), allocations.select("device", "tenant"), "device")
    link_ids = cabled.links.select(
        pl.when(today, ~is_console).then(pl.concat_str("a_device", "a_port", separator=":"))
    ).to_series()
    roles = pl.col("kind").replace_strict(_ROLES_OF_KIND, default=pl.col("fabric").replace_strict(_ROLES))
    bonds, installed = bond_numbers(cabled.devices, cabled.links), pl.col("device").is_in(devices["device"].implode())
    links = conform("links", cabled.links.with_columns(link=link_ids, roles=roles, bond=bonds))
    return {
        "racks": floor.filter(pl.col("rack").is_in(devices["rack"].drop_nulls().implode())),
        "devices": devices.with_columns(os=context.os),
        "gpus": gpus_of(context.platform, devices.filter(role="node")),
        "links": links.drop_nulls("link"),
        "cables": cabled.cables.filter(today),
        "paths": cabled.paths.with_columns(link=link_ids.gather(cabled.paths["link"])).drop_nulls("link"),
        "cages": cages,
        "modules": cages.filter("ours", pl.col("module").is_not_null()).with_columns(part="module"),
        "consoles": cabled.links.filter(today, is_console).with_columns(
            device="a_device", server="b_device", port="b_port"
        ),
        "addresses": addressed["addresses"].filter(today, installed),
        "holdings": allocations,
        "networks": addressed["networks"],
        "aggregates": addressed["aggregates"].filter(installed),
        "ports": port_budget(context, devices, cabled.links, cabled.dead_ports),
    }
