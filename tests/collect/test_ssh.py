import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from helpers import planned, program, railwright
from surface import assert_pinned

from railwright.evidence.collect import commands
from railwright.evidence.folders import readings_in
from railwright.model.design.record import record_of
from railwright.model.observations.command import Command

ONE, TWO, LEAF = "r001-tray01", "r001-tray02", "p1-leaf-001-r1"
HELLO = Command("node", "hello.txt", "echo hello")


def test_the_layout_has_devices_ports_the_fabric_and_times(site, sshd):
    asks = [
        HELLO,
        HELLO,
        Command("node", "port.txt", "printf '%s' 'of {port}'", ports=("compute",)),
        Command("node", "fabric.txt", "echo all", once=True),
        Command("node", "ib.txt", "echo no", protocol="infiniband"),
    ]
    before = sshd.log.read_text().count("Starting session")
    done = site.collect(asks, {ONE: sshd.good})
    ports = {path: text for path, text in site.files().items() if path.endswith("port.txt")}
    assert len(ports) == 8  # Four GPUs, each on two planes.
    assert all(text == f"of {path.split('/')[1]}" for path, text in ports.items())
    assert site.files() == ports | {f"{ONE}/hello.txt": "hello\n", "_cluster/fabric/fabric.txt": "all\n"}
    assert (done.status, done.file_counts) == (0, {"read": 10, "kept": 0, "missing": 0})
    assert sshd.log.read_text().count("Starting session") - before == 3
    (reading,) = readings_in(site.out, "out", lambda name: True)
    design = planned(racks=1)
    assert (reading.cluster, reading.revision, reading.record) == (
        design.name,
        design.revision,
        record_of(design).encode(),
    )
    assert reading.taken
    for folder in (ONE, "_cluster/fabric"):
        assert re.fullmatch(
            r"taken: \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ\n", (site.out / folder / "reading.yaml").read_text()
        )


def test_hosts_that_hang_refuse_or_change_keys_are_told_apart_and_retried_alone(site, sshd, dead):
    addresses = (dead.refuses, dead.hangs, sshd.changed, sshd.unknown, f"no-such-user@{sshd.good}", sshd.good)
    hosts = {f"r001-tray0{number}": address for number, address in enumerate(addresses, 1)}
    asks = [HELLO, Command("node", "fabric.txt", "echo all", once=True)]
    done = site.collect(asks, hosts, "--connect-timeout", 3)
    causes = ("unreachable", "no-answer", "host-key-changed", "host-key-unknown", "login")
    assert (done.status, done.causes) == (3, {cause: [name] for cause, name in zip(causes, hosts, strict=False)})
    assert "SHA256:" in done.findings[0]["message"]
    assert_pinned("collect", json.loads(done.text))
    assert set(site.files()) == {"r001-tray06/hello.txt", "_cluster/fabric/fabric.txt"}
    assert site.collect(asks, hosts).status == 2
    again = site.collect(asks, dict.fromkeys(hosts, sshd.good) | {"r001-tray06": dead.refuses}, "--retry")
    assert (again.status, again.file_counts) == (0, {"read": 5, "kept": 2, "missing": 0})


def test_ssh_config_cannot_turn_off_host_keys(site, sshd):
    site.config.write_text("StrictHostKeyChecking no\nUserKnownHostsFile none\n" + site.config.read_text())
    assert site.collect([HELLO], {ONE: sshd.unknown}).causes == {"host-key-unknown": [ONE]}


def test_a_command_that_fails_leaves_no_file(site, sshd, monkeypatch):
    monkeypatch.setattr(commands, "MOST_DEVICE_BYTES", 100_000)
    bad = {"not-there": "no-such-tool", "failed": "echo half; exit 1", "empty": "true", "too-large": "yes"}
    asks = [Command("node", f"{cause}.txt", command) for cause, command in bad.items()]
    asks += [Command("node", "slow.txt", "echo half; sleep 30"), HELLO]
    done = site.collect(asks, {ONE: sshd.good}, "--timeout", "1s")
    assert set(done.causes) == {*bad, "timed-out"}
    assert site.files() == {f"{ONE}/hello.txt": "hello\n"}
    assert len((site.out / "collect.log").read_text().splitlines()) == 5


def test_root_goes_through_sudo_that_never_prompts(site, sshd):
    asks = [Command("node", "root.txt", "echo $BY", root=True)]
    sshd.tool("id", "echo 1000")
    sshd.tool("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    assert site.collect(asks, {ONE: sshd.good}).causes == {"sudo": [ONE]}
    sshd.tool("sudo", 'export BY="sudo $1"; shift; exec "$@"')
    assert site.collect(asks, {ONE: sshd.good}, "--retry").ok
    assert site.files() == {f"{ONE}/root.txt": "sudo -n\n"}


def test_a_switch_without_a_shell_gets_bare_commands(site, sshd):
    sshd.tool("show", '[ "$1" = version ] && echo "$SSH_TTY$*" || echo "% Invalid input"')
    sshd.tool("cli", 'echo "$1/$2"')
    asks = [
        Command("eos", "a", "show version"),
        Command("eos", "b", "show less"),
        Command("mlnx-os", "c", "show version"),
    ]
    done = site.collect(asks, {LEAF: f"{sshd.good},,,eos", "r001-mgmt1": f"{sshd.good},,,mlnx-os"})
    assert done.causes == {"failed": [LEAF]}
    assert site.files() == {f"{LEAF}/a": "version\n", "r001-mgmt1/c": "enable/show version\n"}


@pytest.mark.parametrize("in_config", [False, True])
def test_one_connection_to_a_jump_host_serves_all(site, sshd, in_config):
    if in_config:
        port = sshd.good.split(":")[1]
        own = f"Host *\n HostName 127.0.0.1\nHost gate\n Port {port}\nHost * !gate\n ProxyJump gate\n"
        site.config.write_text(site.config.read_text() + own)
    before = sshd.log.read_text().count("Accepted publickey")
    assert site.collect([HELLO], {ONE: sshd.good, TWO: sshd.good}, *([] if in_config else ["--jump", sshd.good])).ok
    assert sshd.log.read_text().count("Accepted publickey") - before == 3


def test_a_jump_hosts_key_is_verified_too(site, sshd):
    done = site.collect([HELLO], {ONE: sshd.good}, "--jump", sshd.changed)
    assert done.causes == {"host-key-changed": [ONE]}
    assert "the jump host" in done.text


def test_an_agent_holds_the_key_and_is_not_forwarded(site, sshd, tmp_path_factory, monkeypatch):
    site.config.write_text(site.config.read_text().replace("/key\n", "/absent\nForwardAgent yes\n"))
    asks, path = [Command("node", "agent.txt", 'echo "[$SSH_AUTH_SOCK]"')], tmp_path_factory.mktemp("a") / "s"
    assert site.collect(asks, {ONE: sshd.good}).causes == {"login": [ONE]}
    with subprocess.Popen([program("ssh-agent", "openssh-client"), "-D", "-a", path], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
            subprocess.run(["ssh-add", "-q", sshd.folder / "key"], check=True)
            assert site.collect(asks, {ONE: sshd.good}, "--retry").ok
            site.config.write_text(site.config.read_text() + "IdentitiesOnly yes\n")
            assert site.collect([*asks, HELLO], {ONE: sshd.good}, "--retry").causes == {"login": [ONE]}
            site.config.write_text(site.config.read_text() + f"IdentityFile {sshd.folder}/key.pub\n")
            assert site.collect([*asks, HELLO], {ONE: sshd.good}, "--retry").ok
        finally:
            agent.terminate()
    assert site.files() == {f"{ONE}/agent.txt": "[]\n", f"{ONE}/hello.txt": "hello\n"}


def test_an_interrupt_loses_nothing_that_was_read(site, sshd):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from railwright import cli, evidence; from railwright.model.observations.command import Command\n"
        "evidence.commands_of = lambda _: [Command('node', 'a', 'echo a'), "
        "Command('node', 'b', 'echo half; sleep 9')]\n"
        "cli.main()"
    )
    command = [sys.executable, "-c", program, *site.arguments(None, {ONE: sshd.good}), "--out", site.out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        while not (site.out / ONE / "a").exists() and child.poll() is None:
            time.sleep(0.02)
        os.kill(child.pid, signal.SIGINT)
        said = child.stderr.read()
    assert (child.returncode, site.files()) == (130, {f"{ONE}/a": "a\n"})
    assert "--retry" in said and "Traceback" not in said


def test_a_retry_keeps_the_choice_and_warns_of_stale_times(site, sshd):
    site.collect([HELLO], {ONE: sshd.good})
    (site.out / ONE / "reading.yaml").write_text("taken: 2020-03-01T08:30:00Z\n")
    without_devices = site.arguments([HELLO, Command("node", "b", "echo b")], {ONE: sshd.good})[:-2]
    done = railwright(*without_devices, "--out", site.out, "--retry")
    assert done.exit_code == 0
    assert "collect-late" in done.stdout and "Asked 1 device, and read 1 file" in done.stdout


def test_verify_reads_what_was_collected(site, sshd, rack):
    from railwright import api

    link = api.load(rack).links.filter(a_device=ONE, fabric="compute").row(0, named=True)
    lines = (
        "LLDP neighbors:",
        f"Interface:    {link['a_port']}, via: LLDP",
        "    ChassisID:    mac 02:00:00:00:00:01",
        f"    SysName:      {link['b_device']}",
        f"    PortID:       ifname {link['b_port']}",
    )
    sshd.tool("lldpcli", "cat <<END\n" + "\n".join(lines) + "\nEND")
    assert site.collect([Command("node", "lldp.txt", "lldpcli show neighbors")], {ONE: sshd.good}).ok
    found = api.verify("cabling", rack, site.out)
    assert found.status == "unknown"
    assert found.coverage[0].passed == 1
