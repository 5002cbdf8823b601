"""Nodes and support servers: netplan, NIC QoS, NCCL and IMEX. Also the settings of devices that take no file."""

from functools import lru_cache

from railwright.intent.hosts import Common, Host
from railwright.intent.others import Other
from railwright.intent.roce import ECMP_QUEUE_PAIRS
from railwright.nos.rendering import render


def host_files(host: Host) -> dict[str, str]:
    found = {name: render(f"linux/{name}", h=host, c=host.common) for name in ("netplan.yaml", "nics.sh")}
    if host.imex_peers:
        found["nodes_config.cfg"] = "\n".join(host.imex_peers) + "\n"
    devices = tuple(nic.rdma for nic in host.nics if nic.rdma)
    return found | ({"nccl.conf": _nccl(devices, host.common)} if devices else {})


@lru_cache(maxsize=1)
def _nccl(devices: tuple[str, ...], common: Common) -> str:
    return render("linux/nccl.conf", devices=devices, c=common, queue_pairs=ECMP_QUEUE_PAIRS)


def other_files(other: Other) -> dict[str, str]:
    return {"settings.yaml": render("linux/settings.yaml", d=other)}
