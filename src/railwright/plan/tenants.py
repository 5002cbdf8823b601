"""The allocation of nodes to tenants."""

from collections.abc import Iterator

import polars as pl

from railwright.core.errors import InputError, Problem
from railwright.core.text import count, label, quoted
from railwright.core.units import ceil_div
from railwright.model.design.tables import look_up
from railwright.model.spec.model import Tenant
from railwright.plan.context import PlanContext
from railwright.plan.parts import ordinal
from railwright.plan.tenant_numbers import with_stated_numbers

_UNSOLD = "unsold"


def allocate(context: PlanContext, devices: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Build the allocations table, with a row for every node.

    Missing nodes keep their rows, so that pulling a tray changes none of its tenant's numbers.
    """
    nodes = devices.filter(role="node").with_columns(node=ordinal(), installed=pl.col("stage") <= context.nodes_today)
    nodes = nodes.select(
        "device", "node", "rack", "tray", "ru", "nvlink_domain", "installed", rack_number=pl.col("near") + 1
    )
    first_links = (
        links.select("fabric", "kind", "a_device", "b_device")
        .filter(kind="node")
        .unique(["fabric", "a_device"], keep="first")
    )
    first_links = look_up(first_links, devices.select("group", "pod", b_device="device"), "b_device").rename(
        {"a_device": "device"}
    )
    nodes = look_up(nodes, first_links.filter(fabric="compute").select("device", "pod", leaves="group"), "device")
    nodes = look_up(nodes, first_links.filter(fabric="converged").select("device", pair="group"), "device")
    entries, tenants = _assigned(context, nodes["device"]), context.spec.tenants
    rows = [(node, tenants[entry].name, turn) for turn, (node, entry) in enumerate(entries.items())]
    allocated = pl.DataFrame(rows, {"node": pl.Int64, "tenant": pl.String, "turn": pl.Int64}, orient="row")
    return with_stated_numbers(context, look_up(nodes, allocated, "node"))


def _assigned(context: PlanContext, names: pl.Series) -> dict[int, int]:
    """Map each allocated node to the first entry of `tenants` that names it, in the order written."""
    tenants, entry_of_node = context.spec.tenants, dict[int, int]()
    problems = list(_misnamed(tenants))
    for entry, tenant in enumerate(tenants):
        key = f"tenants[{entry + 1}]"
        try:
            nodes = _nodes_of(context, tenant, key)
        except InputError as error:
            problems += error.problems
            continue
        taken = [node for node in nodes if tenants[entry_of_node.setdefault(node, entry)].name != tenant.name]
        if taken:
            other = entry_of_node[taken[0]]
            more = f" and {len(taken) - 1:,} more" if len(taken) > 1 else ""
            fix = f"Give each {context.platform.node} to one tenant."
            problems += [
                Problem(
                    f"{names[taken[0]]}{more}: given to {quoted(tenants[other].name)} here.",
                    "",
                    f"tenants[{other + 1}]",
                ),
                Problem(f"{names[taken[0]]} already belongs to {quoted(tenants[other].name)}.", fix, key),
            ]
    if problems:
        raise InputError(*problems)
    return entry_of_node


def _misnamed(tenants: tuple[Tenant, ...]) -> Iterator[Problem]:
    names: dict[str, str] = {}
    for number, tenant in enumerate(tenants, 1):
        key, folder = f"tenants[{number}].name", label(tenant.name)
        if folder in ("", _UNSOLD):
            yield Problem(
                f"{quoted(tenant.name)} cannot name a tenant's folder.",
                "Choose a name with a Latin letter or digit, other than unsold.",
                key,
            )
        elif names.setdefault(folder, tenant.name) != tenant.name:
            message = f"{quoted(tenant.name)} and {quoted(names[folder])} would share the folder {folder}."
            yield Problem(
                message, "Use the same spelling if they are one tenant, and clearly different names if not.", key
            )


def _nodes_of(context: PlanContext, tenant: Tenant, key: str) -> list[int]:
    per_rack, node_noun = context.platform.nodes_per_rack, context.platform.node
    racks = ceil_div(context.nodes_today, per_rack)
    if (last := max(span[-1] for span in tenant.racks)) > racks:
        raise InputError(
            Problem(
                f"There is no rack {last}: the cluster has {count(racks, 'rack')}.",
                "Name a rack that exists.",
                f"{key}.racks",
            )
        )
    if tenant.trays and (last := max(span[-1] for span in tenant.trays)) > per_rack:
        raise InputError(
            Problem(f"There is no {node_noun} {last}: a rack has {per_rack}.", f"Name 1 to {per_rack}.", f"{key}.trays")
        )
    trays = dict.fromkeys(tray for span in dict.fromkeys(tenant.trays or [range(1, per_rack + 1)]) for tray in span)
    slots = [per_rack - tray if context.spec.floor.trays_from == "top" else tray - 1 for tray in trays]
    numbers = dict.fromkeys(rack for span in dict.fromkeys(tenant.racks) for rack in span)
    nodes = [(rack - 1) * per_rack + slot for rack in numbers for slot in slots]
    if tenant.trays and max(nodes) >= context.nodes_today:
        raise InputError(
            Problem(
                f"Rack {racks} does not have all of these nodes yet.",
                "Name only the nodes that are installed.",
                f"{key}.trays",
            )
        )
    return [node for node in nodes if node < context.nodes_today]
