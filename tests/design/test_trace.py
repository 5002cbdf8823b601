import pytest
from helpers import planned

from railwright import api

GPU = "r003-tray02/gpu1"


def trace(*identifiers, **keys):
    return api.trace(planned(**{"racks": 8} | keys), *identifiers)


def test_a_gpu_leads_to_its_switch_ports():
    found = trace("r003-tray02/gpu0")
    wanted = {"device": "r003-tray02", "rack": "r003", "ru": 12, "rail": 2, "nic": "ConnectX-8, card 2", "mac": None}
    assert wanted.items() <= found.facts.items()
    # The second tray of the second group's first rack: the second port of each rail 2 leaf.
    assert [(link.plane, link.a.port, link.b.device, link.b.port) for link in found.links] == [
        (1, "eth_r1_p0", "p1-leaf-002-r2", "swp1s1"),
        (2, "eth_r1_p1", "p2-leaf-002-r2", "swp1s1"),
    ]
    assert [(tier.role, len(tier.devices)) for tier in found.onward] == [("spine", 6)] * 2


def test_every_identifier_on_the_chain_leads_back_to_the_gpu():
    link = trace(GPU).links[1]
    ends = [name for end in (link.a, link.b) for name in (f"{end.device}:{end.port}", end.address, end.address[:-3])]
    for identifier in (link.link, link.cables[0].cable, link.link.upper(), f"{link.b.device} {link.b.port}", *ends):
        assert trace(identifier).links == (link,), identifier
    assert link.gpus == (GPU,)


def test_cages_consoles_racks_and_shared_addresses():
    assert [link.b.port for link in trace("p1-leaf-001-r1:swp3").links] == ["swp3s0", "swp3s1"]
    console = trace("p1-spine-01").facts["console"]
    assert trace(console).facts["from"] == "p1-spine-01:console"
    assert trace("r001").facts["gpus"] == trace("nvl-r001").facts["gpus"] == 72
    gateway = planned(racks=8).addresses.filter(shared=True)["address"][0]
    assert trace(gateway).members == ("conv-leaf-001a", "conv-leaf-001b")


@pytest.mark.parametrize(
    ("keys", "to", "expected"),
    [
        ({}, "r003-tray09/gpu1", [("nvlink", 1, 0), ("compute", 1, 1), ("compute", 1, 1)]),
        ({}, "r004-tray01/gpu1", [("compute", 1, 1)] * 2),
        # 6 spines, with 6 links up to each and 6 down.
        ({}, "r008-tray01/gpu3", [("compute", 216, 3)] * 2),
        # 36 spines, 64 uplinks from each, and 32 links from a core down to one spine.
        ({"racks": 65}, "r065-tray01/gpu0", [("compute", 36 * 64 * 32, 5)] * 2),
    ],
)
def test_paths_between_gpus(keys, to, expected):
    routes = trace(GPU, to, **keys).routes
    assert [(route.fabric, route.paths, len(route.switches)) for route in routes] == expected
    assert all(len(route.links) == len(route.switches) + 1 for route in routes if route.links)


def test_two_tiers_cross_at_most_one_spine():
    for to in planned(racks=8).gpus["gpu"][5::97]:
        assert all(sum("spine" in switch for switch in route.switches) <= 1 for route in trace(GPU, to).routes)


def test_paths_between_devices_never_cross_a_node():
    (route,) = trace("r001-tray01", "storage-001").routes
    assert (route.fabric, len(route.switches)) == ("converged", 3)
    assert [route.fabric for route in trace("p1-leaf-001-r1", "p2-leaf-001-r1").routes] == ["oob"]


@pytest.mark.parametrize(
    ("identifiers", "message"),
    [
        (["r003-tray2/gpu1"], "Did you mean r003-tray02/gpu1?"),
        (["p1-spine-01:swp64s0"], "Nothing is cabled"),
        (["192.0.2.1"], "is in no network"),
        (["?"], "for example r001-tray01/gpu0"),
        ([GPU, "r001"], "cannot end at r001"),
    ],
)
def test_what_is_not_there(identifiers, message):
    with pytest.raises(api.InputError) as raised:
        trace(*identifiers)
    assert message in str(raised.value)
