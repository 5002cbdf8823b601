"""Slurm's three forms of topology, and Kubernetes' labels, Kueue topology and ComputeDomain."""

import re
from collections.abc import Iterable
from itertools import groupby

from railwright.core.text import ranges
from railwright.intent.locality import Locality
from railwright.model.spec.services import Software
from railwright.outputs.configs.tenants import TEMPLATES

_NUMBERED = re.compile(r"(.*?)(\d{0,9})")


def files(locality: Locality, software: Software) -> dict[str, str]:
    pods = locality.by("pod", "leaves")
    slurm = {
        "blocks": {name: hostlist(nodes) for name, nodes in locality.by("block").items()},
        "sizes": locality.block_sizes(software.slurm),
        "leaves": {name: hostlist(nodes) for name, nodes in locality.by("leaves").items()},
        "above": {
            name: hostlist(below) for name, below in (pods | ({"cores": list(pods)} if len(pods) > 1 else {})).items()
        },
    }
    forms = {
        "slurm/block/topology.conf": "block.conf",
        "slurm/tree/topology.conf": "tree.conf",
        "slurm/topology.yaml": "topology.yaml",
    }
    slurm_files = {name: TEMPLATES.render(template, **slurm) for name, template in forms.items()}
    objects = ["nodes.yaml", "kueue.yaml"]
    if locality.shares_nvlink:
        objects.append("compute-domain.yaml")
    return slurm_files | {
        f"kubernetes/{name}": TEMPLATES.render(name, l=locality, keys=software.kubernetes_labels) for name in objects
    }


def hostlist(names: Iterable[str]) -> str:
    """Names as a Slurm host list, such as `r001-tray[01-06,09]`."""
    parts = []
    split = (match.groups() for name in names if (match := _NUMBERED.fullmatch(name)))
    for (start, width), group in groupby(split, lambda pieces: (pieces[0], len(pieces[1]))):
        numbers = [digits for _, digits in group]
        if len(numbers) == 1:
            parts.append(start + numbers[0])
        else:
            runs = (
                "-".join(end.zfill(width) for end in run.split("-")) for run in ranges(map(int, numbers)).split(", ")
            )
            parts.append(f"{start}[{','.join(runs)}]")
    return ",".join(parts)
