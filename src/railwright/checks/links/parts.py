"""From symptoms to the part that is likely at fault, and the order in which to clean and swap."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from railwright.checks.links.symptoms import CODEWORDS, FLAPS, LIGHT, SIGNAL
from railwright.checks.results import Fault
from railwright.core.findings import Severity
from railwright.core.text import count, listed, ranges, shortened
from railwright.evidence.design_index import DesignIndex

c = pl.col
Row = dict[str, Any]
COPPER = ("dac", "acc", "aec", "cat")
_MOST_LINES = 12
_AFTER = "After each step, clear the counters, take two new readings under load, and verify them with this one."
_OF_MODULE = ("tx-low", "tx-high", "hot")
_ARRIVING = ("ber", "ber-growth", "fec-tail", "uncorrected", "rx-drop", "rx-high")
_LEAST_OF_A_DEVICE = 5
"""Fewer links may all be those of one module."""
_STEPS = {
    "rack": "Check that {0} is installed and has power.",
    "device": "Check that {0} has power, has started, and has its ports enabled.",
    "module": "Inspect and clean the connectors of {0}; then reseat it; then replace it.",
    "NIC": "Reseat the modules of {0}; then replace it.",
    "cable": "Inspect and clean both ends of {0}, and look for a tight bend; then replace it.",
    "cassette": "Inspect and clean the connectors of {0}, front and rear; then reseat it; then replace it.",
    "panel": "Inspect and clean the connectors of {0}, front and rear; then replace its adapters.",
}


@dataclass
class Case:
    """One link with symptoms. Its ends hold `read`, `lit`, `off`, `replaced` and `sibling_clean`."""

    link: str
    ends: list[Row]
    symptoms: list[Row]

    @property
    def severity(self) -> Severity:
        return "error" if any(one["severity"] == "error" for one in self.symptoms) else "warning"

    @property
    def left(self) -> float:
        """One bad link stalls a whole job, so all of its bandwidth is at risk."""
        return 0 if self.severity == "error" else 1

    def ends_with(self, *symptoms: str) -> list[Row]:
        found = {one["end"] for one in self.symptoms if not symptoms or one["symptom"] in symptoms}
        return [end for end in self.ends if end["end"] in found]


def lines(symptoms: list[Row]) -> tuple[str, ...]:
    """A line for each lane, or for all the lanes of a port that say the same."""
    told, lanes = defaultdict[tuple[str, str, Any], list[str]](list), defaultdict[tuple[str, str, str], list[int]](list)
    for one in symptoms:
        words = one["words"].removeprefix(f"lane {one['lane']}: ")
        told[f"{one['device']}:{one['port']}", one["file"], one["lane"]].append(words)
    for (port, file, lane), said in told.items():
        lanes[port, file, "; ".join(said)] += [lane] * (lane is not None)
    shown = [
        f"{port} " + f"lane{'s' * (len(own) > 1)} {ranges(own)}: " * bool(own) + f"{words} ({file})"
        for (port, file, words), own in lanes.items()
    ]
    return shortened(shown, _MOST_LINES)


def _blinded(cases: list[Case]) -> tuple[str, ...]:
    return (SIGNAL, CODEWORDS, FLAPS, LIGHT) if all(case.ends_with("down") for case in cases) else ()


def headline(symptoms: list[Row]) -> str:
    first = min(symptoms, key=lambda one: one["severity"] != "error")
    return f"at {first['device']}:{first['port']}, {first['words']}"


def parts_of(site: DesignIndex, ends: pl.DataFrame) -> pl.DataFrame:
    """The parts that carry several of these links: `kind`, `part` in words, the `device` it is in, and `link`."""
    paths = site.design.paths.join(ends, "link", "semi")
    passive = site.design.devices.select("device", kind="role").filter(c("kind").is_in(["panel", "cassette"]))
    crossed = paths.select("link", device="to_device").join(passive, "device")
    rows = pl.concat(
        [
            ends.filter(~c("medium").is_in(COPPER).fill_null(False)).select(
                "link", "device", kind=pl.lit("module"), part=pl.format("the module in {} cage {}", "device", "cage")
            ),
            ends.select("link", "device", kind=pl.lit("NIC"), part=pl.format("NIC {} of {}", "nic", "device")),
            paths.select(
                "link", device=pl.lit(None, pl.String), kind=pl.lit("cable"), part=pl.format("cable {}", "cable")
            ),
            ends.select("link", "device", kind=pl.lit("device"), part="device"),
            ends.filter(c("device").n_unique().over("rack") > 1).select(
                "link", device=pl.lit(None, pl.String), kind=pl.lit("rack"), part=pl.format("rack {}", "rack")
            ),
            crossed.with_columns(part=pl.format("{} {}", "kind", "device")),
        ]
    )
    return rows.drop_nulls("part").unique(["part", "link"], maintain_order=True).filter(pl.len().over("part") > 1)


def faults(cases: list[Case], parts: pl.DataFrame) -> Iterator[Fault]:
    """A part is blamed when most of the links through it that were read are bad, and at least two."""
    ill = {case.link: case for case in cases}
    touched = parts.filter(c("link").is_in(list(ill)).any().over("part"))
    suspects = []
    for kind, part, device, links in touched.group_by("kind", "part", "device", maintain_order=True).agg("link").rows():
        bad = [link for link in links if link in ill]
        if whole := kind in ("device", "rack"):
            bad = [link for link in bad if ill[link].ends_with("down")]
        # A rack that has power has some link up, and one that was read is there.
        if kind == "rack" and (len(bad) < len(links) or any(_in(part, ill[link]) for link in bad)):
            continue
        if len(bad) > max(_LEAST_OF_A_DEVICE - 1 if whole else 1, len(links) / 2):
            seen = sum(end["device"] == device for link in bad for end in ill[link].ends_with())
            own = sum(end["device"] == device for link in bad for end in ill[link].ends_with(*_OF_MODULE))
            suspects.append(((-len(bad), len(links), -own, kind != "cable", -seen), kind, part, bad, len(links)))
    alike = defaultdict[frozenset[str], list[tuple[str, str]]](list)
    suspects.sort(key=lambda one: one[0])
    for _, kind, part, bad, _ in suspects:
        alike[frozenset(bad)].append((kind, part))
    for _, _, _, bad, total in suspects:
        if len(left := [link for link in bad if link in ill]) > max(1, total / 2):
            yield _shared([ill.pop(link) for link in left], alike[frozenset(bad)], total)
    yield from map(_single, ill.values())


def _in(rack: str, case: Case) -> bool:
    return any(f"rack {end['rack']}" == rack for end in case.ends_with())


def _shared(cases: list[Case], candidates: list[tuple[str, str]], total: int) -> Fault:
    (kind, part), others = candidates[0], [part for _, part in candidates[1:]]
    symptoms = [one for case in cases for one in case.symptoms]
    state = "down" if _blinded(cases) else f"unhealthy: {headline(symptoms)}"
    message = f"{len(cases)} of {count(total, 'link')} read through {part} are {state}."
    more = f" If that does not help, they also share {listed(others)}." if others else ""
    return Fault(
        "shared-part",
        "error" if any(case.severity == "error" for case in cases) else "warning",
        f"{message} The likely part is that {kind}.",
        f"{_STEPS[kind].format(part)}{more} {_AFTER}",
        tuple(case.link for case in cases),
        tuple((end["device"], end["port"]) for case in cases for end in case.ends_with()),
        lines(symptoms),
        {case.link: case.left for case in cases},
        topic=min(part for _, part in candidates),
        blinds=_blinded(cases),
    )


def _single(case: Case) -> Fault:
    near = (case.ends_with(*_OF_MODULE) or case.ends_with("rx-low") or case.ends_with(*_ARRIVING) or case.ends_with())[
        0
    ]
    far = next(end for end in case.ends if end is not near)
    likely, steps = _repair(case, near, far)
    down = bool(case.ends_with("down"))
    rule = "link-down" if down else "link-unhealthy" if case.severity == "error" else "link-watch"
    state = "is down" if down else "is unhealthy" if case.severity == "error" else "needs watching"
    told = [one for one in case.symptoms if one["symptom"] != "down"]
    message = f"The link {case.link} {state}" + (f": {headline(told)}." if told else ".") + f" {likely}"
    order = "; then ".join(steps)
    at = tuple((end["device"], end["port"]) for end in (near, far))
    return Fault(
        rule,
        case.severity,
        message,
        f"{order[0].upper()}{order[1:]}. {_AFTER}",
        (case.link,),
        at,
        lines(case.symptoms),
        case.left,
        blinds=_blinded([case]),
    )


def _repair(case: Case, near: Row, far: Row) -> tuple[str, list[str]]:
    """Errors are counted where they arrive, so they lie in the path from the other end. Cheap steps go first."""
    name = {end["end"]: f"{end['device']}:{end['port']}" for end in case.ends}
    here, there = name[near["end"]], name[far["end"]]
    chip = f"the NIC of {here}" if near["role"] in ("node", "support") else f"the switch port {here}"
    last, cable = f"suspect {chip}", f"cable {near['label']}" if near["label"] else "the cable"
    if near["medium"] in (*COPPER, "aoc") or near["copper"]:
        return "The likely part is the cable.", [f"reseat {cable} at both ends", "replace it", last]
    clean = f"inspect and clean the connectors at {here} and {there}"
    if near["crossed"]:
        clean += f", and at {listed(near['crossed'])}"
    fibre = f"swap the fibre, starting with {cable}"
    # A module that is new, or whose other link is clean, is the less likely one.
    ranked = sorted((near, far), key=lambda end: (end["replaced"], end["sibling_clean"]))
    swaps = [f"replace the module at {name[end['end']]}" for end in ranked if not end["replaced"]]
    if case.ends_with("hot"):
        return f"The likely part is the module at {here}, or its cooling.", [
            f"check the airflow at {here}",
            f"replace the module at {here}",
        ]
    if case.ends_with("down") and (off := [name[end["end"]] for end in (near, far) if end["off"]]):
        return f"Every laser is off at {listed(off)}, as in a port that is shut down.", [
            f"enable {listed(off)}",
            f"reseat the module at {off[0]}",
            "replace it",
        ]
    if case.ends_with(*_OF_MODULE):
        return f"The likely part is the module at {here}, whose laser is out of range.", [
            f"replace the module at {here}"
        ]
    if case.ends_with("rx-high"):
        return f"The likely part is the module at {there}.", [
            f"check that the module at {there} is the planned part",
            "replace it",
        ]
    if case.ends_with("rx-low", "rx-drop"):
        why = "the far end sends enough light" if far["lit"] else "the far end's light was not read"
        first = [f"check that {there} has power and is enabled"] * bool(case.ends_with("down") and not far["lit"])
        steps = [*first, clean, fibre, f"replace the module at {there}"]
        return f"The likely part is a connector or the fibre; {why}.", steps
    # A link goes down at both ends, wherever the fault is.
    if case.ends_with("down") or all(one["symptom"] == "flaps" for one in case.symptoms):
        return "Nothing read points to one part.", [
            "check that both ports are enabled, set alike and firmly plugged",
            clean,
            fibre,
            *swaps,
        ]
    if len({one["end"] for one in case.symptoms if one["symptom"] != "flaps"}) > 1:
        return "Both ends show it, so the likely part is a connector or the fibre.", [clean, fibre, *swaps, last]
    if near["replaced"] and far["read"] and _all_lanes(case):
        return f"A new module did not help, so the likely part is {chip}.", [clean, *swaps, fibre, f"replace {chip}"]
    if not far["read"]:
        return "The far end was not read, so the part is not narrowed down.", [
            f"read {there}",
            clean,
            fibre,
            *swaps,
            last,
        ]
    if _all_lanes(case) and not near["sibling_clean"]:
        return f"Several lanes suffer, in one direction, so the likely part is the module at {here}.", [
            clean,
            *swaps,
            fibre,
            last,
        ]
    sibling = ", and the module's other link is clean" * bool(near["sibling_clean"])
    return f"The far end is clean{sibling}, so the likely part is a connector or the fibre.", [
        clean,
        fibre,
        *swaps,
        last,
    ]


def _all_lanes(case: Case) -> bool:
    """Dirt seldom covers more than two fibres."""
    return len({one["lane"] for one in case.symptoms} - {None}) > 2
