"""The hosts check: GPU count, NUMA, GPU-to-NIC affinity, PCIe, RoCE markings, versions and clocks."""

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


def judge(index: DesignIndex, evidence: Evidence) -> Result:
    fleet = Fleet(index, evidence)
    gpu_views = gpus.GpuViews(fleet)
    results = [
        *(check(gpu_views) for check in (gpus.judge_count, gpus.judge_numa, affinity.judge, pcie.judge)),
        *(module.judge(fleet) for module in (markings, versions, clocks)),
    ]
    return joined(results)


CHECK = Check("hosts", "rack", TABLES, judge, order=1)
