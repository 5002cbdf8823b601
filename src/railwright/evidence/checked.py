"""What the parsers of tools' output were checked against, for the manual. A format that is absent is unconfirmed.

Each network operating system lists its own parsers in its folder.
"""

_FORMATS_BY_SOURCE = {
    "The program itself": "uname slurm-version ping chronyc-sources chronyd-query curl",
    "The program itself, where the server refused": "dig ssh",
    "Captures": "nvidia-smi-nvlink chronyc-tracking lspci",
    "Captures, none of a GB200 or GB300": "nvidia-smi-query nvidia-smi-fabric",
    "Captures; a GB200's by eye": "nvidia-smi-topo",
    "Captures; source": "mlxlink-json nccl-tests perftest ibnetdiscover iblinkinfo",
    "A capture of a copper link; source for optical power, the histogram and `-e`": "mlxlink-text",
    "Fixtures": "nvbandwidth fio-json",
    "Fixtures; source": "ibnetdiscover-ports",
    "A fixture of an input; no dump": "nccl-topology",
    "Fixtures and DMTF's mock-ups; no real CDU": "redfish",
    "Published examples": "nvidia-imex-ctl ibdev2netdev",
    "By eye: captures": "lspci-tree rdma-link ethtool-driver nvidia-smi-list",
    "By eye: captures of `ibv_devinfo`": "ibv-devinfo",
    "By eye: captures of `traffic_class`; not `ecn`": "roce-sysfs",
    "By eye: source": "mlxlink-amber nccl-tests-json nvbandwidth-json mlnx-qos",
    "By eye: other projects' mock-ups; no NVIDIA BMC": "redfish-manager",
    "By eye: the counters' names in other projects": "nvidia-smi-nvlink-errors",
    "By eye: the source of other programs that read it; no capture": "ibdiagnet-db ibdiagnet-ber ibdiagnet-cables",
    "Nothing is needed: it is a plain list": "host-list nccl-conf drill-log",
}
CHECKED = {name: source for source, names in _FORMATS_BY_SOURCE.items() for name in names.split()}
