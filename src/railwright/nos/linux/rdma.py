"""How often a host's RDMA devices had to send again, from mlx5's hardware counters."""

import re
from collections import defaultdict

from railwright.model.observations import fields as f
from railwright.model.observations.documents import objects
from railwright.model.observations.format import Format, Rows, Source
from railwright.model.observations.links import RETRIES

_ALWAYS = ("packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "rnr_nak_retry_err")
_OF_ROCE = "roce_adp_retrans"
"""These are the sender's. `out_of_sequence` and `duplicate_request` are the same events as the receiver saw them."""
_INTERFACE = re.compile(r"/sys/class/net/([^/\s]{1,64})/device/infiniband/([^/\s]{1,64})")
COMMAND = "rdma -j statistic show && { ls -d /sys/class/net/*/device/infiniband/* 2>/dev/null; true; }"
"""The paths tell the network interface of each RDMA device."""


def _statistics(source: Source) -> Rows:
    interfaces = defaultdict[str, list[str]](list)
    for port, device in _INTERFACE.findall(source.text):
        interfaces[device].append(port)
    for said in (one for document in source.documents for one in objects(document)):
        # Further ports are those of virtual functions.
        if (device := f.words(said.get("ifname"))) and said.get("port") == 1:
            counts = [f.whole(said.get(name)) for name in _ALWAYS] + [f.whole(said.get(_OF_ROCE, 0))]
            retries = None if None in counts else sum(filter(None, counts))
            for port in interfaces.get(device, [device]):
                yield RETRIES, {"port": port, "tool": "rdma", "rdma": device, "rdma_retries": retries}


FORMATS = (Format("rdma-statistics", "rdma -j statistic show", (RETRIES,), ('"packet_seq_err"',), _statistics),)
