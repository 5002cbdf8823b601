from helpers import planned

from railwright.operate.diff.configs import config_changes, hashes
from railwright.operate.diff.tenants import tenant_change

TWO = [{"name": "red", "racks": 1, "trays": "1-6"}, {"name": "blue", "racks": "1,3", "trays": "7-9"}]


def devices(change, action):
    return {device for step in change.steps if step.action == action for device in step.devices}


def commands(change, action, switch):
    return [
        line for step in change.steps if (step.action, step.devices) == (action, (switch,)) for line in step.commands
    ]


def test_a_sale_is_steps_in_a_safe_order_and_the_rollback_is_its_mirror():
    old, new = planned(racks=4, tenants=TWO), planned(racks=4, tenants=[TWO[0], TWO[1] | {"name": "green"}])
    change = tenant_change(old, new)
    assert (change.arriving, change.leaving, change.changed, change.untouched) == (("green",), ("blue",), (), ("red",))
    order = list(dict.fromkeys(step.action for step in change.steps))
    assert order == [
        "drain",
        "wipe",
        "delete partitions",
        "load switches",
        "create partition",
        "check partitions",
        "load hosts",
        "start",
        "resume",
    ]
    assert change.rollback == tenant_change(new, old).steps
    assert not {device for step in change.steps for device in step.devices} & set(
        new.nodes.filter(tenant="red")["device"]
    )
    created = next(step for step in change.steps if step.action == "create partition")
    assert (
        len(created.commands) == 12 and "name green" in created.commands[0] and "mcast-limit 168" in created.commands[0]
    )
    assert [
        (one.tenant, len(one.old), len(one.new)) for one in change.partitions if one.nvlink_domain == "nvl-r001"
    ] == [("blue", 3, 0), ("green", 0, 3)]


def test_a_tenant_that_grows_into_another_rack_is_not_drained():
    more = [*TWO, {"name": "red", "racks": 4}]
    old, new = planned(racks=4, tenants=TWO), planned(racks=4, tenants=more)
    change = tenant_change(old, new)
    assert (change.changed, {node[:4] for node in change.steps[0].devices}) == (("red",), {"r004"})
    switches = {one.device for one in config_changes(*(hashes(design, ["switches"]) for design in (old, new)))}
    assert switches == {device for step in change.steps if step.action == "load switches" for device in step.devices}


def test_a_rack_that_no_tenant_was_in_loses_the_default_partition_first():
    change = tenant_change(planned(racks=4, tenants=TWO), planned(racks=4, tenants=[*TWO, {"name": "c", "racks": 2}]))
    assert commands(change, "delete partitions", "r002-nvsw1")[0].endswith(" 32766")
    assert commands(change, "check partitions", "r002-nvsw1")[1:] == ["nv show sdn partition 1 location"]


def test_correcting_the_slots_makes_the_partitions_anew():
    change = tenant_change(
        planned(racks=4, tenants=TWO), planned(racks=4, tenants=TWO, software={"nvlink_slots": "trays"})
    )
    assert "blue" in change.changed
    assert any(line.endswith("7 location 1.9.1.4") for line in commands(change, "create partition", "r001-nvsw1"))


def test_a_missing_tray_changes_hands_in_the_partitions():
    keys = {"racks": 4, "overrides": {"missing": ["r001-tray06"]}}
    after = [TWO[0] | {"trays": "1-5"}, TWO[1], {"name": "blue", "racks": 1, "trays": 6}]
    change = tenant_change(planned(**keys, tenants=TWO), planned(**keys, tenants=after))
    assert any(line.endswith("7 location 1.6.1.4") for line in commands(change, "create partition", "r001-nvsw1"))


def test_a_returning_tray_restarts_imex_on_its_peers():
    old = planned(racks=4, tenants=TWO, overrides={"missing": ["r001-tray06"]})
    change, red = tenant_change(old, planned(racks=4, tenants=TWO)), {f"r001-tray0{tray}" for tray in range(1, 7)}
    assert (devices(change, "drain"), devices(change, "start")) == (red - {"r001-tray06"}, red)


def test_a_renumbered_tenant_is_told_why_and_all_that_stopped_starts_again():
    entries = [{"name": "red", "racks": 1}, {"name": "red", "racks": 2}]
    change = tenant_change(planned(racks=4, tenants=entries), planned(racks=4, tenants=entries[::-1]))
    assert "all of red, whose id" in change.steps[0].message
    assert len(devices(change, "drain")) == 36 and devices(change, "drain") == devices(change, "start")


def test_long_names_that_begin_alike_give_different_partitions():
    tenants = [tenant | {"name": f"customer-with-a-very-long-name-{tenant['name']}"} for tenant in TWO]
    change = tenant_change(planned(racks=4), planned(racks=4, tenants=tenants))
    names = [line.split()[7] for line in commands(change, "create partition", "r001-nvsw1") if " create " in line]
    assert len(set(names)) == 3 and max(map(len, names)) <= 31
    assert devices(change, "load policy")
