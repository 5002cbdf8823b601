"""NDR switches, from ibdiagnet's dumps."""

import os
import subprocess

import pytest
from evidences import tables_in, written
from helpers import planned, program

from railwright import api
from railwright.checks.testplan.ibdiagnet import SCRIPT
from railwright.evidence import commands_of
from railwright.evidence.parsing import parsed

NDR = {"platform": "gb200-nvl72", "architecture": "superpod-infiniband", "racks": 1}
HEAD = (
    "Ty : # : #IB : GUID : LID : Sta : PhysSta : LWA : LSA : Conn LID (#) : FEC mode : RTR : "
    "Raw BER : Effective BER : Symbol BER : Symbol Err : Effective Err : Node Desc\n"
)


def database(*counts):
    return (
        'START_NODES\nNodeDesc,NodeType,NodeGUID\n"MF0;leaf:MQM9700/U1",2,0x00a1\n"tray mlx5_0",1,0xb1\nEND_NODES\n\n'
        "START_PM_INFO\nNodeGUID,PortNumber,LinkDownedCounter,LinkDownedCounterExt,PortXmitDataExtended\n"
        + "".join(f"{line}\n" for line in counts)
        + "END_PM_INFO\n"
    )


def signal(switch, number, ber, guid="0xa1"):
    return (
        f"SW : 1/2/1 : {number} : {guid} : 3 (0x3) : ACT : LINK UP : 4x : 100 : 9 (0x9) : MLNX_RS_544_514_PLR : "
        f'NO-RTR : {ber} : 1.5e-254 : 1.5e-254 : 0 : 0 : "MF0;{switch}:MQM9700/U1"\n'
    )


def test_data_is_counted_in_words_and_a_full_or_absent_counter_is_unknown():
    text = database("0xa1,1,2,300,0x10", "0xa1,2,255,N/A,0xfffffffffffffffe", "0xa1,3,4,-1,0", "0xb1,1,0,0,5")
    rows = tables_in(text)["in_band_link_counters"]
    found = [(row["switch"], row["link_downs"], row["tx_bytes"], row["rx_bytes"]) for row in rows]
    assert found == [("leaf", 300, 64, None), ("leaf", None, None, None), ("leaf", 4, 0, None)]


@pytest.mark.parametrize("text", [database("0xa1,1,2,3,4000")[:-15], HEAD + signal("leaf", 3, "1e-9")[:-9]])
def test_a_dump_that_breaks_off_says_nothing(text):
    found = parsed(text)
    assert ("breaks off" in found.problem, dict(found.rows)) == (True, {})


def test_a_port_is_placed_by_its_number_unless_two_switches_share_a_name(tmp_path):
    design = planned(**NDR)
    # Each cage has two ports, so the fourth is the second of cage 2.
    link = design.links.filter(fabric="compute", kind="node", b_cage="2", b_socket=2).row(0, named=True)
    sick = HEAD + signal(link["b_device"], 4, "3e-05")
    found = api.verify("links", design, written(tmp_path / "one", {"_cluster/ib/dump": sick}))
    assert [one.subjects for one in found.findings if one.severity == "error"] == [(link["link"],)]
    twins = HEAD + signal(link["b_device"], 4, "1e-12") + signal(link["b_device"], 5, "1e-12", "0xa2")
    found = api.verify("links", design, written(tmp_path / "two", {"_cluster/ib/dump": twins}))
    assert sum(one.passed for one in found.coverage) == 0


def test_the_plan_reads_each_subnet_once_and_leaves_nothing_behind(tmp_path):
    """Adapters 0 and 1 share a subnet, 2 has its own, and 3 is on Ethernet."""
    files = {f"sys/mlx5_{n}/node_guid": f"0000:00b{n}\n" for n in range(4)}
    files |= {f"sys/mlx5_{n}/ports/1/link_layer": "InfiniBand\n" if n < 3 else "Ethernet\n" for n in range(4)}
    files["bin/sudo"] = '#!/bin/sh\nshift\nexec "$@"\n'
    files["bin/ibdiagnet"] = (
        '#!/bin/sh\ncd "$5" && echo 0x000000b0 0x000000b1 > ibdiagnet2.db_csv\n: > ibdiagnet2.log\nexit 1\n'
    )
    files["read.sh"] = SCRIPT.replace("/sys/class/infiniband", "sys")
    for path in (written(tmp_path, files) / "bin").iterdir():
        path.chmod(0o755)
    for name in ("scratch", "after"):
        (tmp_path / name).mkdir()
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": f"{tmp_path}/scratch"}
    subprocess.run(["bash", "read.sh", "after"], env=env, cwd=tmp_path, check=True)
    kept = sorted(path.name for path in tmp_path.glob("after/_cluster/ibdiagnet/*"))
    assert kept == ["mlx5_0-ibdiagnet2.db_csv", "mlx5_2-ibdiagnet2.db_csv"]
    assert not list((tmp_path / "scratch").iterdir())
    subprocess.run([program("shellcheck", "shellcheck"), tmp_path / "read.sh"], check=True)


def test_discovery_covers_each_subnet_once(tmp_path):
    files = {f"sys/mlx5_{n}/node_guid": f"0000:00b{n}\n" for n in range(3)}
    files |= {f"sys/mlx5_{n}/ports/1/link_layer": "InfiniBand\n" for n in range(3)}
    files["bin/ibnetdiscover"] = '#!/bin/sh\necho "$3 0x000000b0 0x000000b1"\n'
    (written(tmp_path, files) / "bin/ibnetdiscover").chmod(0o755)
    (ask,) = (one for one in commands_of("cabling") if one.about == "mlnx-os")
    command, env = ask.command.replace("/sys/class/infiniband", "sys"), {"PATH": f"bin:{os.environ['PATH']}"}
    words = subprocess.check_output(["sh", "-c", command], env=env, cwd=tmp_path, text=True).split()
    assert words[::3] == ["mlx5_0", "mlx5_2"]
