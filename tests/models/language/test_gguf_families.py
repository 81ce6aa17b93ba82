"""A family's GGUF file, named by the gguf package, gives the model that its safetensors do."""

import gguf
import numpy as np
import pytest


def describe_gemma(writer, config):
    writer.add_sliding_window(config.sliding_window)
    writer.add_final_logit_softcapping(config.final_logit_softcapping)
    writer.add_rope_freq_base_swa(config.rope_parameters["sliding_attention"]["rope_theta"])


def describe_gemma3(writer, config):
    describe_gemma(writer, config)
    writer.add_sliding_window_pattern(2)
    writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
    writer.add_rope_scaling_factor(config.rope_parameters["full_attention"]["factor"])


def describe_gemma4(writer, config):
    describe_gemma(writer, config)
    writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in config.layer_types])
    writer.add_key_length_swa(24)
    writer.add_shared_kv_layers(config.num_kv_shared_layers)
    writer.add_embedding_length_per_layer_input(config.hidden_size_per_layer_input)
    writer.add_tensor("rope_freqs.weight", np.array([1] * 4 + [1e30] * 12, np.float32))


def describe_yarn(writer, config):
    writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
    writer.add_rope_scaling_factor(config.rope_parameters["factor"])
    writer.add_rope_scaling_orig_ctx_len(config.rope_parameters["original_max_position_embeddings"])


DESCRIBE = {
    "smollm3": describe_yarn,
    "gemma3": describe_gemma3,
    "gemma4": describe_gemma4,
    "lfm2": lambda writer, config: writer.add_shortconv_l_cache(config.conv_L_cache),
}


def one_or_each(values):
    return values[0] if len(set(values)) == 1 else values


def describe_bytes(writer):
    writer.add_tokenizer_model("llama")
    writer.add_token_list([f"<0x{byte:02X}>" for byte in range(256)])
    writer.add_token_scores([0.0] * 256)


def write_gguf(path, architecture, model, describe_tokenizer=describe_bytes):
    config, writer = model.config, gguf.GGUFWriter(path, architecture)
    attention = [getattr(layer, "self_attn", None) for layer in model.model.layers]
    heads = config.num_attention_heads
    writer.add_block_count(len(attention))
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    mlps = [layer.mlp.up_proj if hasattr(layer, "mlp") else layer.feed_forward.w1 for layer in model.model.layers]
    writer.add_feed_forward_length(one_or_each([mlp.out_features for mlp in mlps]))
    writer.add_head_count(heads)
    writer.add_head_count_kv(one_or_each([heads // layer.num_key_value_groups if layer else 0 for layer in attention]))
    writer.add_key_length(max(layer.head_dim for layer in attention if layer))
    writer.add_layer_norm_rms_eps(getattr(config, "rms_norm_eps", None) or config.norm_eps)
    writer.add_rope_freq_base(config.rope_parameters.get("full_attention", config.rope_parameters)["rope_theta"])
    DESCRIBE.get(architecture, lambda *_: None)(writer, config)
    describe_tokenizer(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], len(attention))
    for name, tensor in model.state_dict().items():
        if name == "lm_head.weight" and config.tie_word_embeddings:
            continue
        values = tensor.numpy() + (architecture == "gemma3" and name.endswith("norm.weight"))
        values = values.squeeze(1) if values.ndim == 3 else values
        if architecture == "smollm3" and name.endswith(("q_proj.weight", "k_proj.weight")):
            # As for Llama, the two rows of each rotary pair become neighbours.
            values = values.reshape(-1, 2, attention[0].head_dim // 2, 64).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name.replace("_scalar", "_scalar.weight"), [".weight", ".bias"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("name", ["qwen2", "qwen3", "gemma3", "gemma4", "gemma4 large", "lfm2", "smollm3"])
def test_gguf_and_safetensors_agree(nopal, family, to_cact, name):
    tiny = family(name)
    from_gguf = to_cact(write_gguf(nopal.folder / "model.gguf", name.split()[0], tiny.model))
    nopal.write("ids.json", list(range(0, 258, 3)))
    nopal.run("score", tiny.half, "--ids", "ids.json", "--logits", "expected.npy", "--threads", 1)
    nopal.run("score", from_gguf, "--ids", "ids.json", "--logits", "found.npy", "--threads", 1)
    np.testing.assert_allclose(np.load(nopal.folder / "found.npy"), np.load(nopal.folder / "expected.npy"), atol=0.002)
