import os
import re
import shutil
import subprocess

import pytest
from evidences import counts, tables_in
from helpers import planned, program
from labs import in_lab
from probed import SMALL, gate_of, made_up, rules, stand_ins, write_plan

from railwright import api
from railwright.checks.failover import choice
from railwright.intent import Intent
from railwright.lab import synthetic

INFINIBAND = {"racks": 2, "architecture": "superpod-infiniband"}


@pytest.fixture(scope="module")
def design():
    return planned(**SMALL)


@pytest.fixture(scope="module")
def clean(design, tmp_path_factory):
    return made_up("failure", design, tmp_path_factory.mktemp("clean"))[0]


def alone(reading, kind, folder):
    """A copy of one drill's run."""
    return shutil.copytree(reading / f"_cluster/drill-{kind}", folder / f"_cluster/drill-{kind}")


def edit(run, pattern, old, new):
    for path in run.glob(pattern):
        path.write_text(re.sub(old, new, path.read_text()))


def test_all_drills_pass_and_none_is_unknown(design, clean, tmp_path):
    passed, absent = (gate_of("failure", design, folder) for folder in (clean, tmp_path))
    assert (passed.status, rules(passed), counts(passed)) == ("pass", [], {"failure drills": (9, 0, 0)})
    assert (absent.status, counts(absent)) == ("unknown", {"failure drills": (0, 0, 9)})


def test_each_planted_fault_is_found_in_its_drill(design, tmp_path):
    faults = ("drill-outage=spine", "drill-bystander=leaf", "drill-bandwidth=plane", "drill-recovery=node-link")
    gate = gate_of("failure", design, made_up("failure", design, tmp_path, *faults)[0])
    assert (gate.status, counts(gate)) == ("fail", {"failure drills": (5, 4, 0)})
    said = {finding.rule: finding.message for finding in gate.findings}
    assert len(gate.findings) == len(said) == 4
    assert re.search(r"the spine .* stopped for 1(4\.[89]|5(\.\d)?) s, and the limit is 10 s", said["drill-outage"])
    assert "the leaf" in said["drill-bystander"]
    assert "the node link" in said["drill-recovery"]
    # Of two planes one is left, and the job must keep 80% of that half.
    assert re.search(r"the plane .* had 2[45]\.\d% .* needs 40.0%", said["drill-bandwidth"])


@pytest.mark.parametrize(
    ("kind", "pattern", "old", "new", "says"),
    [
        ("uplink", "*during-ports*", "NO-CARRIER,(.*?)>(.*)DOWN|Link detected: no", r"LOWER_UP,\1>\2UP", "then down"),
        ("uplink", "*drill.log", ".* drill restore .*", "", "its log needs"),
        ("uplink", "*ping-2-*", "(?s).*", "", "1 ping had no answer"),
        ("uplink", "*ping-2-*", r"(?s)(?<=icmp_seq=30 ).*", "", "did not run to the end"),
        ("uplink", "*during-job*", "(?m)^ +1073741824.*", "", None),
        ("uplink", "*after-job*", "(?s).*", "", "gave results after"),
        ("uplink", "*before-job*", "(?s).*", "", "no job on two nodes"),
        ("dns-and-time-server", "*during-resolver*", "(?s).*", "", "resolver was not tried"),
        ("under-load", "*second-job*", "(?s).*", "", "no second job"),
        ("under-load", "*second-job*", r"(?m)  \d{4}-\d\d-\d\d .*", "", "no second job"),
        ("under-load", "*second-job*", r"(?:.*\n){9}\Z", "", "beside the first after"),
        ("under-load", "*second-job*", "node2", "node1", "GPUs of the first"),
        ("under-load", "*fio-*2.json", "(?s).*", "", "to end on r001-node2."),
        ("under-load", "*fio-*", r'"runtime": \d+', '"runtime": 9000', "did not keep storage busy"),
    ],
)
def test_a_drill_that_shows_too_little_never_passes(design, clean, tmp_path, kind, pattern, old, new, says):
    edit(alone(clean, kind, tmp_path), pattern, old, new)
    gate = gate_of("failure", design, tmp_path)
    assert counts(gate)["failure drills"][0] == 0
    if says:
        assert says in next(one.message for one in gate.findings if one.rule == "drill-unproven")
    else:
        assert "stood still" in next(one.message for one in gate.findings if one.rule == "drill-job")


def test_under_load_the_second_job_and_storage_must_outlive_the_failure_too(design, tmp_path):
    reading, _ = made_up("failure", design, tmp_path, "drill-second-job")
    edit(reading / "_cluster/drill-under-load", "*fio-*node3.json", '"error": 0', '"error": 5')
    gate = gate_of("failure", design, reading)
    assert (counts(gate), rules(gate)) == ({"failure drills": (8, 1, 0)}, ["drill-bandwidth", "drill-storage"])
    assert all(
        re.search(r"the spine \S+ under load, (the second job had|fio met)", one.message) for one in gate.findings
    )


@pytest.mark.parametrize(
    ("kind", "source", "target", "says"),
    [
        ("uplink", "before-job", "during-job", "results during the failure, by their times"),
        ("uplink", "during-job", "after-job", "results after the failure, by their times"),
        ("under-load", "node1.json", "node2.json", "did not keep storage busy"),
    ],
)
def test_a_copy_does_not_speak_for_another_time_or_node(design, clean, tmp_path, kind, source, target, says):
    run = alone(clean, kind, tmp_path)
    shutil.copy(*(next(run.glob(f"*{name}*")) for name in (source, target)))
    gate = gate_of("failure", design, tmp_path)
    assert says in next(one.message for one in gate.findings if one.rule == "drill-unproven")


@pytest.mark.parametrize(
    ("pattern", "old", "new", "says"),
    [
        ("*second-job*", r"(?:.*\n){20}(?=(?:.*\n){5}\Z)", "", "the second job stood still for 63 s"),
        ("*fio-*", r'("(?:io_k?bytes|bw|bw_bytes)": \d+)\d\d', r"\1", "storage gave a node 0."),
        ("*fio-*1.json", r'"99.000000": \d+', '"99.000000": 40000000000', "requests waited 40 s"),
    ],
)
def test_a_load_that_stalls_without_an_error_fails(design, clean, tmp_path, pattern, old, new, says):
    edit(alone(clean, "under-load", tmp_path), pattern, old, new)
    assert [
        says in one.message for one in gate_of("failure", design, tmp_path).findings if one.severity == "error"
    ] == [True]


def test_storage_under_load_is_unknown_if_nothing_says_what_it_must_give(tmp_path):
    design = planned(**SMALL, storage={"bandwidth_per_gpu": "0G"}, criteria={"storage": {"read_per_gpu": "1G"}})
    alone(made_up("failure", design, tmp_path / "all")[0], "under-load", tmp_path / "one")
    gate = gate_of("failure", design, tmp_path / "one")
    assert counts(gate)["failure drills"][:2] == (0, 0)
    assert "write_per_gpu" in next(one.message for one in gate.findings if one.rule == "drill-unproven")


@pytest.mark.parametrize("status", ["SERVFAIL", "REFUSED"])
def test_a_server_that_comes_back_without_its_names_has_not_recovered(design, clean, tmp_path, status):
    edit(alone(clean, "dns-and-time-server", tmp_path), "*after-servers*", "NOERROR", status)
    gate = gate_of("failure", design, tmp_path)
    assert counts(gate)["failure drills"][:2] == (0, 1)
    assert f"({status}) after the failure" in next(one.message for one in gate.findings if one.rule == "drill-recovery")


def test_a_drill_in_which_nothing_went_down_is_unknown(design, tmp_path):
    folder, _ = made_up("failure", design, tmp_path / "all", "drill-skipped=leaf")
    alone(folder, "leaf", tmp_path / "one")
    gate = gate_of("failure", design, tmp_path / "one")
    assert (counts(gate), rules(gate)) == ({"failure drills": (0, 0, 9)}, ["drill-unproven", "no-evidence"])


def test_on_infiniband_discovery_shows_the_part_and_no_other_check_sees_it_down(tmp_path):
    design = planned(**INFINIBAND)
    synthetic.synthesize(design, tmp_path / "all", ["cabling", "drills"], readings=1)
    assert gate_of("failure", design, tmp_path / "all").status == "pass"
    assert api.verify("cabling", design, tmp_path / "all").ok
    edit(alone(tmp_path / "all/1", "uplink", tmp_path / "other"), "*fabric*", "p1-spine-01", "p1-spine-02")
    assert "drill-unproven" in rules(gate_of("failure", design, tmp_path / "other"))


def test_a_devices_name_is_not_taken_for_a_phase(tmp_path):
    design = planned(**SMALL, naming={"devices": {"compute-leaf": "After-{number}-P{plane}"}})
    assert gate_of("failure", design, made_up("failure", design, tmp_path)[0]).status == "pass"


def test_a_drill_keeps_to_one_tenant():
    design = planned(racks=3, tenants=[{"name": "red", "racks": [1]}, {"name": "blue", "racks": [2, 3]}])
    hosts = choice.job_nodes(Intent(design), design.nodes["device"])
    assert hosts == design.nodes.filter(tenant="blue")["device"].to_list()


BREAK = """
ip netns add far
ip link add out up type veth peer name in netns far
ip address add 192.0.2.1/24 dev out; ip -n far address add 192.0.2.2/24 dev in; ip -n far link set in up
ping -n -D -O -i 0.2 -I 192.0.2.1 192.0.2.2 > ping.txt 2>&1 &
replies() { until [ "$(grep -c 'bytes from' ping.txt)" -ge "$1" ]; do sleep 0.1; done; }
replies 6
ip -n far link set in down; date +%s.%N
until [ "$(grep -c 'no answer' ping.txt)" -ge 4 ]; do sleep 0.1; done
date +%s.%N; ip -n far link set in up
replies $(($(grep -c 'bytes from' ping.txt) + 8))
kill $!
"""


def test_a_real_ping_shows_when_a_link_was_down(tmp_path):
    done = in_lab(BREAK, tmp_path, needs_root=True, ping="iputils-ping")
    down_s, up_s = map(float, done.stdout.split())
    found = tables_in(tmp_path / "ping.txt")
    gap = max(found["ping_gaps"], key=lambda gap: gap["to_at_s"] - gap["from_at_s"])
    assert gap["from_at_s"] < down_s + 0.2 < up_s < gap["to_at_s"]
    assert [(row["source"], row["target"]) for row in found["pings"]] == [("192.0.2.1", "192.0.2.2")]


# A clock that only `sleep` moves. The job prints a row for each sleep, and a ping prints all when it is ended.
STAND_INS = {
    "date": f'exec {shutil.which("date")} -d "@$(< clock)" "$@"',
    "sleep": f"""for file in "$EVIDENCE"/_cluster/*/ping-* "$EVIDENCE"/_cluster/*/.job; do
  [ -e "$file" ] || continue
  until [ -s "$file" ]; do {shutil.which("sleep")} 0.02; done
  [[ $file != *.job ]] ||
    date -u '+ 1073741824 268435456 float sum -1 5000 200.0 380.0 N/A 5000 200.0 380.0 N/A  %F %T' >> "$file"
done
echo $(($(< clock) + $1)) > clock.new && mv clock.new clock""",
    "salloc": 'echo "salloc $*" >> asked; while [[ $1 = -* ]]; do shift; done; SLURM_JOB_ID=1 exec "$@"',
    "ssh": """echo "ssh ${*: -1}" >> asked
[[ $(tail -qn1 "$EVIDENCE"/_cluster/*/drill.log 2>&1) = *' down '* ]] && flags=NO-CARRIER,UP || flags=UP,LOWER_UP
echo "2: $PORT: <$flags> mtu 9216" """,
    "srun": f"""echo "srun $*" >> asked
if [[ $* = *all_reduce_perf* ]]; then
  echo '# nThread 1 nGpus 1 minBytes 1 maxBytes 1 validation: 0'$'\\n''# Using devices'$'\\n'"$(
    awk '{{ print "#  Rank " NR - 1 " Group 0 Pid 1 on " $1 " device 0 [0000:01:00] B300" }}' drills/hosts.txt)"
  exec {shutil.which("sleep")} 100
fi
source=${{*: -2:1}} target=${{*: -1}}
{shutil.which("sleep")} 100 &
trap 'kill $!; seq 1800000000 $(< clock) | sed "s/.*/[&.0] 64 bytes from $target:/" | awk "{{ print \\$0, \\"icmp_seq=\\" NR }}"' TERM
echo "PING $target ($target) from $source : 56(84) bytes of data."
wait""",  # noqa: E501
}


def conducted(design, folder, typed, *kinds):
    stand_ins(write_plan("failure", design, folder), **STAND_INS)
    (folder / "clock").write_text("1800000000\n")
    port = next(
        one for one in choice.failover_tests(Intent(design), design.nodes["device"]) if one.kind == "uplink"
    ).part
    settings = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "EVIDENCE": "evidence", "PORT": port.partition(":")[2]}
    command = ["bash", "01-drills.sh", *kinds]
    done = subprocess.run(
        command, cwd=folder, env=settings, input=typed, capture_output=True, text=True, timeout=90, check=False
    )
    return done.stdout, (folder / "asked").read_text().splitlines()


def test_the_script_leads_through_a_drill_that_passes_and_takes_nothing_down_itself(design, tmp_path):
    said, asked = conducted(design, tmp_path, "y\n\n\n", "uplink")
    assert re.search(r"(?s)Expect: .* at most 10 s.*>> Shut port .*>> Bring port ", said)
    assert all(re.fullmatch(r"salloc .*|ssh ip link|srun .*(ping -n|/all_reduce_perf) .*", line) for line in asked)
    gate = gate_of("failure", design, tmp_path / "evidence")
    assert (counts(gate), rules(gate)) == ({"failure drills": (1, 0, 8)}, ["no-evidence"])


def test_without_a_yes_the_script_does_nothing(design, tmp_path):
    said, asked = conducted(design, tmp_path, "n\n\n")
    assert (said.count("Run it now?"), ">>" in said, [line.split()[0] for line in asked]) == (8, False, ["salloc"])
    assert not any((tmp_path / "evidence/_cluster").iterdir())


def test_a_drill_that_is_cut_short_says_what_to_undo(design, tmp_path):
    said, _ = conducted(design, tmp_path, "y\n\n", "uplink")
    assert "The failover test was cut short. Bring port" in said
    assert "drill-unproven" in rules(gate_of("failure", design, tmp_path / "evidence"))


def test_under_load_the_script_leaves_the_drill_out_if_storage_cannot_be_kept_busy(design, tmp_path):
    said, asked = conducted(design, tmp_path, "y\n\n\n", "under-load")
    assert ("this test is left out" in said, ">>" in said, len(asked)) == (True, False, 1)


def test_real_fio_keeps_storage_busy_until_it_is_told_to_stop(design, tmp_path):
    write_plan("failure", design, tmp_path)
    stand_ins(tmp_path, srun='while [[ $1 = -* ]]; do shift; done; SLURMD_NODENAME=r001-node1 exec "$@"')
    for folder in ("run", "storage-system"):
        (tmp_path / folder).mkdir()
    settings = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "EVIDENCE": f"{tmp_path}/evidence"}
    settings |= {"FIO": program("fio", "fio"), "STORAGE_DIR": "storage-system", "FIO_SIZE": "1m"}
    script = """. ./site.sh; bash drills/storage.sh "$PWD/run" &
until [ -e run/.busy ]; do sleep 0.1; done; sleep 2.5; : > run/.stop; wait $!"""
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=settings, timeout=60, check=True)
    rows = tables_in(tmp_path / "run/r001-node1/fio-busy.json")["fio"]
    assert [(row["direction"], row["error"], row["io_bytes"] > 0) for row in rows] == [
        ("read", 0, True),
        ("write", 0, True),
    ]
    assert not any((tmp_path / "storage-system").iterdir())
