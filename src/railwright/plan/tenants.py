"""Who holds each node."""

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


def holdings(brief: PlanContext, devices: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Missing nodes keep their rows, so that pulling a tray renumbers nothing of its tenant's."""
    nodes = devices.filter(role="node").with_columns(node=ordinal(), installed=pl.col("stage") <= brief.nodes_today)
    nodes = nodes.select(
        "device", "node", "rack", "tray", "ru", "nvlink_domain", "installed", rack_number=pl.col("near") + 1
    )
    first = (
        links.select("fabric", "kind", "a_device", "b_device")
        .filter(kind="node")
        .unique(["fabric", "a_device"], keep="first")
    )
    first = look_up(first, devices.select("group", "pod", b_device="device"), "b_device").rename({"a_device": "device"})
    nodes = look_up(nodes, first.filter(fabric="compute").select("device", "pod", leaves="group"), "device")
    nodes = look_up(nodes, first.filter(fabric="converged").select("device", pair="group"), "device")
    entries, tenants = _assigned(brief, nodes["device"]), brief.spec.tenants
    rows = [(node, tenants[entry].name, turn) for turn, (node, entry) in enumerate(entries.items())]
    sold = pl.DataFrame(rows, {"node": pl.Int64, "tenant": pl.String, "turn": pl.Int64}, orient="row")
    return with_stated_numbers(brief, look_up(nodes, sold, "node"))


def _assigned(brief: PlanContext, names: pl.Series) -> dict[int, int]:
    """The entry of `tenants` that names each node first, in the order written."""
    tenants, found = brief.spec.tenants, dict[int, int]()
    problems = list(_misnamed(tenants))
    for entry, tenant in enumerate(tenants):
        key = f"tenants[{entry + 1}]"
        try:
            nodes = _nodes_of(brief, tenant, key)
        except InputError as error:
            problems += error.problems
            continue
        taken = [node for node in nodes if tenants[found.setdefault(node, entry)].name != tenant.name]
        if taken:
            other, more = found[taken[0]], f" and {len(taken) - 1:,} more" * (len(taken) > 1)
            fix = f"Give each {brief.platform.node} to one tenant."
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
    return found


def _misnamed(tenants: tuple[Tenant, ...]) -> Iterator[Problem]:
    names: dict[str, str] = {}
    for number, tenant in enumerate(tenants, 1):
        key, short = f"tenants[{number}].name", label(tenant.name)
        if short in ("", _UNSOLD):
            yield Problem(
                f"{quoted(tenant.name)} cannot name a tenant's folder.",
                "Choose a name with a Latin letter or digit, other than unsold.",
                key,
            )
        elif names.setdefault(short, tenant.name) != tenant.name:
            message = f"{quoted(tenant.name)} and {quoted(names[short])} would share the folder {short}."
            yield Problem(message, "Spell them alike if they are one tenant, and otherwise apart.", key)


def _nodes_of(brief: PlanContext, tenant: Tenant, key: str) -> list[int]:
    per_rack, word = brief.platform.nodes_per_rack, brief.platform.node
    racks = ceil_div(brief.nodes_today, per_rack)
    if (last := max(span[-1] for span in tenant.racks)) > racks:
        raise InputError(
            Problem(
                f"There is no rack {last}: the cluster has {count(racks, 'rack')}.",
                "Name one of those.",
                f"{key}.racks",
            )
        )
    if tenant.trays and (last := max(span[-1] for span in tenant.trays)) > per_rack:
        raise InputError(
            Problem(f"There is no {word} {last}: a rack has {per_rack}.", f"Name 1 to {per_rack}.", f"{key}.trays")
        )
    trays = dict.fromkeys(tray for span in dict.fromkeys(tenant.trays or [range(1, per_rack + 1)]) for tray in span)
    slots = [per_rack - tray if brief.spec.floor.trays_from == "top" else tray - 1 for tray in trays]
    numbers = dict.fromkeys(rack for span in dict.fromkeys(tenant.racks) for rack in span)
    nodes = [(rack - 1) * per_rack + slot for rack in numbers for slot in slots]
    if tenant.trays and max(nodes) >= brief.nodes_today:
        raise InputError(
            Problem(f"Rack {racks} does not have all of those yet.", "Name those that are installed.", f"{key}.trays")
        )
    return [node for node in nodes if node < brief.nodes_today]
