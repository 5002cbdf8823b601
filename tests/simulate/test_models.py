import pytest

from railwright.core.errors import InputError
from railwright.simulate.models import model_named

GPT3 = "layers: 96\nhidden: 12288\nheads: 96\nffn: 49152\ngated: false\nvocabulary: 50257\ntied_embeddings: true\n"


@pytest.mark.parametrize(
    ("name", "billions"),
    [
        ("llama-3.1-8b", 8.03),
        ("llama-3.1-70b", 70.6),
        ("llama-3.1-405b", 405.9),
        ("qwen2.5-72b", 72.7),
        ("qwen3-235b-a22b", 235),
        ("gpt-oss-120b", 116.8),
        ("deepseek-v3", 671),
    ],
)
def test_parameters_are_those_of_the_model_cards(name, billions):
    assert model_named(name).parameters / 1e9 == pytest.approx(billions, rel=0.002)


@pytest.mark.parametrize(("name", "billions"), [("qwen3-235b-a22b", 22), ("gpt-oss-120b", 5.13), ("deepseek-v3", 37)])
def test_active_parameters_are_those_of_the_model_cards(name, billions):
    assert model_named(name).active_parameters / 1e9 == pytest.approx(billions, rel=0.025)


@pytest.mark.parametrize(
    ("name", "sequence", "flops"),
    [
        ("deepseek-v3", 4096, 250e9),  # arXiv 2505.09343. The others are Megatron Bridge's FLOP/s over its tokens/s.
        ("llama-3.1-405b", 8192, 2646e12 / 1048),
        ("llama-3.1-70b", 8192, 1664e12 / 3712),
        ("qwen3-235b-a22b", 4096, 1335e12 / 9015),
        ("gpt-oss-120b", 4096, 943e12 / 28947),
    ],
)
def test_flops_a_token_are_the_published_ones(name, sequence, flops):
    assert model_named(name).training_flops(sequence) == pytest.approx(flops, rel=0.005)


@pytest.mark.parametrize(
    ("name", "size"), [("deepseek-v3", 70_272), ("qwen2.5-72b", 327_680), ("llama-3.1-405b", 516_096)]
)
def test_cache_a_token_is_the_published_one(name, size):
    assert model_named(name).cache_bytes(1) == size


def test_a_window_bounds_the_cache():
    assert model_named("gpt-oss-120b").cache_bytes(1000) == 18 * (1000 + 128) * 2 * 8 * 64 * 2


def test_own_model(tmp_path):
    (tmp_path / "gpt3.yaml").write_text(GPT3)
    model = model_named("gpt3.yaml", tmp_path)
    assert (model.name, round(model.parameters / 1e9)) == ("gpt3", 175)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GPT3.replace("hidden", "hiden"), "m.yaml:2 hiden: This key is unknown. Did you mean hidden?"),
        (GPT3.replace("layers: 96", "layers: 0"), "m.yaml:1 layers: '0' is too small"),
        (GPT3 + "experts: {count: 4, active: 8, ffn: 64}", "m.yaml:8 experts: A token cannot choose 8 of 4"),
        (GPT3 + "kv_heads: 7", "7 `kv_heads` do not divide 96"),
        (GPT3.replace("ffn: 49152\n", ""), "Give `ffn`"),
        (GPT3 + "batch: 2.000", "could be 2 or 2000"),
        ("", "It needs `layers`"),
    ],
)
def test_faults_in_a_model_are_located(tmp_path, text, words):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(InputError) as raised:
        model_named("m.yaml", tmp_path)
    assert words in str(raised.value)


def test_unknown_preset():
    with pytest.raises(InputError, match="Did you mean deepseek-v3"):
        model_named("deepseek")
