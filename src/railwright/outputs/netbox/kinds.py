"""The kinds of object that go into NetBox, in the order of writing, and what tells one object from another."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Fields = dict[str, Any]
"""Named as NetBox's API names them, with a `Ref` wherever it has another object's id."""


class Ref(NamedTuple):
    kind: str
    key: Hashable
    """That of a wanted object; or NetBox's id, for an object that the design does not have."""


Heights = Mapping[Ref, float]
"""Of device types, in rack units."""
Claims = Callable[[Fields, Heights], Iterable[Hashable]]


@dataclass(frozen=True)
class Kind:
    noun: str
    path: str
    fields: tuple[str, ...]
    """What is read back."""
    key: Callable[[Fields], Hashable]
    claims: Claims
    """What no other object can have at the same time: a name, a rack unit, a port."""
    lengths: Mapping[str, int] = field(default_factory=dict)
    """The most characters that NetBox takes."""
    likeness: Callable[[Fields], Hashable] = lambda _: None
    """What stays when the key changes, so that a renamed object is the same object."""
    release: Fields = field(default_factory=dict)
    """The change that gives up its claims, without deleting it."""
    at_first: tuple[str, ...] = ("status",)
    """Set when it is created. From then on these are the operator's."""
    within: Literal["site", "VRF"] | None = None
    """Where others' objects can be in its way, if not anywhere."""
    borrowed: bool = False
    """One that exists already under this name serves as it is, whoever made it."""


def port_claim(port: Ref) -> Hashable:
    return ("cabled", port)


def channel_claim(parent: Ref, channel: int) -> Hashable:
    return ("channel", parent, channel)


def _names(noun: str) -> Claims:
    return lambda one, _: [(noun, "name", one["name"].lower()), (noun, "slug", one["slug"])]


def _common(noun: str, path: str, likeness: Hashable = None) -> Kind:
    return Kind(
        noun,
        path,
        ("name", "slug"),
        key=lambda one: one["slug"],
        claims=_names(noun),
        lengths={"name": 100},
        likeness=lambda _: likeness,
        at_first=("name", "slug", "status"),
        borrowed=True,
    )


def _named(noun: str, path: str, *at_first: str) -> Kind:
    return Kind(
        noun,
        path,
        ("name", "description"),
        key=lambda one: one["name"],
        claims=lambda one, _: [(noun, one["name"])],
        lengths={"name": 100},
        at_first=at_first,
    )


def _port(noun: str, path: str, *fields: str, holds: Claims = lambda *_: (), release: Fields | None = None) -> Kind:
    return Kind(
        noun,
        path,
        ("device", "name", *fields),
        key=lambda one: (one["device"], one["name"]),
        claims=lambda one, heights: [(noun, one["device"], one["name"]), *holds(one, heights)],
        lengths={"name": 64},
        release=release or {},
        within="site",
    )


def _units(device: Fields, heights: Heights) -> list[Hashable]:
    """Ours are as deep as the rack, so the face makes no difference."""
    if (lowest := device.get("position")) is None:
        return []
    above = math.ceil(lowest + heights[device["device_type"]])
    return [("unit", device["rack"], unit) for unit in range(math.floor(lowest), above)]


def _ends(cable: Fields) -> tuple[Ref, ...]:
    return (*cable["a_terminations"], *cable["b_terminations"])


def _host(address: Fields) -> Hashable:
    return ("address", address["vrf"], address["address"].partition("/")[0])


TAG = Kind(
    "tag",
    "extras/tags",
    ("name", "slug"),
    key=lambda one: one["name"],
    claims=_names("tag"),
    lengths={"name": 100},
    at_first=("slug", "description"),
)
_KINDS = (
    TAG,
    _common("site", "dcim/sites", likeness="the only one"),
    _common("manufacturer", "dcim/manufacturers"),
    _common("role", "dcim/device-roles"),
    Kind(
        "device type",
        "dcim/device-types",
        ("manufacturer", "model", "slug", "u_height"),
        key=lambda one: (one["manufacturer"], one["model"]),
        claims=lambda one, _: [(name, one["manufacturer"], one[name]) for name in ("model", "slug")],
        lengths={"model": 100},
        at_first=("slug", "u_height", "description"),
    ),
    Kind(
        "rack",
        "dcim/racks",
        ("site", "name", "u_height", "description", "rack_type"),
        key=lambda one: one["name"],
        claims=lambda one, _: [("rack", one["site"], one["name"])],
        lengths={"name": 100},
        likeness=lambda one: one.get("description"),  # It says where the rack stands.
        within="site",
    ),
    Kind(
        "device",
        "dcim/devices",
        ("site", "name", "role", "device_type", "rack", "position", "face", "serial"),
        key=lambda one: (one["name"] or "").lower(),
        claims=lambda one, heights: [("device", one["site"], (one["name"] or "").lower()), *_units(one, heights)],
        lengths={"name": 64, "serial": 50},
        likeness=lambda one: one.get("rack") and (one["rack"], one.get("position"), one["device_type"]),
        release={"position": None},
        within="site",
    ),
    _port(
        "interface",
        "dcim/interfaces",
        *("type", "speed", "description", "channels", "parent", "channel_id"),
        holds=lambda one, _: [channel_claim(one["parent"], one["channel_id"])] if one["channel_id"] else [],
        release={"type": "other", "parent": None, "channel_id": None},
    ),
    _port("console port", "dcim/console-ports"),
    _port("console server port", "dcim/console-server-ports"),
    _port("rear port", "dcim/rear-ports", "type", "positions"),
    _port(
        "front port",
        "dcim/front-ports",
        *("type", "positions", "rear_ports"),
        holds=lambda one, _: [("mapped", rear, position) for _, rear, position in one["rear_ports"]],
        release={"rear_ports": ()},
    ),
    _named("cable bundle", "dcim/cable-bundles"),
    Kind(
        "cable",
        "dcim/cables",
        (
            *("label", "profile", "a_terminations", "b_terminations"),
            *("type", "length", "length_unit", "description", "bundle"),
        ),
        key=lambda one: one["label"] or _ends(one),
        claims=lambda one, _: map(port_claim, _ends(one)),
        lengths={"label": 100, "description": 200},
        likeness=_ends,
        release={"a_terminations": (), "b_terminations": ()},
        within="site",
    ),
    _named("VRF", "ipam/vrfs", "enforce_unique"),
    Kind(
        "prefix",
        "ipam/prefixes",
        ("vrf", "prefix", "description"),
        key=lambda one: (one["vrf"], one["prefix"]),
        claims=lambda one, _: [("prefix", one["vrf"], one["prefix"])],
        within="VRF",
    ),
    Kind(
        "address",
        "ipam/ip-addresses",
        ("vrf", "address", "role", "assigned_object_type", "assigned_object_id"),
        key=lambda one: (_host(one), one["assigned_object_id"] if one["role"] == "anycast" else None),
        claims=lambda one, _: [_host(one)],
        likeness=lambda one: (one["assigned_object_id"], one["role"]),
        within="VRF",
    ),
)
KINDS = {kind.noun: kind for kind in _KINDS}


@dataclass(frozen=True, slots=True)
class Wanted:
    """One object, as the design would have it. A field that the design does not know is left out, and left alone."""

    name: str
    """As the design's tables call it."""
    fields: Fields
    clears: tuple[Hashable, ...] = ()
    """Claims that no object at all may keep."""
    stand_ins: tuple[str, ...] = ()
    """Fields that the design does not know, but that are set to create it. From then on they are the operator's."""


class Inventory:
    """Every wanted object, by kind and then by key."""

    def __init__(self) -> None:
        self.of: dict[str, dict[Hashable, Wanted]] = {noun: {} for noun in KINDS}

    def add(
        self,
        kind: str,
        subject: str,
        /,
        clears: tuple[Hashable, ...] = (),
        unknown: Mapping[str, bool] | None = None,
        **fields: Any,
    ) -> Ref:
        """The first under a key stays. NetBox trims text, and it must read back as it was written."""
        fields = {name: value.strip() or None if isinstance(value, str) else value for name, value in fields.items()}
        key = KINDS[kind].key(fields)
        stand_ins = tuple(name for name, is_unknown in (unknown or {}).items() if is_unknown)
        self.of[kind].setdefault(key, Wanted(subject, fields, clears, stand_ins))
        return Ref(kind, key)
