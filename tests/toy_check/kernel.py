"""Does every node run Linux 6 or newer?"""

import polars as pl

from railwright.checks.check import Check
from railwright.checks.results import Fault, Result, verdicts
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import Evidence
from railwright.model.observations.hosts import VERSIONS


def judge(index: DesignIndex, evidence: Evidence) -> Result:
    kernels = index.with_design_names(evidence.table(VERSIONS)).filter(component="kernel").unique("device", keep="last")
    # The design says what must be seen. A node that was not read has no version, and so is unknown.
    nodes = index.design.nodes.select("device").join(kernels, on="device", how="left", maintain_order="left")
    major = pl.col("version").str.extract(r"^(\d+)").cast(pl.Int64)
    faults = [
        Fault("old-kernel", "error", f"{node} runs Linux {version}.", "Upgrade it.", at=((node, None),))
        for node, version in nodes.filter(major < 6).select("device", "version").rows()
    ]
    return Result(faults, [verdicts("kernel", "node", nodes, "device", passed=major >= 6, failed=major < 6)])


CHECK = Check("kernel", gate="rack", tables=[VERSIONS], judge=judge)
