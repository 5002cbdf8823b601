"""The ways out of the cluster: eBGP to somebody else's routers, and the routes that cross between VRFs there."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import count

import polars as pl

from railwright.core.errors import refuse
from railwright.intent.addressing import Addressing
from railwright.intent.servers import Servers
from railwright.intent.switch import EVERYWHERE, PeerGroup, PrefixList, PrefixRule
from railwright.model.design.model import Design
from railwright.model.spec.section import RESERVED_ASNS

_LONGEST_SUBNET = 30
"""Routes to single hosts stay inside."""
_FIRST_GUESS_ASN = 65_000
_NETWORKS = {"inband": ("inband", "support"), "oob": ("oob",), "facility": ("facility",)}


@dataclass(frozen=True)
class Exit:
    group: PeerGroup
    inner: tuple[str, ...]
    """The VRFs that take their way out from the group's."""
    accept: PrefixList
    announce: PrefixList


def exits(plan: Addressing, servers: Servers) -> dict[str, Exit]:
    """By kind of link. Subnets go out one by one: a summary would draw traffic to a leaf that has lost its spines."""
    spec = plan.design.spec
    own = [PrefixRule(False, prefix, 32) for prefix in plan.everything]
    default = PrefixRule(True, EVERYWHERE)
    further = _any_within(spec.border.accept)
    sites = [site for site in spec.interconnect.sites if site.links]
    theirs = _any_within(prefix for site in sites for prefix in site.prefixes)
    if not all(site.prefixes for site in sites):
        theirs = [PrefixRule(True, EVERYWHERE, _LONGEST_SUBNET)]

    def way_out(name: str, vrf: str, carried: tuple[str, ...], accept: list[PrefixRule]) -> Exit:
        present = tuple(inner for inner in carried if inner in plan.blocks)
        ours = plan.prefixes(*(network for inner in present for network in _NETWORKS[inner]))
        announce = [PrefixRule(True, prefix, _LONGEST_SUBNET) for prefix in ours]
        if "inband" in present and not servers.inband[0].device:
            # Some systems relay DHCP from their loopback, which a server outside must be able to answer.
            announce += [PrefixRule(True, prefix, 32) for prefix in plan.prefixes("converged-loopbacks")]
        return Exit(
            PeerGroup(name, "external", vrf, f"from-{name}", f"to-{name}"),
            tuple(inner for inner in present if inner != vrf),
            PrefixList(f"from-{name}", tuple(accept)),
            PrefixList(f"to-{name}", tuple(announce)),
        )

    at_border = ("inband", "oob", "facility") if spec.oob.uplinks == "converged" else ("inband",)
    return {
        "border": way_out("edge", "border", at_border, [default, *own, *further] if further else [default]),
        "site": way_out("sites", "border", ("inband",), [PrefixRule(False, EVERYWHERE), *own, *theirs]),
        "operator": way_out("operator", "oob", ("oob", "facility"), [default]),
    }


def _any_within(blocks: Iterable[IPv4Network]) -> list[PrefixRule]:
    return [PrefixRule(True, str(block), 32 if block.prefixlen < 32 else None) for block in dict.fromkeys(blocks)]


def whose_asn(device: pl.Expr) -> pl.Expr:
    """The key among `foreign_asns`, from a link's `kind`."""
    return pl.when(kind="site").then(pl.format("site {}", device)).otherwise("kind")


def foreign_asns(design: Design) -> dict[str, int]:
    """By kind of link, or for a site by its name. One that cluster.yaml does not give is a guess."""
    spec, ours = design.spec, set(design.devices["asn"].drop_nulls())
    asked = {"border": ("border.asn", spec.border.asn), "operator": ("oob.gateway_asn", spec.oob.gateway_asn)}
    sites = design.spec.interconnect.sites
    asked |= {f"site {site.name}": (f"interconnect.sites[{n}].asn", site.asn) for n, site in enumerate(sites, 1)}
    for key, asn in asked.values():
        if asn in RESERVED_ASNS:
            raise refuse(key, f"AS {asn} is reserved.", "Give the routers' own number.")
        if asn in ours:
            raise refuse(key, f"AS {asn} is also one of the cluster's switches.", "Set `addressing.asns` apart.")
    free = (asn for asn in count(_FIRST_GUESS_ASN) if asn not in spec.addressing.asns)
    if _FIRST_GUESS_ASN in spec.addressing.asns:
        free = (asn for asn in count(spec.addressing.asns[-1], -1) if asn not in ours)
    return {name: asn or guess for (name, (_, asn)), guess in zip(asked.items(), free, strict=False)}
