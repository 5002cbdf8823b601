"""For tests of the scale-out gate: its plan, perftest's output by hand, and the gate's status."""

import os
from datetime import date

from evidences import written

from railwright.checks import counters, pairs
from railwright.checks.acceptance.gates import gate
from railwright.checks.acceptance.waivers import Statements
from railwright.checks.engine import concluded
from railwright.checks.testplan import plan_files
from railwright.evidence.design_index import DesignIndex
from railwright.evidence.reading import read_evidence
from railwright.lab import synthetic

HEAD = """\
---------------------------------------------------------------------------------------
                    RDMA_{title} Test
 Dual-port       : OFF\t\tDevice         : {adapter}
 Number of qps   : 4\t\tTransport type : IB
---------------------------------------------------------------------------------------
"""
BANDWIDTH = """\
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 {size}    372000           0.00               {figure}  \t\t   0.046492
"""
LATENCY = """\
 #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]
 8       5000          4.01           29.20        {figure}     \t       4.30        \t0.12
"""
BY_DATA_DIRECT = "initializing CUDA\nCalling mlx5dv_reg_dmabuf_mr(offset=0, size=8, addr=0x7f00, fd=9) for QP #0\n"
NO_PATH = " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\n"


def output(pair, figure, title="Write BW", cuda=True, size=1048576, memory=BY_DATA_DIRECT):
    """A client's, for (host, adapter, host, adapter). With no figure, no packet came through."""
    result = (BANDWIDTH if title.endswith("BW") else LATENCY).format(size=size, figure=figure)
    return (
        "# pair: {} {} -> {} {}\n".format(*pair)
        + (memory if cuda else "")
        + HEAD.format(title=title, adapter=pair[1])
        + (NO_PATH if figure is None else result)
    )


def rounds_of(design, nodes=None):
    """Each round's pairs, as the plan lists them."""
    lists = {}
    for stage in pairs.stages(DesignIndex(design), design.nodes["device"] if nodes is None else nodes):
        for name in stage.files[f"{stage.name}/rounds.txt"].split()[::2]:
            lists[name] = lists.get(name, "") + stage.files[f"{stage.name}/{name}.tsv"]
    cells = {name: [line.split("\t") for line in text.splitlines()] for name, text in lists.items()}
    return {name: [(row[0], row[1], row[3], row[4]) for row in rows] for name, rows in cells.items()}


def results_of(design, bandwidth=lambda pair: output(pair, 390), latency=None, nodes=None):
    """The files that the plan would leave."""
    latency = latency or (lambda pair: output(pair, 5, "Read Latency"))
    return {
        f"_cluster/{name}/out.txt": "".join(map(latency if name == "latency" else bandwidth, own))
        for name, own in rounds_of(design, nodes).items()
    }


def judged(design, *folders, parts=(pairs,), devices=None):
    index = DesignIndex(design, devices)
    evidence = read_evidence(folders, counters.CHECK.tables, lambda name: bool(index.device_named(name)))
    return [concluded("", index, False, part.judge(index, evidence), devices) for part in parts]


def gate_of(design, *folders):
    parts = judged(design, *folders, parts=(pairs, counters))
    return gate("scale-out", parts, design.spec.criteria.gates, Statements(), date(2026, 1, 1))


def made_up(design, folder, *faults, seed=0):
    scene, _ = synthetic.synthesize(design, folder, ["pairs"], faults, 1, seed)
    return scene.planted, *judged(design, folder)


def plan_in(folder, design, part, **programs):
    """The part's plan, and an environment in which these scripts stand in for the programs."""
    index, nodes = DesignIndex(design), design.nodes["device"]
    written(folder / "plan", dict(plan_files(index, nodes, part.stages(index, nodes))))
    for path in written(folder / "bin", programs).iterdir():
        path.chmod(0o755)
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}", "EVIDENCE": f"{folder}/evidence", "LOG": f"{folder}/log"}
