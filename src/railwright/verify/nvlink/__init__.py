"""NVLink: the links, who can reach whom over them, and IMEX."""

from railwright.base.errors import refuse
from railwright.evidence.nvlink import tables
from railwright.evidence.reading import Evidence
from railwright.verify.hosts.fleet import Fleet, joined
from railwright.verify.model import Judged
from railwright.verify.nvlink import errors, fabric, imex, links, partitions
from railwright.verify.site import Site

TABLES = (tables.NVLINKS, tables.NVLINK_ERRORS, tables.FABRIC, tables.IMEX, tables.PARTITIONS, tables.MEMBERS)


def judge(site: Site, evidence: Evidence) -> Judged:
    if not site.design.gpus.height:
        raise refuse(
            "platform",
            "The design has no GPUs, so nothing says what NVLink should be.",
            "Give its cluster.yaml a `platform`, and build again.",
        )
    fleet = Fleet(site, evidence)
    gpus = fabric.read(fleet)
    parts = [links.status(fleet), errors.judge(fleet), fabric.state(gpus)]
    if site.design.platform.nvlink_domain == "rack":
        gpus = fabric.with_domains(gpus)
        parts.append(fabric.domains(gpus))
        if site.intent:
            parts += [partitions.judge(fleet, site.intent.tenancy, gpus), imex.judge(fleet, site.intent)]
    return joined(parts)
