import itertools

import invariants
import polars as pl
import pytest
from helpers import planned, reviewed, rules_fired

from railwright import api
from railwright.facts.design_facts import DesignFacts

UPLINK = "p1-leaf-001-r1:swp19s0"


def path_of(design, link):
    return design.paths.filter(link=link).join(design.cables, on="cable", maintain_order="left")


def test_a_path_by_hand():
    design = planned(racks=8, media={"structured": {"beyond": "7 m"}})
    path = path_of(design, UPLINK)
    # Unit 43 is 0.6 m under the tray. From n001 to m001 is 2.7 m to the cross tray, 3 m along it and 0.9 m back.
    assert path.select("cable", "routed_m", "length_m", "polarity", "fibres").rows() == [
        ("n001-u43-19a", 1.2, 2, "B", 8),
        ("n001-m001-t01", 7.7, 8, "B", 144),
        ("m001-u43-1a", 1.2, 2, "B", 8),
    ]
    assert (
        path["a_end"].to_list()
        == path["b_end"].to_list()
        == ["MPO-12/APC unpinned", "MPO-12/APC pinned", "MPO-12/APC unpinned"]
    )
    # 12 m at 3 dB a km, and two mated pairs of 0.35 dB.
    assert design.links.filter(link=UPLINK).select("cable", "loss_db", "budget_db").row(0) == (
        "n001-u43-19a",
        0.74,
        1.7,
    )
    assert path_of(design, "r001-tray01:eth_r0_p0").height == 1


def test_strands_and_panels_of_one_gb300_rack():
    design = planned(racks=2, media={"structured": {"beyond": "0 m", "panel_ports": 24}})
    trunks = design.cables.filter(pl.col("cable").str.starts_with("r001-n001-t"), fabric="compute")
    assert trunks["fibres"].to_list() == [144] * 8
    landing = design.paths.filter(pl.col("cable").is_in(trunks["cable"].implode()))
    assert landing.select("from_device", "from_port").n_unique() == 144
    assert landing["from_port"].cast(int).max() == 24


@pytest.mark.parametrize(
    ("keys", "model", "pairs"),
    [
        ({"compute": {"planes": 4}}, "GEN-CASSETTE-OM4-2X2-MPO12-MPO12", "r001-tray01:eth_r0_p0"),
        ({"platform": "gb200-nvl72"}, "GEN-CASSETTE-OM4-1X2-MPO12-MPO12", "r001-tray01:enP6p3s0f0np0"),
    ],
)
def test_splitters_and_shuffles_become_cassettes(keys, model, pairs):
    design = planned(racks=2, media={"structured": {"beyond": "0 m"}}, **keys)
    invariants.hold(design)
    assert api.check(design).ok
    assert model in set(design.devices.filter(role="cassette")["model"])
    assert (
        DesignFacts(design).bom.filter(part="GEN-HOUSING")["quantity"][0] * 12
        >= design.devices.filter(role="cassette").height
    )
    assert 3 * 0.35 < design.links.filter(link=pairs)["loss_db"][0] < 3 * 0.35 + 0.05
    assert design.paths.filter(pl.col("from_device").is_null(), pl.col("leg").is_not_null(), link=pairs).is_empty()


def arrives_at(position, polarities):
    """Fibre 1 of an MPO-12 leaves a type B cable as fibre 12."""
    for polarity in polarities:
        position = 13 - position if polarity == "B" else position
    return position


@pytest.mark.parametrize(("a", "trunk", "b"), list(itertools.product(("A", "B", None), "AB", ("A", "B", None))))
def test_polarity_over_the_whole_path(a, trunk, b):
    structured = {
        "beyond": "0 m",
        "trunk": {"polarity": trunk},
        "a_jumper": {"polarity": a},
        "b_jumper": {"polarity": b},
    }
    keys = {"racks": 1, "media": {"structured": structured}}
    works = arrives_at(1, path_of(planned(**keys), "r001-tray01:eth_r0_p0")["polarity"]) == 12
    assert works or None not in (a, b)
    assert ("polarity" not in rules_fired(**keys)) == works


def test_jumpers_suit_an_unpinned_upc_trunk_unless_pinned_otherwise():
    plant = {"beyond": "0 m", "trunk": {"pinned": False, "polish": "UPC"}}
    design = planned(racks=1, media={"structured": plant})
    first = path_of(design, "r001-tray01:eth_r0_p0").row(0, named=True)
    assert (first["a_end"], first["b_end"], api.check(design).ok) == ("MPO-12/APC unpinned", "MPO-12/UPC pinned", True)
    wrong = rules_fired(racks=1, media={"structured": plant | {"b_jumper": {"polish": "APC"}}})["connector-mating"]
    assert "MPO-12/UPC unpinned meets MPO-12/APC pinned" in wrong.message


def test_the_reach_is_that_of_the_whole_path():
    design = planned(
        racks=40, floor={"racks_per_row": 40, "cold_aisle": "20 m", "slack": "8 m"}, media={"structured": True}
    )
    lengths = (
        design.paths.join(design.cables, on="cable")
        .filter(medium="mmf", fabric="compute")
        .group_by("link")
        .agg(pl.col("length_m").sum())
    )
    assert 40 < lengths["length_m"].max() <= 50
    assert "smf" in set(design.cables.filter(family="GEN-TRUNK", fabric="compute")["medium"])


def test_the_order_and_trace_know_the_panels():
    review = reviewed(racks=8, media={"structured": {"beyond": "7 m"}})
    assert (
        review.bom.filter(category="panel")["quantity"].sum() == review.design.devices.filter(role="panel").height > 0
    )
    link = api.trace(review.design, "n001-m001-t01").links[0]
    assert api.trace(review.design, link.cables[0].to).links == (link,)


def test_an_aec_to_7_m_and_none_at_7_1():
    """Slack makes the longest DPU route exactly so long."""

    def longest(slack):
        design = planned(racks=2, floor={"slack": slack})
        cables = design.links.filter(fabric="converged", kind="node").join(design.cables, on="cable")
        return cables.sort("routed_m").select("routed_m", "medium").row(-1)

    usual = longest("0.5 m")[0]
    assert [longest(f"{metres - usual + 0.5:.1f} m") for metres in (7, 7.1)] == [(7, "aec"), (7.1, "mmf")]
