import json
from collections import Counter
from math import inf

import numpy as np
import pytest
from helpers import planned, railwright, size_key, write_spec
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from railwright import api
from railwright.outputs.reports.predictions.storage import prediction, report_table
from railwright.simulate.outage import outage
from railwright.simulate.storage import Demand, healthy_times_s, job_gpus, storage
from railwright.simulate.storage_paths import Paths

ROCE = 4178 / 4096
AMPLE = {"bandwidth_per_gpu": "200G"}


def sized(design, failed=(), slowed=(), job=None, **demand):
    found = storage(design, Demand(**demand), job_gpus(design, **(job or {})), outage(design, failed, slowed))
    return {each.name: each for each in found.transfers}


def terms(transfer, field):
    return {term.name: getattr(term, field) for term in transfer.terms}


def simulated(tmp_path, *options, **keys):
    return railwright("simulate", "storage", write_spec(tmp_path, **{"racks": 1} | keys), *options)


def test_8_tb_in_120_s_needs_66_7_gb_a_second(tmp_path):
    options = "--checkpoint", "8TB", "--within", "120s"
    done = simulated(tmp_path, *options, "--plot", tmp_path / "s.svg")
    assert done.exit_code == 0 and "66.7 GB/s (533 Gb/s)" in done.output and "12.5 GB/s per GPU" in done.output
    assert "protocol overhead" in (tmp_path / "s.svg").read_text(encoding="utf-8")
    answer = json.loads(simulated(tmp_path, *options, "--json").stdout)["checkpoint"]
    assert answer["payload_needed_gbytes_per_s"] == approx(66.7, abs=0.05)
    # One rack has four storage links of 50 GB/s.
    assert (answer["time_s"], answer["bottleneck"]) == (approx(40 * ROCE), "storage links")


def test_each_term_stands_apart():
    demand = {"metadata": 0.02, "protection": 0.25, "other_bytes": 2e12, "write_within_s": 120}
    found = sized(planned(racks=8), ["stor-leaf-001a"], checkpoint_bytes=8e12, **demand)
    others = 2.5 * ROCE
    expected = {"payload": 8, "local cache": 0, "metadata": 0.16, "protection": 2.04}
    expected |= {"protocol overhead": 10.2 * (ROCE - 1), "other jobs": others}
    whole = sum(expected.values())
    expected["failed component"] = whole  # Half of the 18 storage links are left.
    assert terms(found["checkpoint"], "time_s") == approx({name: tb / 0.9 for name, tb in expected.items()})
    assert terms(found["checkpoint"], "needed_rate") == approx({name: tb * 1e12 / 120 for name, tb in expected.items()})
    assert found["checkpoint"].time_s == approx(2 * whole / 0.9)
    assert terms(found["restart"], "size_bytes")["protection"] == 0


def test_a_racks_memory_takes_22_2_s_through_its_dpus():
    found = sized(planned(racks=2, storage=AMPLE), job={"racks": "2"})["checkpoint"]
    assert found.payload_bytes == approx(20e12, rel=0.001)
    assert terms(found, "time_s")["payload"] == approx(22.2, abs=0.05)
    assert (found.limits[0].name, found.limits[0].where) == ("DPU card limit", "r002-tray01 dpu1")


def test_a_lost_port_costs_nothing_only_where_the_card_is_the_limit():
    for platform, slower in (("gb300-nvl72", 1), ("gb200-nvl72", 4 / 3)):
        design = planned(platform=platform, racks=2, storage={"bandwidth_per_gpu": "400G"})
        link = design.links.filter(fabric="converged", kind="node")["link"][0]
        found = sized(design, [link], job={"gpus": "4"})["checkpoint"]
        assert found.time_s / found.healthy_s == approx(slower)


@pytest.mark.parametrize(
    ("keys", "demand", "name", "limit", "seconds"),
    [
        ({}, {"system_write_rate": 100e9}, "checkpoint", "storage system", 80),
        ({}, {"system_write_rate": 100e9}, "restart", "storage links", 8 / 0.9 * ROCE),
        ({}, {"system_read_rate": 200e9}, "restart", "storage system", 40),
        ({}, {"back_end_rate": 400e9, "protection": 2}, "checkpoint", "storage back end", 60),
        ({}, {"back_end_rate": 9e12, "protection": 2}, "checkpoint", "storage links", 8 / 0.9 * ROCE),
        ({}, {"cached": 0.75}, "restart", "storage links", 2 / 0.9 * ROCE),
        ({}, {"cached": 1, "local_rate": 1e9}, "restart", "local disks", 8000 / 144),
        ({}, {"cached": 1, "weights_bytes": 0.9e12}, "cold start", "storage links", 8 * ROCE),
        ({}, {}, "image pull", "border links", 144 * 20 / (36 * 50) * 1538 / 1448),
    ],
)
def test_the_limit_that_binds_is_named(keys, demand, name, limit, seconds):
    found = sized(planned(racks=8, **keys), checkpoint_bytes=8e12, **demand)[name]
    assert (found.limits[0].name, found.time_s) == (limit, approx(seconds))


def test_oversubscribed_uplinks_bind_and_carry_vxlan():
    design = planned(racks=8, storage={"bandwidth_per_gpu": "50G"}, converged={"oversubscription": "4:1"})
    found = sized(design, job={"racks": "1-4"}, checkpoint_bytes=8e12)["checkpoint"]
    uplinks = design.links.filter(kind="uplink", a_device="conv-leaf-001a").height
    assert (found.limits[0].name, found.time_s) == ("leaf uplinks", approx(8000 / (2 * uplinks * 50) * 4228 / 4096))


def test_half_of_a_lone_pairs_writes_cross_its_peer_link_and_no_read_does():
    found = sized(planned(racks=1), checkpoint_bytes=8e12)
    written, read = ({limit.name: limit.time_s for limit in found[name].limits} for name in ("checkpoint", "restart"))
    assert written["peer links"] == approx(2000 / (6 * 50) * 4228 / 4096) and "peer links" not in read


def test_only_links_that_the_job_uses_matter():
    design = planned(racks=8, tenants=[{"name": "a", "racks": "1-2"}])
    link = "r00{}-tray01:enP22s22f0np0=1G"
    whole, used, unused = (
        sized(design, slowed=slow, job={"tenant": "a"})["checkpoint"]
        for slow in ([], [link.format(1)], [link.format(3)])
    )
    assert whole.payload_bytes == 144 * 278e9
    assert unused.time_s == whole.time_s < used.time_s and used.limits[0].name == "node links"


def test_a_job_that_is_cut_off_never_ends(tmp_path):
    done = simulated(tmp_path, "--fail", "r001-tray02", "--within", "1h", "--json", "--plot", tmp_path / "s.svg")
    answer = json.loads(done.stdout)
    assert done.exit_code == 1 and answer["restart"]["time_s"] is None
    assert answer["checkpoint"]["cut_off"] == ["r001-tray02"]
    assert sized(planned(racks=1), ["r001-tray02"], cached=1)["restart"].time_s == inf
    assert sized(planned(racks=8), ["stor-leaf-001a", "stor-leaf-001b"])["checkpoint"].time_s == inf


def test_a_leaf_without_uplinks_takes_no_traffic():
    design = planned(racks=8)
    for leaf in ("conv-leaf-001a", "stor-leaf-001a"):
        alone, dead = sized(design, design.links.filter(kind="uplink", a_device=leaf)["link"][:]), sized(design, [leaf])
        assert [each.time_s for each in alone.values()] == approx([each.time_s for each in dead.values()])


def test_a_missed_deadline_fails_and_a_thin_margin_warns():
    def findings(within_s):
        found = storage(planned(racks=1), Demand(checkpoint_bytes=8e12, write_within_s=within_s))
        return [(finding.rule, finding.severity) for finding in prediction(planned(racks=1), found).findings]

    assert findings(40) == [("storage-deadline", "error")]
    assert findings(60) == [("storage-margin", "warning")]
    assert findings(90) == []


def test_a_model_gives_the_sizes_and_local_disks_the_stall(tmp_path):
    answer = json.loads(simulated(tmp_path, "--model", "llama-3.1-405b", "--local-disks", "10GB/s", "--json").stdout)
    assert answer["checkpoint"]["payload_bytes"] == approx(14 * 405e9, rel=0.005)
    assert answer["cold_start"]["payload_bytes"] == approx(2 * 405e9, rel=0.005)
    assert answer["stall_s"] == approx(14 * 405 / 18 / 10, rel=0.005)


def walked(design, alive, amounts, write):
    """Node by node and storage link by storage link, with no arrays."""
    links = [row for row, up in zip(design.links.iter_rows(named=True), alive, strict=True) if up]
    links = [row for row in links if row["fabric"] == "converged"]
    arcs = [(r["link"], *ends) for r in links if r["kind"] in ("uplink", "peer") for ends in both_ways(r)]
    exits, loads = [row for row in links if row["kind"] == "storage"], Counter()

    def send(at, amount, hops, last):
        onward = [arc for arc in arcs if arc[1] == at and hops.get(arc[2]) == hops[at] - 1]
        for link, _, head in onward:
            loads[link, at] += amount / len(onward)
            send(head, amount / len(onward), hops, last)
        for row in (ports := [row for row in last if row["b_device"] == at and not onward]):
            loads[row["link"], at] += amount / len(ports)

    def hops_to(rows):
        hops = {row["b_device"]: 0 for row in rows}
        for level in range(4):
            hops = {tail: level + 1 for _, tail, head in arcs if hops.get(head) == level} | hops
        return hops

    for node, amount in zip(design.nodes["device"], amounts, strict=True):
        own = [row for row in links if row["a_device"] == node and amount]
        for first, last in [(a, [b]) for a in own for b in exits] if write else [(b, own) for b in exits if own]:
            share = amount / len(exits) / (len(own) if write else 1)
            loads[first["link"], first["b_device"]] += share
            send(first["b_device"], share, hops_to(last), last)
    return loads


def both_ways(row):
    return (row["a_device"], row["b_device"]), (row["b_device"], row["a_device"])


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.sampled_from([0, 2]), st.booleans(), st.integers(0, 2**32))
def test_the_loads_are_those_of_a_plain_walk(spines, write, seed):
    design = planned(racks=1, converged={"spines": spines, "oversubscription": "8:1"})
    random, kinds = np.random.default_rng(seed), design.links["kind"].to_numpy()
    alive = np.ones(design.links.height)
    for kind in ("node", "storage", "uplink" if spines else "peer"):
        chosen = np.flatnonzero((kinds == kind) & (design.links["fabric"] == "converged").to_numpy())
        alive[random.choice(chosen[:4])] = 0
    amounts = random.integers(1, 9, 18) * (np.arange(18) < 3) * 1.0
    ours, theirs = Counter(), Counter()
    for name, load in Paths(design).spread(amounts, "storage", write, alive).loads.items():
        for link, amount in zip(load.names, load.amount, strict=True):
            ours[link] += amount * (name != "DPU card limit")
    for (link, _), amount in walked(design, alive, amounts, write).items():
        theirs[link] += amount
    assert dict(+ours) == approx(dict(+theirs))


@pytest.mark.parametrize(
    ("platform", "architecture"),
    [("gb200-nvl72", "superpod-infiniband"), ("gb300-nvl72", "superpod-ethernet"), ("hgx-b300", "enterprise")],
)
def test_the_smallest_designs_are_no_faster_than_their_links(platform, architecture):
    design = planned(platform=platform, architecture=architecture, **{size_key(platform): 1})
    rate = design.links.filter(kind="storage")["speed_gbps"].sum() * 1e9 / 8
    assert 1e12 / rate < sized(design, checkpoint_bytes=1e12)["restart"].time_s < inf
    assert report_table(design).table["Transfer"].to_list() == ["Checkpoint", "Restart", "Cold start", "Image pull"]


def test_what_is_yet_to_be_installed_carries_nothing():
    design = planned(racks=2, grow_to=16)
    links = design.links.filter(kind="storage").height
    assert sized(design, checkpoint_bytes=8e12)["checkpoint"].time_s == approx(8000 / (links * 50) * ROCE)


def test_a_design_without_storage_or_border():
    assert report_table(planned(racks=1, storage={"bandwidth_per_gpu": "0"})) is None
    assert "image pull" not in sized(planned(racks=1, border={"bandwidth_per_gpu": "0"}))


@pytest.mark.parametrize("speed", ["100G", ""])
def test_a_wire_map_works_if_it_gives_speeds(tmp_path, speed):
    rows = [f"node-0{n},dpu0,leaf01,swp{n},{speed}" for n in (1, 2, 3)] + [f"leaf01,swp9,storage-01,p1,{speed}"]
    (tmp_path / "map.csv").write_text("\n".join(["a_device,a_port,b_device,b_port,speed", *rows]))
    assert railwright("import", tmp_path / "map.csv", "--out", tmp_path / "out").exit_code == 0
    done = railwright("simulate", "storage", tmp_path / "out", "--checkpoint", "1TB", "--json")
    if speed:
        answer = json.loads(done.stdout)["checkpoint"]
        assert (answer["time_s"], answer["failure_time_s"]) == (approx(80 * ROCE), None)
    else:
        assert done.exit_code == 2 and "no speed" in done.output
    assert report_table(api.load(tmp_path / "out")) is None
    assert "wire map" in railwright("simulate", "roce", tmp_path / "out").output


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--gpus=73", "73 GPUs are asked for, but the design has 72"),
        ("--racks=2", "no rack 2"),
        ("--tenant=a", "no tenant"),
        ("--within=0s", "zero"),
        ("--checkpoint=8", "no unit"),
        ("--protection=raid", "8+2"),
        ("--cache=101%", "more than the whole"),
        ("--system-read=9GB", "not a bandwidth"),
        ("--fail=stor-leaf-9", "stor-leaf-9"),
    ],
)
def test_bad_input_is_refused(tmp_path, option, words):
    done = simulated(tmp_path, option)
    assert done.exit_code == 2 and words in done.output


def test_a_checkpoint_is_the_memory_that_the_maker_says_is_usable():
    assert sized(planned(racks=1, oem={"gpu_memory": "200 GB"}))["checkpoint"].payload_bytes == approx(72 * 200e9)


@pytest.mark.parametrize("gpus", ["4", "72"])
def test_the_healthy_times_are_those_of_the_full_prediction(gpus):
    design = planned(racks=1)
    job = job_gpus(design, gpus)
    transfers = storage(design, Demand(1e12), job).transfers[:2]
    assert healthy_times_s(design, Paths(design), 1e12, job) == tuple(transfer.time_s for transfer in transfers)
