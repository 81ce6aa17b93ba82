"""The GGUF files that llama.cpp's own converter writes give the models that their safetensors do."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from peer import Peer
from safetensors.torch import load_file, save_file

pytestmark = pytest.mark.extended

IDS = list(range(0, 258, 3))
# GGUF has no keys for what these undo.
AS_PUBLISHED = {
    "qwen3.5": {"attention_bias": False},
    "lfm3": {},
    "lfm2 moe": {"routed_scaling_factor": 1.0},
    "qwen3 moe": {"mlp_only_layers": [], "norm_topk_prob": True, "use_sliding_window": False, "sliding_window": None},
    "phi3": {},
    "mistral": {"sliding_window": None},
    "ministral3": {},
}


@pytest.fixture(scope="module")
def peer_source():
    peer = Peer(Path.home() / ".cache/nopal-dev/bench")
    peer.folder.mkdir(parents=True, exist_ok=True)
    peer.download()
    return peer.source


@pytest.mark.parametrize("name", AS_PUBLISHED)
def test_logits(nopal, family, smollm, peer_source, to_cact, name):
    """The converter takes only a tokenizer that it knows."""
    tiny = family(name).model
    config = copy.deepcopy(tiny.config)
    config.update(AS_PUBLISHED[name] | {"vocab_size": 49152})
    torch.manual_seed(0)
    model = type(tiny)(config).eval().requires_grad_(False)
    for tensor in model.state_dict().values():
        tensor.copy_((tensor + 0.15 * torch.randn_like(tensor)).half())
    folder = nopal.folder / "model"
    model.save_pretrained(folder)
    for path in smollm.glob("token*"):
        shutil.copy(path, folder)
    if name == "qwen3.5":
        add_draft_layer(folder / "model.safetensors")

    peer = Peer(nopal.folder)
    peer.source = peer_source
    file = to_cact(peer.half_precision(folder, "model"))
    nopal.run("score", file, "--ids", nopal.write("ids.json", IDS), "--logits", "logits.npy")
    np.testing.assert_allclose(np.load(nopal.folder / "logits.npy"), model(torch.tensor([IDS])).logits[0], atol=0.03)


def add_draft_layer(path):
    """As in the published files, which transformers reads without it."""
    tensors = load_file(path)
    layer = {
        f"mtp.layers.0.{name.split('layers.1.')[1]}": tensors[name].clone() for name in tensors if "layers.1." in name
    }
    save_file(tensors | layer | {"mtp.fc.weight": torch.ones(64, 128)}, path)
