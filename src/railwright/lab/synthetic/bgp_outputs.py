"""A switch's BGP sessions, as each system prints them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple


class Peer(NamedTuple):
    name: str
    """Its address, or the port of one that is `unnumbered`."""
    asn: int
    state: str = "Established"
    vrf: str = "default"
    unnumbered: bool = False
    evpn: bool = False


def summary(os: str, router_id: str, asn: int, peers: Sequence[Peer]) -> str:
    vrfs = defaultdict[str, list[Peer]](list)
    for peer in peers:
        vrfs[peer.vrf].append(peer)
    return json.dumps({"eos": _eos, "nxos": _nxos}.get(os, _frr)(router_id, asn, vrfs))


def _families(peers: list[Peer], ipv4: str, evpn: str) -> dict[str, list[Peer]]:
    found = {ipv4: [one for one in peers if not one.evpn], evpn: [one for one in peers if one.evpn]}
    return {name: own for name, own in found.items() if own}


def _scoped(peer: Peer) -> str:
    return "fe80::1%" * peer.unnumbered + peer.name


def _frr(router_id: str, asn: int, vrfs: dict[str, list[Peer]]) -> dict[str, Any]:
    def family(vrf: str, peers: list[Peer]) -> dict[str, Any]:
        told = {one.name: {"remoteAs": one.asn, "state": one.state, "peerState": "OK"} for one in peers}
        return {"routerId": router_id, "as": asn, "vrfName": vrf, "peers": told}

    return {
        vrf: {name: family(vrf, own) for name, own in _families(peers, "ipv4Unicast", "l2VpnEvpn").items()}
        for vrf, peers in vrfs.items()
    }


def _eos(router_id: str, asn: int, vrfs: dict[str, list[Peer]]) -> dict[str, Any]:
    def vrf(name: str, peers: list[Peer]) -> dict[str, Any]:
        told = {
            _scoped(one).replace("Ethernet", "Et"): {"peerState": one.state, "peerAsn": str(one.asn)}
            | {"l2VpnEvpn" if one.evpn else "ipv4Unicast": {"afiSafiState": "negotiated"}}
            for one in peers
        }
        return {"vrf": name, "routerId": router_id, "asn": str(asn), "peers": told}

    return {"vrfs": {name: vrf(name, peers) for name, peers in vrfs.items()}}


def nxos_table(name: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """A single row stands without its list."""
    return {f"TABLE_{name}": {f"ROW_{name}": rows[0] if len(rows) == 1 else rows}}


def _nxos(router_id: str, asn: int, vrfs: dict[str, list[Peer]]) -> dict[str, Any]:
    def family(name: str, peers: list[Peer]) -> dict[str, Any]:
        told = [{"neighborid": _scoped(one), "neighboras": str(one.asn), "state": one.state} for one in peers]
        return nxos_table("saf", [{"af-name": name} | nxos_table("neighbor", told)])

    def vrf(name: str, peers: list[Peer]) -> dict[str, Any]:
        families = [family(*one) for one in _families(peers, "IPv4 Unicast", "L2VPN EVPN").items()]
        return {"vrf-name-out": name, "vrf-router-id": router_id, "vrf-local-as": str(asn)} | nxos_table("af", families)

    return nxos_table("vrf", [vrf(*one) for one in vrfs.items()])
