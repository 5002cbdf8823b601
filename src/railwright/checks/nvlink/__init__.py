"""The NVLink check: link state and errors, fabric state, domains, partitions and IMEX."""

from railwright.checks.check import Check
from railwright.checks.hosts.fleet import Fleet
from railwright.checks.nvlink import errors, fabric, imex, links, partitions
from railwright.checks.results import Result, joined
from railwright.core.errors import refuse
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations import nvlink

TABLES = (nvlink.NVLINKS, nvlink.NVLINK_ERRORS, nvlink.FABRIC, nvlink.IMEX, nvlink.PARTITIONS, nvlink.MEMBERS)


def judge(index: DesignIndex, evidence: Evidence) -> Result:
    if not index.design.gpus.height:
        raise refuse(
            "platform",
            "The design has no GPUs, so nothing says what NVLink should be.",
            "Give its cluster.yaml a `platform`, and build again.",
        )
    fleet = Fleet(index, evidence)
    gpus = fabric.read(fleet)
    parts = [links.status(fleet), errors.judge(fleet), fabric.state(gpus)]
    if index.design.platform.nvlink_domain == "rack":
        gpus = fabric.with_domains(gpus)
        parts.append(fabric.domains(gpus))
        if index.intent:
            parts += [partitions.judge(fleet, index.intent.tenancy, gpus), imex.judge(fleet, index.intent)]
    return joined(parts)


CHECK = Check("nvlink", "rack", TABLES, judge, order=2)
