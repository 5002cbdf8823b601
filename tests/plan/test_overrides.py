from ipaddress import ip_interface

import invariants
import polars as pl
import pytest
from helpers import changes, planned, refusal

from railwright.model.design.tables import SCHEMAS

BASE = {"racks": 4, "grow_to": 8}


def differences(overrides, **keys):
    """For each table that differs, how many rows went and how many came."""
    before, after = planned(**BASE, **keys), planned(**BASE, **keys, overrides=overrides)
    invariants.hold(after)
    found = {name: tuple(rows.height for rows in changes(before, after, name)) for name in SCHEMAS}
    return after, {name: counts for name, counts in found.items() if any(counts)}


def test_a_dead_port_moves_one_link_and_adds_one_module():
    design, found = differences({"ports": {"p1-leaf-001-r1:swp3s0": "swp64s0"}})
    assert found == {"links": (1, 1), "addresses": (1, 1), "modules": (0, 1), "cages": (0, 1), "ports": (1, 1)}
    link = design.links.filter(link="r001-tray05:eth_r0_p0")
    assert link.select("b_cage", "b_port", "cable").row(0) == ("64", "swp64s0", "r001-u15-osfp1a")
    assert design.ports.filter(device="p1-leaf-001-r1").select("dead", "spares").row(0) == (1, 55)


def test_a_dead_cage_takes_its_module_and_both_links_along():
    design, found = differences({"ports": {"p1-leaf-001-r1:swp19": 40}})
    assert found == {"links": (2, 2), "paths": (2, 2), "modules": (1, 1), "cages": (1, 1), "ports": (1, 1)}
    assert design.links.filter(link="p1-leaf-001-r1:swp40s1")["cable"][0] == "n001-u43-19b"


def test_two_dead_ports_can_share_a_spare_cage_and_a_jack_moves_too():
    moves = {"p1-leaf-001-r1:swp3s0": "swp64s0", "p1-leaf-001-r1:swp4s0": "swp64s1", "r001-mgmt1:swp1": "swp48"}
    _, found = differences({"ports": moves}, media={"structured": True})
    assert (found["links"], found["modules"]) == ((3, 3), (0, 1))


def test_a_pinned_address_changes_only_itself():
    usual = planned(**BASE).addresses.filter(device="r001-tray01", interface="bond0")["address"][0]
    wanted = ip_interface(usual).ip + 100
    design = planned(
        **BASE, overrides={"addresses": {"r001-tray01:bond0": str(wanted), "p1-spine-01:lo": "192.168.9.9"}}
    )
    gone, come = changes(planned(**BASE), design, "addresses")
    assert (gone.height, set(come["address"])) == (2, {f"{wanted}/25", "192.168.9.9/32"})
    assert design.links.equals(planned(**BASE).links)


def test_both_ends_of_a_pinned_31_go_together():
    design = planned(**BASE, overrides={"addresses": {"edge-001:port1": "172.31.0.7"}})
    assert dict(changes(planned(**BASE), design, "addresses")[1].select("device", "address").rows()) == {
        "border-leaf-001a": "172.31.0.6/31",
        "edge-001": "172.31.0.7/31",
    }


def test_a_missing_tray_only_takes_its_own_away():
    design, found = differences({"missing": ["R002-tray07"]})
    # 8 compute, 2 DPU and 2 management links; 4 modules of its own, while its neighbour keeps the leaves' lit.
    assert {name: found[name] for name in ("devices", "gpus", "links", "modules")} == {
        "devices": (1, 0),
        "gpus": (4, 0),
        "links": (12, 0),
        "modules": (4, 0),
    }
    invariants.only_added(design, planned(**BASE))


@pytest.mark.parametrize("structured", [False, True])
def test_a_rack_not_yet_delivered(structured):
    design, found = differences({"missing": "r001"}, media={"structured": structured})
    assert (found["racks"], found["gpus"]) == ((1, 0), (72, 0))
    assert design.devices.filter(pl.col("device").str.starts_with("r001-")).is_empty()
    invariants.only_added(design, planned(**BASE, media={"structured": structured}))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"ports": {"p1-leaf-001-r1:swp3s0": "swp4s0"}},
            "is not a spare of p1-leaf-001-r1 that suits this cable. Use swp37s0",
        ),
        ({"ports": {"p1-spine-01:swp1s0": "swp40s0"}}, "is not a spare"),
        ({"ports": {"conv-leaf-001a:swp1s0": "swp64s0"}}, "Move the whole cage: conv-leaf-001a:1"),
        ({"ports": {"p1-leaf-001-r1:swp60s0": "swp61s0"}}, "Nothing is planned"),
        ({"ports": {"r001-tray01:bmc": "lan"}}, "is not a switch"),
        ({"addresses": {"r001-tray01:bmc": "192.168.1.1"}}, "could not be reached"),
        ({"addresses": {"p1-spine-01:lo": "10.0.0.100"}}, "lies in the network compute"),
        ({"addresses": {"p1-spine-01:lo": "10.0.1.128"}}, "is planned for r007-tray01:eth_r0_p0"),
        ({"addresses": {"r001-tray01:bcm": "10.0.0.1"}}, "Did you mean bmc?"),
        ({"missing": ["p1-spine-01"]}, "neither a tray nor a GPU rack"),
        ({"missing": ["r001", "r002", "r003", "r004"]}, "No tray is left"),
    ],
)
def test_refusals(overrides, message):
    assert message in refusal(**BASE, overrides=overrides)
