"""The formats that Linux's network tools print, and what each parser was checked against."""

from railwright.nos.linux import bridge, ethtool, lldpd, ports, rdma
from railwright.nos.system import Parsers

PARSERS = Parsers(
    formats={"cabling": (*lldpd.FORMATS, *bridge.FORMATS, *ports.FORMATS), "links": (*ethtool.FORMATS, *rdma.FORMATS)},
    checked_against={
        **dict.fromkeys(
            ("lldpd-keyvalue", "ip-link-brief", "ip-link-json", "bridge-fdb", "kernel-counters"), "The program itself"
        ),
        **dict.fromkeys(("lldpd", "lldpd-json", "linux-ports"), "The program itself; captures"),
        **dict.fromkeys(("ethtool-fec", "ethtool-fec-json"), "Published examples"),
        "mac-table-json": "The program itself, for `bridge`; not NVUE",
        "ethtool-statistics": "Excerpts of captures, for mlx5",
        "ethtool-module": "Fixtures of SFP transceivers; the program's own labels for QSFP and CMIS",
        "ipmitool-lan": "By eye: captures",
        "rdma-statistics": "By eye: source; captures of the text form, for the counters' names",
    },
)
