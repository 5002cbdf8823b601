import json

import pytest
from helpers import planned, railwright, rows_of, write_spec
from hypothesis import given, settings
from hypothesis import strategies as st

from railwright import api
from railwright.model.design.segments import console_cords
from railwright.operate.diff.difference import Difference
from railwright.operate.diff.growth import growth_options
from railwright.operate.diff.work import ADDS


def diff(old, new):
    return Difference(planned(**old), planned(**new))


def test_planned_growth_only_adds():
    change = diff(*({"racks": racks, "grow_to": 8, "media": {"structured": {"beyond": "6 m"}}} for racks in (2, 4)))
    assert set(change.counts) == set(ADDS)
    assert (change.work["window"].any(), change.findings(no_moves=True)) == (False, ())
    extra = dict(change.order.select("part", "extra").rows())
    assert (extra["SN5600"], extra["MMA4Z00-NS-FLT"], extra["SN2201-DC"]) == (8, 144, 4)
    assert change.new_cables == change.new.cables.height - change.old.cables.height
    assert change.work["action"].unique(maintain_order=True).to_list() == list(ADDS)


@pytest.mark.parametrize(
    ("more", "counts"),
    [
        ({}, {}),
        ({"floor": {"trays_from": "top"}}, {"rename device": 2 * (18 + 8 + 8)}),
        ({"naming": {"devices": {"spine": "s{plane}-{index}"}}}, {"rename device": 4}),
        ({"overrides": {"addresses": {"p1-spine-01:lo": "172.16.0.1"}}}, {"change address": 1}),
        (
            {"overrides": {"ports": {"p1-leaf-001-r1:swp3s0": "swp64s0"}}},
            {"fit module": 1, "move link": 1, "change address": 1},
        ),
        ({"overrides": {"ports": {"p1-leaf-001-r1:swp19s0": "swp64s0"}}}, {"fit module": 1, "move link": 1}),
        ({"compute": {"switch": "SN5610"}}, {"replace device": 12}),
    ],
)
def test_each_change_is_named_for_what_it_is(more, counts):
    assert diff({"racks": 2}, {"racks": 2, **more}).counts == counts


def test_renaming_racks_moves_nothing():
    counts = diff({"racks": 2}, {"racks": 2, "naming": {"racks": {"gpu": "G{number}"}}}).counts
    assert (set(counts), counts["rename rack"]) == ({"rename rack", "rename device", "relabel cable"}, 2)


def wires(design):
    rows = [
        *design.links.select("a_device", "a_port", "b_device", "b_port").rows(),
        *console_cords(design).select("a_device", "a_port", "b_device", "b_port").rows(),
    ]
    return {frozenset((f"{a}:{p}", f"{b}:{q}")) for a, p, b, q in rows}


@settings(max_examples=8)
@given(st.integers(1, 6), st.integers(1, 6), st.sampled_from([1, 2]))
def test_following_the_work_list_gives_the_new_cabling(before, after, ratio):
    change = diff({"racks": before}, {"racks": after, "compute": {"oversubscription": ratio}})
    renamed = dict(change.work.filter(action="rename device").select("old", "new").rows())
    cabled = {
        frozenset(renamed.get(d, d) + ":" + p for d, _, p in (end.partition(":") for end in wire))
        for wire in wires(change.old)
    }

    def ends(text):
        return frozenset(text.partition(" (")[0].split(" – "))

    moves = change.work.filter(action="move link")
    for step in change.work.iter_rows(named=True):
        if step["action"] == "disconnect link":
            cabled.remove(ends(step["old"]))
        elif step["action"] == "move link" and step["step"] == moves["step"][0]:
            cabled = cabled - set(map(ends, moves["old"])) | set(map(ends, moves["new"]))
        elif step["action"] == "connect link":
            assert all(ends(step["new"]).isdisjoint(wire) for wire in cabled)
            cabled.add(ends(step["new"]))
    assert cabled == wires(change.new)


@pytest.mark.parametrize("old", [{"racks": 8}, {"racks": 8, "grow_to": 16}, {"racks": 8, "grow_to": 32}])
def test_spines_now_against_recabling_later(old):
    now, later = growth_options(
        diff(old, {"racks": 16, "costs": {"prices": [{"part": "*", "price": 0}, {"part": "SN5600", "price": 1}]}})
    )
    assert (now.spines_today, now.links_recabled, now.addresses_changed, now.parts_left_over) == (24, 0, 0, 0)
    # Half of the 1,152 uplinks must go to the new spines.
    assert (later.spines_today, later.links_recabled >= 576) == (12, True)
    assert (now.cost_today - later.cost_today, now.cost_in_all) == (12, later.cost_in_all)


def test_the_command(built, tmp_path):
    spec = write_spec(tmp_path, racks=16)
    assert railwright("diff", built, built, "--no-moves").exit_code == 0
    done = railwright("diff", built, spec, "--out", tmp_path / "work.csv")
    assert (done.exit_code, "Buy spines now" in done.stdout) == (0, True)
    assert railwright("diff", built, spec, "--out", tmp_path / "work.csv").exit_code == 2
    done = railwright("diff", built, spec, "--no-moves", "--json")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["ok"], len(answer["work"])) == (1, False, len(rows_of(tmp_path / "work.csv")))
    moved = next(finding for finding in answer["findings"] if finding["rule"] == "move-link")
    assert moved["severity"] == "error"
    assert "p1-leaf-001-r1:swp36s1" in moved["subjects"]


def test_a_build_over_an_earlier_one_says_what_moved(tmp_path):
    def notes(**keys):
        return " ".join(api.build(write_spec(tmp_path, **keys), tmp_path / "out", only="tables").notes)

    assert notes(racks=1, grow_to=4) == notes(racks=1, grow_to=4) == ""
    assert "nothing moved" in notes(racks=2, grow_to=4)
    assert "links moved" in notes(racks=5)
