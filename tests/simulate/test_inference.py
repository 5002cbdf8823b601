import json

import pytest
from helpers import planned, railwright, write_spec

from railwright.core.errors import InputError
from railwright.simulate.jobs.inference import served
from railwright.simulate.jobs.request import Inference, from_arguments
from railwright.simulate.network import Network
from railwright.simulate.outage import outage


def ways(model="deepseek-v3", failed=(), slowed=(), design=None, **flags):
    design = design or planned(racks=4)
    return served(Network(design, outage(design, failed, slowed)), from_arguments(Inference, model=model, **flags))


def test_three_ways_are_three_loads():
    local, experts, split = ways().values()
    assert 0 == local.fabric_bytes_per_s < 10 * split.fabric_bytes_per_s < experts.fabric_bytes_per_s
    assert split.next_token_s < local.next_token_s < experts.next_token_s
    # Half of 144 ranks are in the other rack. Each token goes to 8 experts in 58 layers, in FP8, and returns in BF16.
    assert experts.fabric_bytes_per_s / experts.requests_per_s == pytest.approx(5120 * 58 * 8 * 7168 * 3 / 2, rel=0.01)
    assert split.fabric_bytes_per_s / split.requests_per_s == pytest.approx(4096 * 70_272 / 2, rel=0.01)


def test_a_hand_over_takes_the_cache_over_the_nics():
    split = ways("llama-3.1-405b", gpus="8+8", tp=8, precision="bf16", prompt_tokens=32768)["split"]
    assert split.hand_over_s == pytest.approx(32768 * 516_096 / (8 * 98e9), rel=0.03)


def test_one_request_waits_for_the_weights():
    local = ways("llama-3.1-70b", gpus="1", batch=1, prompt_tokens=1)["replicas"]
    assert local.next_token_s == pytest.approx(70.55e9 / (0.75 * 8e12), rel=0.01)


def test_a_slow_fabric_spares_local_replicas():
    before, after = ways(), ways(slowed=["plane1=0.1%", "plane2=0.1%"])
    assert after["replicas"].tokens_per_s == before["replicas"].tokens_per_s
    assert after["experts"].tokens_per_s < before["experts"].tokens_per_s / 10
    assert after["split"].bottleneck.startswith("hand-over")


def test_a_failure_stops_only_its_replica():
    after = ways(failed=["r001-tray01"])
    assert [(len(way.gpus), way.lost) for way in after.values()] == [(3, 1), (1, 1), (3, 1)]
    assert after["replicas"].tokens_per_s == pytest.approx(0.75 * ways()["replicas"].tokens_per_s)
    assert [way.tokens_per_s > 0 for way in ways(failed=["plane1", "plane2"]).values()] == [True, False, False]


def test_ways_that_do_not_apply_say_why():
    one_rack = ways(racks="1")
    assert "One NVLink domain" in one_rack["experts"]
    assert one_rack["split"].fabric_bytes_per_s == 0
    assert ways("llama-3.1-8b")["experts"] == "llama-3.1-8b has no experts."


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"model": "llama-3.1-405b", "tp": 1}, "405.8 GB for weights + 1 x 1.3 GB for the cache = 407.2 GB"),
        ({"model": "llama-3.1-8b", "tp": 8, "gpus": "4"}, "A replica has 8 GPUs, but there are 4"),
        ({"ep": 512}, "more than the 256 experts"),
        ({"tp": 8, "ep": 12}, "TP 8 does not divide EP 12"),
        ({"prompt_tokens": 0}, "prompt_tokens: '0' is too small"),
    ],
)
def test_refusals(flags, words):
    with pytest.raises(InputError) as raised:
        ways(**flags)
    assert words in str(raised.value)


def test_cost_of_a_million_tokens(tmp_path):
    command = (
        "simulate",
        "inference",
        write_spec(tmp_path, platform="hgx-b300", nodes=8),
        "--model",
        "qwen3-235b-a22b",
    )
    answer = json.loads(railwright(*command, "--gpu-hour-price", 3.6, "--json").stdout)
    assert [way["name"] for way in answer["ways"]] == ["replicas", "experts", "split"]
    for way in answer["ways"]:
        assert way["cost_per_million_tokens"] == pytest.approx(1000 * way["gpus"] / way["tokens_per_s"])
    assert "unknown" in railwright(*command, "--plot", tmp_path / "a.svg").stdout
    assert "Local replicas" in (tmp_path / "a.svg").read_text()
