"""What one Ethernet switch should do, in no vendor's words. Templates spell this, and decide nothing.

Addresses are text: `10.0.0.1`, or `10.0.0.1/31` where the field says that it has a prefix length.
"""

from dataclasses import dataclass
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network
from typing import Literal, NamedTuple

from railwright.model.catalog.software import Ecn

KEEPALIVE_S, HOLD_S = 3, 9
"""Of every BGP session."""
ANYCAST_MAC = "44:38:39:ff:ff:01"
"""Of every shared gateway address."""
EVERYWHERE = "0.0.0.0/0"


class Port(NamedTuple):
    """A tuple, since the largest designs make millions."""

    name: str
    speed_gbps: int
    """1 stands for a jack that negotiates its speed."""
    peer: str | None = None
    """None for the unused rest of a split cage, which gets its speed and is shut down."""
    peer_port: str | None = None
    mtu: int = 1500
    """Of IP packets."""
    vrf: str | None = None
    address: str | None = None
    """With its prefix length."""
    group: str | None = None
    """The peer group of its unnumbered BGP session, which carries IPv4 over IPv6 link-local addresses."""
    peer_asn: int | None = None
    vlan: int | None = None
    """Untagged."""
    bond: int | None = None
    roce: bool = False
    """It trusts DSCP, and queues and marks as the switch's `qos` says."""
    lossless: bool = False
    """It sends and obeys PFC."""
    cable_m: int | None = None
    headroom_bytes: int | None = None
    """For one lossless priority. These two say the same, for systems that take one or the other."""
    adaptive_routing: bool = False
    tracked: bool = False
    """When every tracked port is down, the switch shuts its multihomed bonds."""
    filter: str | None = None
    """On what comes in."""


class Neighbour(NamedTuple):
    """A BGP session to an address."""

    address: str
    asn: int
    peer: str
    group: str


@dataclass(frozen=True)
class Cage:
    """A cage that is split into several ports."""

    number: int
    name: str
    """Of the cage while it is whole."""
    ports: tuple[str, ...]
    port_gbps: int
    port_lanes: int
    disables: str | None = None
    """The cage that this split puts out of use."""


@dataclass(frozen=True)
class Bond:
    """An LACP bond to a host. Its members say so in their `bond`, and come up alone for a host that boots."""

    number: int
    name: str
    peer: str
    mtu: int
    vlan: int
    """Untagged."""
    tagged: tuple[int, ...] = ()
    segment_mac: str | None = None
    """With `number`, the Ethernet segment that the leaves share; also their LACP system ID."""


@dataclass(frozen=True)
class Vlan:
    number: int
    name: str
    vrf: str
    mtu: int
    address: str
    """The switch's own, with its prefix length."""
    gateway: str | None = None
    """The address that all leaves of the subnet share, with its prefix length."""
    vni: int | None = None
    """Bridges it to those leaves, with head-end replication."""
    route_target: str | None = None
    relay: tuple[str, ...] = ()
    """DHCP servers. The relay names the port or bond in option 82, where the system can."""
    relay_from: int | None = None
    """The VLAN in the servers' VRF whose own address the relay speaks from, naming this subnet by RFC 3527.

    A system that cannot speak from there uses the loopback's address, in that VRF.
    """
    hosts_server: bool = False
    """A DHCP server of another VLAN's relay is in this subnet."""
    filter: str | None = None
    """On what is routed out of the subnet."""


class Route(NamedTuple):
    """Static, and not advertised."""

    prefix: str
    vlan: int | None = None
    """A single host on this VLAN, which is in another VRF. None discards what no longer prefix takes."""


@dataclass(frozen=True)
class Vrf:
    """It advertises its connected subnets."""

    name: str
    vni: int | None = None
    """For symmetric routing. None keeps the VRF within the switch."""
    vlan: int | None = None
    """Behind that VNI. It also numbers the route distinguisher."""
    route_target: str | None = None
    aggregates: tuple[str, ...] = ()
    """Advertised in place of the routes within them, while there is one."""
    imports: tuple[str, ...] = ()
    """Other VRFs of the switch."""
    import_list: str | None = None
    """The prefix list that those routes must pass."""
    routes: tuple[Route, ...] = ()


@dataclass(frozen=True)
class PeerGroup:
    name: str
    kind: Literal["underlay", "overlay", "external"]
    """Unnumbered IPv4; EVPN between loopbacks, with next hops unchanged; or IPv4 on a numbered link."""
    vrf: str | None = None
    accept: str | None = None
    announce: str | None = None
    """These two are prefix lists. None lets all through."""
    weighted: bool = False
    """Routes go out with a link bandwidth that counts their paths, and traffic follows the ones received."""


@dataclass(frozen=True)
class PrefixRule:
    permit: bool
    prefix: str
    longest: int | None = None
    """It also matches the routes within `prefix`, up to this length."""


@dataclass(frozen=True)
class PrefixList:
    """The first match decides, and what none matches is denied."""

    name: str
    rules: tuple[PrefixRule, ...]


@dataclass(frozen=True)
class FilterRule:
    permit: bool
    source: str = EVERYWHERE
    destination: str = EVERYWHERE


@dataclass(frozen=True)
class Filter:
    """Of IPv4 packets. The first match decides, and the last rule matches all."""

    name: str
    rules: tuple[FilterRule, ...]

    def passes(self, destination: IPv4Address) -> bool:
        """From any source."""
        return next(rule.permit for rule in self.rules if destination in IPv4Network(rule.destination))


@dataclass(frozen=True)
class Pfc:
    priorities: tuple[int, ...]
    buffer_percent: int
    """Of the shared buffer, for those priorities."""
    watchdog_ms: int | None = None
    pause_factor: Fraction | None = None
    pause_threshold_bytes: int | None = None
    """Where neither is set, the switch's own threshold stands."""


@dataclass(frozen=True)
class Marking:
    """What switches and hosts must agree on. A DSCP that is not named here has the priority of its top three bits."""

    dscp: int
    priority: int
    cnp_dscp: int
    cnp_priority: int
    """It is served before all others."""

    @property
    def traffic_class(self) -> int:
        """The whole byte of RoCE's IP header: DSCP above, and in the two lowest bits that it takes ECN marks."""
        return self.dscp << 2 | 0b10

    def priority_of(self, dscp: int) -> int:
        return {self.dscp: self.priority, self.cnp_dscp: self.cnp_priority}.get(dscp, dscp // 8)


@dataclass(frozen=True)
class Qos:
    marking: Marking
    share_percent: int
    """Of a congested link, for RoCE."""
    ecn: Ecn
    pfc: Pfc | None = None


@dataclass(frozen=True)
class Management:
    """The management jack, in a VRF of its own, and what is reached through it."""

    port: str
    address: str
    """With its prefix length."""
    gateway: str
    domain: str
    dns_servers: tuple[str, ...]
    time_servers: tuple[str, ...]


@dataclass(frozen=True)
class Switch:
    name: str
    os: str
    asn: int
    loopback: str
    """Also its router ID and its tunnel endpoint. The default VRF advertises it, with its connected subnets."""
    max_paths: int
    """ECMP takes paths through different AS numbers."""
    ports: tuple[Port, ...]
    release: str | None = None
    management: Management | None = None
    ztp_url: str | None = None
    """Where its own folder of configurations is served."""
    table_profile: str | None = None
    cages: tuple[Cage, ...] = ()
    bonds: tuple[Bond, ...] = ()
    vlans: tuple[Vlan, ...] = ()
    vrfs: tuple[Vrf, ...] = ()
    aggregates: tuple[str, ...] = ()
    """Of the default VRF."""
    groups: tuple[PeerGroup, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    prefix_lists: tuple[PrefixList, ...] = ()
    filters: tuple[Filter, ...] = ()
    qos: Qos | None = None

    @property
    def speaks_evpn(self) -> bool:
        return any(group.kind == "overlay" for group in self.groups) or self.ends_tunnels

    @property
    def ends_tunnels(self) -> bool:
        return any(vrf.vni for vrf in self.vrfs)

    @property
    def routes_adaptively(self) -> bool:
        return any(port.adaptive_routing for port in self.ports)

    def bond(self, number: int) -> Bond:
        return {bond.number: bond for bond in self.bonds}[number]

    def vrf(self, name: str) -> Vrf:
        return {vrf.name: vrf for vrf in self.vrfs}[name]

    def vlan(self, number: int) -> Vlan:
        return {vlan.number: vlan for vlan in self.vlans}[number]

    def relays(self) -> dict[str, list[Vlan]]:
        """The VLANs that relay DHCP, by the VRF that their servers are in."""
        found: dict[str, list[Vlan]] = {}
        for vlan in self.vlans:
            if vlan.relay:
                found.setdefault(self.vlan(vlan.relay_from).vrf if vlan.relay_from else vlan.vrf, []).append(vlan)
        return found

    def members(self) -> dict[int, list[Port]]:
        """By bond number."""
        found: dict[int, list[Port]] = {bond.number: [] for bond in self.bonds}
        for port in self.ports:
            if port.bond:
                found.setdefault(port.bond, []).append(port)
        return found
