"""Read back from the emitted files: who can reach whom, by NVLink, by each fabric, and in the schedulers' eyes."""

import re
from functools import cache
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, collapse_addresses

import polars as pl
import pytest
import yaml
from helpers import planned, refusal
from hypothesis import given, settings
from hypothesis import strategies as st
from labs import address_of, folders, folders_of, in_lab, write

from railwright.intent.addressing import covering
from railwright.operate.diff.tenants import tenant_change
from railwright.plan import tenant_placement

TWO = [{"name": "red", "racks": 1, "trays": "1-6"}, {"name": "blue", "racks": "1,3", "trays": "7-9"}]
SLOTS = [*range(1, 9), *range(18, 28)]


@cache
def nvue(text):
    return yaml.load(text, yaml.CSafeLoader)[1]["set"]


def expanded(hostlist):
    for start, runs in re.findall(r"([^,\[\]]+)(?:\[([^]]*)\])?", hostlist):
        for first, _, last in (run.partition("-") for run in runs.split(",")) if runs else ():
            yield from (f"{start}{number:0{len(first)}}" for number in range(int(first), int(last or first) + 1))
        yield from [start] * (not runs)


def by_nvlink(design, files):
    found = []
    for rack in design.nodes["rack"].unique():
        text, members = files[f"{rack}-nvsw1"]["partitions.txt"], {}
        limits = [int(limit) for limit in re.findall(r"mcast-limit (\d+)", text)]
        assert sum(limits) <= 1024 and all(limit and not limit % 4 for limit in limits)
        assert text.index("delete sdn partition 32766") < text.index("create sdn")
        gpus = re.findall(r"^nv action \w+ sdn partition (\d+) .*location 1\.(\d+)\.1\.(\d)$", text, re.MULTILINE)
        assert len(gpus) == len({tuple(place) for _, *place in gpus}) == 72
        for number, slot, _ in gpus:
            members.setdefault(number, set()).add(f"{rack}-tray{SLOTS.index(int(slot)) + 1:02}")
        found += [frozenset(nodes & files.keys()) for nodes in members.values()]
    return set(found) - {frozenset()}


def by_imex(design, files):
    names = {
        address.partition("/")[0]: node
        for node, address in design.addresses.filter(network="inband").select("device", "address").rows()
    }
    lists = {files[node]["nodes_config.cfg"] for node in design.nodes["device"]}
    assert all(node in map(names.get, files[node]["nodes_config.cfg"].split()) for node in design.nodes["device"])
    assert sum(len(text.split()) for text in lists) == design.nodes.height
    return {frozenset(map(names.get, text.split())) for text in lists}


def by_slurm(files):
    return {frozenset(expanded(nodes)) for nodes in re.findall(r"Nodes=(\S+)", files["slurm/block/topology.conf"])}


def by_labels(files):
    found = {}
    for node in filter(None, yaml.load_all(files["kubernetes/nodes.yaml"], yaml.CSafeLoader)):
        found.setdefault(node["metadata"]["labels"]["accelerator.topograph.run/domain"], set()).add(
            node["metadata"]["name"]
        )
    return set(map(frozenset, found.values()))


def reached_by_gpus(design, files, node, plane=1):
    """The nodes to which every GPU port of `node` may send on every rail; it may send to no port of any other."""
    links = design.links.filter(fabric="compute", kind="node", plane=plane)
    ports = links.join(design.addresses, left_on=["a_device", "a_port"], right_on=["device", "interface"])
    targets = [(device, IPv4Interface(address).ip) for device, address in ports.select("a_device", "address").rows()]
    verdicts = set()
    for switch, port in links.filter(a_device=node).select("b_device", "b_port").rows():
        config = nvue(files[switch]["startup.yaml"])
        (name,) = config["interface"][port]["acl"]
        rules = [
            (IPv4Network(rule["match"]["ip"]["dest-ip"]), "permit" in rule["action"])
            for rule in config["acl"][name]["rule"].values()
        ]
        verdicts |= {(device, next(permit for prefix, permit in rules if ip in prefix)) for device, ip in targets}
    assert len(verdicts) == design.nodes.height
    return {device for device, permitted in verdicts if permitted}


def converged_vrfs(design, files, node):
    """Those of its VLANs, on both leaves. The host must tag what they carry."""
    found, tag = set(), yaml.load(files[node]["netplan.yaml"], yaml.CSafeLoader)["network"]["vlans"]["storage0"]["id"]
    for switch, number in design.links.filter(a_device=node, fabric="converged").select("b_device", "bond").rows():
        interfaces = nvue(files[switch]["startup.yaml"])["interface"]
        vlans = interfaces[f"bond{number}"]["bridge"]["domain"]["br_default"]
        assert set(vlans["vlan"]) == {str(vlans["untagged"]), str(tag)}
        found |= {interfaces[f"vlan{vlan}"]["vrf"] for vlan in vlans["vlan"]}
    return frozenset(found)


@cache
def assert_all_agree(design):
    """Cached, since every run of arrivals starts from one design."""
    files, rows = folders_of(design), design.nodes.select("device", "tenant", "rack").rows()
    holders = {node: tenant or f"unsold {rack}" for node, tenant, rack in rows}
    wanted = {frozenset(other for other, *same in rows if same == own) for _, *own in rows}
    assert by_nvlink(design, files) == by_imex(design, files) == wanted
    assert by_slurm(files["schedulers"]) == by_labels(files["schedulers"]) == wanted
    vrfs = {}
    for holder, node in {holder: node for node, holder in holders.items()}.items() if design.spec.tenants else ():
        own = {other for other in holders if holders[other] == holder}
        assert reached_by_gpus(design, files, node) == own
        if not holder.startswith("unsold"):
            assert by_slurm(files[holder]) == by_labels(files[holder]) == {part for part in wanted if part <= own}
            (vrfs[holder],) = {converged_vrfs(design, files, other) for other in own}
    assert all(len(vrf) == 1 for vrf in vrfs.values()) and len(set(vrfs.values())) == len(vrfs)
    return files


def what_is_theirs(design, files, tenant):
    """Its own files, and the settings of its ports, bonds, filters, VLANs and VRFs."""
    nodes = design.nodes.filter(tenant=tenant)["device"]
    found = [files[tenant], *(files[node] for node in nodes)]
    for switch, port, bond in (
        design.links.filter(design.links["a_device"].is_in(nodes.implode())).select("b_device", "b_port", "bond").rows()
    ):
        config = nvue(files[switch]["startup.yaml"])
        interfaces = config["interface"]
        found += [interfaces[port], *(config["acl"][name] for name in interfaces[port].get("acl", ()))]
        for vlan in interfaces[f"bond{bond}"]["bridge"]["domain"]["br_default"]["vlan"] if bond else ():
            svi = interfaces[f"vlan{vlan}"]
            found += [
                interfaces[f"bond{bond}"],
                svi,
                config["vrf"][svi["vrf"]],
                config["bridge"]["domain"]["br_default"]["vlan"][vlan],
            ]
    return found


@settings(max_examples=4)
@given(
    st.lists(st.tuples(st.booleans(), st.integers(1, 22)), min_size=4, max_size=4), st.randoms(use_true_random=False)
)
def test_arrivals_and_departures_keep_everything_in_agreement(events, random):
    keys = {"racks": 3, "overrides": {"missing": ["r002-tray05"]}, "compute": {"planes": 1}}
    tenants = [{"name": "first", "racks": 2, "trays": "4-7"}, {"name": "second", "racks": 3, "trays": "2,18"}]
    old = planned(**keys, tenants=tenants)
    before = assert_all_agree(old)
    for number, (leaves, size) in enumerate(events):
        names, free = sorted({tenant["name"] for tenant in tenants}), tenant_placement.unsold(old)["node"].to_list()
        mover = random.choice(names) if leaves and names else f"t-{number}"
        if mover in names:
            tenants = [tenant for tenant in tenants if tenant["name"] != mover]
        elif size <= len(free):
            nodes = (
                tenant_placement.best_fit(tenant_placement.free_blocks(old), size)
                if number % 2
                else random.sample(free, size)
            )
            tenants = tenants + [{"name": mover, "racks": node // 18 + 1, "trays": node % 18 + 1} for node in nodes]
        new = planned(**keys, tenants=tenants)
        after, change = assert_all_agree(new), tenant_change(old, new)
        assert new.addresses.equals(old.addresses) and new.links.equals(old.links)
        others = [name for name in names if name != mover]
        assert not change or sorted(change.untouched) == others
        for name in others:
            assert what_is_theirs(old, before, name) == what_is_theirs(new, after, name)
        loaded = {
            device
            for step in (change.steps if change else ())
            if step.action.startswith(("load", "create"))
            for device in step.devices
        }
        assert {device for device in new.devices["device"] if before[device] != after[device]} <= loaded
        old, before = new, after


def test_without_tenants_a_rack_is_one_partition_one_list_and_one_block():
    files = assert_all_agree(planned(racks=2, overrides={"missing": ["r002-tray05"]}))
    assert "BlockSizes=17,34\n" in files["schedulers"]["slurm/block/topology.conf"]
    assert "acl" not in nvue(files["p1-leaf-001-r1"]["startup.yaml"])


def test_a_tenant_of_whole_leaves_takes_a_rule_a_rail_and_keeps_adaptive_routing():
    keys = {"racks": 8, "tenants": [{"name": "red", "racks": "1-4"}]}
    design, files = planned(**keys), folders(**keys)
    config = nvue(files["p2-leaf-002-r3"]["startup.yaml"])
    assert len(config["acl"]["tenant-1"]["rule"]) == 4 + 1
    assert reached_by_gpus(design, files, "r004-tray18", plane=2) == set(design.nodes.filter(tenant="red")["device"])
    assert config["interface"]["swp19s0"]["router"]["adaptive-routing"] == {"state": "enabled"}


def test_a_pinned_address_in_another_tenants_block_stays_its_owners():
    tenants = [{"name": "red", "racks": "1-2"}, {"name": "blue", "racks": 3}]
    keys = {"racks": 4, "tenants": tenants, "overrides": {"addresses": {"r003-tray01:eth_r0_p0": "10.0.0.100"}}}
    assert "r003-tray01" not in reached_by_gpus(planned(**keys), folders(**keys), "r001-tray01")


def test_with_the_overlay_each_tenant_has_a_vrf_of_its_own_addresses():
    files = folders(racks=4, tenants=TWO, compute={"overlay": True})
    here, there = (nvue(files[name]["startup.yaml"]) for name in ("p1-leaf-001-r1", "p1-leaf-002-r1"))
    assert [here["interface"][port]["vrf"] for port in ("swp1s0", "swp4s0", "swp9s1")] == ["t1", "t7", "compute"]
    assert here["vrf"]["t7"]["evpn"]["vni"] == there["vrf"]["t7"]["evpn"]["vni"] != here["vrf"]["t1"]["evpn"]["vni"]
    # Trays 1 to 6 have the twelve addresses from the start of the leaf's block.
    assert list(here["vrf"]["t1"]["router"]["bgp"]["address-family"]["ipv4-unicast"]["aggregate-route"]) == [
        "10.0.0.0/29",
        "10.0.0.8/30",
    ]
    assert "t1" not in there["vrf"] and "acl" not in here


def test_a_tenant_reaches_no_bmc_even_by_its_own_lan_port():
    keys = {"racks": 4, "tenants": TWO, "oob": {"host_jacks": True}}
    design, files = planned(**keys), folders(**keys)
    for node, state in (("r001-tray01", "down"), ("r002-tray01", "up")):
        switch, port = design.links.filter(a_device=node, a_port="lan").select("b_device", "b_port").row(0)
        assert list(nvue(files[switch]["startup.yaml"])["interface"][port]["link"]["state"]) == [state]
    leaf, bmc = (
        nvue(files["conv-leaf-001a"]["startup.yaml"]),
        IPv4Interface(address_of(design, "r001-tray01", "bmc")).ip,
    )
    for svi in (svi for svi in leaf["interface"].values() if svi.get("vrf", "").startswith("t")):
        (name,) = svi["acl"]
        first = next(
            rule for rule in leaf["acl"][name]["rule"].values() if bmc in IPv4Network(rule["match"]["ip"]["dest-ip"])
        )
        assert "deny" in first["action"]


def test_a_tenants_firewall_admits_imex_from_its_own_nodes_alone(tmp_path):
    design, files = planned(racks=4, tenants=TWO), folders(racks=4, tenants=TWO)
    asked = [
        address_of(design, node, "bond0").partition("/")[0] for node in ("r003-tray08", "r001-tray06", "r001-tray10")
    ]
    script = "nft -f nftables.conf\nnft list chain inet railwright input | grep 'dport 50000'\n"
    script += "".join(
        f"nft get element inet railwright same_tenant '{{ {ip} }}' >/dev/null 2>&1 && echo yes || echo no\n"
        for ip in asked
    )
    done = in_lab(script, write(files["r001-tray07"], tmp_path), nft="nftables")
    rule, *answers = done.stdout.splitlines()
    assert (rule.split()[:3], answers) == (["ip", "saddr", "@same_tenant"], ["yes", "no", "no"])


def test_opensm_gives_each_port_its_tenants_key(tmp_path):
    tenants = [{"name": "red", "racks": 1, "trays": "1-6"}, {"name": "blue", "racks": 1, "trays": "7-9"}]
    files = folders(racks=1, platform="gb200-nvl72", architecture="superpod-infiniband", tenants=tenants)
    write({"fabric.net": files["services"]["infiniband.net"], **files["tenants"]}, tmp_path)
    script = """
    export OSM_TMP_DIR=. OSM_CACHE_DIR=.
    ibsim -s -n fabric.net >log 2>&1 &
    until grep -qs 'simulator ready' log; do kill -0 $!; sleep 0.1; done
    ibsim-run ibnetdiscover -p >ports
    grep -v r001-tray02 ports >fewer; sh partitions.sh fewer 2>/dev/null && echo accepted
    sh partitions.sh ports >partitions.conf
    ibsim-run opensm --once --Pconfig partitions.conf --log_file opensm.log >/dev/null
    for tray in 01 06 07 10; do
      lid=$(ibsim-run ibnetdiscover -p | grep "^CA.*r001-tray$tray ibP2p3s0" | awk '{print $2}')
      ibsim-run smpquery pkeys $lid 2>/dev/null | awk 'NR == 1 {print $2, $3, $4}'
    done
    """
    done = in_lab(script, tmp_path, ibsim="ibsim-utils", opensm="opensm", smpquery="infiniband-diags")
    # The top bit marks a full member: of its own partition, and not of the default one.
    wanted = [f"{key} 0x7fff 0x0000" for key in ("0x8001", "0x8001", "0x8007", "0xfffe")]
    assert done.stdout.splitlines() == wanted, done.stderr


def test_opensm_takes_management_keys_that_are_new_each_time(tmp_path):
    files = folders(racks=1, platform="gb200-nvl72", architecture="superpod-infiniband", tenants=TWO[:1])
    script = "for n in 1 2; do sh management-keys.sh >$n; opensm -F $n -c read$n >/dev/null; done\n"
    script += "grep -hE '^(m|sm|sa)_key |^m_key_protection' read1 read2"
    lines = in_lab(script, write(files["tenants"], tmp_path), opensm="opensm").stdout.splitlines()
    keys = {int(line.split()[1], 16) for line in lines if "protection" not in line}
    assert len(keys - {0, 1}) == 6 and lines.count("m_key_protection_level 2") == 2


def test_a_tenant_cannot_send_from_anothers_address():
    design, leaf = planned(racks=4, tenants=TWO), nvue(folders(racks=4, tenants=TWO)["conv-leaf-001a"]["startup.yaml"])

    def passes(svi, source, destination):
        (name,) = svi["acl"]
        return next(
            "permit" in rule["action"]
            for rule in leaf["acl"][name]["rule"].values()
            if source in IPv4Network(rule["match"]["ip"]["source-ip"])
            and IPv4Address(destination) in IPv4Network(rule["match"]["ip"]["dest-ip"])
        )

    svis = [svi for svi in leaf["interface"].values() if svi.get("vrf") == "t1" and "acl" in svi]
    assert len(svis) == 2
    for svi, interface in zip(svis, ("bond0", "storage0"), strict=True):
        sources = (IPv4Interface(address_of(design, f"r001-tray{tray:02}", interface)).ip for tray in range(1, 19))
        assert [passes(svi, source, "192.0.2.1") for source in sources] == [True] * 6 + [False] * 12
        assert passes(svi, IPv4Address(0), "255.255.255.255")


SMALL = {"switches": {"SN5600": {"tables": {"cumulus": [{"vrfs": 9, "filter_rules": 12500}]}}}}
SCATTERED = [{"name": f"t{tray}", "racks": "1-120", "trays": tray} for tray in range(1, 19)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"tenants": [*TWO, {"name": "green", "racks": 3}]},
            r"yaml:11 tenants\[2\]: .*given to 'blue'.*\n.*yaml:16 tenants\[3\]: r003-tray07 already",
        ),
        ({"tenants": [{"name": "red", "racks": 1, "trays": 19}]}, r"yaml:9 tenants\[1\].trays: There is no tray 19"),
        ({"tenants": [{"name": "red", "racks": 5}]}, r"yaml:8 tenants\[1\].racks: There is no rack 5"),
        (
            {"tenants": [{"name": "red", "racks": 1, "gpus": 2}]},
            "yaml:7 .* Single GPUs are not rented: .* share its CPUs",
        ),
        ({"tenants": [*TWO, {"name": "Red", "racks": 2}]}, "would share the folder red"),
        (
            {"tenants": [*TWO, {"name": "green", "racks": 2}], "catalog": SMALL},
            r"yaml:\d+ tenants\[3\]: With 'green', conv-leaf-001a is beyond its 9 VRFs",
        ),
        ({"tenants": TWO, "services": {"servers": "r004-tray01"}}, "since it is a node"),
        (
            {"tenants": SCATTERED, "racks": 120},
            r"tenants\[13\]: With 't13', p1-leaf-001-r1 is beyond its 12,500 filter rules",
        ),
    ],
)
def test_what_cannot_be_kept_apart_is_refused_by_line(keys, words):
    assert re.search(words, refusal(**{"racks": 4} | keys))


@given(st.sets(st.integers(0, 70), min_size=1))
def test_prefixes_cover_their_addresses_and_no_other(offsets):

    rows = pl.DataFrame({"key": 1, "start": [2**24 + offset for offset in offsets], "size": 1})
    prefixes = [IPv4Network(prefix) for prefix in covering(rows, "key")[1,]]
    assert prefixes == list(collapse_addresses(IPv4Address(2**24 + offset) for offset in offsets))
