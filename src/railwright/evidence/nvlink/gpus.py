"""nvidia-smi on NVLink: the links, their counters, and the fabric that each GPU has joined."""

import re
from collections.abc import Iterator

from railwright.model.observations.digits import whole
from railwright.model.observations.format import Format, Row, Rows, Source
from railwright.model.observations.nvlink import FABRIC, GPU_UUIDS, NVLINK_ERRORS, NVLINKS

_GPU = re.compile(r"\s*GPU (\d{1,3}): ")
_UUID = re.compile(r"^[ \t]*GPU (\d{1,3}): .{0,100}\(UUID: ([\w-]{1,80})\)", re.MULTILINE)
_LINK = re.compile(r"\s*Link (\d{1,3}):\s+(\S.*)")
_SPEED = re.compile(r"(\d{1,4}(?:\.\d{1,6})?)\s+GB/s")
_STATUS = re.compile(r"Link \d{1,3}:\s{1,8}(?:[\d.]{1,12}\s{1,8}GB/s|<inactive>)|all links are in[aA]ctive")
_ALL = "total link recovery events"
_COUNTERS = {
    "errors": ("malformed packet", "buffer overrun", "rx", "rx remote", "rx general", "local link integrity", "symbol"),
    "recoveries": ("recovery", "link recovery successful events", "link recovery failed events", _ALL),
    "retries": ("replay", "crc", "effective"),
    "packets": ("tx packets",),
}
_COLUMN = {name: column for column, names in _COUNTERS.items() for name in names}
_KEYS = {
    "State": "state",
    "Status": "status",
    "CliqueId": "clique",
    "Clique Id": "clique",
    "ClusterUUID": "cluster_uuid",
    "Cluster UUID": "cluster_uuid",
}
_WELL = {
    "Summary": "Healthy",
    "Bandwidth": "Full",
    "Route Recovery in progress": "False",
    "Route Unhealthy": "False",
    "Access Timeout Recovery": "False",
    "Incorrect Configuration": "None",
}
_UNKNOWN = ("", "N/A", "[N/A]", "Not Supported")


def _lines(source: Source) -> Iterator[tuple[int, int | None, str]]:
    gpu = None
    for line in source.lines:
        if found := _LINK.match(line):
            if gpu is not None:
                yield gpu, int(found[1]), found[2].strip()
        elif found := _GPU.match(line):
            gpu = int(found[1])
        elif gpu is not None and "all links are inactive" in line.lower():
            yield gpu, None, "<inactive>"


def _uuids(source: Source) -> Rows:
    return ((GPU_UUIDS, {"gpu": int(gpu), "uuid": uuid}) for gpu, uuid in dict.fromkeys(_UUID.findall(source.text)))


def _status(source: Source) -> Rows:
    yield from _uuids(source)
    for gpu, link, text in _lines(source):
        if speed := _SPEED.fullmatch(text):
            yield NVLINKS, {"gpu": gpu, "link": link, "up": float(speed[1]) > 0, "gbytes_per_s": float(speed[1])}
        elif ":" not in text:
            yield NVLINKS, {"gpu": gpu, "link": link, "up": False if "inactive" in text.lower() else None}


def _errors(source: Source) -> Rows:
    if not _STATUS.search(source.text):  # Otherwise `_status` has given them.
        yield from _uuids(source)
    counts: dict[tuple[int, int | None], dict[str, int]] = {}
    for gpu, link, text in _lines(source):
        name, _, value = text.lower().rpartition(":")
        name, value = name.removesuffix(" errors"), value.strip()
        if name in _COLUMN and value.isdecimal() and len(value) < 19:
            counts.setdefault((gpu, link), {})[name] = int(value)
    for (gpu, link), own in counts.items():
        row: Row = {"gpu": gpu, "link": link}
        for name, number in own.items():
            row[_COLUMN[name]] = row.get(_COLUMN[name], 0) + number
        yield NVLINK_ERRORS, row | ({"recoveries": own[_ALL]} if _ALL in own else {})


def _blocks(source: Source) -> list[dict[str, str]]:
    """`State` and `Status` count only under `Fabric`. The other two keys are its own, even where grep left no more."""
    blocks, depth = list[dict[str, str]](), None
    for line in source.lines:
        key, _, value = line.partition(":")
        name, indent = key.strip(), len(key) - len(key.lstrip())
        name = _KEYS.get(name, name)
        if name == "Fabric":
            blocks.append({})
            depth = indent
        elif name in ("clique", "cluster_uuid"):
            if not blocks or name in blocks[-1]:
                blocks.append({})
            blocks[-1][name] = value.strip()
        elif depth is not None and name in ("state", "status", "Health", *_WELL):
            blocks[-1].setdefault(name, value.strip())
        elif depth is not None and name and indent <= depth:
            depth = None
    return blocks


def _fabric(source: Source) -> Rows:
    for gpu, block in enumerate(filter(None, _blocks(source))):
        said = {key: value for key, value in block.items() if value not in _UNKNOWN}
        uuid = said.get("cluster_uuid", "").lower()
        valid = re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", uuid)
        trouble = (f"{key}: {said[key]}" for key, well in _WELL.items() if said.get(key, well) != well)
        yield (
            FABRIC,
            {
                "gpu": gpu,
                "state": said.get("state"),
                "status": said.get("status"),
                "cluster_uuid": uuid if valid else None,
                "clique": whole(said.get("clique")),
                "in_domain": bool(uuid.strip("0-")) if valid else None,
                "trouble": ", ".join(trouble) or None,
            },
        )


FORMATS = (
    Format(
        "nvidia-smi-nvlink",
        "nvidia-smi nvlink -s",
        (NVLINKS, GPU_UUIDS),
        (" GB/s", "<inactive>", "all links are in"),
        _status,
        fits=lambda source: bool(_STATUS.search(source.text)),
    ),
    Format(
        "nvidia-smi-nvlink-errors",
        "nvidia-smi nvlink -e",
        (NVLINK_ERRORS, GPU_UUIDS),
        (": Replay Errors:", ": Rx Errors:", ": Symbol Errors:"),
        _errors,
    ),
    Format(
        "nvidia-smi-fabric",
        "nvidia-smi -q",
        (FABRIC,),
        ("CliqueId", "ClusterUUID", "Cluster UUID", " Fabric\n"),
        _fabric,
        fits=lambda source: bool(
            re.search(r"^[ \t]*(?:Fabric\s+State|Clique ?Id|Cluster ?UUID)[ \t]*:", source.text, re.MULTILINE)
        ),
    ),
)
