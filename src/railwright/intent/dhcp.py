"""DHCP: a scope for each subnet that hosts boot on, one owner a scope, and a reservation for each port."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from railwright.intent.addressing import Addressing
from railwright.intent.rows import streamed
from railwright.intent.servers import Server, Servers, addresses, ztp_url
from railwright.intent.subnets import BOOTING
from railwright.intent.switch import Vlan
from railwright.intent.tenant_vrfs import vlan_of
from railwright.model.catalog.software import System
from railwright.model.design.model import Design
from railwright.model.design.tables import look_up


class Reservation(NamedTuple):
    device: str
    address: str
    macs: tuple[str, ...]
    circuits: tuple[str, ...]
    """What relays call its switch port, while a MAC is unknown."""
    ztp: tuple[int, str] | None
    """A DHCP option and its URL."""


@dataclass(frozen=True)
class Scope:
    number: int
    """Follows from the subnet, so that leases outlast growth."""
    subnet: str
    network: str
    owner: Server
    gateway: str
    domain: str
    servers: tuple[str, ...]
    """For DNS and time."""
    mtu: int | None
    reservations: tuple[Reservation, ...]

    @property
    def boots_hosts(self) -> bool:
        return self.network in ("inband", "support")


def clients(plan: Addressing, servers: Servers, vlans: dict[str, list[Vlan]], sold: pl.DataFrame) -> pl.DataFrame:
    """A row for each link that a request may come by, with its client's address.

    `reached` says that the owner is on its subnet or a relay leads there, and `by_port` that the relay names the port.
    """
    design = plan.design
    links = design.links.filter(pl.col("bond").is_not_null() | pl.col("speed_gbps").eq(1))
    links = links.select("bond", device="a_device", port="a_port", switch="b_device", switch_port="b_port")
    links = look_up(links, plan.macs, ["device", "port"])
    links = links.with_columns(interface=pl.when(pl.col("bond").is_null()).then("port").otherwise(pl.lit("bond0")))
    hosts = plan.bridged.filter("host", pl.col("network").is_in(BOOTING))
    rows = hosts.select("device", "interface", "ip", "subnet", "start", "gateway", "network")
    rows = rows.join(links, on=["device", "interface"], maintain_order="left_right")
    relaying = [(switch, vlan.name, vlan.number) for switch, own in vlans.items() for vlan in own if vlan.relay]
    relays = pl.DataFrame(relaying, {"switch": pl.String, "network": pl.String, "vlan": pl.Int64}, orient="row")
    relays = look_up(relays, design.devices.select(switch="device", switch_os="os"), "switch")
    naming = [os for os, system in design.catalog.systems.items() if system.circuit_id]
    owners = pl.col("network").replace_strict({name: servers.of(name)[0].subnet or "" for name in BOOTING})
    rows = look_up(
        rows, sold.select("device", own_vlan=vlan_of("inband"), network=pl.lit("inband")), ["device", "network"]
    )
    return look_up(rows, relays, ["switch", "network"]).with_columns(
        vlan=pl.coalesce("own_vlan", "vlan"),
        # The recovery network's relays are the operator's.
        reached=pl.col("vlan").is_not_null() | pl.col("subnet").eq(owners) | pl.col("network").eq("recovery"),
        by_port=pl.col("switch_os").is_in(naming).fill_null(False),
    )


def scopes(design: Design, servers: Servers, rows: pl.DataFrame) -> tuple[Scope, ...]:
    """`rows` are the clients."""
    systems, by_subnet = design.catalog.systems, defaultdict(list)
    rows = look_up(rows, design.devices.select("device", "os"), "device")
    columns = ("subnet", "device", "ip", "os", "mac", "by_port", "switch_os", "switch", "switch_port", "bond", "vlan")
    for (subnet, device, ip, os), cords in groupby(streamed(rows.select(columns)), lambda row: row[:4]):
        macs, circuits = [], []
        for *_, mac, by_port, switch_os, switch, port, bond, vlan in cords:
            if mac:
                macs.append(mac)
            elif by_port:
                circuits += _circuits(systems[switch_os], switch, port, bond, vlan)
        ztp = systems[os].ztp if os in systems else None
        url = (ztp.option, f"{ztp_url(servers, device)}/{ztp.file}") if ztp else None
        by_subnet[subnet].append(Reservation(device, ip, tuple(macs), tuple(dict.fromkeys(circuits)), url))
    found = []
    heads = rows.unique("subnet", keep="first", maintain_order=True).select("start", "subnet", "network", "gateway")
    for start, subnet, network, gateway in heads.rows():
        group, inband = servers.of(network), network in ("inband", "support")
        domain, mtu = (servers.domain, design.spec.qos.mtu) if inband else (servers.oob_domain, None)
        reserved = tuple(by_subnet[subnet])
        found.append(Scope(start, subnet, network, group[0], gateway, domain, addresses(group), mtu, reserved))
    return tuple(found)


def _circuits(system: System, switch: str, port: str, bond: int | None, vlan: int) -> list[str]:
    """A host that boots speaks no LACP, and some relays then name the bond's member."""
    names = (port, system.bond.format(number=bond)) if bond else (port,)
    return [str(system.circuit_id).format(switch=switch, port=name, vlan=vlan) for name in names]
