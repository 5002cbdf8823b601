import subprocess

import pytest
from helpers import planned, railwright
from hypothesis import given, settings
from hypothesis import strategies as st

from railwright.core.errors import InputError
from railwright.evidence.collect.commands import shell_program
from railwright.evidence.collect.hosts import Address, address_in, read_hosts
from railwright.evidence.collect.targets import targets_of
from railwright.evidence.scope import chosen_devices
from railwright.model.observations.command import Command

COMMANDS = [Command(on, "a", "true") for on in ("node", "support", "cumulus", "nvlink-switch")]
COMMANDS += [Command("redfish", "b", "/redfish/v1", roles=("node", "power-shelf"))]


def test_addresses_come_from_the_design_or_from_names():
    design = planned(racks=2)
    planned_at = {(row[0], row[1]): row[2].split("/")[0] for row in design.addresses.rows()}
    found = {one.device: one for one in targets_of(design, design.devices, COMMANDS)}
    for device, port in {"r001-tray01": "bond0", "support-001": "bond0", "r001-nvsw1": "eth0"}.items():
        assert found[device].ssh.host == planned_at[device, port]
    assert all(found[name].ssh.host == planned_at[name, "eth0"] for name in design.switches["device"])
    assert found["r001-tray01"].bmc.host == planned_at["r001-tray01", "bmc"]
    assert found["r001-pwr1"].bmc.host == planned_at["r001-pwr1", "mgmt"]
    named = targets_of(design, design.nodes, COMMANDS, by_name=True, user="me")
    assert named[0].ssh == Address("r001-tray01", None, "me")


def test_racks_bring_their_switches():
    chosen = set(chosen_devices(planned(racks=2), "2", [])["device"])
    assert {"r002-tray01", "r002-mgmt1", "p1-leaf-001-r1", "c001-cdu"} <= chosen
    assert not {"r001-tray01", "p1-spine-01"} & chosen


def test_a_devices_own_row_comes_before_patterns(tmp_path):
    design, path = planned(racks=2), tmp_path / "hosts.csv"
    path.write_text("device,address,user\n*,{device}.example:2222,all\nR001-tray02,[::1]:22,\n")
    first, second, *_ = targets_of(design, design.nodes, COMMANDS, path)
    assert (first.ssh, second.ssh) == (("r001-tray01.example", 2222, "all"), ("::1", 22, "all"))


@pytest.mark.parametrize("text", ["-v", "a b", "a/b", "a:0", "a:70000", "me:secret@a", "", "a;b"])
def test_what_is_no_address(text):
    assert address_in(text) is None


def test_bad_input_is_refused_before_anything_is_written(site):
    for hosts, more, words in (
        ({"r001-tray01": "a b"}, [], "not an address"),
        ({"r001-tray01": ",,12:34"}, [], "SHA-256"),
        ({"r001-tray99": ","}, [], "Did you mean"),
        ({"r001-tray01": ","}, ["--retry"], "no collection"),
        ({"r001-tray01": ","}, ["--only", "cables"], "cabling"),
        ({"r001-tray01": ","}, ["--ca-file", site.config], "No certificate"),
    ):
        done = site.collect(COMMANDS, hosts, *more)
        assert (done.status, words in done.text, site.out.exists()) == (2, True, False)


def test_an_imported_designs_names_stay_text(site, sshd, tmp_path):
    links = '"node1":"eth1" -- "leaf1":"swp1/1"; "node2":"eth1" -- "leaf1":"a$(id)"; "node3":"eth1" -- "leaf2":"swp1";'
    (tmp_path / "t.dot").write_text(f"graph G {{ {links} }}")
    assert railwright("import", tmp_path / "t.dot", "--out", tmp_path / "b").exit_code == 0
    asks = [Command("cumulus", "a", "echo {port}", ports=("compute", "converged", "oob"))]
    done = site.collect(asks, {"leaf1": f"{sshd.good},,,cumulus", "leaf2": ","}, design=tmp_path / "b")
    assert done.causes == {"port-name": ["leaf1"], "no-os": ["leaf2"]}
    assert site.files() == {"leaf1/swp1%2F1/a": "swp1/1\n"}


@settings(max_examples=20)
@given(st.text("ab '\"$`\\;\n*", max_size=12))
def test_any_command_reaches_the_shell_as_it_is(text):
    ask = Command("node", "a", f"cat <<'END'\n{text}{{port}}\nEND")
    done = subprocess.run(["sh"], input=shell_program(ask, ["p1"], "MARK", 9), capture_output=True, text=True)
    assert done.stdout == f"MARK{text}p1\nMARK0 MARK"


def test_a_row_that_fits_no_device_is_refused(tmp_path):
    (path := tmp_path / "hosts.csv").write_text("device,user\nlaef*,admin\n")
    with pytest.raises(InputError, match="No device is named like"):
        read_hosts(path, ["leaf1"])


def test_an_address_under_a_usual_heading_is_read_and_an_empty_file_refused(tmp_path):
    (path := tmp_path / "hosts.csv").write_text("Device,IP address,User name\nleaf1,192.0.2.1,admin\n")
    assert read_hosts(path, ["leaf1"]) == {"leaf1": {"address": "192.0.2.1", "user": "admin"}}
    path.write_text("device,address\nleaf1,\n")
    with pytest.raises(InputError, match="No row gives more"):
        read_hosts(path, ["leaf1"])
