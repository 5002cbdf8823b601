import pytest
from helpers import planned, refusal, rules_fired
from hypothesis import given
from hypothesis import strategies as st

from railwright.intent import Intent, roce
from railwright.model.catalog import built_in

SPECTRUM4 = built_in().switches["SN5600"].buffer
PUBLISHED = {200: (131_072, 157_696, 355_328), 400: (231_424, 283_648, 677_888), 800: (257_024, 362_496, 1_150_976)}
"""The SN5600's xoff at 5, 40 and 300 m, in SONiC's pg_profile_lookup.ini."""


@pytest.mark.parametrize("gbps", PUBLISHED)
def test_headroom_is_what_sonic_publishes(gbps):
    ours = [roce.headroom_bytes(SPECTRUM4, gbps, metres, 9100) for metres in (5, 40, 300)]
    assert ours == pytest.approx(PUBLISHED[gbps], abs=1024)


@given(st.sampled_from([100, 200, 400, 800]), st.integers(1, 2000), st.integers(1500, 9216))
def test_headroom_holds_the_round_trip_and_grows_with_the_cable(gbps, metres, mtu):
    headroom = roce.headroom_bytes(SPECTRUM4, gbps, metres, mtu)
    assert metres * 10 * gbps / 8 + mtu < headroom <= roce.headroom_bytes(SPECTRUM4, gbps, metres + 1, mtu)


def test_the_ceiling_for_ecn_is_the_dcqcn_papers():
    """12 MB, 32 ports, 8 priorities with 22.4 kB of headroom each, and a beta of 8 give its 21.75 kB."""
    left = 12e6 - 8 * 32 * 22_400
    assert roce.ecn_ceiling_bytes(left, 32, 8, 8) == pytest.approx(21_750, rel=1e-3)


def test_each_port_has_headroom_for_its_own_cable_through_every_panel():
    design = planned(racks=8, media={"structured": {"beyond": "0 m"}})
    (leaf,) = Intent(design).switches.each(["p1-leaf-004-r1"])
    for port in leaf.ports:
        link = f"{leaf.name}:{port.name}" if port.group else f"{port.peer}:{port.peer_port}"
        cables = design.paths.filter(link=link).join(design.cables, on="cable")
        assert 0 <= port.cable_m - cables["length_m"].sum() < 1
    assert len({port.headroom_bytes for port in leaf.ports}) > 1


def qos_of(device, **keys):
    (switch,) = Intent(planned(racks=2, **keys)).switches.each([device])
    return switch.qos, switch.ports


def test_by_default_only_priority_3_is_lossless_and_never_toward_the_customer():
    qos, ports = qos_of("conv-leaf-001a")
    assert (qos.marking.dscp, qos.marking.cnp_dscp, qos.pfc.priorities, qos.pfc.watchdog_ms) == (26, 48, (3,), 300)
    assert {port.peer.partition("-")[0] for port in ports if port.peer and not port.lossless} == {"edge"}
    assert qos_of("r001-mgmt1")[0] is None


def test_a_lossy_fabric_marks_and_never_pauses():
    qos, ports = qos_of(
        "p1-spine-01", qos={"mode": "lossy", "ecn": {"min": "80 KiB", "max": "1 MB", "probability": "20%"}}
    )
    assert (qos.ecn.min_bytes, qos.ecn.max_bytes, qos.ecn.percent, qos.pfc) == (81_920, 1_000_000, 20, None)
    assert not any(port.lossless for port in ports)


def test_no_two_vendors_share_an_ecn_default():
    recipes = [system.ecn for system in built_in().systems.values() if system.ecn]
    assert len(set(recipes)) == len(recipes) == 4


@pytest.mark.parametrize("switch", ["SN5600", "7060X6-64PE", "N9364E-SG2-O"])
def test_each_vendors_own_recipe_marks_before_a_full_spine_pauses(switch):
    assert "ecn-after-pfc" not in rules_fired(racks=64, compute={"switch": switch})


@pytest.mark.parametrize(
    ("qos", "words"),
    [
        ({"dscp": 48}, "a DSCP of their own"),
        ({"priority": 7}, "a higher priority"),
        ({"mode": "lossy", "pfc": {"watchdog": "200 ms"}}, "has no PFC"),
        ({"pfc": {"priorities": 4}}, "leaves out the RoCE priority"),
        ({"pfc": {"watchdog": "250 ms"}}, "in steps of 100"),
        ({"pfc": {"pause_factor": 2, "pause_threshold": "1 MB"}}, "Keep one"),
        ({"ecn": {"min": "2 MB", "max": "1 MB"}}, "`min` is above `max`"),
        ({"ecn": {"min": "150000", "max": "1 MB"}}, "has no unit"),
        ({"ecn": {"min": "150 kb", "max": "1 MB"}}, "not a unit of size"),
    ],
)
def test_a_contradictory_section_is_refused(qos, words):
    assert words in refusal(racks=1, qos=qos)
