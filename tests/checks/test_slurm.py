"""The test plan under a real Slurm. nccl-tests, perftest and the switches are stand-ins."""

import json
import shutil

import pytest
from helpers import planned, program, railwright, write_spec
from labs import folders, write
from slurm import Slurm

from railwright.checks.failover import choice
from railwright.core.text import label
from railwright.intent import Intent

pytestmark = pytest.mark.slow
KEYS = {
    "platform": "hgx-b300",
    "nodes": 4,
    "criteria": {
        "storage": {"read_per_gpu": "1M", "write_per_gpu": "1M", "latency": "10 s", "of_peers": "10%"},
        "probes": {"recovery_time": "5 s", "bystander_outage": "5 s"},
    },
}
NODES = [f"r001-node{number}" for number in (1, 2, 3, 4)]
RELEASES = pytest.mark.parametrize("suite", [None, "trixie", "forky"])


def cluster(folder, suite=None, **how):
    found = Slurm(planned(**KEYS), folder, suite, **how)
    jobs = found.plan / "storage/jobs.fio"
    # Flat out on a cache it would only burn processor time.
    jobs.write_text(jobs.read_text().replace("[global]", "[global]\nrate_iops=5"))
    return found


def submit(slurm, *stages, **settings):
    for stage in stages:
        status, said = slurm.run(slurm.line(stage), **{"FIO_SIZE": "2m"} | settings)
        assert (status, "failed" in said, "error" in said) == (0, False, False), said


def accepted(slurm):
    """Each gate's status, and how many items passed, failed and stayed unknown in each of its checks."""
    answer = json.loads(railwright("accept", write_spec(slurm.folder, **KEYS), slurm.evidence, "--json").stdout)
    assert [one["message"] for one in answer["findings"] if one["severity"] == "error"] == []
    checks = {one["check"]: (one["passed"], one["failed"], one["unknown"]) for one in answer["coverage"]}
    return {gate["name"]: gate["status"] for gate in answer["gates"]}, checks


@RELEASES
def test_every_gpu_and_link_is_tested(tmp_path, suite):
    slurm = cluster(tmp_path, suite)
    submit(slurm, "domains", "pairs", "load", LOAD_SECONDS=0)
    assert (tmp_path / "steps").read_text().splitlines()[-1].split() == ["alltoall_perf", "32", *NODES]
    _, checks = accepted(slurm)
    assert checks["all-reduce within the domain"] == checks["all-to-all within the domain"] == (4, 0, 0)
    assert checks["GPU bandwidth"] == checks["GPU latency"] == (4 * 16, 0, 0)


@RELEASES
def test_the_gates_of_applications_and_storage_pass(tmp_path, suite):
    program("fio", "fio")
    slurm = cluster(tmp_path, suite)
    submit(slurm, "collectives")
    submit(slurm, "combined", PACE_S=0.5, FIO_BUSY_SECONDS=25)
    submit(slurm, "storage", FIO_SECONDS=10)
    gates, checks = accepted(slurm)
    assert (gates["application"], gates["storage"]) == ("pass", "pass"), checks
    assert checks["with a second job and busy storage"] == (4, 0, 0)
    assert not list((tmp_path / "the storage").iterdir())


def test_a_slurm_that_knows_no_gpus_runs_the_plan_too(tmp_path):
    submit(slurm := cluster(tmp_path, gres=False), "domains")
    assert accepted(slurm)[1]["all-reduce within the domain"] == (4, 0, 0)


def test_the_sites_own_request_for_gpus_holds(tmp_path):
    slurm = cluster(tmp_path, "trixie")
    for asked in ("--gpus-per-node=8", "--gres=gpu:8"):
        status, said = slurm.run(slurm.line("domains").replace("--wait", f"--wait {asked}"))
        assert (status, "failed" in said) == (0, False), said
    assert "failed" in slurm.run(slurm.line("domains"), SLURM_GRES="gpu:4")[1]


def test_a_node_that_is_done_early_does_not_end_the_others(tmp_path):
    slurm = cluster(tmp_path)
    slurm.programs(late='#!/bin/bash\n[ "$SLURM_NODEID" = 0 ] || sleep 4\nexec fio "$@"\n')
    submit(slurm, "storage", FIO="late", FIO_SECONDS=1)
    assert [path.parent.name for path in sorted(slurm.evidence.glob("*/fio-*.json")) if path.read_text()] == NODES


def test_a_run_that_hangs_is_ended_and_fails(tmp_path):
    slurm = cluster(tmp_path, "forky")
    slurm.programs(alltoall_perf='#!/bin/bash\necho "# nThread 1 nGpus 1"; exec sleep 999\n')
    assert slurm.run(slurm.line("domains"), NCCL_MINUTES=1)[0] == 0
    answer = json.loads(railwright("accept", write_spec(tmp_path, **KEYS), slurm.evidence, "--json").stdout)
    errors = [one["message"] for one in answer["findings"] if one["severity"] == "error"]
    assert errors
    assert all("TIME LIMIT" in message for message in errors)


def test_a_job_that_loses_a_node_ends_and_is_not_run_again(tmp_path):
    """A second run would write over the evidence of the first, and `sbatch --wait` would wait for the repair."""
    slurm = cluster(tmp_path)
    fail = f"until [ -s ../steps ]; do sleep 0.2; done; scontrol update NodeName={NODES[2]} State=DOWN Reason=dead"
    _, said = slurm.run(f"{{ {fail}; }} & timeout 60 {slurm.line('domains')}; scontrol show job", PACE_S=20)
    assert "JobState=NODE_FAIL" in said


# No chronyd here may set the clock, which the namespaces share: hence -x.
SERVERS = """
for folder in /etc/bind /var/cache/bind; do mount -t tmpfs none $folder; done
cp -r server/named.conf server/zones /etc/bind
named -g -n 1 -c /etc/bind/named.conf >named.log 2>&1 &
for server in {first} {second}; do
  chronyd -x -d -u root 'local stratum 3' 'allow all' 'cmdport 0' 'bindcmdaddress /' "pidfile /run/$server.pid" \
    "bindaddress $server" >>chrony.log 2>&1 &
done
python3 tftp.py {first} &
until grep -qs 'running$' named.log; do kill -0 $!; sleep 0.1; done
for node in $(cat slurm/nodes); do
  echo "static_lease $(ip -n $node -br link show bond0 | awk '{{ print $3 }}') $(getent hosts $node | cut -d ' ' -f 1)"
  ip netns exec $node chronyd -x -d -u root 'bindcmdaddress /' "pidfile /run/time-$node.pid" \
    'server {first} minpoll -2 maxpoll -2' 'server {second} minpoll -2 maxpoll -2' >>chrony.log 2>&1 &
  until [ "$(ip netns exec $node chronyc -n sources | grep -c '^^[-+*]')" = 2 ]; do kill -0 $!; sleep 0.2; done
done >> udhcpd.conf
busybox udhcpd -f udhcpd.conf >udhcpd.log 2>&1 &
"""
TFTP = """import socket, sys
asked, answers = (socket.socket(type=socket.SOCK_DGRAM) for _ in "ab")
asked.bind((sys.argv[1], 69))
while True:
    answers.sendto(bytes([0, 3, 0, 1]) + b"x" * 300, asked.recvfrom(999)[1])
"""


def test_every_node_probes_the_services(tmp_path):
    slurm, design = cluster(tmp_path), planned(**KEYS)
    first, second = (one.address for one in Intent(design).servers.inband)
    addresses = Intent(design).names.filter(network="inband")["ip"]
    write(folders(**KEYS)["support-001"], tmp_path / "server")
    pool = f"start {addresses[0]}\nend {addresses[-1]}\ninterface hub\nlease_file /run/leases\n"
    write({"udhcpd.conf": pool, "tftp.py": TFTP}, tmp_path)
    slurm.programs(sudo='#!/bin/bash\nexec "${@:2}"\n')
    needs = {"named": "bind9", "dig": "bind9-dnsutils", "chronyd": "chrony", "curl": "curl", "busybox": "busybox"}
    submit(slurm, "services", before=SERVERS.format(first=first, second=second), needs=needs)
    _, checks = accepted(slurm)
    assert (checks["DHCP"], checks["boot file"], checks["time"][0]) == ((4, 0, 0), (4, 0, 0), 4 * 2)
    assert checks["DNS"][0] >= 4 * 2


SWITCH = """#!/bin/bash
[[ $(tail -qn1 "$EVIDENCE"/_cluster/*/drill.log 2>&1) = *' down '* ]] && flags=NO-CARRIER,UP || flags=UP,LOWER_UP
for port in $PORTS; do echo "2: $port: <$flags> mtu 9216"; done
"""


@pytest.mark.parametrize("loaded", [False, True], ids=["alone", "beside a second job and fio"])
def test_a_drill_runs_in_an_allocation_of_its_own(tmp_path, loaded):
    slurm, design = cluster(tmp_path), planned(**KEYS)
    drills = choice.failover_tests(Intent(design), design.nodes["device"])
    drill = next(one for one in drills if (one.loaded if loaded else one.kind == "uplink"))
    halved = f'#!/bin/bash\n[[ $1 = *.* ]] || set -- $((($1 + 1) / 2))\nexec {shutil.which("sleep")} "$1"\n'
    slurm.programs(ssh=SWITCH, sleep=halved)
    status, said = slurm.run(
        f"printf 'y\\n\\n\\n' | {slurm.line('drills')} {label(drill.title)}",
        needs={"ping": "iputils-ping"},
        PORTS=" ".join(choice.watchers(drill, NODES)["port"].unique()),
        PACE_S=0.5,
        FIO_SIZE="2m",
    )
    assert (status, "Granted job allocation" in said) == (0, True), said
    assert accepted(slurm)[1]["failure drills"][:2] == (1, 0)
