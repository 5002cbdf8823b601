import polars as pl
import pytest
from helpers import planned

from railwright.core.errors import InputError
from railwright.simulate.outage import outage

EIGHT = {"racks": 8}


def down(design, *names):
    return design.links.filter(outage(design, names).link_share == 0)


@pytest.mark.parametrize(
    ("name", "links"),
    [
        ("r001-tray01:eth_r0_p0", 1),
        ("r001-tray01:osfp1", 2),
        ("p1-leaf-001-r1:1", 2),
        ("R001-tray01/NIC2", 2),
        ("r001-tray01/gpu3", 2),
        ("r001-tray01/dpu1", 2 + 1),
        ("r001-tray01/os", 8 + 2),
        ("r001-tray01", 8 + 2 + 2),
        ("p1-leaf-001-r1", 36 + 36 + 1),
        ("plane:2", 576 + 576),
        ("rail 1", 144 * 2),
        ("storage", 18),
        ("storage-001", 2),
        ("dhcp", 4),
        ("dns", 2 * 4),
        ("border", 36),
        ("compute", 4 * 576),
    ],
)
def test_the_links_that_go_with_a_component(name, links):
    assert down(planned(**EIGHT), name).height == links


def test_a_rack_of_switches_takes_their_links():
    design = planned(**EIGHT)
    assert down(design, "n001").filter(kind="node", fabric="compute").height == 144 * 2


def test_trunks_and_panels_take_all_that_crosses_them():
    design = planned(racks=8, media={"structured": True})
    trunk, crossing = design.paths.group_by("cable").agg("link").sort(pl.col("link").list.len(), "cable").row(-1)
    assert len(crossing) > 2 and set(down(design, trunk)["link"]) == set(crossing)
    panel = design.devices.filter(pl.col("role").is_in(["panel", "cassette"])).row(0, named=True)
    through = set(design.paths.filter(to_device=panel["device"])["link"])
    assert through and through <= set(down(design, panel["device"])["link"]) <= set(down(design, panel["rack"])["link"])


def test_nvlink_cooling_and_power_stop_nodes():
    design = planned(racks=9)
    stopped = {
        name: outage(design, [name]) for name in ("r002-nvsw1", "c001-cdu", "c002-cdu", "r001-pwr1", "r001-door")
    }
    assert [len(one.halted) for one in stopped.values()] == [18, 8 * 18, 18, 0, 0]
    assert all(one.notes for one in stopped.values())
    assert "r009-tray01" in stopped["c002-cdu"].dead
    shelves = [f"r001-pwr{number}" for number in range(1, 6)]
    assert [len(outage(design, some).halted) for some in (shelves[:4], shelves)] == [0, 18]


def test_slow_links():
    design = planned(**EIGHT)
    share = outage(design, slowed=["r001-tray01:eth_r0_p0=100G", "r001-tray02/nic1=50%"]).link_share
    assert sorted(share[share < 1]) == [0.25, 0.5, 0.5]
    assert (outage(design, slowed=["p1-leaf-001-r1=200G"]).link_share == 0.5).sum() == 72


@pytest.mark.parametrize(
    ("failed", "slowed", "words"),
    [
        (["plane:3"], [], "no plane 3: this design has 2 planes"),
        (["rail:0"], [], "Choose from 1-4"),
        (["p1-leaf-01-r1"], [], "Did you mean p1-leaf-001-r1"),
        (["storge"], [], "Did you mean storage"),
        (["r001-tray01/nic5"], [], "It has nic1, nic2, nic3, nic4 and dpu1"),
        (["p1-spine-01/nic1"], [], "is not a node"),
        ([""], [], "Nothing in this design"),
        (["r001"] * 1001, [], "limit of 1,000"),
        ([], ["r001-tray01:eth_r0_p0=800G"], "runs at 400 Gb/s per link, and 800 Gb/s is more"),
        ([], ["r001-tray01:eth_r0_p0=150%"], "more than the whole"),
        ([], ["r001-tray01:eth_r0_p0=fast"], "not a bandwidth"),
        ([], ["r001-tray01:eth_r0_p0"], "no component and speed"),
        ([], ["r001-nvsw1=50%"], "NVLink at a lower speed is not modeled"),
    ],
)
def test_refusals(failed, slowed, words):
    with pytest.raises(InputError, match=words):
        outage(planned(**EIGHT), failed, slowed)
