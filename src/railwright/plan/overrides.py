"""Accidents of the site. Each is applied after everything else is decided, and so changes nothing else."""

from ipaddress import IPv4Address, IPv4Interface, IPv4Network

import polars as pl

from railwright.core.errors import InputError, Problem, refuse
from railwright.core.sheets import refuse_all
from railwright.core.text import nearest, quoted
from railwright.plan.context import PlanContext
from railwright.plan.parts import NEVER


def _meant(word: str, names: pl.Series) -> str:
    close = nearest(word, names.head(5000))
    return f"Did you mean {close}?" if close else "Use a name from the tables."


def without_missing(brief: PlanContext, devices: pl.DataFrame) -> pl.DataFrame:
    """`order` keeps each device's stage as it was planned."""
    missing = [name.lower() for name in brief.spec.overrides.missing]
    # Nor is a site that only has room kept for it, or the switches for such sites alone.
    linked = [bool(site.links) for site in brief.spec.interconnect.sites]
    reserved = devices.filter(role="site")["device"].filter(~pl.Series(linked, dtype=pl.Boolean)).implode()
    later = pl.col("device").is_in(reserved) | ((pl.col("role") == "interconnect") & (not any(linked)))
    devices = devices.with_columns(order="stage", stage=pl.when(later).then(NEVER).otherwise("stage"))
    if not missing:
        return devices
    nodes = devices.filter(role="node")
    known = pl.concat([nodes["rack"].unique(maintain_order=True), nodes["device"]])
    refuse_all(
        Problem(
            f"{quoted(name)} is neither a {brief.platform.node} nor a GPU rack.",
            _meant(name, known),
            "overrides.missing",
        )
        for name in sorted(set(missing) - set(known.str.to_lowercase()))
    )
    gone = pl.any_horizontal(pl.col("device", "rack").str.to_lowercase().is_in(missing))
    devices = devices.with_columns(stage=pl.when(gone).then(NEVER).otherwise("stage"))
    if devices.filter(pl.col("stage") <= brief.nodes_today, role="node").is_empty():
        raise refuse("overrides.missing", f"No {brief.platform.node} is left.", "Keep at least one.")
    return devices


def with_pinned(brief: PlanContext, addresses: pl.DataFrame, networks: pl.DataFrame) -> pl.DataFrame:
    """A host stays within its subnet. A loopback may go anywhere, and so may a /31, whose other end goes with it."""
    for place, wanted in brief.spec.overrides.addresses.items():
        key, (device, _, interface) = f"overrides.addresses.{place}", place.partition(":")
        own = addresses.filter(pl.col("device").str.to_lowercase() == device.lower(), ~pl.col("shared"))
        if not (row := own.filter(interface=interface)).height:
            fix = (
                _meant(interface, own["interface"])
                if own.height
                else _meant(device, addresses["device"].unique(maintain_order=True))
            )
            raise refuse(key, "No such `device:interface` has an address.", fix)
        now = IPv4Interface(row["address"][0])
        length = now.network.prefixlen
        moves = {now.ip: wanted}
        if length == 31:
            moves[IPv4Address(int(now.ip) ^ 1)] = IPv4Address(int(wanted) ^ 1)
        others = networks.filter(pl.col("network") != row["network"][0])
        if problem := _unfit(brief, addresses, others, now.network, moves):
            raise InputError(Problem(*problem, key))
        spelled = {f"{old}/{length}": f"{new}/{length}" for old, new in moves.items()}
        addresses = addresses.with_columns(pl.col("address").replace(spelled))
    return addresses


def _unfit(
    brief: PlanContext,
    addresses: pl.DataFrame,
    others: pl.DataFrame,
    subnet: IPv4Network,
    moves: dict[IPv4Address, IPv4Address],
) -> tuple[str, str] | None:
    blocks = others.filter(~pl.col("purpose").str.starts_with("Within")).select("network", "prefix").rows()
    for wanted in set(moves.values()) - moves.keys():
        if subnet.prefixlen < 31 and (wanted not in subnet or wanted in (subnet[0], subnet[-1])):
            return f"{wanted} could not be reached: this port is in {subnet}.", "Choose a free host address in it."
        if (held := addresses.filter(pl.col("address").str.starts_with(f"{wanted}/"))).height:
            return f"{wanted} is planned for {held['device'][0]}:{held['interface'][0]}.", "Choose a free address."
        if name := next((name for name, prefix in blocks if wanted in IPv4Network(prefix)), None):
            return f"{wanted} lies in the network {name}.", "Choose an address outside it."
        if taken := next(
            (block for ranges in brief.spec.addressing.taken.values() for block in ranges if wanted in block), None
        ):
            return f"{wanted} lies in the taken range {taken}.", "Choose another, or narrow that range."
    return None
