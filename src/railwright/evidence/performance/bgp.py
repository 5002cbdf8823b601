"""BGP summaries as JSON, from FRR, EOS and NX-OS: of one address family, of all, or of all in every VRF."""

from collections.abc import Iterator
from typing import Any

from railwright.evidence.performance.values import scaled, text, whole
from railwright.model.observations.documents import inside, members, nxos_rows, section
from railwright.model.observations.format import Row, Rows, Source, Table
from railwright.model.observations.performance import BGP_PEERS

_FAMILIES = ("ipv4", "ipv6", "l2vpn")
NO_POLICY, NOT_NEGOTIATED = "Policy", "not negotiated"
"""As a `reason`: the session carries no routes of that family, even if it is established."""


def _summaries(node: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    found = section(node)
    # EOS has `peers` under `routerId` too, but calls the AS `asn`.
    if isinstance(found.get("peers"), dict) and "routerId" in found and "as" in found:
        yield keys, found
    elif len(keys) < 2:
        for key, child in found.items():
            yield from _summaries(child, (*keys, key))


def fits(source: Source) -> bool:
    return any(True for one in source.documents for _ in _summaries(one))


def parse(source: Source) -> Iterator[tuple[Table, Row]]:
    for keys, summary in (found for one in source.documents for found in _summaries(one)):
        family = keys[-1] if keys and keys[-1].lower().startswith(_FAMILIES) else None
        about = {"vrf": text(summary.get("vrfName")), "family": text(family), "router_id": text(summary["routerId"])}
        for name in summary["peers"]:
            peer = section(summary, "peers", name)
            # `peerState` is OK on a peer that never came up: it only tells of a shutdown or a missing policy.
            state, reason = text(peer.get("state")), text(peer.get("peerState"))
            up = state == "Established"
            row = {
                "peer": text(name),
                "hostname": text(peer.get("hostname")),
                "state": state,
                "reason": None if reason == "OK" else reason,
                "established": up if state else None,
                "uptime_s": scaled(peer.get("peerUptimeMsec"), 1e-3) if up else None,
                "local_asn": _asn(peer.get("localAs", summary["as"])),
                "remote_asn": _asn(peer.get("remoteAs")),
                "prefixes_received": whole(peer.get("pfxRcd", peer.get("prefixReceivedCount"))),
                "prefixes_sent": whole(peer.get("pfxSnt")),
                "drops": whole(peer.get("connectionsDropped")),
            }
            yield BGP_PEERS, about | row


def parse_eos(source: Source) -> Rows:
    """A peer on an interface is named like `fe80::1%Et1/1`."""
    for document in source.documents:
        for vrf, summary in members(inside(document, "vrfs")):
            about = {
                "vrf": text(vrf),
                "router_id": text(summary.get("routerId")),
                "local_asn": _asn(summary.get("asn")),
            }
            for name, peer in members(summary.get("peers")):
                # The summary of one address family calls the peer's AS `asn`.
                session = _session(name, peer.get("peerState"), peer.get("peerAsn", peer.get("asn")))
                families = [(family, said) for family, said in members(peer) if family.lower().startswith(_FAMILIES)]
                for family, said in families:
                    agreed = text(said.get("afiSafiState")) in (None, "negotiated")
                    more = {"family": text(family), "prefixes_received": whole(said.get("nlrisReceived"))}
                    yield BGP_PEERS, about | session | more | {"reason": None if agreed else NOT_NEGOTIATED}
                if not families:
                    yield BGP_PEERS, about | session


def parse_nxos(source: Source) -> Rows:
    """A peer on an interface is named like `fe80::1%Ethernet1/1`."""
    for vrf in nxos_rows(source.documents, "vrf"):
        about = {
            "vrf": text(vrf.get("vrf-name-out")),
            "router_id": text(vrf.get("vrf-router-id")),
            "local_asn": _asn(vrf.get("vrf-local-as")),
        }
        for family in nxos_rows(vrf, "af", "saf"):
            for peer in nxos_rows(family, "neighbor"):
                session = _session(peer.get("neighborid"), peer.get("state"), peer.get("neighboras"))
                more = {"family": text(family.get("af-name")), "prefixes_received": whole(peer.get("prefixreceived"))}
                yield BGP_PEERS, about | session | more


def _session(peer: object, said: object, asn: object) -> Row:
    state = text(said)
    up = state == "Established" if state else None
    return {"peer": text(peer), "state": state, "established": up, "remote_asn": _asn(asn)}


def _asn(value: object) -> int | None:
    """It may be dotted. An `external` peer that has not spoken yet has 0."""
    high, dot, low = value.partition(".") if isinstance(value, str) else ("", "", "")
    if dot:
        first, second = whole(high), whole(low)
        return None if first is None or second is None else first * 65_536 + second
    return whole(value) or None
