"""DNS: a name for every address that a host or a management port has, in both directions."""

from dataclasses import dataclass

import polars as pl

from railwright.intent.addressing import IN_BAND, OUT_OF_BAND, Addressing
from railwright.intent.hosts import HOST_ROLES
from railwright.intent.servers import Server, Servers
from railwright.model.design.tables import look_up


@dataclass(frozen=True)
class View:
    name: str
    clients: tuple[str, ...]
    name_servers: tuple[str, ...]
    records: pl.DataFrame
    """`name` within the domain, `ip`, and where its PTR stands: `pointer` within the reverse `zone`."""


def names(plan: Addressing) -> pl.DataFrame:
    """A device's first way in has the device's name; its other jacks have theirs in front of it."""
    rows = look_up(plan.bridged.filter("host"), plan.design.devices.select("device", "role"), "device")
    network, port = pl.col("network"), pl.col("interface")
    managing = ~network.is_in(IN_BAND)
    # A host's is its BMC, and any other's is its own operating system's.
    later = port.eq("bmc").ne(pl.col("role").is_in(HOST_ROLES))
    first = port.sort_by(~managing, later, port).first().over("device")
    label = port.str.replace_all("[^A-Za-z0-9]+", "-").str.strip_chars("-")
    name = (
        pl.when(network == "storage")
        .then(pl.format("{}.storage", "device"))
        .when(~managing)
        .then("device")
        .when(port == first)
        .then(pl.format("{}.oob", "device"))
        .otherwise(pl.format("{}.{}.oob", label, "device"))
    )
    return rows.select("device", "network", "ip", name=name.str.to_lowercase())


def views(plan: Addressing, servers: Servers, named: pl.DataFrame) -> tuple[View, View]:
    """Nodes learn nothing of the management networks. A client gets the first view that names it."""

    def view(name: str, clients: tuple[str, ...], rows: pl.DataFrame, own: tuple[Server, ...]) -> View:
        unnamed = [(_name_of(one), one.address, one.subnet and "recovery") for one in own if not one.device]
        rows = rows.select("name", "ip", "network")
        records = pl.concat([rows, pl.DataFrame(unnamed, rows.schema, orient="row")])
        return View(name, clients, tuple(map(_name_of, own)), _with_pointers(plan, records))

    operators = tuple(map(str, plan.design.spec.services.operators))
    everybody = (*plan.prefixes("support", *OUT_OF_BAND), *operators)
    for_nodes = named.filter(pl.col("network").is_in(IN_BAND))
    return (
        view("nodes", plan.prefixes("inband"), for_nodes, servers.inband),
        view("operators", everybody, named, servers.all),
    )


def _name_of(server: Server) -> str:
    return server.device.lower() if server.device else f"{server.address.replace('.', '-')}.servers"


def _with_pointers(plan: Addressing, records: pl.DataFrame) -> pl.DataFrame:
    """A zone covers a /16 where one network fills it, otherwise a /24; and a server outside the design only itself."""
    kept = {name: 2 if block.prefixlen <= 16 else 3 for name, block in plan.blocks.items()}
    octets, count = pl.col("ip").str.split("."), pl.col("network").replace_strict(kept, default=4)
    return records.select(
        "name",
        "ip",
        zone=octets.list.head(count).list.reverse().list.join(".") + ".in-addr.arpa",
        pointer=octets.list.slice(count).list.reverse().list.join(".").replace("", "@"),
    )
