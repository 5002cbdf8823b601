"""What is wanted, held against what NetBox has. It only reads, and keeps no state: every run starts from here."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from railwright.core.findings import Finding
from railwright.core.progress import Progress
from railwright.core.text import count, listed, plural, printable, quoted
from railwright.outputs.netbox.kinds import KINDS, TAG, Fields, Inventory, Kind, Ref
from railwright.outputs.netbox.server import Server
from railwright.outputs.netbox.wire import fields_of

OUTCOMES = ("create", "update", "unchanged", "stale", "clash")
_IDS_IN_A_QUERY = 100
_ENDS = ("a_terminations", "b_terminations")


@dataclass(frozen=True)
class Write:
    kind: str
    name: str
    fields: Fields
    id: int | None = None
    """None creates it."""
    ref: Ref | None = None


@dataclass
class Plan:
    tag: Ref
    ids: dict[Ref, int] = field(default_factory=dict)
    releases: list[Write] = field(default_factory=list)
    """Our own objects that first leave a unit, port or channel, because another is to have it."""
    writes: list[Write] = field(default_factory=list)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: {noun: Counter() for noun in KINDS})
    findings: list[Finding] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class _Found:
    kind: Kind
    id: int
    name: str
    ours: bool
    fields: Fields
    ref: Ref | None = None
    """The wanted object that this is."""


def compare(wanted: Inventory, server: Server, progress: Progress) -> Plan:
    comparison = _Comparison(wanted, server, progress)
    for kind in KINDS.values():
        comparison.match(kind)
    return comparison.decide()


class _Comparison:
    def __init__(self, wanted: Inventory, server: Server, progress: Progress) -> None:
        self._wanted, self._server, self._progress = wanted, server, progress
        self._plan = Plan(Ref(TAG.noun, next(iter(wanted.of[TAG.noun]))))
        self._device_names: dict[Ref, str] = {}
        self._refs: dict[tuple[str, int], Ref] = {}
        self._matched: dict[Ref, _Found] = {}
        self._found: list[_Found] = []
        self._heights = {
            Ref("device type", key): one.fields["u_height"] for key, one in wanted.of["device type"].items()
        }

    def _queries(self, kind: Kind) -> Iterator[tuple[bool, dict[str, Any]]]:
        """Ours wherever they are, and others' where they can be in the way."""
        tagged = self._matched.get(self._plan.tag)
        others = {"tag__n": tagged.fields["slug"]} if tagged else {}
        if tagged:
            yield True, {"tag": tagged.fields["slug"]}
        if not kind.within:
            yield False, others
            return
        refs = (Ref(kind.within, key) for key in self._wanted.of[kind.within])
        ids = [self._plan.ids[ref] for ref in refs if ref in self._plan.ids]
        for first in range(0, len(ids), _IDS_IN_A_QUERY):
            yield False, {**others, f"{kind.within.lower()}_id": ids[first : first + _IDS_IN_A_QUERY]}

    def _read(self, kind: Kind) -> list[tuple[_Found, dict[str, Any]]]:
        found: list[tuple[_Found, dict[str, Any]]] = []
        for ours, filters in self._queries(kind):
            for page in self._server.read(kind.path, kind.fields, filters):
                for row in page:
                    own = row["name"] == self._plan.tag.key if kind is TAG else ours
                    fields = fields_of(kind, row, self._refs)
                    found.append((_Found(kind, row["id"], printable(str(row["display"])), own, fields), row))
                self._progress(f"Reading {plural(kind.noun)} from NetBox: {len(found):,}")
        return found

    def match(self, kind: Kind) -> None:
        """Ours by key, then by likeness; and at last another's, where that may be borrowed."""
        read, free = self._read(kind), dict(self._wanted.of[kind.noun])

        def pair(one: _Found, key: Hashable) -> None:
            if one.ref is None and key in free:
                del free[key]
                one.ref = self._refs[kind.noun, one.id] = Ref(kind.noun, key)
                self._matched[one.ref], self._plan.ids[one.ref] = one, one.id

        ours = [one for one, _ in read if one.ours]
        for one in ours:
            pair(one, kind.key(one.fields))
        alike = defaultdict(list)
        for key, wanted in reversed(free.items()):
            alike[kind.likeness(wanted.fields)].append(key)
        for one in ours:
            if not one.ref and (likeness := kind.likeness(one.fields)) and alike[likeness]:
                pair(one, alike[likeness].pop())
        if kind.borrowed:
            named = {claim: key for key, one in free.items() for claim in kind.claims(one.fields, {})}
            for one, _ in read:
                for claim in kind.claims(one.fields, {}):
                    pair(one, named.get(claim))
        for one, row in read:
            if one.fields.get("parent"):  # It is of this same kind, and so is known only now.
                one.fields = fields_of(kind, row, self._refs)
            if kind.noun == "device type":
                self._heights[one.ref or Ref(kind.noun, one.id)] = one.fields["u_height"]
            if kind.noun == "device":
                self._device_names[one.ref or Ref(kind.noun, one.id)] = one.name
                self._heights.setdefault(one.fields["device_type"], 1)  # The token may not view every type.
            if "device" in one.fields:  # NetBox names a port without its device.
                one.name = f"{self._device_names.get(one.fields['device'], '?')}:{one.name}"
            self._found.append(one)

    def _in_the_way(self) -> tuple[set[_Found], dict[Ref, _Found]]:
        """Ours that must give way; and the wanted objects that clash with another's."""
        holders = defaultdict(list)
        for one in self._found:
            for claim in one.kind.claims(one.fields, self._heights):
                holders[claim].append(one)
        yielding, clashes = set(), {}
        for noun, kind in KINDS.items():
            for key, wanted in ({} if kind.borrowed else self._wanted.of[noun]).items():
                ref = Ref(noun, key)
                for claim in (*kind.claims(wanted.fields, self._heights), *wanted.clears):
                    for holder in holders.get(claim, ()):
                        if not holder.ours:
                            clashes[ref] = holder
                        elif holder.ref != ref and holder.kind.release:
                            yielding.add(holder)
        return yielding, clashes

    def _tied(self, yielding: set[_Found]) -> dict[str, list[_Found]]:
        """Ours that cannot change alone: NetBox moves a rack's devices with it, and edits the ports of a cable."""
        owned = {one.ref or Ref(one.kind.noun, one.id) for one in self._found if one.ours}
        tied = defaultdict(list)
        for one in (one for one in self._found if one.ours):
            changes = self._changes(one)
            replugged = one.kind.noun == "cable" and (one in yielding or changes.keys() & {"profile", *_ENDS})
            if "site" in changes or (replugged and any(port not in owned for end in _ENDS for port in one.fields[end])):
                tied[one.kind.noun].append(one)
        return tied

    def decide(self) -> Plan:
        plan, (yielding, clashes) = self._plan, self._in_the_way()
        tied = self._tied(yielding)
        held = {one.ref for ones in tied.values() for one in ones}
        stale = defaultdict(list)
        for one in reversed(self._found):  # A cable lets go of a port before the port changes.
            if one in yielding:
                plan.releases.append(Write(one.kind.noun, one.name, one.kind.release, one.id))
                one.fields = one.fields | one.kind.release
            if one.ours and not one.ref:
                stale[one.kind.noun].append(one)
        for noun in KINDS:
            for key in self._wanted.of[noun]:
                ref = Ref(noun, key)
                plan.counts[noun]["clash" if ref in clashes or ref in held else self._outcome(ref)] += 1
            plan.counts[noun]["stale"] = len(stale[noun])
            plan.findings += self._clashing(noun, {ref: one for ref, one in clashes.items() if ref.kind == noun})
            plan.findings += self._tying(noun, tied[noun])
            plan.findings += self._stale(noun, stale[noun][::-1], yielding)
        return plan

    def _changes(self, found: _Found) -> Fields:
        if not found.ref:
            return {}
        wanted, left = self._wanted.of[found.ref.kind][found.ref.key], set(found.kind.at_first)
        if not found.fields.get("channel_id"):  # A channel's type and parent are our own doing, and go with it.
            left.update(wanted.stand_ins)
        if found.fields.get("rack_type"):  # NetBox takes the height from there, whatever is written.
            left.add("u_height")
        return {name: new for name, new in wanted.fields.items() if name not in left and new != found.fields[name]}

    def _outcome(self, ref: Ref) -> str:
        wanted, found = self._wanted.of[ref.kind][ref.key], self._matched.get(ref)
        if not found:
            self._plan.writes.append(Write(ref.kind, wanted.name, wanted.fields, ref=ref))
            return "create"
        if not (found.ours and (changes := self._changes(found))):
            return "unchanged"
        self._plan.writes.append(Write(ref.kind, wanted.name, changes, found.id, ref))
        return "update"

    def _clashing(self, noun: str, clashes: dict[Ref, _Found]) -> Iterator[Finding]:
        if not clashes:
            return
        names = [self._wanted.of[noun][ref.key].name for ref in clashes]
        pairs = (
            f"{name} with the {other.kind.noun} {quoted(other.name)} (id {other.id})"
            for name, other in zip(names, clashes.values(), strict=True)
        )
        message = (
            f"For {count(len(names), noun)}, the name or place is taken by an object that is not this cluster's: "
            f"{listed(pairs, most=4)}."
        )
        fix = f"Rename, move or delete that in NetBox; or tag it {self._plan.tag.key}, and Railwright may change it."
        if noun == TAG.noun:
            fix = "Give the cluster another name, or that tag another slug."
        yield Finding("netbox-clash", "error", tuple(names), message, fix, noun)

    def _tying(self, noun: str, tied: list[_Found]) -> Iterator[Finding]:
        if not tied:
            return
        names, tag = [one.name for one in tied], self._plan.tag.key
        if noun == "cable":
            change = "be unplugged from a port that is not this cluster's"
            fix = f"Unplug that in NetBox; or tag the port {tag}, and Railwright may."
        else:
            change = "move from another site, along with what others keep there"
            fix = f"If the site was renamed, tag it {tag}. If not, move these back in NetBox, or take the tag off."
        message = f"{count(len(names), noun)} would {change}: {listed(names, most=4)}."
        yield Finding("netbox-clash", "error", tuple(names), message, fix, f"tied {noun}")

    def _stale(self, noun: str, stale: list[_Found], yielding: set[_Found]) -> Iterator[Finding]:
        if not stale:
            return
        names = [one.name for one in stale]
        message = f"NetBox keeps {count(len(names), noun)} that the design no longer has: {listed(names, most=4)}."
        if moved := sum(one in yielding for one in stale):
            message += f" Of these, {moved:,} must give up a rack unit or port to another."
        fix = f"Railwright deletes nothing. Delete them in NetBox, or take the tag {self._plan.tag.key} off them."
        yield Finding("netbox-stale", "warning", tuple(names), message, fix, noun)
