"""Tenants' VRFs. Each exists only on the leaves of its own nodes, so selling trays touches no other switch.

A node keeps its addresses when it is sold: its subnets are repeated, on VLANs of the tenant's own. The VRF takes the
routes to shared services from the shared VRFs, which in turn have a static route to each of the tenant's hosts.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import polars as pl

from railwright.intent.addressing import as_number, covering
from railwright.intent.rows import grouped
from railwright.intent.subnets import route_target
from railwright.intent.switch import EVERYWHERE, Filter, FilterRule, PrefixList, PrefixRule, Route, Vlan, Vrf
from railwright.intent.tenancy import PLACES_ON_A_LEAF, PLACES_ON_A_PAIR, Tenancy
from railwright.model.design.tables import look_up

# These numbers are on live switches: they may be added to, and never changed.
_FIRST_VRF_VLAN, _FIRST_VRF_VNI = 3100, 1_000_000
_FIRST_VLAN = {"inband": 3300, "storage": 3500}
_FIRST_VNI = {"inband": 2_000_000, "storage": 3_000_000}
_ASKING_DHCP = FilterRule(True, "0.0.0.0/32", "255.255.255.255/32")


def vlan_of(network: str) -> pl.Expr:
    """From the table of nodes; empty for one that is unsold."""
    return pl.col("first_on_pair") % PLACES_ON_A_PAIR + _FIRST_VLAN[network]


def _vrf(name: str, number: int, place: int) -> Vrf:
    vni = _FIRST_VRF_VNI + number
    return Vrf(name, vni, _FIRST_VRF_VLAN + place, route_target(vni))


class TenantVrfs:
    def __init__(self, tenancy: Tenancy) -> None:
        self.tenancy, self.plan, self.design = tenancy, tenancy.plan, tenancy.design

    @cached_property
    def _bonded(self) -> pl.DataFrame:
        """Each sold node, once for each of its converged leaves."""
        links = self.design.links.filter(fabric="converged", kind="node").select(device="a_device", switch="b_device")
        return links.unique(maintain_order=True).join(self.tenancy.sold, on="device", maintain_order="left")

    @cached_property
    def on_switches(self) -> pl.DataFrame:
        """`device`, `vrf`, and its nodes there as `sold`."""
        rows = self._bonded.select("switch", "vrf")
        if self.design.spec.compute.overlay:
            rows = pl.concat([rows, self.tenancy.gpu_ports.select("switch", "vrf").drop_nulls()])
        return rows.group_by("switch", "vrf").len("sold").rename({"switch": "device"})

    @cached_property
    def _by_pair(self) -> dict[str, list[tuple[str, int, int]]]:
        return grouped(
            self._bonded.select("switch", "vrf", "number", "first_on_pair").unique(maintain_order=True), "switch"
        )

    @cached_property
    def shared_list(self) -> PrefixList:
        """Support servers, the storage system and the outside."""
        services = [PrefixRule(True, prefix, 32) for prefix in self.plan.prefixes("support", "storage-links")]
        own = [PrefixRule(False, prefix, 32) for prefix in self.plan.everything]
        return PrefixList("shared", (*services, *own, PrefixRule(True, EVERYWHERE, 32)))

    def vlans(self, switch: str, shared: list[Vlan], common_filter: str | None) -> list[Vlan]:
        """A copy of the nodes' two VLANs for each tenant."""
        return [
            replace(
                vlan,
                number=_FIRST_VLAN[vlan.name] + first % PLACES_ON_A_PAIR,
                name=f"{vrf}-{vlan.name}",
                vrf=vrf,
                vni=_FIRST_VNI[vlan.name] + first + 1,
                route_target=route_target(_FIRST_VNI[vlan.name] + first + 1),
                relay_from=vlan.number if vlan.relay else None,
                filter=common_filter or f"from-{vrf}",
            )
            for vrf, _, first in self._by_pair.get(switch, ())
            for vlan in shared
            if vlan.name in _FIRST_VLAN
        ]

    @cached_property
    def _sources(self) -> dict[tuple[str, str], tuple[str, ...]]:
        hosts = self.plan.bridged.filter("host", pl.col("network").is_in(list(_FIRST_VLAN))).select("device", "ip")
        rows = self._bonded.select("device", "switch", "vrf").join(hosts, on="device")
        return covering(rows.with_columns(start=as_number(pl.col("ip")), size=pl.lit(1, pl.Int64)), "switch", "vrf")

    def filters(self, switch: str, usual: Filter) -> dict[str, Filter]:
        """The usual one, but from each tenant's own addresses alone: shared services know a tenant by them."""
        refused = [rule for rule in usual.rules if not rule.permit]
        excepted = [rule for rule in usual.rules[:-1] if rule.permit]
        found = {}
        for vrf, _, _ in self._by_pair.get(switch, ()):
            own = self._sources[switch, vrf]
            rules = (
                *(replace(rule, source=source) for rule in excepted for source in own),
                *refused,
                *(FilterRule(True, source) for source in own),
                _ASKING_DHCP,
                FilterRule(False),
            )
            found[f"from-{vrf}"] = Filter(f"from-{vrf}", rules)
        return found

    @cached_property
    def _host_routes(self) -> dict[tuple[str, str], list[Route]]:
        found = defaultdict(list)
        for network in _FIRST_VLAN:
            hosts = self.plan.bridged.filter("host", network=network).select("device", "ip")
            rows = look_up(self._bonded, hosts, "device").select("switch", "ip", vlan=vlan_of(network))
            for switch, ip, vlan in rows.rows():
                found[switch, network].append(Route(f"{ip}/32", vlan))
        return found

    @cached_property
    def _in_overlay(self) -> dict[str, list[Vrf]]:
        found = defaultdict(list)
        if self.design.spec.compute.overlay:
            keys = ("switch", "vrf", "number", "first_on_leaves")
            for (switch, vrf, number, first), own in covering(self.tenancy.gpu_ports.drop_nulls("vrf"), *keys).items():
                summaries = tuple(prefix for prefix in own if not prefix.endswith("/31"))
                found[switch].append(replace(_vrf(vrf, number, first % PLACES_ON_A_LEAF), aggregates=summaries))
        return found

    def added_to(self, switch: str, shared: tuple[Vrf, ...]) -> tuple[Vrf, ...]:
        if switch not in self._by_pair:
            return (*shared, *self._in_overlay.get(switch, ()))
        # A leaked route is not leaked again, so a leaf that is also at the border joins the two directly.
        sources = {"inband": "inband", "storage": "storage", "border": "inband"}
        imports = tuple(vrf.name for vrf in shared if vrf.name in sources)
        # Without these, the default route would take a packet for another tenant to the border, and so back in.
        discards = tuple(Route(str(self.plan.blocks[network])) for network in _FIRST_VLAN)
        own = (
            replace(
                _vrf(vrf, number, first % PLACES_ON_A_PAIR),
                imports=imports,
                import_list=self.shared_list.name,
                routes=discards,
            )
            for vrf, number, first in self._by_pair[switch]
        )
        with_routes = (
            replace(vrf, routes=tuple(self._host_routes.get((switch, sources.get(vrf.name, "")), ()))) for vrf in shared
        )
        return (*with_routes, *own)
