import json
from itertools import combinations

import pytest
from helpers import railwright
from hypothesis import given
from hypothesis import strategies as st

from railwright import api
from railwright.plan.tenant_placement import FreeBlock, best_fit

START = "name: a  # ours\nplatform: gb300-nvl72\nracks: 4\n"


def rooms(*free):
    """Two racks to a group of leaves, as in the Enterprise design, and four to a pod."""
    return [
        FreeBlock(tuple(range(18 * rack, 18 * rack + size)), rack // 2, rack // 4, size < 18)
        for rack, size in enumerate(free)
        if size
    ]


def racks_of(nodes):
    return sorted({node // 18 for node in nodes})


@given(st.lists(st.sampled_from([0, 1, 5, 6, 12, 17, 18, 18]), min_size=1, max_size=8).filter(any), st.data())
def test_a_tenant_gets_the_fewest_domains_and_within_one_group_of_the_fewest_leaves(free, data):
    size, there = data.draw(st.integers(1, sum(free))), rooms(*free)
    nodes = best_fit(there, size)
    assert len(set(nodes)) == size and set(nodes) <= {node for room in there for node in room.nodes}
    ways = (
        way
        for count in range(1, 9)
        for way in combinations(there, count)
        if sum(len(room.nodes) for room in way) >= size
    )
    domains, leaves = min((len(way), len({room.leaves for room in way})) for way in ways)
    assert len(racks_of(nodes)) == domains
    assert len({rack // 2 for rack in racks_of(nodes)}) <= leaves + (domains > 2)


@pytest.mark.parametrize(
    ("free", "size", "racks"),
    [
        ((18, 12, 6, 18), 6, [2]),  # The gap that it fills.
        ((18, 12, 6, 18), 7, [1]),  # No whole rack is broken while a gap will do.
        ((18, 18, 0, 18), 18, [3]),  # A whole group of leaves is kept for whoever needs one.
        ((18, 0, 18, 18), 36, [2, 3]),
        ((18, 18, 18, 6), 24, [2, 3]),
        ((18, 18, 0, 0, 18, 18, 18, 18), 72, [4, 5, 6, 7]),  # One pod.
    ],
)
def test_the_tightest_fit_is_chosen(free, size, racks):
    assert racks_of(best_fit(rooms(*free), size)) == racks


def placed(path, *arguments):
    done = railwright("place", path, *arguments, "--json")
    return done.exit_code, json.loads(done.stdout)


def test_six_trays_are_one_command_and_later_tenants_move_nobody(tmp_path):
    path = tmp_path / "cluster.yaml"
    path.write_text(START)
    assert placed(path, "--trays", 6)[1]["proposal"]["entries"] == [{"racks": "1", "trays": "1-6"}]
    assert path.read_text() == START
    placed(path, "--trays", 6, "--add", "red")
    _, answer = placed(path, "--gpus", 96, "--add", 'b: "x" #')
    assert (answer["proposal"]["nvlink_domains"], answer["unsold"]["nodes"], answer["unsold"]["whole_racks"]) == (
        2,
        42,
        [3, 4],
    )
    assert answer["unsold"]["part_racks"] == [{"rack": 1, "name": "r001", "trays": list(range(13, 19))}]
    assert path.read_text().startswith(START + "tenants:\n  - {name: red, racks: [1], trays: [1-6], id: 1}\n")
    assert api.trace(path, "red").members == tuple(f"r001-tray0{tray}" for tray in range(1, 7))
    assert api.trace(path, "r002-tray01/gpu0").facts["tenant"] == 'b: "x" #'


@pytest.mark.parametrize(
    "rest",
    [
        "tenants:\n- name: old\n  racks: 1\n\n# Spares\nspares: {cables: 2%}\n",
        "tenants: []  # none yet\n",
        "tenants:\n    - {name: old, racks: 1}",
        "floor: {trays_from: top}\n# tenants:\n",
    ],
)
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_the_file_gains_its_lines_and_loses_none(tmp_path, rest, saved):
    path = tmp_path / "cluster.yaml"
    path.write_bytes(before := saved(START + rest))
    _, answer = placed(path, "--trays", 3, "--add", "red")
    kept = [line for line in path.read_bytes().splitlines() if b"red" not in line]
    assert [line for line in kept if b"tenants:" not in line] == [
        line for line in before.splitlines() if b"tenants:" not in line
    ]
    assert sorted(api.trace(path, "red").members) == sorted(answer["proposal"]["nodes"])
    assert [file.name for file in tmp_path.iterdir()] == ["cluster.yaml"]


@pytest.mark.parametrize(
    ("rest", "arguments", "status", "words"),
    [
        ("", ("--gpus", 2), 2, "share its CPUs, memory and DPU"),
        ("", ("--trays", 73, "--add", "x"), 1, "72 can still be sold"),
        ("", ("--trays", 1, "--whole-racks", 1), 2, "Give one size"),
        ("", ("--trays", 1, "--add", "unsold"), 2, "Nothing was added"),
        ("tenants: [{name: old, racks: 1}]\n", ("--whole-racks", 1, "--add", "x"), 2, "{name: x, racks: [2], id: 19}"),
    ],
)
def test_what_cannot_be_placed_leaves_the_file_alone(tmp_path, rest, arguments, status, words):
    (path := tmp_path / "cluster.yaml").write_text(START + rest)
    done = railwright("place", path, *arguments)
    assert (done.exit_code, words in done.output, path.read_text()) == (status, True, START + rest)
    assert [file.name for file in tmp_path.iterdir()] == ["cluster.yaml"]


def test_a_tenant_grows_into_its_own_rack_and_then_beside_it(tmp_path):
    path = tmp_path / "cluster.yaml"
    path.write_text(START + "tenants:\n- {name: a, racks: 3, trays: 1-4}\n- {name: b, racks: 1, trays: 1-14}\n")
    near = placed(path, "--trays", 4, "--add", "a")[1]["proposal"]
    assert (near["entries"], near["nvlink_domains"]) == ([{"racks": "3", "trays": "5-8"}], 1)
    more = placed(path, "--trays", 14, "--add", "a")[1]["proposal"]
    assert ({node[:4] for node in more["nodes"]}, more["leaf_groups"]) == ({"r003", "r004"}, 1)


def test_trace_shows_that_two_tenants_are_kept_apart_and_their_own_vrfs(tmp_path):
    path = tmp_path / "cluster.yaml"
    path.write_text(START + "tenants: [{name: red, racks: 1, trays: 1-6}, {name: blue, racks: 1, trays: 7-9}]\n")
    apart = railwright("trace", path, "r001-tray01/gpu0", "r001-tray07/gpu0").stdout
    assert "keeps red from blue" in apart and "NVLink" not in apart
    together = api.trace(path, "r001-tray01/gpu0", "r001-tray06/gpu0")
    assert together.routes[0].fabric == "nvlink" and "kept_apart" not in together.facts
    addresses = (api.trace(path, f"r001-tray{tray}").facts["addresses"] for tray in ("08", "10"))
    in_band = (own.split("bond0 ")[1].partition("/")[0] for own in addresses)
    assert [api.trace(path, address).facts["vrf"] for address in in_band] == ["t7", "inband"]
