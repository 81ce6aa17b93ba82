"""Embedding models in the GGUF files that llama.cpp's own converter writes, against transformers."""

import json
import shutil
import subprocess
import sys

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModel

from tests.models.language.test_gguf_peer import peer_source  # noqa: F401
from tests.retrieval.test_embed import GEMMA, MODULES, TEXTS, cosines, embed, reference, save_modules, unit

pytestmark = pytest.mark.extended


@pytest.fixture
def to_gguf(nopal, peer_source):  # noqa: F811
    def convert(folder, kind, *flags):
        target = nopal.folder / f"{kind}.gguf"
        command = [sys.executable, peer_source / "convert_hf_to_gguf.py", folder, "--outfile", target]
        subprocess.run([*command, "--outtype", kind, *flags], check=True)
        return target

    return convert


def test_minilm(nopal, minilm_source, to_gguf, to_cact):
    expected = unit(reference(minilm_source, TEXTS, 512))
    np.testing.assert_allclose(embed(nopal, to_cact(to_gguf(minilm_source, "f16")), TEXTS), expected, atol=0.002)
    assert cosines(embed(nopal, to_gguf(minilm_source, "q8_0"), TEXTS), expected).min() > 0.99


@pytest.fixture
def make_decoder(nopal, smollm):
    """The converter takes only a tokenizer that it knows."""

    def make(family, **settings):
        shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "max_position_embeddings": 200}
        shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32, "vocab_size": 49152}
        torch.manual_seed(0)
        model = AutoModel.from_config(AutoConfig.for_model(family, **shape | settings))
        for name, parameter in model.named_parameters():
            parameter.data.normal_(mean=1 if "norm" in name else 0, std=0.15)
        model.save_pretrained(folder := nopal.folder / "model")
        for path in smollm.glob("token*"):
            shutil.copyfile(path, folder / path.name)
        change(folder / "tokenizer_config.json", add_eos_token=False)
        return folder

    return make


def change(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def end_texts_with_a_token(folder, file):
    """As an embedder's tokenizer does. Any earlier, the converter would not have known it."""
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    end = {"SpecialToken": {"id": "<|im_end|>", "type_id": 0}}
    processor = {"type": "TemplateProcessing", "single": [first, end], "pair": [first, end, second, end]}
    processor["special_tokens"] = {"<|im_end|>": {"id": "<|im_end|>", "ids": [2], "tokens": ["<|im_end|>"]}}
    change(folder / "tokenizer.json", post_processor=processor)
    gguf.GGUFReader(file, "r+").fields["tokenizer.ggml.add_eos_token"].parts[-1][0] = True


def test_qwen3_embedding(nopal, make_decoder, to_gguf, to_cact):
    folder = make_decoder("qwen3", tie_word_embeddings=True)
    save_modules(folder, MODULES, pooling_mode_lasttoken=True)
    change(folder / "config.json", architectures=["Qwen3ForCausalLM"])
    end_texts_with_a_token(folder, file := to_gguf(folder, "f32"))
    expected = unit(reference(folder, TEXTS, 200, "lasttoken"))
    np.testing.assert_allclose(embed(nopal, to_cact(file), TEXTS), expected, atol=0.002)


def test_embedding_gemma_with_its_dense_modules(nopal, make_decoder, to_gguf, to_cact):
    folder = make_decoder("gemma3_text", query_pre_attn_scalar=32, **GEMMA | {"sliding_window_pattern": 6})
    save_modules(folder, [*MODULES[:2], "Dense", "Dense", MODULES[2]], pooling_mode_mean_tokens=True)
    weights = {"2_Dense": torch.randn(96, 64), "3_Dense": torch.randn(48, 96)}
    for name, weight in weights.items():
        (folder / name).mkdir()
        sizes = {"out_features": weight.shape[0], "in_features": weight.shape[1]}
        (folder / name / "config.json").write_text(json.dumps(sizes))
        save_file({"linear.weight": weight}, folder / name / "model.safetensors")
    end_texts_with_a_token(folder, file := to_gguf(folder, "f32", "--sentence-transformers-dense-modules"))
    expected = reference(folder, TEXTS, 200) @ (weights["3_Dense"] @ weights["2_Dense"]).numpy().T
    np.testing.assert_allclose(embed(nopal, to_cact(file), TEXTS), unit(expected), atol=0.002)
