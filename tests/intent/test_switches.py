from collections import Counter
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

import pytest
from helpers import planned, refusal, rules_fired
from hypothesis import given, settings
from hypothesis import strategies as st
from labs import address_of, folders
from switches import SITES

from railwright.intent import Intent


def switches(**keys):
    return {switch.name: switch for switch in Intent(planned(**keys)).switches.each()}


@settings(max_examples=8)
@given(st.sampled_from([1, 3, 8]), st.sampled_from([0, 70]), st.sampled_from([1, 2, 4]), st.sampled_from([1, 2]))
def test_an_aggregate_covers_one_leafs_hosts_and_nobody_elses(racks, grow_to, planes, rails_per_leaf):
    """So no failure can leave it advertised by a switch that has lost the way to one of them."""
    keys = {"racks": racks, "compute": {"planes": planes, "rails_per_leaf": rails_per_leaf}} | (
        {"grow_to": grow_to} if grow_to else {}
    )
    built = switches(**keys).values()
    owners = {IPv4Network(prefix): switch.name for switch in built for prefix in switch.aggregates}
    (length,) = {prefix.prefixlen for prefix in owners}
    for switch in built:
        for port in (port for port in switch.ports if port.address and not port.vrf):
            assert owners[IPv4Interface(port.address).network.supernet(new_prefix=length)] == switch.name
    assert len(owners) == sum(len(switch.aggregates) for switch in built)


def test_the_backend_is_plain_routing_and_the_front_is_evpn():
    built = switches(racks=8)
    leaf, spine, front = built["p1-leaf-001-r1"], built["p1-spine-01"], built["conv-leaf-001a"]
    assert not leaf.speaks_evpn and not spine.speaks_evpn and not leaf.bonds
    assert Counter((port.group, port.adaptive_routing) for port in leaf.ports) == {
        ("fabric", True): 36,
        (None, False): 36,
    }
    assert leaf.groups[0].weighted
    assert [vrf.name for vrf in front.vrfs if vrf.vni] == ["inband", "storage"]
    assert built["conv-spine-01"].speaks_evpn and not built["conv-spine-01"].ends_tunnels
    (vrf,) = switches(racks=1, compute={"overlay": True})["p1-leaf-001-r1"].vrfs
    assert (vrf.name, bool(vrf.vni), len(vrf.aggregates)) == ("compute", True, 1)


def test_ecmp_takes_every_uplink():
    leaf = switches(racks=2, compute={"oversubscription": "1:2"})["p1-leaf-001-r1"]
    assert leaf.max_paths == sum(bool(port.group) for port in leaf.ports) > 64


def test_a_cage_is_configured_whole():
    leaf = switches(racks=1, overrides={"missing": ["r001-tray02"]})["p1-leaf-001-r1"]
    assert leaf.cages[0].ports == ("swp1s0", "swp1s1")
    assert [(port.name, port.speed_gbps, port.peer) for port in leaf.ports[:2]] == [
        ("swp1s0", 400, "r001-tray01"),
        ("swp1s1", 400, None),
    ]
    eights = switches(racks=1, oob={"uplinks": "converged"})["conv-leaf-001a"].cages[-1]
    assert (len(eights.ports), eights.disables) == (8, f"swp{eights.number + 1}")


@pytest.mark.parametrize(
    "keys", [{"racks": 8}, {"platform": "dgx-b300", "nodes": 8}, {"racks": 8, "converged": {"leaves": 7}}]
)
def test_each_host_is_one_ethernet_segment_on_all_its_leaves(keys):
    segments = [
        (bond.peer, bond.segment_mac, bond.number) for switch in switches(**keys).values() for bond in switch.bonds
    ]
    assert min(Counter(segments).values()) >= 2
    assert len(set(segments)) == len({peer for peer, *_ in segments}) == len({tuple(rest) for _, *rest in segments})


def test_a_lone_pair_does_not_shut_its_hosts_when_its_partner_dies():
    assert not any(port.tracked for port in switches(racks=2)["conv-leaf-001a"].ports)
    assert sum(port.tracked for port in switches(racks=8)["conv-leaf-001a"].ports) == 36


def test_a_management_switch_is_no_way_between_its_leaves():
    stub = switches(racks=2, oob={"uplinks": "converged"})["r001-mgmt1"]
    (only,) = stub.prefix_lists
    assert (stub.groups[0].announce, [rule.prefix for rule in only.rules]) == (only.name, [f"{stub.loopback}/32"])


def passes(rules, route):
    route = IPv4Network(route)
    for rule in rules:
        within = IPv4Network(rule.prefix)
        if route.subnet_of(within) and route.prefixlen <= (rule.longest or within.prefixlen):
            return rule.permit
    return False


def test_the_edge_hears_only_inband_subnets_and_cannot_take_them_over():
    keys = {"racks": 8, "border": {"asn": 64999, "accept": "10.0.0.0/8"}, "interconnect": SITES}
    design, built = planned(**keys), switches(**keys)
    border = built["border-leaf-001a"]
    lists = {one.name: one.rules for switch in (border, built["dci-001a"]) for one in switch.prefix_lists}
    inband, storage, bmc = (
        IPv4Interface(address_of(design, "r001-tray01", port)) for port in ("bond0", "storage0", "bmc")
    )
    assert {one.asn for one in border.neighbours if one.group == "edge"} == {64999}
    for way in ("edge", "sites"):
        assert [
            passes(lists[f"to-{way}"], route) for route in (inband.network, inband.ip, storage.network, bmc.network)
        ] == [True, False, False, False]
        assert [passes(lists[f"from-{way}"], route) for route in ("10.200.0.0/16", inband.network, inband.ip)] == [
            True,
            False,
            False,
        ]
    assert [passes(lists[name], "0.0.0.0/0") for name in ("from-edge", "from-sites")] == [True, False]


def allowed(switch, vlan_name, destination):
    (vlan,) = (vlan for vlan in switch.vlans if vlan.name == vlan_name)
    (rules,) = (one.rules for one in switch.filters if one.name == vlan.filter)
    return next(rule.permit for rule in rules if IPv4Address(destination) in IPv4Network(rule.destination))


@pytest.mark.parametrize("uplinks", ["separate", "converged"])
def test_facility_equipment_is_a_zone_of_its_own_and_nodes_reach_no_bmc(uplinks):
    keys = {"racks": 2, "oob": {"uplinks": uplinks}, "services": {"building_control": "203.0.113.0/28"}}
    design, built = planned(**keys), switches(**keys)
    bmc, cdu = (address_of(design, *at).partition("/")[0] for at in (("r001-tray01", "bmc"), ("c001-cdu", "mgmt")))
    plant = built[design.links.filter(a_device="c001-cdu")["b_device"].item()]
    assert {vlan.name: vlan.vrf for vlan in plant.vlans} == {"oob": "oob", "facility": "facility"}
    assert [
        allowed(plant, "facility", to) for to in ("203.0.113.5", plant.management.dns_servers[0], bmc, "192.0.2.1")
    ] == [True, True, False, False]
    assert not allowed(built["r001-mgmt1"], "oob", cdu)
    assert [allowed(built["conv-leaf-001a"], "inband", to) for to in (bmc, cdu, "192.0.2.1")] == [False, False, True]


def test_table_usage_is_counted_by_hand():
    usage = {row["device"]: row for row in Intent(planned(racks=8)).switches.usage.to_dicts()}
    # A plane has 16 leaves and 6 spines with a loopback each, and an aggregate a leaf; a leaf has 36 hosts.
    assert (usage["p1-spine-01"]["routes"], usage["p1-leaf-001-r1"]["routes"]) == (22 + 16, 22 + 16 + 36)
    # 12 loopbacks. In-band: 3 subnets, 156 hosts, 6 leaves. Storage: 2 subnets, 144 hosts, 4 leaves, 18 links.
    assert usage["conv-leaf-001a"]["routes"] == 12 + (3 + 156 + 6) + (2 + 144 + 4 + 18)


def test_a_larger_table_profile_is_chosen_only_where_it_is_needed():
    profiles = [
        {"routes": 100, "neighbours": 999, "macs": 999},
        {"profile": "v4-lpm-heavy", "routes": 999, "neighbours": 999, "macs": 999},
    ]
    built = switches(racks=8, catalog={"switches": {"SN5600": {"tables": {"cumulus": profiles}}}})
    assert (built["p1-leaf-001-r1"].table_profile, built["conv-leaf-001a"].table_profile) == (None, "v4-lpm-heavy")


@pytest.mark.slow
def test_the_largest_design_fits_its_tables():
    usage = Intent(planned(racks=4096)).switches.usage
    assert (usage["routes"] <= usage["most_routes"]).all()
    assert usage.filter(role="core", model="SN5600")["routes"].max() < 82_000


def test_growth_leaves_a_full_leaf_and_its_hosts_untouched():
    before, after = (folders(racks=racks, grow_to=8) for racks in (4, 8))
    for device in ("p1-leaf-001-r1", "conv-leaf-001a", "r001-mgmt1", "r001-tray01"):
        assert before[device] == after[device]
    assert before["p1-spine-01"] != after["p1-spine-01"]


def test_vlans_and_pools_are_settable_under_nvidias_names():
    addressing = {"dgxnet": "172.20.0.0/16", "internalnet": "172.21.0.0/24", "vlans": {"storagenet": 77, "dgxnet": 12}}
    leaf = switches(racks=2, addressing=addressing)["conv-leaf-001a"]
    assert {vlan.name: (vlan.number, vlan.address[:7]) for vlan in leaf.vlans if vlan.name != "storage"} == {
        "inband": (12, "172.20."),
        "support": (400, "172.21."),
    }
    assert leaf.bonds[0].tagged == (77,)
    assert "id: 77" in folders(racks=2, addressing=addressing)["r001-tray01"]["netplan.yaml"]


def test_ports_are_named_as_the_chosen_system_names_them():
    built = switches(racks=1, compute={"os": "sonic"}, oob={"os": "sonic"})
    assert [port.name for port in built["p1-leaf-001-r1"].ports[:3]] == ["Ethernet0", "Ethernet4", "Ethernet8"]
    assert [port.name for port in built["r001-mgmt1"].ports[-2:]] == ["Ethernet48", "Ethernet52"]
    assert built["conv-leaf-001a"].ports[0].name == "swp1s0"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"compute": {"os": "sonic", "adaptive_routing": True}},
            "compute.adaptive_routing: SONiC cannot express adaptive routing",
        ),
        ({"compute": {"os": "frr"}, "qos": {"mode": "lossless"}}, "qos.mode: Linux with FRR cannot express RoCE"),
        ({"compute": {"switch": "N9364E-SG2-O", "weighted_ecmp": True}}, "Cisco NX-OS cannot express weighted ECMP"),
        ({"compute": {"uplink_speed": "800G", "adaptive_routing": True}}, "no adaptive routing at 800G"),
        ({"converged": {"os": "eos"}}, "converged.os: The SN5600 does not run Arista EOS"),
        ({"architecture": "superpod-infiniband", "compute": {"overlay": True}}, "compute.overlay: This sets Ethernet"),
        ({"border": {"asn": 23456}}, "AS 23456 is reserved"),
        ({"border": {"accept": "10.0.0.0/28"}}, "border.accept: 10.0.0.0/28 lies within the cluster"),
        ({"services": {"building_control": "10.0.0.0/8"}}, "includes the cluster's own"),
        ({"services": {"time_sources": "999.1.1.1"}}, "is not a DNS name"),
        ({"services": {"forwarders": "192.0.2.1", "servers": "192.0.2.1"}}, "cannot be its own upstream"),
        ({"services": {"flows": [{"source": "sites", "destination": "nodes", "reason": "x"}]}}, "has no addresses"),
        ({"support": {"servers": 0}, "services": {"dependencies": {"pki": {"runs_on": "support"}}}}, "has none"),
        ({"services": {"dependencies": {"DNS": {"runs_on": "outside"}}}}, "Write it as dns"),
        ({"qos": {"share": "100%"}}, "Give from 1 to 95 %"),
        ({"software": {"cumulus": "5.1"}}, "Choose from 5.11 to 5.18"),
        ({"border": {"asn": 4200000003}}, "also one of the cluster's switches"),
        ({"addressing": {"vlans": {"oob": 300}}}, "Two networks have VLAN 300"),
        ({"addressing": {"inband": "172.20.0.0/16", "dgxnet": "172.21.0.0/16"}}, "are the same network"),
        ({"services": {"servers": ["p1-spine-01"]}}, "neither an address nor a support server"),
        ({"services": {"oob_servers": ["10.0.0.1"]}}, "is not a host in it"),
        ({"services": {"dependencies": {"registy": {"owner": "x"}}}}, "Did you mean registry?"),
        ({"services": {"flows": [{"source": "nodes", "destination": "outside"}]}}, "reason: This key is missing"),
    ],
)
def test_what_cannot_be_given_is_refused_by_name(keys, words):
    assert words in refusal(racks=2, **keys)


def test_a_default_that_a_system_lacks_is_a_warning():
    finding = rules_fired(racks=1, compute={"os": "sonic"})["not-expressed"]
    assert (finding.severity, finding.message) == (
        "warning",
        "The files for SONiC go without adaptive routing, on 12 switches.",
    )
    assert "not-expressed" not in rules_fired(racks=1, compute={"os": "sonic", "adaptive_routing": False})


def test_a_site_with_prefixes_may_announce_only_those():
    sites = {"sites": [{"name": "far", "distance": "20 km", "prefixes": "172.16.0.0/12"}]}
    accepted = switches(racks=2, interconnect=sites)["dci-001a"].prefix_lists[1]
    assert [passes(accepted.rules, route) for route in ("172.17.0.0/24", "192.168.0.0/24")] == [True, False]
