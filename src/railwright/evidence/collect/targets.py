"""Which devices are read, where they are reached, and what each is asked."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from railwright.evidence.collect.hosts import Address, address_in, fingerprint_in, read_hosts
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.folders import CLUSTER, folder_name
from railwright.intent.addressing import bare
from railwright.intent.hosts import HOST_ROLES
from railwright.model.catalog import nos_folders
from railwright.model.design.model import Design
from railwright.model.design.tables import ALL_SWITCH_ROLES, natural
from railwright.model.observations.command import Command

REDFISH = "redfish"
UNKNOWN_OS = Command("", "its commands", "")
"""Stands for all that a switch would be asked, if its system were known."""

Ports = tuple[tuple[str | None, str], ...]
"""The fabric and name of each that is cabled. A wire map may not tell the fabric, and the port is then of any."""


class Want(NamedTuple):
    """One file."""

    ask: Command
    port: str | None = None

    def path(self, device: str) -> str:
        if self.ask.once:
            return f"{CLUSTER}/{folder_name(self.ask.file.partition('.')[0])}/{self.ask.file}"
        return "/".join([*map(folder_name, (device, self.port) if self.port else (device,)), self.ask.file])


@dataclass(frozen=True, slots=True)
class Target:
    device: str
    asks: tuple[Command, ...]
    ports: Ports
    ssh: Address | None
    bmc: Address | None
    fingerprint: str | None

    def wants(self, ask: Command) -> list[Want]:
        return (
            [Want(ask, port) for fabric, port in self.ports if fabric in (*ask.ports, None)]
            if ask.ports
            else [Want(ask)]
        )


def targets_of(
    design: Design,
    devices: pl.DataFrame,
    asks: Iterable[Command],
    hosts: Path | None = None,
    by_name: bool = False,
    user: str | None = None,
) -> list[Target]:
    protocol = "infiniband" if DesignIndex(design).infiniband else "ethernet"
    systems = {None, *design.switches["os"].unique()}
    fitting = list(_distinct(ask for ask in asks if ask.protocol in (None, protocol) and ask.about in systems))
    given = read_hosts(hosts, design.devices["device"].to_list()) if hosts else {}
    (shells, bmcs), ports = _addresses(design), _ports(design, {name for ask in fitting for name in ask.ports})

    @cache
    def asks_of(role: str, os: str | None) -> tuple[Command, ...]:
        switch = role in ALL_SWITCH_ROLES
        if switch and os not in nos_folders() and any(ask.on in nos_folders() for ask in fitting):
            return (UNKNOWN_OS,)
        return tuple(a for a in fitting if (role in a.roles if a.on == REDFISH else a.on == (os if switch else role)))

    def reached(device: str, text: str | None, user: str | None = None) -> Address | None:
        return address_in(text.replace("{device}", device), user) if text else None

    found = []
    for device, role, os in devices.select("device", "role", "os").iter_rows():
        own = given.get(device, {})
        if wanted := asks_of(role, own.get("os", "").lower() or os):
            # A shelf or a CDU has one address, and that is its controller's.
            alone = role not in (*HOST_ROLES, *ALL_SWITCH_ROLES, "nvlink-switch")
            shell = own.get("address") or ("{device}" if by_name else shells.get(device))
            bmc = own.get("bmc") or (shell if alone else bmcs.get(device))
            pin = fingerprint_in(own.get("fingerprint", "")) or None
            ssh = reached(device, shell, own.get("user", user))
            found.append(Target(device, wanted, ports.get(device, ()), ssh, reached(device, bmc), pin))
    return found


def _distinct(asks: Iterable[Command]) -> Iterator[Command]:
    """Two subjects may want the same output, or give different ones the same name."""
    named: dict[tuple[str, str], list[Command]] = {}
    for ask in asks:
        for one in [replace(ask, roles=(role,)) for role in ask.roles] or [ask]:
            alike = named.setdefault((one.roles[0] if one.roles else one.on, one.file), [])
            if one not in alike:
                clash = any(not (one.ports or other.ports) or {*one.ports} & {*other.ports} for other in alike)
                alike.append(one)
                yield replace(one, file=f"{len(alike)}-{one.file}") if clash else one


def _addresses(design: Design) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """For SSH, and of BMCs. A host is reached in-band, and anything else by its first management port."""
    network, is_bmc = pl.col("network"), pl.col("interface") == "bmc"
    rows = design.addresses.filter(network.is_in(["inband", "support", "oob", "facility", "recovery"]))
    rows = rows.join(design.devices.select("device", "role"), on="device").with_columns(bare())
    inband = network.is_in(["inband", "support"])
    shells = rows.filter(pl.col("role").is_in(HOST_ROLES) == inband, ~pl.col("interface").str.ends_with("bmc"))
    shells = shells.filter(~pl.col("interface").str.contains("^(?i:vlan|lo|gateway)")).sort(
        "interface", descending=True
    )
    return dict(shells.select("device", "address").rows()), dict(rows.filter(is_bmc).select("device", "address").rows())


def _ports(design: Design, fabrics: set[str]) -> dict[str, Ports]:
    links = design.links.filter(pl.col("fabric").is_in(fabrics).fill_null(True))
    ends = pl.concat(links.select("fabric", device=f"{side}_device", port=f"{side}_port") for side in "ab")
    order = ends.select("port").unique().drop_nulls().sort(natural("port"), "port").with_row_index("order")
    lists = ends.unique().join(order, on="port").sort("order").group_by("device").agg("fabric", "port")
    shared: dict[Ports, Ports] = {}  # Most devices are cabled like many others.
    each = ((device, tuple(zip(*columns, strict=True))) for device, *columns in lists.iter_rows())
    return {device: shared.setdefault(own, own) for device, own in each}


def is_plain(port: str) -> bool:
    """It is text wherever it stands in a command: in any shell, within any quotes, and on a switch's command line."""
    return bool(re.fullmatch(r"[A-Za-z0-9][\w./:-]{0,99}", port, re.ASCII)) and ".." not in port
