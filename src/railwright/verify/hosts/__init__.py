"""Is each host what the plan takes it for?"""

from railwright.evidence.hosts import tables
from railwright.evidence.reading import Evidence
from railwright.verify.hosts import affinity, clocks, gpus, markings, pcie, versions
from railwright.verify.hosts.fleet import Fleet, joined
from railwright.verify.model import Judged
from railwright.verify.site import Site

TABLES = (
    tables.RDMA,
    tables.GPUS,
    tables.GPU_CPUS,
    tables.GPU_PATHS,
    tables.PCI,
    tables.PORT_PCI,
    tables.MARKINGS,
    tables.CLOCKS,
    tables.VERSIONS,
)


def judge(site: Site, evidence: Evidence) -> Judged:
    fleet = Fleet(site, evidence)
    seen = gpus.Seen(fleet)
    parts = [
        *(check(seen) for check in (gpus.counted, gpus.numa, affinity.judge, pcie.judge)),
        *(module.judge(fleet) for module in (markings, versions, clocks)),
    ]
    return joined(parts)
