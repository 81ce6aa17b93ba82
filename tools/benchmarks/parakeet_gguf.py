"""Writes a Parakeet TDT model as transcribe.cpp reads it. Its own converter needs NeMo, and NeMo's files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors import safe_open

RENAMINGS = {
    r"^encoder\.subsampling\.layers": "enc.pre_encode.conv",
    r"^encoder\.subsampling\.linear": "enc.pre_encode.out",
    r"^encoder\.layers": "enc.blocks",
    r"feed_forward": "ff",
    r"norm_self_att": "norm_attn",
    r"self_attn\.relative_k_proj": "attn.linear_pos",
    r"self_attn\.o_proj": "attn.linear_out",
    r"self_attn\.(.)_proj": r"attn.linear_\1",
    r"self_attn\.bias": "attn.pos_bias",
    r"wise_conv": "wise",
    r"conv\.norm": "conv.bn",
    r"^decoder\.embedding": "pred.embed",
    r"^decoder\.lstm\.weight_ih_l(\d+)": r"pred.lstm.\1.Wx",
    r"^decoder\.lstm\.weight_hh_l(\d+)": r"pred.lstm.\1.Wh",
    r"^decoder\.lstm\.bias_ih_l(\d+)": r"pred.lstm.\1.bias",
    r"^decoder\.decoder_projector": "joint.pred",
    r"^encoder_projector": "joint.enc",
    r"^joint\.head": "joint.out",
}


def settings(config: Any) -> dict[str, Any]:
    encoder, width = config["encoder_config"], config["decoder_hidden_size"]
    sections = {
        "parakeet": {"head_kind": "tdt"},
        "parakeet.encoder": {
            "n_layers": encoder["num_hidden_layers"],
            "d_model": encoder["hidden_size"],
            "n_heads": encoder["num_attention_heads"],
            "d_ff": encoder["intermediate_size"],
            "conv_kernel": encoder["conv_kernel_size"],
            "subsampling_factor": encoder["subsampling_factor"],
            "subsampling_channels": encoder["subsampling_conv_channels"],
            "pos_emb_max_len": encoder["max_position_embeddings"],
            "use_bias": encoder["attention_bias"],
            "xscaling": encoder["scale_input"],
        },
        "parakeet.predictor": {
            "hidden": width,
            "n_layers": config["num_decoder_layers"],
            "vocab": config["vocab_size"],
        },
        "parakeet.joint": {"hidden": width, "num_extra_outputs": len(config["durations"]), "activation": "relu"},
        "parakeet.tdt": {"durations": config["durations"], "max_symbols": config["max_symbols_per_step"]},
        "frontend": {"type": "mel", "num_mels": encoder["num_mel_bins"], "sample_rate": 16000, "n_fft": 512}
        | {"win_length": 400, "hop_length": 160, "window": "hann", "normalize": "per_feature", "dither": 0.0}
        | {"pre_emphasis": 0.97, "f_min": 0.0, "f_max": 8000.0},
    }
    return {f"stt.{name}.{key}": value for name, section in sections.items() for key, value in section.items()}


def vocabulary(source: Path, config: Any) -> dict[str, Any]:
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    pieces = {token: piece for piece, token in tokenizer["model"]["vocab"].items()}
    pieces |= {added["id"]: added["content"] for added in tokenizer["added_tokens"]}
    tokens = [pieces[token] for token in range(config["vocab_size"])]
    kinds = [int(gguf.TokenType.CONTROL if re.fullmatch("<.+>", piece) else gguf.TokenType.NORMAL) for piece in tokens]
    values = {"model": "bpe", "tokens": tokens, "scores": [0.0] * len(tokens), "token_type": kinds}
    values["blank_token_id"] = config["blank_token_id"]
    return {f"tokenizer.ggml.{key}": value for key, value in values.items()}


def tensors(source: Path) -> Iterator[tuple[str, Any]]:
    with safe_open(source / "model.safetensors", "np") as file:
        for original in sorted(file.keys()):
            if re.search("num_batches_tracked|bias_hh", original):
                continue
            name, values = original, file.get_tensor(original).astype(np.float32)
            if "bias_ih" in original:
                values += file.get_tensor(original.replace("bias_ih", "bias_hh"))
            for pattern, replacement in RENAMINGS.items():
                name = re.sub(pattern, replacement, name)
            yield name, values


def write_gguf(source: Path, target: Path, quantization: str) -> None:
    """As its own quantizer does, this leaves the pointwise convolutions at half precision."""
    config, kind = json.loads((source / "config.json").read_text()), gguf.GGMLQuantizationType[quantization]
    writer = gguf.GGUFWriter(target, "parakeet")
    for key, value in (settings(config) | vocabulary(source, config)).items():
        is_count = type(value) is int
        writer.add_key_value(key, value, gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value))
    for name, values in tensors(source):
        if values.ndim == 2 and "pos_bias" not in name:
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, values.astype(np.float16) if re.search(r"pointwise.\.weight", name) else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
