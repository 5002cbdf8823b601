import json
import re
import shlex
import shutil
import sys

import polars as pl
import pytest
from evidences import counts, tables_in, written
from helpers import planned
from labs import folders, in_lab, with_bind, write
from probed import SMALL, gate_of, made_up, rules, stand_ins, write_plan

from railwright.checks.recovery.probes import consoles, ports
from railwright.checks.services.probes import router_ids, sessions
from railwright.intent import Intent

DESIGNS = [
    SMALL,
    {"platform": "gb200-nvl72", "racks": 1, "support": {"servers": 0}},
    {"racks": 2, "architecture": "superpod-infiniband"},
]


@pytest.fixture(scope="module")
def design():
    return planned(**SMALL)


@pytest.mark.parametrize("keys", DESIGNS)
@pytest.mark.parametrize("name", ["recovery", "services"])
def test_full_evidence_passes_and_none_is_unknown(name, keys, tmp_path):
    assert (gate := gate_of(name, planned(**keys), tmp_path)).status == "unknown"
    assert not any(passed or failed for passed, failed, _ in counts(gate).values())
    gate = gate_of(name, planned(**keys), made_up(name, planned(**keys), tmp_path / "all")[0])
    assert (gate.status, rules(gate)) == ("pass", [])


@pytest.mark.parametrize(
    ("name", "fault", "rule"),
    [
        ("recovery", "bmc-silent", "management-silent"),
        ("recovery", "management-crossed", "management-identity"),
        ("recovery", "console-silent", "console-silent"),
        ("recovery", "console-crossed", "console-crossed"),
        *(("services", one, one) for one in ("dns-silent", "time-silent", "dhcp-silent", "boot-file")),
    ],
)
def test_a_planted_fault_is_one_finding_that_names_it(design, tmp_path, name, fault, rule):
    folder, (planted,) = made_up(name, design, tmp_path, fault)
    gate = gate_of(name, design, folder)
    (finding,) = (one for one in gate.findings if one.severity == "error")
    assert (gate.status, finding.rule) == ("fail", rule)
    assert all(subject in finding.message for subject in planted.subjects)


def test_a_wrong_name_counts_at_each_server_and_a_dead_session_once(design, tmp_path):
    folder, _ = made_up("services", design, tmp_path, f"dns-wrong={design.nodes['device'][1]}", "bgp-down")
    found = counts(gate_of("services", design, folder))
    assert (found["DNS"][1:], found["BGP"][1:]) == ((2 * 2, 0), (1, 0))  # The node also has a name for storage.
    assert found["time"] == (4 * 2 + 2, 0, 0)  # Each node and the operator, from two servers.
    assert sum(found["BGP"]) >= design.links.filter(kind="uplink").height


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("recovery", ["**/*ping.txt", "**/*redfish.txt", "**/*logins.txt", "**/*consoles.txt"]),
        ("services", ["**/*dig-*", "*/*services.txt", "*/*bgp.json"]),
    ],
)
def test_partial_evidence_never_passes(design, tmp_path, name, patterns):
    whole, _ = made_up(name, design, tmp_path / "whole")
    for number, pattern in enumerate(patterns):
        folder = shutil.copytree(whole, tmp_path / str(number))
        for path in folder.glob(pattern):
            path.write_text(path.read_text()[: path.stat().st_size // 2])
        assert gate_of(name, design, folder).status == "unknown", pattern


def test_one_end_of_a_link_shows_its_session_and_neither_does_not(design, tmp_path):
    folder, _ = made_up("services", design, tmp_path)
    leaf, spine = design.links.filter(kind="uplink").select("a_device", "b_device").row(0)
    shutil.rmtree(folder / leaf)
    assert gate_of("services", design, folder).status == "pass"
    shutil.rmtree(folder / spine)
    between = design.links.filter(a_device=leaf, b_device=spine).height
    assert counts(gate_of("services", design, folder))["BGP"][1:] == (0, between)


def test_the_sessions_that_are_expected_are_those_of_the_configurations():
    keys = SMALL | {"compute": {"os": "frr"}}
    expected = sessions(Intent(planned(**keys)))
    configs = {device: own["frr.conf"] for device, own in folders(**keys).items() if "frr.conf" in own}
    configured = {
        (device, port) for device, text in configs.items() for port in re.findall(r"(\S+) interface peer", text)
    }
    assert configured
    assert configured == {row for row in expected.select("device", "port").rows() if row[0] in configs}


def test_a_labelled_host_name_goes_before_other_words():
    text = "$ ssh 10.0.0.1 cli enable 'show hosts'\nHostname: leaf-1\nDomain names:\n  example.net\n"
    assert [row["name"] for row in tables_in(text)["logins"]] == ["leaf-1"]


def test_probes_from_within_the_cluster_prove_no_way_in(design, tmp_path):
    folder, _ = made_up("recovery", design, tmp_path)
    (path,) = folder.glob("**/*ping.txt")
    inside = Intent(design).servers.inband[0].address
    path.write_text(re.sub(r"from [\d.]+ :", f"from {inside} :", path.read_text()))
    gate = gate_of("recovery", design, folder)
    assert (gate.status, rules(gate)) == ("unknown", ["no-evidence", "probed-from-within"])
    assert not any(passed for passed, _, _ in counts(gate).values())


def test_a_later_reading_shows_a_repair(design, tmp_path):
    broken = made_up("recovery", design, tmp_path / "a", "bmc-silent")[0]
    mended = written(made_up("recovery", design, tmp_path / "b")[0], {}, taken="2026-01-02T00:00:00Z")
    assert gate_of("recovery", design, broken, mended).status == "pass"


def test_a_time_server_that_answered_only_long_ago_is_silent():
    text = (
        "MS Name/IP address Stratum Poll Reach LastRx Last sample\n"
        "^* 10.0.0.1   3   6   340   410   -12us[  -14us] +/-  310us\n"
        "^+ 10.0.0.2   3   6   376    70  +250ms[ +250ms] +/-  310us\n"
    )
    found = [(row["state"], row["offset_s"]) for row in tables_in(text)["time_sources"]]
    assert found == [("silent", None), ("good", 0.25)]


# No chronyd here may set the clock, which the namespace shares: hence -x.
SERVERS = """
export EVIDENCE=$PWD/evidence PATH=$PWD/bin:$PATH
{network}
named -g -n 1 -c /etc/bind/named.conf >named.log 2>&1 &
chronyd -x -d -u root 'local stratum 3' 'allow all' 'cmdport 0' 'bindcmdaddress /' 'pidfile /run/server.pid' \
  'bindaddress {first}' >chrony.log 2>&1 &
until grep -qs 'running$' named.log; do kill -0 $!; sleep 0.1; done
"""
NODE_NETWORK = """
ip netns add node
ip link add out up type veth peer name bond0 netns node
ip address add {first}/32 dev out; ip address add {second}/32 dev out; ip route add {node} dev out
ip -n node link set lo up; ip -n node link set bond0 up
ip -n node address add {node}/32 dev bond0; ip -n node route add default dev bond0
ip netns exec node nft -f node/nftables.conf
"""
NODE = """
busybox udhcpd -f udhcpd.conf >udhcpd.log 2>&1 &
{python} tftp.py {first} &
ip netns exec node chronyd -x -d -u root 'server {first} minpoll -4 maxpoll -4' 'server {second} minpoll -4' \
  >client.log 2>&1 &
until ip netns exec node chronyc -n sources | grep -q '^^[*]'; do kill -0 $!; sleep 0.2; done
SLURMD_NODENAME={name} bash 02-services.sh
"""
TFTP = """import socket, sys
asked, answers = (socket.socket(type=socket.SOCK_DGRAM) for _ in "ab")
asked.bind((sys.argv[1], 69))
answers.sendto(bytes([0, 3, 0, 1]) + b"x" * 300, asked.recvfrom(999)[1])
answers.recv(99)
"""
SERVING = {"named": "bind9", "dig": "bind9-dnsutils", "chronyd": "chrony"}


def test_a_node_behind_its_firewall_probes_real_servers(design, tmp_path):
    """Both addresses give names, but only the first gives time."""
    name, (first, second) = design.nodes["device"][0], (one.address for one in Intent(design).servers.inband)
    node = Intent(design).names.filter(device=name, network="inband")["ip"].item()
    write(folders(**SMALL)["support-001"], write_plan("services", design, tmp_path) / "server")
    write(folders(**SMALL)[name], tmp_path / "node")
    pool = f"start {node}\nend {node}\ninterface out\nlease_file /run/leases\n"
    write({"udhcpd.conf": pool, "tftp.py": TFTP}, tmp_path)
    stand_ins(tmp_path, srun='ip netns exec node "${@:4}"', sudo='"${@:2}"')
    where = {"first": first, "second": second, "node": node, "name": name, "python": shlex.quote(sys.executable)}
    script = with_bind("server") + (SERVERS.replace("{network}", NODE_NETWORK) + NODE).format(**where)
    done = in_lab(script, tmp_path, needs_root=True, nft="nftables", curl="curl", busybox="busybox", **SERVING)
    assert done.returncode == 0, done.stderr
    gate = gate_of("services", design, tmp_path / "evidence")
    asked = Intent(design).names.filter(pl.col("network").is_in(["inband", "support", "storage"]))
    own = asked.filter((pl.col("device") == name) | ~pl.col("device").is_in(design.nodes["device"].implode()))
    found = {check: figures[:2] for check, figures in counts(gate).items()}
    assert found == {"DNS": (2 * own.height, 0), "time": (1, 1), "DHCP": (1, 0), "boot file": (1, 0), "BGP": (0, 0)}
    assert [second in one.message for one in gate.findings if one.severity == "error"] == [True]


def test_the_operator_probes_real_servers(design, tmp_path):
    """The first has one wrong record, and the second is not there."""
    intent = Intent(design)
    first, second = (one.address for one in intent.servers.oob)
    files, bmc = dict(folders(**SMALL)[first]), intent.names.filter(network="oob")["ip"][0]
    zone = "zones/operators/test.internal"
    files[zone] = files[zone].replace(f" A {bmc}\n", " A 192.0.2.9\n")
    write(files, write_plan("services", design, tmp_path) / "server")
    leaf, port = design.links.filter(kind="uplink").select("a_device", "a_port").row(0)
    asn, router_id = router_ids(intent).filter(device=leaf).select("asn", "router_id").row(0)
    summary = {"routerId": router_id, "as": asn, "peers": {port: {"state": "Established"}}}
    address = intent.names.filter(device=leaf)["ip"].item()
    stand_ins(tmp_path, ssh=f"[[ $* = *' {address} sudo -n vtysh '* ]] && echo '{json.dumps(summary)}'")
    start = with_bind("server") + SERVERS.format(network=f"ip address add {first}/32 dev lo", first=first)
    done = in_lab(start + "bash 01-services-oob.sh", tmp_path, needs_root=True, **SERVING)
    assert done.returncode == 0, done.stderr
    gate = gate_of("services", design, tmp_path / "evidence")
    names = intent.names.filter(pl.col("network").is_in(["oob", "facility", "recovery"])).height
    found = {check: figures[:2] for check, figures in counts(gate).items()}
    assert (found["DNS"], found["time"], found["BGP"]) == ((names - 1, names + 1), (1, 1), (1, 0))
    errors = {one.rule: one for one in gate.findings if one.severity == "error"}
    assert sorted(errors) == ["dns-silent", "dns-wrong", "time-silent"]
    assert second in errors["dns-silent"].message
    assert "192.0.2.9" in errors["dns-wrong"].evidence[0]


WAYS_IN = """
export EVIDENCE=$PWD/evidence PROBE_SSH_CONFIG=$PWD/ssh_config BMC_CA=$PWD/bmc.pem
hostname {right}
ip netns add far
ip link add out up type veth peer name in netns far
ip address add {operator}/32 dev out; ip route add default dev out
ip -n far link set in up; ip -n far route add default dev in
for address in {present}; do ip -n far address add $address/32 dev in; done
for key in host user stale; do ssh-keygen -q -t ed25519 -N '' -f $key; done
{{ echo "{known} $(cat host.pub)"; echo "{changed} $(cat stale.pub)"; }} > known_hosts
printf 'User root\\nIdentityFile %s\\nUserKnownHostsFile %s\\n' $PWD/user $PWD/known_hosts > ssh_config
mount --bind passwd /etc/passwd; mkdir /run/sshd
ip netns exec far /usr/sbin/sshd -D -e -f /dev/null -h $PWD/host -o AuthorizedKeysFile=$PWD/user.pub \
  -o StrictModes=no -o PrintLastLog=no 2>sshd.log &
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout bmc.key -out bmc.pem -subj /CN=bmc \
  -addext subjectAltName=DNS:{certified} 2>/dev/null
ip netns exec far openssl s_server -4 -accept 443 -www -key bmc.key -cert bmc.pem >tls.log &
until grep -qs listening sshd.log && grep -qs ACCEPT tls.log; do kill -0 $!; sleep 0.1; done
bash 01-recovery.sh
"""


def test_the_operator_probes_real_ways_in(design, tmp_path):
    intent = Intent(design)
    managed = ports(intent)
    shells, bmcs = managed.filter(service="ssh").head(4), managed.filter(service="redfish").head(3)
    cords = consoles(intent, managed).head(3)
    (right, wrong, changed, unknown), server = shells["ip"], cords["ip"][0]
    present = [*shells["ip"], *bmcs["ip"][:2], server]
    write_plan("recovery", design, tmp_path)
    users = [f"admin+port{number:02}" for number in cords["number"]]
    for name, kept in {"ports": [*present, bmcs["ip"][2]], "bmcs": bmcs["ip"], "logins": shells["ip"]}.items():
        path = tmp_path / f"recovery/{name}.tsv"
        path.write_text("".join(line for line in path.read_text().splitlines(True) if line.split()[0] in kept))
    path = tmp_path / "recovery/consoles.tsv"
    path.write_text("".join(path.read_text().splitlines(True)[:3]))
    # The first port has its own device, the second has the first's, and the third has none.
    stand_ins(tmp_path, prompt=f"read -r; printf '\\n{cords['device'][0]} login: '", mute="read -r")
    logins = {"root": "/bin/sh", "sshd": "/bin/false"} | {
        user: tmp_path / "bin" / shell for user, shell in zip(users, ("prompt", "prompt", "mute"), strict=True)
    }
    accounts = (f"{user}:*:{99 * (user == 'sshd')}:0::{tmp_path}:{shell}\n" for user, shell in logins.items())
    (tmp_path / "passwd").write_text("".join(accounts))
    where = {"known": f"{right},{wrong},{server}", "changed": changed, "present": " ".join(present)}
    script = WAYS_IN.format(
        right=shells["device"][0], operator=intent.servers.oob[0].address, certified=bmcs["name"][0], **where
    )
    programs = {"sshd": "openssh-server", "ssh": "openssh-client", "ping": "iputils-ping", "openssl": "openssl"}
    done = in_lab(script, tmp_path, needs_root=True, curl="curl", **programs)
    assert done.returncode == 0, done.stderr
    gate = gate_of("recovery", design, tmp_path / "evidence")
    states = {one.check: one.states for one in gate.coverage}
    assert counts(gate)["management ports"][:2] == (7, 1)
    assert states["SSH and Redfish"] == {
        "identified": 2,
        "wrong device": 2,
        "no login": 1,
        "unverified": 1,
        "no service": 1,
    }
    assert (counts(gate)["consoles"][:2], states["consoles"]) == ((1, 2), {"wrong device": 1, "silent": 1})
    assert unknown in next(one for one in gate.findings if one.rule == "management-login").evidence[0]
