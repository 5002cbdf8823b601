import invariants
import pytest
from helpers import planned, refusal, reviewed, rules_fired

from railwright import api
from railwright.facts.building import site_links


def sites(*entries, **more):
    return {"racks": 8, "interconnect": {"sites": list(entries), **more}}


NEAR, FAR = {"name": "b", "distance": "30 km", "links": 4}, {"name": "c", "distance": "100 km", "over": "dwdm"}


def test_modules_reach_cage_power_and_delay():
    review = reviewed(**sites(NEAR, FAR))
    design = review.design
    invariants.hold(design)
    assert api.check(design).ok
    assert review.bom.filter(part="GEN-QDD-400G-ZR")["quantity"][0] == 6
    # Only every fourth cage of an SN5400 supplies the module's 20 W.
    assert set(design.modules.filter(part="GEN-QDD-400G-ZR")["cage"]) == {"1", "5", "9"}
    assert site_links(design).select("site", "reach_km", "one_way_us").rows() == [("b", 40, 150), ("c", 120, 500)]
    (route,) = api.trace(design, "r001-tray01", "c").routes
    assert [switch.partition("-")[0] for switch in route.switches] == ["conv", "conv", "border", "dci"]


def test_zr_plus_reaches_further_and_draws_too_much():
    long_haul = FAR | {"distance": "400 km"}
    found = rules_fired(**sites(long_haul))
    assert "GEN-QDD-400G-ZRP can draw 25 W, and is in 2 cages limited to 21 W" in found["cage-power"].message
    assert "site-reach" not in found
    assert api.check(planned(**sites(long_haul), catalog={"modules": {"GEN-QDD-400G-ZRP": {"max_w": 21}}})).ok


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (sites(NEAR | {"links": 34}), "holds 32 such links"),
        (sites(NEAR, switch="SN5600"), "a coherent transceiver needs a whole cage"),
        (sites(NEAR | {"name": "other site"}), "A host name has"),
        (sites(NEAR, NEAR), "would both be"),
    ],
)
def test_refusals(keys, message):
    assert message in refusal(**keys)


def test_room_kept_for_a_site_is_taken_without_moving_anything():
    steps = [
        planned(**sites(NEAR | {"links": links, "grow_to": 8}, FAR | {"links": later}))
        for links, later in ((0, 0), (2, 0), (8, 2))
    ]
    assert [design.devices.filter(role="interconnect").height for design in steps] == [0, 2, 2]
    assert [site_links(design)["links"].to_list() for design in steps] == [[], [2], [8, 2]]
    invariants.only_added(*steps[:2])
    invariants.only_added(*steps[1:])
