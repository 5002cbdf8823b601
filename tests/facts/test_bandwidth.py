import pytest
from helpers import reviewed

from railwright.facts.bandwidth import tiers


def states(fabric="compute", **keys):
    return {outcome.state: outcome for outcome in reviewed(**keys).outcomes if outcome.fabric == fabric}


def test_eight_racks_whole_and_degraded():
    found = states(racks=8)
    assert {state: outcome.bisection_gbps for state, outcome in found.items()} == {
        "Normal": 288 * 800,
        "Node link lost": 288 * 800 - 400,
        "Uplink lost": 288 * 800 - 400,
        "Leaf lost": 288 * 800 - 36 * 400,
        "Spine lost": 288 * 400 + 288 * 400 * 5 // 6,
        "Plane lost": 288 * 400,
    }
    assert found["Spine lost"].leaf_ratio == pytest.approx(36 / 30)
    assert found["Uplink lost"].leaf_ratio == pytest.approx(36 / 35)


def test_a_lost_plane_halves_attachment():
    found = states(racks=1)
    assert [(found[s].least_gbps, found[s].attached_gbps) for s in ("Normal", "Plane lost")] == [
        (800, 57_600),
        (400, 28_800),
    ]
    assert states(racks=1, architecture="superpod-infiniband")["Plane lost"].attached_gbps == 0


def test_eight_down_four_up_is_two_to_one():
    review = reviewed(platform="dgx-b300", nodes=16, compute={"downlinks": 8, "oversubscription": 2})
    leaf = tiers(review.loads).filter(fabric="compute", role="leaf").row(0, named=True)
    assert (leaf["down_gbps"], leaf["up_gbps"], leaf["ratio"]) == (3200, 1600, 2)
    assert (review.normal("compute").attached_gbps, review.normal("compute").bisection_gbps) == (128 * 800, 64 * 400)


def test_the_ratio_achieved_is_reported_not_the_one_asked_for():
    # 36 ÷ 7 rounds up to 6 uplinks.
    assert states(racks=2, compute={"oversubscription": 7})["Normal"].leaf_ratio == 6


def test_blocking_above_the_spines():
    found = states(racks=96, compute={"spine_oversubscription": 2})
    assert (found["Normal"].leaf_ratio, found["Normal"].spine_ratio) == (1, 2)
    assert found["Normal"].bisection_gbps == 96 * 57_600 / 4
    assert found["Core lost"].spine_ratio == 4


def test_two_leaves_without_a_spine_are_cut_at_their_peer_links():
    keys = {"rails_per_leaf": 4, "spines": 0, "oversubscription": 2}
    assert states(platform="hgx-b300", nodes=16, compute=keys)["Normal"].bisection_gbps == 2 * 32 * 400


def test_a_nearly_empty_pod_does_not_hold_the_full_one_back():
    # The one rack of pod 2 needs 57.6 Tb/s and has 288, and no more than that leaves pod 1.
    whole = states(racks=33, grow_to=100, compute={"spine_oversubscription": 7})["Normal"]
    assert (whole.bisection_gbps, whole.exact) == (33 * 57_600 / 2, True)
    assert not states(racks=5, compute={"oversubscription": 2})["Normal"].exact


def test_a_dpu_passes_its_limit_over_either_port():
    found = states("converged", racks=8)
    assert found["Normal"].attached_gbps == found["Leaf lost"].attached_gbps == 8 * 7200
    assert (found["Normal"].leaf_ratio, found["Leaf lost"].leaf_ratio) == (1, 2)
    assert (found["Normal"].bisection_gbps, found["Leaf lost"].bisection_gbps) == (72 * 400, 72 * 200)
