"""The access policy and the table of dependencies, as nftables rules and as tables."""

from collections.abc import Collection

import polars as pl

from railwright.intent.access import ANYWHERE, OUTSIDE, SAME_TENANT, Policy
from railwright.intent.dependencies import Dependency
from railwright.outputs.configs.services import TEMPLATES


def nftables(policy: Policy, zones: Collection[str] | None = None, tenant_prefixes: tuple[str, ...] = ()) -> str:
    """The rules for a host that is in `zones`. Without `zones`, the rules for a firewall."""
    flows = [flow for flow in policy.flows if zones is None or flow.destination in (*zones, ANYWHERE)]
    flows = [flow for flow in flows if tenant_prefixes or flow.source != SAME_TENANT]
    named = {zone for flow in flows for zone in (flow.source, flow.destination)}
    named |= {"cluster"} if zones is None or OUTSIDE in named else set()
    sets = {
        name: prefixes for name, prefixes in (policy.zones | {SAME_TENANT: tenant_prefixes}).items() if name in named
    }
    return TEMPLATES.render("nftables.conf", hook="forward" if zones is None else "input", zones=sets, flows=flows)


def tables(policy: Policy, dependencies: tuple[Dependency, ...]) -> dict[str, pl.DataFrame]:
    flows = [(f.source, f.destination, f.protocol, " ".join(f.ports) or None, f.reason) for f in policy.flows]
    zones = [(zone, prefix) for zone, prefixes in policy.zones.items() for prefix in prefixes]
    services = [
        {
            "service": row.name,
            "purpose": row.service.purpose or None,
            "runs_on": row.service.runs_on,
            "addresses": " ".join(row.addresses) or None,
            "owner": row.owner,
            "needs": " ".join(row.service.needs) or None,
            "needed_to_boot": row.service.boots,
            "arm": row.service.arm or None,
            "upstream_lost": row.service.upstream_lost or None,
        }
        for row in dependencies
    ]
    return {
        "access-policy.csv": pl.DataFrame(
            flows, ["source", "destination", "protocol", "ports", "reason"], orient="row", infer_schema_length=None
        ),
        "zones.csv": pl.DataFrame(zones, ["zone", "prefix"], orient="row"),
        "services.csv": pl.DataFrame(services, infer_schema_length=None),
    }
