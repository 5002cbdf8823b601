"""Is each host what the plan takes it for?"""

from railwright.checks.check import Check
from railwright.checks.hosts import affinity, clocks, gpus, markings, pcie, versions
from railwright.checks.hosts.fleet import Fleet
from railwright.checks.results import Result, joined
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations import hosts

TABLES = (
    hosts.RDMA,
    hosts.GPUS,
    hosts.GPU_CPUS,
    hosts.GPU_PATHS,
    hosts.PCI,
    hosts.PORT_PCI,
    hosts.MARKINGS,
    hosts.CLOCKS,
    hosts.VERSIONS,
)


def judge(site: DesignIndex, evidence: Evidence) -> Result:
    fleet = Fleet(site, evidence)
    seen = gpus.Seen(fleet)
    parts = [
        *(check(seen) for check in (gpus.counted, gpus.numa, affinity.judge, pcie.judge)),
        *(module.judge(fleet) for module in (markings, versions, clocks)),
    ]
    return joined(parts)


CHECK = Check("hosts", "rack", TABLES, judge, order=1)
