"""Synthetic output of FRR, which Cumulus Linux and SONiC also run."""

from collections.abc import Sequence

from railwright.nos.samples import BgpPeer, by_family, by_vrf


def bgp(router_id: str, asn: int, peers: Sequence[BgpPeer]) -> object:
    def summary(vrf: str, members: list[BgpPeer]) -> object:
        sessions = {peer.name: {"remoteAs": peer.asn, "state": peer.state, "peerState": "OK"} for peer in members}
        return {"routerId": router_id, "as": asn, "vrfName": vrf, "peers": sessions}

    return {
        vrf: {
            family: summary(vrf, members) for family, members in by_family(in_vrf, "ipv4Unicast", "l2VpnEvpn").items()
        }
        for vrf, in_vrf in by_vrf(peers).items()
    }
