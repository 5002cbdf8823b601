"""For tests of the exporter."""

import json
import re

from railwright.evidence.design_index import DesignIndex
from railwright.operate.monitor.exporter import Exporter
from railwright.operate.monitor.shard import Shard

_LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


def exporter_of(design, folder, subjects=("links",), racks=None, **more):
    return Exporter(Shard(DesignIndex(design), racks), folder, subjects, **{"settle_s": 0, **more})


def samples(exporter, metric, **wanted):
    """The labels of each series that has those wanted, with its `value`."""
    found = []
    for line in b"".join(exporter.page()).decode().split("\n"):
        if line.startswith(f"railwright_{metric}{{"):
            labels = {key: json.loads(text) for key, text in _LABEL.findall(line)}
            found += [labels | {"value": float(line.rpartition(" ")[2])}] * (wanted.items() <= labels.items())
    return found


def values(exporter, metric, **wanted):
    return [one["value"] for one in samples(exporter, metric, **wanted)]
