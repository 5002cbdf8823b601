"""The BGP sessions of the services gate, on each kind of switch."""

import json
import re
import shutil
import subprocess

import polars as pl
import pytest
from evidences import counts, tables_in
from helpers import planned
from labs import folders
from probed import SMALL, gate_of, made_up, rules, stand_ins, write_plan
from switches import MODELS

from railwright.checks.services.probes import addressed_sessions
from railwright.intent import Intent
from railwright.model.design.batches import devices_in_racks

EOS = """{"vrfs": {
  "default": {"routerId": "10.0.0.1", "asn": "65001", "peers": {
    "fe80::a:1%Et3/5": {"peerState": "Established", "peerAsn": "1.10", "ipv4Unicast": {"nlrisReceived": 4}}}},
  "border": {"routerId": "10.0.0.1", "asn": 65001, "peers": {"192.0.2.1": {"peerState": "Active", "asn": 64999}}}}}"""
NXOS = """{"TABLE_vrf": {"ROW_vrf": [
  {"vrf-name-out": "default", "vrf-local-as": "65001", "TABLE_af": {"ROW_af": [
    {"TABLE_saf": {"ROW_saf": {"af-name": "IPv6 Unicast"}}},
    {"TABLE_saf": {"ROW_saf": {"af-name": "IPv4 Unicast", "TABLE_neighbor": {"ROW_neighbor":
      {"neighborid": "fe80::a:1%Ethernet1/3/2", "neighboras": "1.10", "state": "Established"}}}}}]}},
  {"vrf-name-out": "border", "vrf-local-as": 65001, "TABLE_af": {"ROW_af": {"TABLE_saf": {"ROW_saf":
    {"TABLE_neighbor": {"ROW_neighbor": [{"neighborid": "192.0.2.1", "neighboras": 64999, "state": "Idle"}]}}}}}}]}}"""


def keys_of(os):
    if os == "cumulus":
        return SMALL
    return SMALL | {fabric: {"os": os, "switch": MODELS[os]} for fabric in ("compute", "converged")}


@pytest.mark.parametrize(("text", "first"), [(EOS, "fe80::a:1%Et3/5"), (NXOS, "fe80::a:1%Ethernet1/3/2")])
def test_summaries_of_every_vrf(text, first):
    rows = tables_in(text)["bgp_peers"]
    assert [[row[name] for name in ("vrf", "peer", "established", "local_asn", "remote_asn")] for row in rows] == [
        ["default", first, True, 65001, 65_536 + 10],
        ["border", "192.0.2.1", False, 65001, 64999],
    ]


@pytest.mark.parametrize("os", MODELS)
def test_sessions_pass_fail_and_are_unknown(os, tmp_path):
    design = planned(**keys_of(os))
    folder, _ = made_up("services", design, tmp_path)
    gate = gate_of("services", design, folder)
    assert (gate.status, rules(gate)) == ("pass", [])
    link, leaf, spine = design.links.filter(kind="uplink").select("link", "a_device", "b_device").row(0)
    (path,) = (folder / leaf).iterdir()
    path.write_text(path.read_text().replace("Established", "Active", 1))
    gate = gate_of("services", design, folder)
    assert (gate.status, [link in one.message for one in gate.findings]) == ("fail", [True])
    shutil.rmtree(folder / spine)
    path.write_text("% Invalid input\n")
    gate = gate_of("services", design, folder)
    between = design.links.filter(a_device=leaf, b_device=spine).height
    assert (gate.status, counts(gate)["BGP"][1:]) == ("unknown", (0, between))


def test_sessions_to_addresses_that_no_end_reports_are_unknown(tmp_path):
    design = planned(**keys_of("eos"))
    folder, _ = made_up("services", design, tmp_path)
    for device in design.switches.filter(fabric="converged")["device"]:
        (path,) = (folder / device).iterdir()
        said = json.loads(path.read_text())
        for vrf in said["vrfs"].values():
            vrf["peers"] = {name: peer for name, peer in vrf["peers"].items() if "%" in name}
        path.write_text(json.dumps(said))
    gate = gate_of("services", design, folder)
    # The two leaves have one EVPN session, and each link out has its own.
    outward = design.links.filter(kind="border").height
    assert (gate.status, counts(gate)["BGP"][1:]) == ("unknown", (0, 1 + outward))


def test_the_addresses_that_are_expected_are_those_of_the_configurations():
    keys = keys_of("eos")
    keys["compute"] |= {"overlay": True}
    design = planned(**keys)
    on_eos = set(design.switches.filter(os="eos")["device"])
    configured = {
        (device, address)
        for device in on_eos
        for address in re.findall(r"neighbor ([\d.]+) remote-as", "".join(folders(**keys)[device].values()))
    }
    expected = addressed_sessions(Intent(design)).select("device", "address").rows()
    assert {device for device, _ in configured} == on_eos
    assert configured == {row for row in expected if row[0] in on_eos}


def test_the_script_asks_each_system_in_its_own_words(tmp_path):
    design = planned(**SMALL, compute=keys_of("nxos")["compute"], converged=keys_of("eos")["converged"])
    write_plan("services", design, tmp_path)
    stand_ins(tmp_path, ssh='echo "${@: -1}"', dig="false", chronyd="false")
    settings = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "EVIDENCE": str(tmp_path / "evidence")}
    subprocess.run(["bash", "01-services-oob.sh"], cwd=tmp_path, env=settings, check=True, capture_output=True)
    asked = {
        (os, (tmp_path / "evidence" / device / "bgp.json").read_text().strip())
        for device, os in design.switches.drop_nulls("asn").select("device", "os").rows()
    }
    assert asked == {
        ("eos", "show bgp summary vrf all | json"),
        ("nxos", "show bgp all summary vrf all | json"),
        ("cumulus", "sudo -n vtysh -c 'show bgp vrf all summary json'"),
    }


def changed(folder, device, old, new):
    (path,) = (folder / device).glob("*bgp.json")
    text, changes = re.subn(old, new, path.read_text())
    assert changes
    path.write_text(text)


def shut(folder, device, peer):
    changed(folder, device, rf'("{re.escape(peer)}": {{[^}}]*)Established', r"\1Active")


@pytest.fixture(scope="module")
def racks():
    """The switches outside the GPU racks come last by name, and so are read last."""
    names = {"gpu": "{row_letter}{position:02}", "network": "{row_letter}{position:02}"}
    design = planned(platform="gb300-nvl72", racks=2, naming={"racks": names})
    return design, devices_in_racks(design, "2"), addressed_sessions(Intent(design))


@pytest.mark.parametrize("evpn", [True, False])
@pytest.mark.parametrize("told_by", [(0, 1), (0,), (1,)])
def test_a_batch_fails_by_its_own_sessions_whichever_end_tells(racks, tmp_path, evpn, told_by):
    design, batch, addressed = racks
    folder, _ = made_up("services", design, tmp_path)
    link = design.links.filter(pl.col("a_device").is_in(batch.implode()), kind="management-uplink").row(0, named=True)
    ends, peers = (link["a_device"], link["b_device"]), (link["a_port"], link["b_port"])
    if evpn:
        peers = [addressed.filter(device=near, peer=far)["address"].item() for near, far in (ends, ends[::-1])]
    for end in told_by:
        shut(folder, ends[end], peers[end])
    gate = gate_of("services", design, folder, batch=batch)
    assert (gate.status, rules(gate)) == ("fail", ["bgp-down"])
    assert tuple(place.device for place in gate.findings[0].places) == ends
    assert gate_of("services", design, folder, batch=devices_in_racks(design, "1")).findings == ()


def test_a_batch_needs_the_border_and_is_warned_of_other_shared_sessions(racks, tmp_path):
    design, batch, addressed = racks
    folder, _ = made_up("services", design, tmp_path)
    converged = pl.col("device", "peer").is_in(design.switches.filter(fabric="converged")["device"].implode())
    shut(folder, *addressed.filter(pl.all_horizontal(converged)).select("device", "address").row(0))
    gate = gate_of("services", design, folder, batch=batch)
    assert (gate.status, rules(gate)) == ("pass", ["bgp-beyond-batch"])
    device, address = addressed.filter(evpn=False).select("device", "address").row(0)
    shut(folder, device, address)
    gate = gate_of("services", design, folder, batch=batch)
    assert (gate.status, rules(gate)) == ("fail", ["bgp-beyond-batch", "bgp-down"])
    shutil.rmtree(folder / device)
    assert gate_of("services", design, folder, batch=batch).status == "unknown"


@pytest.mark.parametrize("os", ["cumulus", "eos", "nxos"])
def test_another_switchs_summary_proves_nothing(os, tmp_path):
    design = planned(**keys_of(os))
    folder, _ = made_up("services", design, tmp_path)
    uplinks = design.links.filter(kind="uplink", fabric="compute")
    first, leaf = uplinks["a_device"].unique(maintain_order=True)[:2]
    shutil.copytree(folder / first, folder / leaf, dirs_exist_ok=True)
    gate = gate_of("services", design, folder)
    assert (gate.status, [(one.rule, one.severity) for one in gate.findings]) == (
        "pass",
        [("bgp-other-switch", "warning")],
    )
    for spine in uplinks["b_device"].unique():
        shutil.rmtree(folder / spine)
    gate = gate_of("services", design, folder)
    assert (gate.status, rules(gate)) == ("unknown", ["bgp-other-switch"])
    assert sorted(gate.findings[0].subjects) == sorted(uplinks.filter(a_device=leaf)["link"])
    assert f"that of {first}" in gate.findings[0].evidence[0]


@pytest.mark.parametrize(
    ("os", "old", "new", "expected"),
    [
        ("cumulus", r'"remoteAs": \d+', '"remoteAs": 1', ["bgp-wrong-as"]),
        ("cumulus", r'"as": \d+', '"as": 1', ["bgp-wrong-as"]),
        ("eos", r'"peerAsn": "\d+"', '"peerAsn": "1"', ["bgp-wrong-as"]),
        ("nxos", r'"neighboras": "\d+"', '"neighboras": "1"', ["bgp-wrong-as"]),
        ("cumulus", '"OK"', '"Policy"', ["bgp-no-routes"]),
        ("eos", r'(l2VpnEvpn": {"afiSafiState": )"negotiated"', r'\1"advertised"', ["bgp-no-routes"]),
        ("cumulus", '"OK"', '"Passive", "pfxRcd": 0, "pfxSnt": 0', []),
        ("eos", '"peerAsn"', '"ipv6Unicast": {"afiSafiState": "advertised"}, "peerAsn"', []),
    ],
)
def test_an_established_session_must_be_the_planned_one(os, old, new, expected, tmp_path):
    design = planned(**keys_of(os))
    folder, _ = made_up("services", design, tmp_path)
    changed(folder, design.switches.filter(fabric="converged")["device"][0], old, new)
    gate = gate_of("services", design, folder)
    assert (gate.status, rules(gate)) == ("fail" if expected else "pass", expected)
