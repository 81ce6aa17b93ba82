"""A tiny model of each family, with random weights and every feature switched on."""

import json
import shutil
from functools import cache
from types import SimpleNamespace

import pytest

from tests.sdk.c.conftest import api, header  # noqa: F401

SLIDING, FULL = "sliding_attention", "full_attention"
COMMON = {
    "vocab_size": 258,
    "bos_token_id": 256,
    "eos_token_id": 257,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 400,
}
QWEN_WINDOW = {"use_sliding_window": True, "sliding_window": 24, "max_window_layers": 2}
GEMMA = {"head_dim": 24, "sliding_window": 24, "final_logit_softcapping": 4.0, "attention_bias": True}
GEMMA3 = GEMMA | {
    "layer_types": [SLIDING, FULL, SLIDING],
    "query_pre_attn_scalar": 24,
    "rope_parameters": {
        FULL: {"rope_type": "linear", "factor": 8.0, "rope_theta": 5e4},
        SLIDING: {"rope_type": "default", "rope_theta": 300.0},
    },
}
GEMMA4 = GEMMA | {
    "num_hidden_layers": 6,
    "layer_types": [SLIDING, FULL, SLIDING, SLIDING, SLIDING, FULL],
    "global_head_dim": 32,
    "num_kv_shared_layers": 3,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 16,
    "vocab_size_per_layer_input": 258,
}
GEMMA4_LARGE = GEMMA | {
    "layer_types": [FULL, SLIDING, FULL],
    "global_head_dim": 32,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "hidden_size_per_layer_input": 0,
}
LFM2 = {"full_attn_idxs": [1], "conv_bias": True, "block_multiple_of": 24, "block_ffn_dim_multiplier": 1.3}
YARN = {"rope_type": "yarn", "rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 100}
SMOLLM3 = {"num_hidden_layers": 5, "pad_token_id": None, "rope_parameters": YARN}
DELTA = {
    "head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 24,
    "linear_value_head_dim": 32,
    "layer_types": ["linear_attention", FULL, "linear_attention"],
}
AXES = {"partial_rotary_factor": 0.25, "mrope_section": [2, 1, 1], "mrope_interleaved": True}
QWEN35 = DELTA | {"attention_bias": True, "rope_parameters": YARN | AXES}
QWEN4 = DELTA | {
    "layer_types": ["linear_attention", "linear_attention", "indexed_attention"],
    "rope_parameters": {"rope_type": "default", "rope_theta": 500.0} | AXES,
    "hc_count": 3,
    "hc_lowrank": 16,
    "output_gate_type": "sigmoid",
    "indexer_n_heads": 2,
    "indexer_head_dim": 16,
    "indexer_budget": 360,
}
LFM3 = {
    "num_hidden_layers": 4,
    "layer_types": ["conv", SLIDING, "conv", FULL],
    "head_dim": 32,
    "sliding_window": 24,
    "pad_token_id": None,
}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 48}
LFM2_MOE = EXPERTS | {"layer_types": ["conv", "conv", FULL], "num_dense_layers": 1, "routed_scaling_factor": 1.5}
QWEN3_MOE = EXPERTS | {"head_dim": 16, "mlp_only_layers": [1], "use_sliding_window": True, "sliding_window": 24}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 500.0,
    "partial_rotary_factor": 0.75,
    "short_factor": [1.0, 1.1, 1.2, 1.4, 1.7, 2.0],
    "long_factor": [1.0, 2.0, 3.0, 5.0, 8.0, 9.0],
}
PHI3 = {
    "pad_token_id": None,
    "max_position_embeddings": 4000,
    "original_max_position_embeddings": 400,
    "rope_parameters": LONG_ROPE,
}
MINISTRAL3 = {
    "head_dim": 16,
    "rope_parameters": YARN
    | {"original_max_position_embeddings": 25, "factor": 16.0}
    | {"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.1},
}
# These get the outliers of trained weights too.
WITH_OUTLIERS = {
    "qwen3.5": ("qwen3_5_text", QWEN35),
    "qwen4": ("qwen4_text", QWEN4),
    "lfm3": ("lfm3", LFM3),
    "lfm2 moe": ("lfm2_moe", LFM2_MOE),
    "qwen3 moe": ("qwen3_moe", QWEN3_MOE),
    "phi3": ("phi3", PHI3),
    "mistral": ("mistral", {"sliding_window": 24}),
    "ministral3": ("ministral3", MINISTRAL3),
}
FAMILIES = WITH_OUTLIERS | {
    "qwen2": ("qwen2", {"tie_word_embeddings": True}),
    "qwen3": ("qwen3", {"head_dim": 24, "attention_bias": True}),
    "qwen3 window": ("qwen3", {"head_dim": 24} | QWEN_WINDOW),
    "gemma3": ("gemma3_text", GEMMA3),
    "gemma3 scalar": ("gemma3_text", GEMMA3 | {"query_pre_attn_scalar": 50, "final_logit_softcapping": None}),
    "gemma4": ("gemma4_text", GEMMA4),
    "gemma4 large": ("gemma4_text", GEMMA4_LARGE),
    "lfm2": ("lfm2", LFM2),
    "smollm3": ("smollm3", SMOLLM3),
    "smollm3 window": ("smollm3", {"pad_token_id": None, "no_rope_layers": [0, 1, 0]} | QWEN_WINDOW),
}


STORES_GAINS_LESS_ONE = ("gemma3_text", "qwen3_5_text", "qwen4_text")


def randomize(model):
    import torch

    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        is_gain = name.endswith("norm.weight") or "layer_scalar" in name
        is_less_one = model.config.model_type in STORES_GAINS_LESS_ONE and "linear_attn" not in name
        mean = 1 if is_gain and not is_less_one else 0
        # Gemma 4 does not scale its scores, so with gains near 1 a half-precision key would tip its softmax.
        tensor.normal_(mean=0.4 if mean and "q_norm" in name else mean, std=0.15)
    return model.eval()


def add_outliers(model):
    """Large channels in the stream and the keys, and delta rules that forget at very different rates."""
    import torch

    for name, tensor in model.state_dict().items():
        if name.endswith("embed_tokens.weight"):
            tensor[:, [5, 40]] *= 8
        elif name.endswith("embedding_norm.weight"):  # training shrinks those channels again before a tied head
            tensor[[5, 40]] /= 8
        elif name.endswith("k_proj.bias"):
            tensor[3::29] += 12
        elif name.endswith(("down_proj.weight", "w2.weight")):
            tensor[5] *= 8
        elif name.endswith("A_log"):
            tensor += torch.linspace(-6, 2.5, len(tensor))
        elif name.endswith("dt_bias"):
            tensor *= 20
        # Otherwise rounding the router would now and then change which expert wins.
        tensor.copy_(tensor.half())


@pytest.fixture(scope="session")
def family(tmp_path_factory, tiny_source, to_cact):
    """By name: the transformers `model`, its `folder`, and that converted at `half` precision."""
    from transformers import AutoConfig, AutoModelForCausalLM

    @cache
    def make(name):
        model_type, settings = FAMILIES[name]
        model = randomize(AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **COMMON | settings)))
        if name in WITH_OUTLIERS:
            add_outliers(model)
        folder = tmp_path_factory.mktemp(model_type)
        model.save_pretrained(folder)
        for path in [*tiny_source.glob("token*"), *tiny_source.glob("*.jinja")]:
            shutil.copy(path, folder)
        config = json.loads((folder / "config.json").read_text())
        return SimpleNamespace(model=model, folder=folder, config=config, half=to_cact(folder))

    return make


def pytest_generate_tests(metafunc):
    if "every_family" in metafunc.fixturenames:
        metafunc.parametrize("every_family", FAMILIES)
