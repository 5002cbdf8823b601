import pytest
from evidences import DAY, drilled, written
from helpers import planned

from railwright import api
from railwright.lab.synthetic.nvlink import FAULTS

SOLD = {
    "racks": 2,
    "tenants": [{"name": "red", "racks": [1], "trays": "1-3"}, {"name": "blue", "racks": [1], "trays": "4-6"}],
}
RULES = {"fabric-stuck": "fabric-state", "wrong-partition": "partition-shared"}


def said(result):
    return [one for one in result.findings if one.severity != "unknown"]


def judged(folder, files, keys=SOLD):
    return api.verify("nvlink", planned(**keys), written(folder, files))


def passed(result, check):
    return next(one.passed for one in result.coverage if one.check == check)


def fabric(rack, trays, uuid, clique):
    block = (
        f"Fabric\n State : Completed\n Status : Success\n CliqueId : {clique}\n ClusterUUID : "
        f"{uuid:08}-0000-0000-0000-000000000000\n--\n"
    )
    return {f"r00{rack}-tray{tray:02}/q": block * 4 for tray in trays}


@pytest.mark.parametrize(
    "keys", [SOLD, {"platform": "gb200-nvl72", "racks": 2, "grow_to": 4}, {"platform": "dgx-b300", "nodes": 1}]
)
def test_healthy_evidence_passes(tmp_path, keys):
    _, result = drilled(planned(**keys), tmp_path / "e", "nvlink")
    assert (result.status, result.findings) == ("pass", ())
    assert ("IMEX" in {one.check for one in result.coverage}) == ("racks" in keys)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_one_finding(tmp_path, fault):
    [planted], result = drilled(planned(**SOLD), tmp_path / "e", "nvlink", fault)
    [found] = said(result)
    assert (found.rule, found.severity) == (RULES.get(fault, fault), "error")
    assert fault == "nvlink-switch" or planted.subjects[0] in found.subjects


def test_racks_with_one_clique_are_two_domains(tmp_path):
    result = judged(tmp_path, fabric(1, (1, 2), 1, 32766) | fabric(2, (1, 2), 2, 32766), {"racks": 2})
    assert (said(result), passed(result, "partition")) == ([], 16)


def test_zeros_are_no_domain(tmp_path):
    assert [one.rule for one in said(judged(tmp_path, fabric(1, (1, 2), 0, 0)))] == ["no-domain"]


def test_two_exchanged_trays_are_one_fault(tmp_path):
    files = fabric(1, (1, 2), 1, 1) | fabric(1, [3], 2, 100) | fabric(2, (1, 2), 2, 100) | fabric(2, [3], 1, 1)
    [fault] = said(judged(tmp_path, files))
    assert (fault.rule, fault.subjects) == ("wrong-domain", ("r001-tray03", "r002-tray03"))


def test_gpus_left_in_the_default_partition_reach_another_tenants(tmp_path):
    [fault] = said(judged(tmp_path, fabric(1, (1, 2), 1, 1) | fabric(1, (3, 4), 1, 32766)))
    assert (fault.rule, fault.tenants, fault.gpus_affected) == ("default-partition", ("blue", "red"), 8)


def test_a_tray_that_was_left_behind(tmp_path):
    [fault] = said(judged(tmp_path, fabric(1, [1], 1, 1) | fabric(1, (2, 3), 1, 32766)))
    assert (fault.rule, fault.subjects) == ("partition-split", ("r001-tray02", "r001-tray03"))


def test_the_switch_alone_shows_a_rack_that_was_never_divided(tmp_path):
    text = "ID Name Num of GPUs Health\n32766  Default Partition  72  healthy  adaptive_bandwidth\n"
    [fault] = said(judged(tmp_path, {"r001-nvsw1/sdn": text, "r002-nvsw1/sdn": text}))
    assert (fault.rule, fault.subjects) == ("partition-sizes", ("r001-nvsw1",))
    assert "12, 12 and 48" in fault.message


def test_a_link_left_out_is_down_and_an_excerpt_is_unknown(tmp_path):
    def gpu(number, links):
        return f"GPU {number}: B (UUID: GPU-0)\n" + "".join(f" Link {n}: 50 GB/s\n" for n in links)

    dead = "GPU 2: B (UUID: GPU-0)\nNVML: Unable to retrieve NVLink information as all links are inActive\n"
    result = judged(tmp_path, {"r001-tray01/s": gpu(0, range(18)) + gpu(1, range(1, 18)) + dead + gpu(3, range(16))})
    [fault] = said(result)
    assert (fault.message, passed(result, "NVLinks")) == ("r001-tray01 has 19 NVLinks down, on GPU 1 and 2.", 1)


@pytest.mark.parametrize(
    ("counts", "minutes", "rules"),
    [
        ((9,), 60, ["nvlink-past-errors"]),
        ((0,), 60, ["short-window"]),
        ((9, 9), 60, []),
        ((9, 9), 5, ["short-window"]),
        ((9, 2), 60, ["nvlink-errors"]),
        ((9, 0), 60, ["short-window"]),
        ((9, 0, 0), 15, []),
        ((0, 9, 9), 5, ["nvlink-errors"]),
        ((0, 9, 9), 15, []),
    ],
)
def test_errors_count_between_readings(tmp_path, counts, minutes, rules):
    folders = []
    for n, errors in enumerate(counts):
        links = "".join(f" Link {link}: Rx Errors: {0 if link else errors}\n" for link in range(18))
        taken = f"{DAY}T{n * minutes // 60:02}:{n * minutes % 60:02}Z"
        folders.append(written(tmp_path / str(n), {"r001-tray01/e": f"GPU 0: B (UUID: GPU-0)\n{links}"}, taken))
    result = api.verify("nvlink", planned(**SOLD), *folders)
    assert [one.rule for one in result.findings if one.rule != "no-evidence"] == rules
    (covered,) = (one for one in result.coverage if one.check == "NVLink errors")
    assert (covered.passed, covered.total) == (not rules, planned(**SOLD).gpus.height)


def imex(trays, rows):
    nodes = "".join(f"Node #{n} - r001-tray{tray:02} - READY - Version: 580.1\n" for n, tray in enumerate(trays))
    table = "".join(f" {n} {row}\n" for n, row in enumerate(rows))
    return f"{nodes} Nodes From\\To {' '.join(map(str, range(len(trays))))}\n{table}Domain State: UP\n"


def test_imex_is_judged_by_its_cells_and_its_list(tmp_path):
    result = judged(tmp_path, {"_cluster/run/imex": imex((1, 2, 3), ("C C !M!", "C C !M!", "!M! !M! C"))})
    assert [(one.rule, one.subjects) for one in said(result)] == [("imex-disconnected", ("r001-tray03",))]
    [fault] = said(judged(tmp_path / "other", {"r001-tray01/imex": imex((1, 2, 4), ["C C C"] * 3)}))
    assert "lacks r001-tray03 and has r001-tray04 from outside" in fault.message
    assert passed(judged(tmp_path / "cut", {"r001-tray01/imex": imex((1, 2, 3), ["C C C"])}), "IMEX") == 1
