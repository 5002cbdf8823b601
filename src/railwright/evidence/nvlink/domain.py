"""IMEX's view of its peers, and NVOS's of its partitions."""

import re

from railwright.model.observations.digits import whole
from railwright.model.observations.documents import members
from railwright.model.observations.format import Format, Row, Rows, Source, Unreadable
from railwright.model.observations.nvlink import IMEX, MEMBERS, PARTITIONS

NO_CONTROLLER = "No SDN partitions: NMX-C does not answer on this tray."
"""What `collect` has the other eight switch trays say."""
_NODE = re.compile(r"Node #(\d{1,4}) ([-*]) (\S+) (?:\* )?(?:- )?([A-Z_]+)\b(?: - Version: ?(\d\S*))?")
_CELL = re.compile(r"[A-Z]|![A-Z]!")
_LOCATION = re.compile(r"\d{1,3}\.(\d{1,3})\.\d{1,3}\.(\d{1,3})")
_ASKED = re.compile(r"show sdn partition (\d{1,5})\b")
_LISTED = re.compile(
    r"(\d{1,5}) (.{0,100}?) ?\b(\d{1,4}) ((?:un)?healthy|degraded\w*|bandwidth|unknown)\b", re.IGNORECASE
)


def _imex(source: Source) -> Rows:
    nodes, width, state = dict[int, Row](), 0, None
    for line in source.lines:
        words = line.split()
        if found := _NODE.match(" ".join(words[:12])):
            row = {"address": found[3], "local": found[2] == "*", "state": found[4], "version": found[5]}
            nodes[int(found[1])] = row | {"node": int(found[1])}
        elif "From\\To" in words:
            width = len(words) - words.index("From\\To") - 1
        elif words[:2] == ["Domain", "State:"]:
            state = " ".join(words[2:]) or None
        elif width and len(words) == width + 1 and words[0].isdecimal() and all(map(_CELL.fullmatch, words[1:])):
            nodes.get(int(words[0][:6]), {})["connections"] = " ".join(words[1:])
    if not nodes:
        raise Unreadable("It lists no IMEX nodes.")
    return ((IMEX, row | {"domain_state": state}) for row in nodes.values())


def _member(partition: int | None, text: str) -> Rows:
    # A GPU that was taken out stays at 0.0.0.0.
    if partition is not None and (found := _LOCATION.fullmatch(text)) and int(found[2]):
        yield MEMBERS, {"partition": partition, "slot": int(found[1]), "gpu": int(found[2]) - 1}


def _partitions(source: Source) -> Rows:
    """One partition's own page does not say which it is, so only the command before it can."""
    partition = None
    for line in source.lines:
        words = line.split()
        if asked := _ASKED.search(line):
            partition = int(asked[1])
        elif found := _LISTED.match(" ".join(words[:30])):
            yield (
                PARTITIONS,
                {"partition": int(found[1]), "name": found[2], "gpus": int(found[3]), "health": found[4].lower()},
            )
        elif words:
            yield from _member(partition, words[0].strip('":'))
    for document in source.documents:
        for key, one in members(document):
            if key.isdecimal() and len(key) < 6:
                row = {"partition": int(key), "name": one.get("name"), "health": one.get("health")}
                yield PARTITIONS, row | {"gpus": whole(one.get("num-gpus"))}
                for location in places if isinstance(places := one.get("locations"), dict | list) else ():
                    yield from _member(int(key), str(location))


FORMATS = (
    Format("nvidia-imex-ctl", "nvidia-imex-ctl -N", (IMEX,), ("Node #0", "Nodes From\\To"), _imex),
    Format(
        "nvos-partitions",
        "nv show sdn partition, also with a number or -o json",
        (PARTITIONS, MEMBERS),
        ("Num of GPUs", "resiliency-mode", "show sdn partition", NO_CONTROLLER),
        _partitions,
    ),
)
