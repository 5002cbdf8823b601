"""Versions of firmware and software, on hosts and switches, and the clock."""

import re
from collections.abc import Iterator

from railwright.evidence.hosts.pci import address
from railwright.model.observations.digits import whole
from railwright.model.observations.format import Format, Row, Rows, Source, Unreadable
from railwright.model.observations.hosts import CLOCKS, PORT_PCI, VERSIONS

_NUMBER = r"(\d[\w.()+-]{0,60})"
_BLUEFIELDS = ("41682", "41686", "41692")
"""Their PCI device numbers."""


def _fields(source: Source) -> Iterator[tuple[str, str]]:
    for line in source.lines:
        key, _, value = line.partition(":")
        yield " ".join(key.split()), value.strip()


def _ethtool(source: Source) -> Rows:
    port, driver = None, ""
    for line, (key, value) in zip(source.lines, _fields(source), strict=True):
        if asked := re.search(r"ethtool (?:-i|--driver) ([\w.-]+)", line):
            port = asked[1]
        elif key == "driver":
            driver = value
        elif key == "bus-info" and (pci := address(value)):
            yield PORT_PCI, {"port": port, "pci": pci}
        elif key in ("version", "firmware-version") and driver.startswith("mlx") and value[:1].isdigit():
            component = "nic-driver" if key == "version" else "nic-firmware"
            yield VERSIONS, {"component": component, "version": value.split()[0], "port": port}


def _verbs(source: Source) -> Rows:
    cards: list[Row] = []
    for key, value in _fields(source):
        if key == "hca_id" or (key.startswith("CA '") and key.endswith("'")):
            cards.append({"component": "nic-firmware", "rdma": value or key[4:-1]})
        elif cards and key in ("fw_ver", "Firmware version") and value[:1].isdigit():
            cards[-1]["version"] = value
        elif cards and key in ("vendor_part_id", "CA type") and value.removeprefix("MT") in _BLUEFIELDS:
            cards[-1]["component"] = "dpu-firmware"
    return ((VERSIONS, card) for card in cards if "version" in card)


def _chrony(source: Source) -> Rows:
    said = dict(_fields(source))
    offset = re.match(r"(\d{1,12}\.\d{1,12})\s+seconds\s+(fast|slow)", said.get("System time", ""))
    leap, stratum = said.get("Leap status"), said.get("Stratum", "")
    if not leap and not offset:
        raise Unreadable("It has neither the system time nor the leap status.")
    known = leap and leap.startswith(("Normal", "Insert", "Delete"))
    lost = stratum == "0" or (leap or "").startswith("Not synchroni")
    row = {"synchronised": False if lost else True if known else None, "source": said.get("Reference ID"), "leap": leap}
    row_offset = float(offset[1]) * (1 if offset[2] == "fast" else -1) if offset else None
    rms = re.match(r"\d{1,12}\.\d{1,12}", said.get("RMS offset", ""))
    yield CLOCKS, row | {"stratum": whole(stratum), "offset_s": row_offset, "rms_offset_s": rms and float(rms[0])}


def _versions(name: str, command: str, signatures: tuple[str, ...], *patterns: tuple[str, str]) -> Format:
    """Each pattern is for a component. Of several for one, the first that is found counts."""
    compiled = [(component, re.compile(pattern, re.MULTILINE)) for component, pattern in patterns]

    def parse(source: Source) -> Rows:
        found = {c: one[1] for c, pattern in reversed(compiled) if (one := pattern.search(source.text))}
        return ((VERSIONS, {"component": component, "version": version}) for component, version in found.items())

    return Format(name, command, (VERSIONS,), signatures, parse, fits=lambda source: any(parse(source)))


def _nvue(source: Source) -> Rows:
    text, component = source.text, "cumulus" if "Cumulus Linux" in source.text else "nvos"
    for pattern in (r"product-release[\"': \t]{1,80}", r"Cumulus Linux ", r"\bnvos-"):
        if found := re.search(pattern + r"(\d{1,4}\.\d[\w.-]{0,40})", text):
            # Cumulus Linux is at 5, and NVOS counts by the year.
            component = "cumulus" if len(found[1].partition(".")[0]) == 1 else component
            yield VERSIONS, {"component": component, "version": found[1]}
            return


def _is_nvue(source: Source) -> bool:
    """LLDP tells a neighbour's version in the same words, but under no such key."""
    key = r"^[ \t]*\"?(?:product-release|build|image|build-id|PRETTY_NAME|DISTRIB_DESCRIPTION)\"?[ \t:=]"
    return bool(re.search(key, source.text, re.MULTILINE)) and any(_nvue(source))


FORMATS = (
    Format("ethtool-driver", "ethtool -i PORT", (VERSIONS, PORT_PCI), ("firmware-version:",), _ethtool),
    Format("ibv-devinfo", "ibv_devinfo, or ibstat", (VERSIONS,), ("hca_id:", "CA type:"), _verbs),
    Format("chronyc-tracking", "chronyc tracking", (CLOCKS,), ("Leap status", "of NTP time"), _chrony),
    _versions(
        "uname",
        "uname -sr, or -a",
        ("Linux ",),
        ("kernel", r"^[ \t]*Linux (?:\S{1,255} )?(\d{1,2}\.\d{1,3}\.\d[\w.+-]{0,80})(?: #| \(|[ \t]*$)"),
    ),
    _versions(
        "nccl-package",
        "dpkg-query -W libnccl2, or rpm -q libnccl",
        ("libnccl",),
        ("nccl", r"^[ \t]*(?:[hi]i +)?libnccl(?:2(?::\w{1,10})?[ \t]+|-)(\d{1,3}\.\d{1,3}\.\d{1,3})"),
    ),
    _versions(
        "slurm-version",
        "slurmd -V, or slurmctld -V",
        ("slurm ", "slurm-wlm "),
        ("slurm", r"^slurm(?:-wlm)? (\d\d\.\d\d\.\d[\w.-]{0,30})[ \t]*$"),
    ),
    _versions("ofed-info", "ofed_info -s", ("OFED",), ("ofed", rf"^(?:MLNX_OFED_LINUX|OFED-internal)-{_NUMBER}")),
    Format(
        "nvue-version",
        "nv show system version",
        (VERSIONS,),
        ("product-release", "Cumulus Linux ", "nvos-"),
        _nvue,
        _is_nvue,
    ),
    _versions(
        "show-version",
        "show version, on EOS, NX-OS, SONiC, MLNX-OS and FRR",
        (
            "Software image version",
            '"internalVersion"',
            "NXOS: ",
            "system:    version",
            '"nxos_ver_str"',
            "SONiC Software",
            "Product release:",
            "FRRouting ",
        ),
        ("eos", rf"^[ \t]*Software image version:[ \t]+{_NUMBER}"),
        ("eos", r'"internalVersion": ?"(\d[\w.]{0,40})'),
        ("nxos", rf"^[ \t]*(?:NXOS|system): {{1,4}}version {_NUMBER}"),
        ("nxos", rf'"nxos_ver_str": ?"{_NUMBER}'),
        ("sonic", r"^[ \t]*SONiC Software Version:[ \t]+(?:SONiC[.-])?(\S{1,100})"),
        ("mlnx-os", rf"^[ \t]*Product release:[ \t]+{_NUMBER}"),
        ("frr", rf"^FRRouting {_NUMBER} \("),
    ),
)
