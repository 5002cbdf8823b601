"""A host's RDMA devices, and how they mark RoCE."""

import re
from itertools import pairwise

from railwright.evidence.hosts.pci import address
from railwright.model.observations.format import Format, Rows, Source
from railwright.model.observations.hosts import MARKINGS, RDMA

_PAIR = re.compile(r"port \d{1,3} (?:\([A-Z_ ]{1,12}\) )?==> (\S+) \((\w+)\)")
_LINK = re.compile(r"^[ \t]*(?:link |\d{1,4}/\d{1,3}: )([^\s/]+)/\d{1,3}:? (.{0,200}?)\bstate (\w+)(.*)", re.MULTILINE)
_ASKED = re.compile(r"mlnx_qos (?:-i ?|--interface[= ])([\w.-]+)")
_SYSFS = re.compile(
    r"/sys/class/(net|infiniband)/([^/\s]{1,64})/(\S{0,120}?)(cnp_dscp|cnp_802p_prio|traffic_class|enable/\d)\b"
)
_NCCL = re.compile(r"^[ \t]*(?:export )?(NCCL_IB_TC|NCCL_IB_HCA)=(\S*)[ \t]*(?:#.*)?$", re.MULTILINE)
_SETTINGS = {"cnp_802p_prio": "cnp_priority"}


def _ibdev2netdev(source: Source) -> Rows:
    for line in source.lines:
        words = line.split()
        if (found := _PAIR.search(" ".join(words))) and found.start():
            pci = address(words[0])  # With -v.
            yield RDMA, {"rdma": words[bool(pci)], "port": found[1], "up": found[2] == "Up", "pci": pci}


def _rdma_link(source: Source) -> Rows:
    for name, _, state, rest in _LINK.findall(source.text):
        port = re.search(r"netdev (\S+)", rest)
        yield RDMA, {"rdma": name, "port": port and port[1], "up": state == "ACTIVE"}


def _mlnx_qos(source: Source) -> Rows:
    """`dscp_priorities` has a character for each DSCP from 0: its priority, or `?`."""
    port, found, in_pfc = None, dict[tuple[str | None, str], str](), False
    for line in source.lines:
        words = line.split()
        if asked := _ASKED.search(line):
            port = asked[1]
        elif words[:3] == ["Priority", "trust", "state:"] and words[3:]:
            found[port, "trust"] = words[3]
        elif mapped := re.match(r"\s*prio:([0-7])\s+dscp:([\d, ]+)", line):
            own = {int(dscp) for dscp in re.findall(r"\d{1,2}", mapped[2])}
            before = found.get((port, "dscp_priorities"), "?" * 64)
            found[port, "dscp_priorities"] = "".join(mapped[1] if n in own else old for n, old in enumerate(before))
        elif words[:2] == ["PFC", "configuration:"]:
            in_pfc = True
        elif in_pfc and words[:1] == ["enabled"] and len(words) == 9:
            found[port, "pfc"] = ",".join(str(n) for n, flag in enumerate(words[1:]) if flag == "1") or "none"
            in_pfc = False
    return ((MARKINGS, {"port": port, "setting": key, "value": value}) for (port, key), value in found.items())


def _sysfs(source: Source) -> Rows:
    """As `grep -H` or `tail -v` print it, or `cat` after its prompt. Only `tail` shows that a file is empty."""
    for line, following in pairwise(["", *source.lines, ""]):
        if not (found := _SYSFS.search(line[:1000])):
            if bare := re.fullmatch(r"\s*Global tclass=(\d{1,3})\s*", following if "/sys/" not in line else ""):
                yield MARKINGS, {"setting": "traffic_class", "value": bare[1]}
            continue
        rest, setting = line[found.end() :].strip(), _SETTINGS.get(found[4], found[4])
        if setting.startswith("enable"):
            setting = f"ecn_{'rp' if 'roce_rp' in found[3] else 'np'}_{setting[-1]}"
        text = rest[1:] if rest.startswith(":") else following
        value = re.fullmatch(r"(?:Global tclass=)?(\d{1,3})", text.strip())
        unset = setting == "traffic_class" and rest == "<==" and not text.strip()
        if value or unset:
            where = "port" if found[1] == "net" else "rdma"
            yield MARKINGS, {where: found[2], "setting": setting, "value": value[1] if value else "unset"}


def _nccl_conf(source: Source) -> Rows:
    for name, value in dict(_NCCL.findall(source.text)).items():
        yield MARKINGS, {"setting": name, "value": value.strip("\"'")}


FORMATS = (
    Format(
        "ibdev2netdev",
        "ibdev2netdev",
        (RDMA,),
        ("==>",),
        _ibdev2netdev,
        fits=lambda s: "port" in s.text and any(_ibdev2netdev(s)),
    ),
    Format("rdma-link", "rdma link show", (RDMA,), (" physical_state ",), _rdma_link),
    Format(
        "mlnx-qos",
        "mlnx_qos -i PORT",
        (MARKINGS,),
        ("Priority trust state", "PFC configuration:"),
        _mlnx_qos,
    ),
    Format(
        "roce-sysfs",
        "tail -v, of a port's traffic_class and ecn files",
        (MARKINGS,),
        ("/traffic_class", "/ecn/roce_", "Global tclass="),
        _sysfs,
    ),
    Format(
        "nccl-conf",
        "cat /etc/nccl.conf",
        (MARKINGS,),
        ("NCCL_IB_",),
        _nccl_conf,
        fits=lambda source: bool(_NCCL.search(source.text)),
    ),
)
