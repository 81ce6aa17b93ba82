"""Keys with a few very large channels, as Qwen's models have, must not spoil the int8 KV cache."""

from pathlib import Path

import pytest

WINDOWS = [list(b"a large channel leaves the others only a few of the levels " * 3)]


@pytest.fixture(scope="module")
def with_outliers(make_tiny_llama, load):
    """Neither kind of outlier changes the model's function, since the queries make up for it."""

    def make(gain=1, bias=0):
        folder = make_tiny_llama(max_position_embeddings=200, attention_bias=True)
        model = load(folder)
        for layer in model.model.layers:
            keys, queries = layer.self_attn.k_proj, layer.self_attn.q_proj
            for tensor in (keys.weight, keys.bias):
                tensor.data[2::8] *= gain
            for tensor in (queries.weight, queries.bias):
                tensor.data[2::8] /= gain
                tensor.data[7::8] = 0
            keys.bias.data[7::8] += bias
        model.save_pretrained(folder)
        return folder

    return make


@pytest.mark.parametrize("method", [[], ["--quick"]], ids=["thorough", "quick"])
def test_outliers_cost_no_quality(nopal, with_outliers, load, divergence, method):
    def loss(**outliers):
        source = with_outliers(**outliers)
        nopal.run("convert", source, "-o", "model.cact", "--bits", 8, *method)
        return divergence(load(source), "model.cact", WINDOWS)

    assert max(loss(gain=10), loss(gain=100), loss(bias=300)) < 1.5 * loss()


def test_a_file_without_key_scales_keeps_such_layers_at_half_precision(with_outliers, load, divergence):
    """The first release made this file, with --bits 8, and had a KL of 0.020 on it."""
    assert divergence(load(with_outliers(gain=100)), Path(__file__).with_name("key-outliers-v1.cact"), WINDOWS) < 0.008


def test_key_scales_in_a_source_are_refused(nopal, make_tiny_llama, load):
    folder = make_tiny_llama()
    model = load(folder)
    attention = model.model.layers[0].self_attn
    attention.register_buffer("key_scales", attention.k_proj.weight.data[:, 0].clone())
    model.save_pretrained(folder)
    assert "key_scales that a model of its configuration" in nopal.error("convert", folder, "-o", "model.cact")
