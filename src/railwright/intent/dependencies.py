"""The services that the cluster depends on, and whether they can all start from cold."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from railwright.core.errors import InputError, Problem
from railwright.core.text import quoted, suggest
from railwright.intent.addressing import Addressing
from railwright.intent.servers import Servers, addresses
from railwright.model.catalog.software import Place, Service

_ON_THE_SERVERS = {"inband": ("dhcp", "dns", "time", "boot"), "oob": ("oob-dhcp", "oob-dns", "oob-time")}
_ON_THE_FIRST = ("dhcp", "boot", "oob-dhcp")
_ROLES = {"support": "support", "nvlink-switches": "nvlink-switch"}
_SWITCHES = "the switches"
PLACES: dict[Place, str] = {
    "outside": "the customer's systems",
    "operator": "the operator's servers",
    "support": "the support servers",
    "nodes": "the GPU nodes",
    "nvlink-switches": "the NVLink switches",
}


@dataclass(frozen=True)
class Dependency:
    name: str
    service: Service
    owner: str | None
    addresses: tuple[str, ...] = ()
    """As far as the design knows them."""


def dependencies(plan: Addressing, servers: Servers) -> tuple[Dependency, ...]:
    design, asked = plan.design, plan.design.spec.services
    roles = set(design.devices["role"].unique())
    known = dict(design.catalog.services)
    if not design.infiniband:
        del known["subnet-manager"]
    if "nvlink-switch" not in roles:
        absent = {name for name, one in known.items() if one.runs_on == "nvlink-switches"}
        known = {name: one for name, one in known.items() if absent.isdisjoint((name, *one.needs))}
    if "support" not in roles:
        known |= {
            name: one.model_copy(update={"runs_on": "outside"})
            for name, one in known.items()
            if one.runs_on == "support"
        }
    where: dict[str, tuple[str, ...]] = {}
    for kind, names in _ON_THE_SERVERS.items():
        for name in names:
            hosts = servers.of(kind)[: 1 if name in _ON_THE_FIRST else None]
            # It is there as soon as the earliest of them is.
            place = min((host.place for host in hosts), key=list(PLACES).index)
            known[name], where[name] = known[name].model_copy(update={"runs_on": place}), addresses(hosts)
    problems = []
    for name, changes in asked.dependencies.items():
        key, given = f"services.dependencies.{name}", changes.model_dump(exclude_none=True, exclude={"owner"})
        if name in where and changes.runs_on:
            problems.append(Problem("Where this runs follows from its servers.", "Set those.", f"{key}.runs_on"))
        elif name not in known and name.lower() in known:
            problems.append(
                Problem(f"{quoted(name)} differs from a service only by case.", f"Write it as {name.lower()}.", key)
            )
        elif (role := _ROLES.get(changes.runs_on or "")) and role not in roles:
            message = f"This cannot run on {PLACES[changes.runs_on or 'outside']}: the design has none."
            problems.append(Problem(message, "Choose another place.", f"{key}.runs_on"))
        elif name not in known and not changes.runs_on:
            fix = f"For one of your own, give `runs_on`. {suggest(name, list(known))}"
            problems.append(Problem(f"{quoted(name)} is not a service of this design.", fix, key))
        else:
            start = (
                known[name].model_dump() if name in known else dict.fromkeys(("purpose", "arm", "upstream_lost"), "")
            )
            known[name] = Service.model_validate(start | given)
    problems += [
        Problem(
            f"{quoted(needed)} is not a service of this design.",
            suggest(needed, list(known)),
            f"services.dependencies.{name}.needs",
        )
        for name, service in known.items()
        for needed in service.needs
        if needed not in known and needed not in asked.dependencies
    ]
    if problems:
        raise InputError(*problems)
    owners = {name: changes.owner for name, changes in asked.dependencies.items()}
    return tuple(
        Dependency(name, one, owners.get(name) or asked.owner, where.get(name, ())) for name, one in known.items()
    )


def boot_cycles(rows: tuple[Dependency, ...]) -> list[tuple[str, ...]]:
    """Rings in which each waits for the next. They share no service, so that each is a fault of its own."""
    waits: dict[str, list[str]] = {row.name: [*row.service.needs, PLACES[row.service.runs_on]] for row in rows}
    waits |= {
        _SWITCHES: ["oob-dhcp"],
        PLACES["support"]: [_SWITCHES],
        PLACES["nvlink-switches"]: [_SWITCHES],
        PLACES["nodes"]: [_SWITCHES, *(row.name for row in rows if row.service.boots)],
    }
    rings, services = [], {row.name for row in rows}
    while True:
        try:
            TopologicalSorter(waits).prepare()
        except CycleError as error:
            ring = error.args[1][:0:-1]
            start = min(range(len(ring)), key=lambda place: (ring[place] not in services, ring[place]))
            rings.append((*ring[start:], *ring[:start]))
            waits |= {name: [] for name in ring if name in services}
        else:
            return rings
