import json

from helpers import planned, railwright, write_spec

from railwright import api


def specs(tmp_path, before, after):
    for name, keys in (("old", before), ("new", after)):
        (tmp_path / name).mkdir()
        yield write_spec(tmp_path / name, **{"racks": 2} | keys)


def changed(*arguments):
    return {
        one["device"]: one["files"] for one in json.loads(railwright("diff", *arguments, "--json").stdout)["configs"]
    }


def test_a_moved_port_changes_its_switch_and_the_comment_at_its_host(tmp_path):
    old, new = specs(tmp_path, {}, {"overrides": {"ports": {"p1-leaf-001-r1:swp1s0": "swp64s0"}}})
    assert changed(old, new) == {"p1-leaf-001-r1": ["startup.yaml", "topology.dot"], "r001-tray01": ["netplan.yaml"]}


def test_a_setting_changes_configurations_and_the_revision_but_no_cable(tmp_path):
    old, new = specs(tmp_path, {}, {"border": {"asn": 64999}})
    assert changed(old, new).keys() == {"conv-leaf-001a", "conv-leaf-001b", "edge-001", "edge-002"}
    shown = railwright("diff", old, new).stdout
    assert "4 devices changed (conv-leaf-001a, conv-leaf-001b, edge-001 and" in shown
    assert "4 of 4 steps touch what is live" in shown
    assert planned(racks=2).revision != planned(racks=2, border={"asn": 64999}).revision
    assert changed(old, old) == {}


def test_a_build_folder_is_compared_as_it_was_written(tmp_path):
    old, new = specs(tmp_path, {}, {"qos": {"ecn": {"min": "100 kB", "max": "1 MB"}}})
    built = api.build(old, tmp_path / "out", only="configs")
    assert changed(tmp_path / "out", old) == {}
    assert len(changed(tmp_path / "out", new)) == 8 + 4 + 2
    assert not any(
        built.design.revision in (tmp_path / "out" / name).read_text()
        for name in built.files
        if name.startswith(("configs", "services"))
    )
    assert "Configurations: 14 devices changed" in "".join(api.build(new, tmp_path / "out", only="configs").notes)


def test_every_device_with_a_port_has_a_folder(built):
    design = api.load(built)
    assert {path.name for path in (built / "configs").iterdir()} == set(design.devices["device"])


def test_a_new_flow_changes_the_firewall(tmp_path):
    flow = {"source": "operators", "destination": "management", "ports": 5900, "reason": "KVM"}
    assert changed(*specs(tmp_path, {}, {"services": {"flows": [flow]}})) == {"(the firewall)": ["access-policy.nft"]}


def test_growth_loads_the_new_devices_first_and_the_live_ones_in_the_window(tmp_path):
    for name, nodes in (("old", 1), ("new", 2)):
        (tmp_path / f"{name}.yaml").write_text(f"name: a\nplatform: hgx-b300\nnodes: {nodes}\ngrow_to: 4\n")
    answer = json.loads(railwright("diff", tmp_path / "old.yaml", tmp_path / "new.yaml", "--json").stdout)
    loads = {step["subject"]: step["window"] for step in answer["work"] if step["action"] == "load configuration"}
    assert loads == {one["device"]: one["change"] == "changed" for one in answer["configs"]}
    leaf = api.trace(tmp_path / "new.yaml", "r001-node2/gpu0").links[0].b.device
    assert (loads["r001-node2"], loads[leaf], answer["work"][-1]["window"]) == (False, True, True)
