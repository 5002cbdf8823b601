"""Devices that take no file from Railwright: what must be set on each, by hand or by whoever supplies it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from railwright.intent import roce
from railwright.intent.addressing import OUT_OF_BAND, Addressing, bare
from railwright.intent.exits import exits, foreign_asns, whose_asn
from railwright.intent.hosts import HOST_ROLES
from railwright.intent.ports import configured, ends_of
from railwright.intent.rows import grouped
from railwright.intent.servers import Servers, addresses
from railwright.intent.switch import Marking, PrefixRule
from railwright.model.design.tables import look_up


class Jack(NamedTuple):
    name: str
    peer: str
    peer_port: str
    speed_gbps: int
    mtu: int | None
    address: str | None
    gateway: str | None
    """On a link of its own, the other end."""
    peer_asn: int | None
    roce: bool


@dataclass(frozen=True)
class Peering:
    """eBGP with the cluster, as the other side sees it."""

    asn: int
    hears: tuple[PrefixRule, ...]
    may_say: tuple[PrefixRule, ...]


@dataclass(frozen=True)
class Other:
    name: str
    jacks: tuple[Jack, ...]
    servers: tuple[str, ...] = ()
    """For DNS and time."""
    gateways: tuple[str, ...] = ()
    """Addresses that it holds for a subnet of the design, and relays DHCP from."""
    routes: tuple[str, ...] = ()
    """Through the other ends of its links."""
    peering: Peering | None = None
    marking: Marking | None = None
    paused: tuple[int, ...] = ()


def each_other(plan: Addressing, servers: Servers, links: pl.DataFrame) -> Iterator[Other]:
    design, qos, ways = plan.design, plan.design.spec.qos, exits(plan, servers)
    others = design.devices.filter(~pl.col("role").is_in(HOST_ROLES))
    names = others.join(configured(design), on="device", how="anti")["device"]
    rows = pl.concat(ends_of(links.filter(pl.col(f"{side}_device").is_in(names.implode())), side) for side in "ba")
    on_ports = design.addresses.select("device", "address", name="interface")
    rows = look_up(rows, on_ports, ["device", "name"])
    rows = look_up(rows, on_ports.select(peer="device", peer_port="name", far=bare()), ["peer", "peer_port"])
    rows = look_up(rows, plan.bridged.filter("host").select("address", "gateway"), "address")
    rows = look_up(rows, design.devices.select(peer="device", peer_asn="asn"), "peer")
    outward = pl.col("kind").is_in(list(ways))
    jacks = rows.with_columns(
        mtu=pl.when(pl.col("fabric").ne("compute") | (not design.infiniband)).then("mtu"),
        gateway=pl.when(pl.col("address").is_not_null()).then(pl.coalesce("gateway", "far")),
        peer_asn=pl.when(outward).then("peer_asn"),
    )
    asn = whose_asn(pl.col("device")).replace_strict(foreign_asns(design), return_dtype=pl.Int64)
    peerings = {
        device: Peering(number, ways[kind].announce.rules, ways[kind].accept.rules)
        for device, kind, number in rows.filter(outward).select("device", "kind", asn=asn).unique().rows()
    }
    gateways = grouped(plan.bridged.filter(interface="gateway").select("device", "address"))
    managed = set(plan.bridged.filter(pl.col("vrf").is_in(OUT_OF_BAND))["device"])
    for name, own in grouped(jacks.select("device", *Jack._fields)).items():
        ports = tuple(map(Jack._make, own))
        stores = any(port.roce for port in ports)
        yield Other(
            name,
            ports,
            addresses(servers.oob) if name in managed else (),
            tuple(gateways.get(name, ())),
            plan.prefixes("storage") if stores else (),
            peerings.get(name),
            roce.marking(qos) if stores else None,
            qos.lossless_priorities if stores else (),
        )
