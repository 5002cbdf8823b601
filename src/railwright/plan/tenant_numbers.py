"""The numbers from which a tenant's VRF, VLANs, VNIs, NVLink partitions and partition key follow.

A tenant has one number in the cluster, its id, and one in each area where it holds nodes: on a converged leaf pair, on
a group of compute leaves, and in an NVLink domain. A number in an area is that of one of the area's nodes, counted
through the cluster from 1. The tenant need not hold that node.

A tenant's numbers depend on its own entries in cluster.yaml alone, so no other tenant can change them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import NamedTuple

import polars as pl

from railwright.core.errors import InputError, Problem
from railwright.core.text import quoted
from railwright.model.design.model import Basis
from railwright.model.design.tables import NUMBERED_WITHIN, tenant_number
from railwright.model.spec.model import Tenant

CLUSTER = "tenant"
_NUMBER_NAMES = {
    CLUSTER: "a VRF",
    "converged": "VLANs on a converged leaf pair",
    "compute": "a VLAN on a group of compute leaves",
    "nvlink": "an NVLink partition number",
}


class Claim(NamedTuple):
    """A tenant's need for a number in one area."""

    tenant: str
    scope: str
    """A key of NUMBERED_WITHIN."""
    area: object


Numbers = dict[Claim, int]


@dataclass(frozen=True)
class Ids:
    """The `id` and `local_ids` of one tenant."""

    id: int | None = None
    local: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    def as_yaml(self) -> str:
        lists = ", ".join(f"{scope}: {list(numbers)}" for scope, numbers in self.local.items())
        return f"id: {self.id}, local_ids: {{{lists}}}" if lists else f"id: {self.id}"


class Numbering:
    """Numbers the tenants of a holdings table."""

    def __init__(self, basis: Basis, holdings: pl.DataFrame) -> None:
        self.holdings, self.ids = holdings, _written_ids(basis.spec.tenants)
        self.first_entries: dict[str, int] = {}
        for position, entry in enumerate(basis.spec.tenants, 1):
            self.first_entries.setdefault(entry.name, position)
        self.scopes = [CLUSTER, "converged"]
        if basis.spec.compute.overlay:
            self.scopes.append("compute")
        if basis.platform.nvlink_domain == "rack":
            self.scopes.append("nvlink")

        self._area_of: dict[str, dict[int, object]] = {}
        self._nodes_in: dict[tuple[str, object], list[int]] = defaultdict(list)
        self.held: dict[Claim, list[int]] = {}
        """The numbers of the nodes that the tenant holds in the area, in the order written."""
        sold = holdings.drop_nulls("tenant").sort("turn").select("tenant", pl.col("node") + 1).rows()
        for scope in self.scopes:
            area_column = NUMBERED_WITHIN[scope] or pl.lit(0).alias("cluster")
            self._area_of[scope] = dict(holdings.select(pl.col("node") + 1, area_column).rows())
            for node, area in self._area_of[scope].items():
                self._nodes_in[scope, area].append(node)
            for tenant, node in sold:
                self.held.setdefault(self.claim_at(tenant, scope, node), []).append(node)

        self.claims: dict[str, list[Claim]] = defaultdict(list)
        """By tenant. The first of each is the one in the cluster."""
        for claim in self.held:
            self.claims[claim.tenant].append(claim)

    def claim_at(self, tenant: str, scope: str, number: int) -> Claim:
        """The claim that a number can serve. An id serves the cluster's even if there is no such node."""
        return Claim(tenant, scope, 0 if scope == CLUSTER else self._area_of[scope].get(number, "nowhere"))

    def stated(self, tenant: str, ids: Ids) -> Numbers:
        """The numbers that `ids` give outright. A local id overrides the id in the area where both lie."""
        pairs = [(scope, ids.id) for scope in self.scopes] if ids.id else []
        pairs += [(scope, number) for scope in self.scopes for number in ids.local.get(scope, ())]
        numbers = {self.claim_at(tenant, scope, number): number for scope, number in pairs}
        return {claim: number for claim, number in numbers.items() if claim in self.held}

    def _of_tenant(self, tenant: str, ids: Ids) -> Numbers:
        """Where nothing is stated, a tenant with an id takes its lowest node, and one without its first as written."""
        defaults = {claim: min(self.held[claim]) if ids.id else self.held[claim][0] for claim in self.claims[tenant]}
        return defaults | self.stated(tenant, ids)

    def as_written(self) -> Numbers:
        """What cluster.yaml says. Two tenants may have the same number in it."""
        return {
            claim: number
            for tenant in self.claims
            for claim, number in self._of_tenant(tenant, self.ids[tenant]).items()
        }

    def as_stored(self) -> Numbers:
        """What the holdings say."""
        sold = self.holdings.drop_nulls("tenant")
        return {
            self.claim_at(tenant, scope, node): number
            for scope in self.scopes
            for tenant, node, number in sold.select("tenant", pl.col("node") + 1, tenant_number(scope)).rows()
        }

    def settled(self, kept: Numbers) -> Numbers:
        """Numbers without a clash. `kept` ones come first, then stated ones, then defaults; the rest take free ones."""
        written = self.as_written()
        in_use = {*written.values(), *kept.values()}
        numbers: Numbers = {}
        taken: set[tuple[str, int]] = set()

        def take(claim: Claim, candidates: Iterable[int]) -> None:
            if claim not in numbers and (free := next((n for n in candidates if (claim.scope, n) not in taken), None)):
                numbers[claim] = free
                taken.add((claim.scope, free))

        def take_in_order(scopes: list[str], ids: Mapping[str, Ids]) -> None:
            stated = (self.stated(tenant, ids[tenant]).items() for tenant in self.claims)
            defaults = (self._of_tenant(tenant, ids[tenant]).items() for tenant in self.claims)
            for claim, number in chain(kept.items(), *stated, *defaults):
                if claim.scope in scopes:
                    take(claim, [number])

        take_in_order([CLUSTER], self.ids)
        ids = {tenant: self.ids[tenant] for tenant in self.claims}
        for tenant, (in_cluster, *_) in self.claims.items():
            nearby = chain(self.held[in_cluster], count(self.held[in_cluster][0]))
            take(in_cluster, (number for number in nearby if number not in in_use))
            if numbers[in_cluster] != written[in_cluster]:
                ids[tenant] = replace(self.ids[tenant], id=numbers[in_cluster])
        take_in_order(self.scopes, ids)
        # An area has at least as many nodes as tenants, so one of its numbers is always free.
        for claim, nodes in self.held.items():
            take(claim, chain(nodes, self._nodes_in[claim.scope, claim.area]))
        return numbers

    def ids_for(self, tenant: str, numbers: Numbers) -> Ids:
        """What cluster.yaml must say for the tenant to have `numbers`, and to keep them when it gives nodes back."""
        in_cluster, *in_areas = self.claims[tenant]
        id_alone = Ids(numbers[in_cluster])
        stated = self.stated(tenant, id_alone)
        local: dict[str, list[int]] = defaultdict(list)
        for claim in in_areas:
            if numbers[claim] != stated.get(claim):
                local[claim.scope].append(numbers[claim])
        return Ids(id_alone.id, {scope: tuple(sorted(listed)) for scope, listed in local.items()})

    def holdings_with(self, numbers: Numbers) -> pl.DataFrame:
        """A number that is the first node's as written stays empty, so that stating it does not change the revision."""
        columns = []
        for scope in self.scopes:
            by_node = {
                node: numbers[claim]
                for claim, nodes in self.held.items()
                if claim.scope == scope and numbers[claim] != nodes[0]
                for node in nodes
            }
            columns.append(pl.Series(f"{scope}_id", map(by_node.get, self.holdings["node"] + 1), pl.Int64))
        return self.holdings.with_columns(columns)


class SharedNumberError(InputError):
    """Two tenants would share a number. The remedy keeps `kept`, the numbers in use; None if those are unknown."""

    def __init__(self, numbering: Numbering, kept: Numbers | None = None) -> None:
        self.numbering = numbering
        written, settled = numbering.as_written(), numbering.settled(kept or {})
        users = defaultdict(list)
        for claim, number in written.items():
            users[claim.scope, number].append(claim.tenant)
        problems = []
        for tenant, claims in numbering.claims.items():
            if all(settled[claim] == written[claim] for claim in claims):
                continue
            message = f"The numbers of {quoted(tenant)} must be stated, so that no running tenant is renumbered."
            for claim in reversed(claims):
                if others := [other for other in users[claim.scope, written[claim]] if other != tenant]:
                    message = (
                        f"{quoted(tenant)} and {quoted(others[0])} would share the number {written[claim]}, "
                        f"and so {_NUMBER_NAMES[claim.scope]}."
                    )
            fix = f"Give {quoted(tenant)} `{numbering.ids_for(tenant, settled).as_yaml()}`"
            fix += " if it is new; if it is running, ask `diff` from the live build." if kept is None else "."
            problems.append(Problem(message, fix, f"tenants[{numbering.first_entries[tenant]}]"))
        super().__init__(*problems)


def with_stated_numbers(basis: Basis, holdings: pl.DataFrame) -> pl.DataFrame:
    """Applies `id` and `local_ids`. Raises SharedNumberError."""
    if not any(entry.id or entry.local_ids for entry in basis.spec.tenants):
        return holdings
    numbering = Numbering(basis, holdings)
    written = numbering.as_written()
    if len({(claim.scope, number) for claim, number in written.items()}) < len(written):
        raise SharedNumberError(numbering)
    return numbering.holdings_with(written)


def _written_ids(entries: tuple[Tenant, ...]) -> dict[str, Ids]:
    """By tenant. What one entry says holds for all of the tenant's."""
    ids: dict[str, int] = {}
    local: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, entry in enumerate(entries, 1):
        if entry.id and ids.setdefault(entry.name, entry.id) != entry.id:
            message = f"{quoted(entry.name)} has the id {ids[entry.name]} in an earlier entry."
            raise InputError(Problem(message, "A tenant has one id: write the same here.", f"tenants[{position}].id"))
        for scope, numbers in entry.local_ids or ():
            local[entry.name][scope] += numbers
    written: dict[str, Ids] = defaultdict(Ids)
    for name in dict.fromkeys(entry.name for entry in entries):
        written[name] = Ids(ids.get(name), {scope: tuple(numbers) for scope, numbers in local[name].items()})
    return written
