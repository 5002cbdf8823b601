"""Real lldpd in the twin's boxes, which are miscabled on purpose."""

import json
import sys

import pytest
from helpers import planned, program
from labs import in_lab

from railwright import api
from railwright.intent import Intent
from railwright.lab.twin.lab import lab_of
from railwright.lab.twin.part import chosen_part

INSIDE = r"""
import json, subprocess, sys, time
from collections import Counter
from pathlib import Path
from railwright.evidence import commands_of
from railwright.lab.twin.inside.boxes import Boxes, run, within

wires = json.loads(Path("wires.json").read_text())
ports = Counter(box for wire in wires for box in wire[::2])
script = "for port in $(ip -o link | cut -d' ' -f2 | cut -d@ -f1 | tr -d :); do ip link set $port up; done\n"
Boxes({box: {"network.sh": script} for box in ports}, "", False).boot(wires)
# The twin has its own groups, and lldpd wants its own among them.
with open("/etc/group", "a") as groups:
    groups.write("_lldpd:x:0:\nadm:x:0:\n")
# The installed one changes its user, who could not reach the sockets.
Path("/run/lldpcli").write_bytes(Path(sys.argv[1]).read_bytes())
Path("/run/lldpcli").chmod(0o755)
for number, box in enumerate(ports):
    # Without `portidsubtype`, lldpd sends a MAC as the port's id.
    Path(f"/run/{number}.conf").write_text(
        f"configure system hostname {box}.hall.example\nconfigure lldp tx-interval 1\nconfigure lldp tx-hold 100\n"
        + "configure lldp portidsubtype ifname\n" * (number % 2)
    )
    with within(box):
        options = ["-u", f"/run/{number}.socket", "-O", f"/run/{number}.conf", "-L", "/run/lldpcli"]
        subprocess.Popen(["lldpd", "-d", *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

def told(number, command):
    own = command.replace("lldpcli", f"/run/lldpcli -u /run/{number}.socket")
    return subprocess.run(own, shell=True, capture_output=True, text=True).stdout

commands = {
    "asked": next(ask.command for ask in commands_of("cabling") if (ask.on, ask.file) == ("node", "lldp.txt")),
    **{form: f"lldpcli -f {form} show neighbors details" for form in ("plain", "json", "json0", "keyvalue")},
}
deadline = time.monotonic() + 20
for number, box in enumerate(ports):
    while told(number, commands["asked"]).count(".hall.example") < ports[box]:
        assert time.monotonic() < deadline, (box, told(number, commands["plain"]))
        time.sleep(0.2)
    for form, command in commands.items():
        Path(form, box).mkdir(parents=True)
        Path(form, box, "lldp").write_text(told(number, command))
        if form == "json":
            with within(box):
                Path(form, box, "links").write_text(run("ip", "-j", "link"))
        if form == "plain":
            with within(box):
                Path(form, box, "links").write_text(run("ip", "link"))
"""
KEYS = {"platform": "hgx-b300", "nodes": 4}


def joined(wires):
    return {frozenset((tuple(wire[:2]), tuple(wire[2:]))) for wire in wires}


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """The planned wires, the real ones, and what lldpd said."""
    design, folder = planned(**KEYS), tmp_path_factory.mktemp("lldp")
    plan = lab_of(chosen_part(Intent(design), ["compute"], 1, None)).wires
    wires = [list(wire) for wire in plan]
    of = {tuple(wire[:2]): wire for wire in wires}
    first, second, third, fourth = design.nodes["device"]
    one, other = of[first, "eth_r0_p0"], of[third, "eth_r0_p0"]
    one[2:], other[2:] = other[2:], one[2:]
    one, other = of[second, "eth_r2_p0"], of[second, "eth_r5_p0"]
    one[1], other[1] = other[1], one[1]
    of[fourth, "eth_r7_p0"][3] = "swp30s0"
    (folder / "wires.json").write_text(json.dumps(wires))
    (folder / "inside.py").write_text(INSIDE)
    script = f"{sys.executable} inside.py {program('lldpcli', 'lldpd')}"
    done = in_lab(script, folder, needs_root=True, lldpd="lldpd")
    assert done.returncode == 0, done.stderr
    return plan, wires, folder


@pytest.mark.parametrize("form", ["asked", "plain", "json", "json0", "keyvalue"])
def test_what_lldpd_hears_leads_to_the_right_repair(hall, form):
    plan, wires, folder = hall
    result = api.verify("cabling", planned(**KEYS), folder / form)
    moves = {row[:2]: row[2:] for row in result.tables["moves"].select("device", "port", "to_device", "to_port").rows()}
    mended = [[*moves.get(tuple(w[:2]), w[:2]), *moves.get(tuple(w[2:]), w[2:])] for w in wires]
    assert joined(wires) != joined(plan) == joined(mended)
    assert len(moves) == 5
    assert "unreadable" not in {finding.rule for finding in result.findings}
    compute = next(one for one in result.coverage if one.check == "compute cabling")
    assert compute.passed + compute.failed == len(plan)
