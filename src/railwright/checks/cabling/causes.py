"""Chains of wrong cables, gathered by their cause and put in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from railwright.checks.cabling.observed_topology import End, ObservedTopology, Port
from railwright.checks.cabling.repair import Move, Repair
from railwright.checks.cabling.untangle import Chain
from railwright.checks.results import MOST_LINES, Fault
from railwright.core.findings import Severity
from railwright.core.text import count, listed, shortened
from railwright.model.design.tables import BETWEEN_SWITCHES

_MOST_MOVES = 4
Cause = tuple[str, object, tuple[int, ...]]
"""A rule, what it is about, and the planes or rails that are exchanged."""


def repairs(picture: ObservedTopology, chains: Sequence[Chain]) -> Iterator[Repair]:
    for (rule, about, numbers), group in _gathered(picture, chains).items():
        yield _repair(picture, rule, about, numbers, group)


def _gathered(picture: ObservedTopology, chains: Sequence[Chain]) -> dict[Cause, list[Chain]]:
    on_nodes, found = defaultdict[Cause, list[Chain]](list), defaultdict[Cause, list[Chain]](list)
    for chain in chains:
        cause = _on_one_node(picture, chain)
        (on_nodes[cause] if cause else found[_plain(picture, chain)]).append(chain)
    grids = defaultdict[object, list[End]](list)
    for end in picture.plan.values():
        if end.rail and end.side == "a":
            grids[end.at.device].append(end)
    in_racks = defaultdict[Cause, list[Cause]](list)
    for (rule, node, numbers), group in on_nodes.items():
        axis = rule.removeprefix("exchanged-").removesuffix("s")
        if sum(len(chain.moves) for chain in group) == sum(getattr(end, axis) in numbers for end in grids[node]):
            in_racks[rule, picture.devices[str(node)].rack, numbers].append((rule, node, numbers))
        else:
            for chain in group:
                found[_plain(picture, chain)].append(chain)
    nodes = Counter(one.rack for one in picture.devices.values() if one.role == "node") if in_racks else Counter()
    for (rule, rack, numbers), causes in in_racks.items():
        whole = rack and len(causes) > 1 and 2 * len(causes) > nodes[str(rack)]
        for cause in causes:
            found[(rule, f"rack {rack}", numbers) if whole else cause] += on_nodes[cause]
    return found


def _on_one_node(picture: ObservedTopology, chain: Chain) -> Cause | None:
    """Cables that all end on one node, and are mixed up only by plane or only by rail."""
    ends = [picture.plan.get(port) for port in chain.ports]
    own = [end for end in ends if end and end.side == "a" and end.rail]
    if chain.unfilled or None in ends or len(own) != len(chain.cables) or len({end.at.device for end in own}) != 1:
        return None
    planes, rails = (tuple(sorted({getattr(end, name) or 0 for end in own})) for name in ("plane", "rail"))
    if len(rails) == 1 and len(planes) > 1:
        return "exchanged-planes", own[0].at.device, planes
    return ("exchanged-rails", own[0].at.device, rails) if len(planes) == 1 < len(rails) else None


def _plain(picture: ObservedTopology, chain: Chain) -> Cause:
    sources = [picture.plan.get(move.source) for move in chain.moves]
    cages = frozenset((end.at.device, end.cage) for end in sources if end)
    if any(move.target is None for move in chain.moves) and len(chain.moves) == 1:
        return "extra-cable", chain.cables, ()
    if None in sources or len(chain.ports) > 2 * len(chain.cables):
        return (
            "wrong-port",
            cages or frozenset(move.source.device for move in chain.moves) | _target_cages(picture, chain),
            (),
        )
    # The legs of a splitter are crossed at their far ends.
    kept = {(peer.at.device, peer.cage) for end in sources if end and (peer := picture.plan.get(end.peer))}
    if one := next((some for some in (cages, kept) if len(some) == 1), None):
        return "crossed-legs", "{} cage {}".format(*next(iter(one))), ()
    return "swapped-cables", cages, ()


def _target_cages(picture: ObservedTopology, chain: Chain) -> frozenset[object]:
    return frozenset(
        (end.at.device, end.cage) for move in chain.moves if move.target and (end := picture.plan.get(move.target))
    )


def _harmless(picture: ObservedTopology, chains: Sequence[Chain]) -> bool:
    """The same switches are joined by as many links, and every port meets the AS number that it is set for."""
    cables = [cable for chain in chains for cable in chain.cables]
    ends = {port: picture.plan.get(port) for chain in chains for port in chain.ports}
    planned = {frozenset((port, end.peer)) for port, end in ends.items() if end}
    if Counter(frozenset(p.device for p in pair) for pair in planned) != Counter(
        frozenset(p.device for p in c) for c in cables
    ):
        return False

    def content(end: End | None, peer: Port) -> bool:
        if not end or picture.devices[peer.device].asn != picture.devices[end.peer.device].asn:
            return False
        if end.kind in (*BETWEEN_SWITCHES, "management-uplink"):
            # A wire map does not tell how its ports are set.
            return not picture.site.design.imported or peer.device == end.peer.device
        # InfiniBand gives no address to a switch's port.
        return bool(end.rail) and picture.site.infiniband and (end.side == "b" or peer.device == end.peer.device)

    return all(content(ends[near], far) and content(ends[far], near) for near, far in cables)


def _repair(
    picture: ObservedTopology, rule: str, about: object, numbers: tuple[int, ...], chains: list[Chain]
) -> Repair:
    moves = tuple(move for chain in chains for move in chain.moves)
    ports = [port for chain in chains for port in chain.ports]
    links = tuple(dict.fromkeys(picture.links_at(ports)))
    harmless = _harmless(picture, chains)
    severity: Severity = "warning" if harmless or rule == "extra-cable" else "error"
    message = _message(picture, rule, about, numbers, moves, chains)
    message += " It is harmless: the same devices are joined, and only the labels mislead." * harmless
    fix = [_in_words(picture, moves)]
    if rule.startswith("exchanged") and len(moves) > _MOST_MOVES:
        fix = [f"Exchange their cables: {count(len(_acts(picture, moves)), 'plug')} move."]
    if others := [move for chain in chains for move in chain.others]:
        far = listed((move.source for move in others), most=2)
        fix.append(f"Read the labels first: the far ends, at {far}, may be the wrong ones.")
    for port, candidates in list({k: v for chain in chains for k, v in chain.candidates.items()}.items())[:2]:
        fix.append(f"Nothing tells where {port} leads; the candidates are {listed(candidates, 'or', 4)}.")
    if guessed := [move.source for move in moves if not move.certain]:
        fix.append(
            f"The cable in {listed(guessed, most=2)} was not heard, and is inferred from the ports that are left."
        )
    fix += [
        f"No cable is then left for {chain.unfilled}: find it, or pull one." for chain in chains[:2] if chain.unfilled
    ]
    said = tuple(line for port in ports if (line := picture.said.get(port)))[:MOST_LINES]
    at = [move.source for move in moves] + [move.target for move in moves if move.target]
    topic = f"{about} {numbers}" if rule.startswith("exchanged") else ""
    subjects = () if links else tuple(map(str, ports))
    return Repair(
        Fault(
            rule,
            severity,
            message,
            " ".join(fix),
            links,
            tuple(at),
            said,
            float(severity != "error"),
            subjects=subjects,
            topic=topic,
        ),
        moves,
    )


def _hole(picture: ObservedTopology, port: Port) -> str:
    end = picture.plan.get(port)
    return f"{port.device} cage {end.hole}" if end and end.hole != port.port else str(port)


def _acts(picture: ObservedTopology, moves: Sequence[Move]) -> list[tuple[str, str | None]]:
    return list(
        dict.fromkeys((_hole(picture, m.source), _hole(picture, m.target) if m.target else None) for m in moves)
    )


def _in_words(picture: ObservedTopology, moves: Sequence[Move]) -> str:
    acts, phrases = _acts(picture, moves), []
    pairs = set(acts)
    for source, target in acts:
        if target is None:
            phrases.append(f"take out the cable in {source}")
        elif (target, source) not in pairs:
            phrases.append(f"move the plug in {source} to {target}")
        elif source <= target:
            phrases.append(f"exchange the plugs in {source} and {target}")
    words = "; ".join(shortened(phrases, _MOST_MOVES))
    return f"{words[0].upper()}{words[1:]}."


def _message(
    picture: ObservedTopology,
    rule: str,
    about: object,
    numbers: tuple[int, ...],
    moves: Sequence[Move],
    chains: list[Chain],
) -> str:
    sources = [source for source, _ in _acts(picture, moves)]
    if rule.startswith("exchanged"):
        return f"{rule.removeprefix('exchanged-').capitalize()} {listed(numbers)} are exchanged on {about}."
    if rule == "crossed-legs":
        return f"The legs of {about} are crossed."
    if rule == "extra-cable":
        return f"A cable that is not planned joins {listed(chains[0].cables[0])}."
    if rule == "wrong-port":
        return f"{'A cable is' if len(sources) == 1 else 'Cables are'} in the wrong port: {listed(sources, most=4)}."
    return f"The cables in {listed(sources, most=4)} are {'swapped' if len(sources) == 2 else 'mixed up'}."
