"""Each family against transformers."""

import copy
import json
import platform
import random
import shutil
import string
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

VECTOR = "neon" if platform.machine() in ("aarch64", "arm64") else "x86"
# Past the window, and past the ring that holds it.
IDS = random.Random(1).choices(range(258), k=300)


def logits_of(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].numpy()


def score(nopal, model, ids=IDS, *flags):
    nopal.run("score", model, "--ids", nopal.write("ids.json", ids), "--logits", "logits.npy", "--threads", 1, *flags)
    return np.load(nopal.folder / "logits.npy")


@pytest.fixture
def drive(build):
    def run(model, requests, prefill=VECTOR, decode=VECTOR, context=0):
        command = [
            build / "tests/bin/family_driver",
            model,
            build / "lib/nopal/backends",
            prefill,
            decode,
            str(context),
        ]
        lines = "".join(" ".join(map(str, request)) + "\n" for request in requests)
        output = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout
        return [np.array(line.split(), np.float32) for line in output.splitlines()]

    return run


@pytest.mark.parametrize("backend", ["reference", VECTOR])
def test_logits_in_prefill_and_in_decode(nopal, drive, family, every_family, backend):
    tiny = family(every_family)
    expected = logits_of(tiny.model, IDS)
    np.testing.assert_allclose(score(nopal, tiny.half, IDS, "--backend", backend), expected, atol=0.03)
    (turn,) = drive(tiny.half, [["turn", 130, *IDS]], backend, backend)
    np.testing.assert_allclose(turn[1:].reshape(-1, 258), expected[129:], atol=0.03)


def test_any_share_of_prefill_and_decode_gives_the_very_same_logits(drive, family, every_family):
    rng = np.random.default_rng(0)
    ids = rng.integers(1, 258, 260).tolist()
    # Between two turns, another prompt makes it forget.
    turns = [turn for size in [1, *rng.integers(2, 260, 4)] for turn in (["turn", size, *ids], ["turn", 1, 0])]
    decoded, *others = drive(family(every_family).half, turns)[::2]
    for turn in others:
        assert turn[0] == 0
        np.testing.assert_array_equal(turn[1:], decoded[1 - len(turn) :])


@pytest.mark.parametrize("name", ["qwen3.5", "lfm3", "lfm2 moe"])
def test_the_number_of_threads_changes_no_bit(nopal, family, name):
    alone = score(nopal, family(name).half)
    nopal.run("score", family(name).half, "--ids", "ids.json", "--logits", "logits.npy", "--threads", 3)
    np.testing.assert_array_equal(np.load(nopal.folder / "logits.npy"), alone)


@pytest.mark.parametrize("name", ["qwen3.5", "lfm2 moe"])
def test_a_batch_changes_no_bit(api, family, name):
    model = api.model(family(name).half)
    prompts = ["".join(random.Random(size).choices(string.ascii_lowercase, k=size)) for size in (3, 40, 150)]

    def answer(prompt):
        options = {"max_tokens": 60, "temperature": 0, "logprobs": 2, "stop_repetition": False}
        return api.complete(api.make("session_create", model, None), prompt=prompt, **options)["logprobs"]

    with ThreadPoolExecutor(len(prompts)) as pool:
        assert list(pool.map(answer, prompts)) == [answer(prompt) for prompt in prompts]


@pytest.mark.parametrize("backend", ["reference", VECTOR])
@pytest.mark.parametrize("name", ["qwen3.5", "lfm2"])
def test_recurrent_state_goes_back_into_a_step_exactly(drive, family, name, backend):
    """The last tokens of a prompt change, at once or after an answer, as when a template rewrites a past turn."""
    other = [(token + 1) % 258 for token in IDS]
    turns = [(100, IDS[:100]), (130, IDS[:97] + other[:83]), (140, IDS[:97] + other[:25] + IDS[:18])]
    turns += [(5, IDS[:5]), (9, IDS[:2] + other[:7])]
    results = drive(family(name).half, [["turn", size, *ids] for size, ids in turns], backend, backend)
    assert [result[0] for result in results] == [0, 97, 122, 0, 2]
    afresh = [request for size, ids in turns for request in (["turn", size, *ids], ["turn", 1, 0])]
    for result, expected in zip(results, drive(family(name).half, afresh, backend, backend)[::2], strict=True):
        np.testing.assert_array_equal(result[1:], expected[1:])


def test_a_second_turn_reads_only_what_the_published_template_changed(api, nopal, data, family, to_cact):
    """Qwen3.5's template opens an answer with its tags for thinking, and leaves them out of a past one."""
    folder = shutil.copytree(family("qwen3.5").folder, nopal.folder / "model")
    shutil.copy(data / "chat-templates/qwen3.5.jinja", folder / "chat_template.jinja")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    for token, text in zip(tokenizer["added_tokens"], ["<think>", "</think>"], strict=True):
        token["content"] = text
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").unlink()
    session, chat = api.session(to_cact(folder)), [{"role": "user", "content": "Name three rivers. " * 8}]
    first = api.complete(session, messages=chat, thinking=False, max_tokens=40, temperature=0)
    chat += [{"role": "assistant", "content": "The Nile."}, {"role": "user", "content": "More."}]
    second = api.complete(session, messages=chat, thinking=False, max_tokens=1)
    assert second["cached_tokens"] == first["prefill_tokens"] - len(["<think>", "\n", "\n", "</think>", "\n", "\n"])


def test_a_longer_context_takes_the_long_factors(drive, family):
    ids = IDS + IDS[:150]
    expected = logits_of(copy.deepcopy(family("phi3").model), ids)
    (turn,) = drive(family("phi3").half, [["turn", 130, *ids]], context=500)
    np.testing.assert_allclose(turn[1:].reshape(-1, 258), expected[129:], atol=0.03)


def test_qwen4_stops_where_its_attention_would_become_sparse(nopal, family):
    assert "holds 360" in nopal.error("score", family("qwen4").half, "--ids", nopal.write("ids.json", [1] * 361))


@pytest.mark.parametrize("name", ["gemma4", "lfm2", "qwen3.5"])
def test_rings_and_convolutions_are_saved_and_restored(api, family, tmp_path, name):
    """The prompt is longer than a ring, which has therefore wrapped around."""
    session, restored = api.session(family(name).half), api.session(family(name).half)
    prompt = "".join(chr(ord("a") + token % 26) for token in IDS[:200])
    api.complete(session, prompt=prompt, max_tokens=1)
    api.call("session_save", session, bytes(tmp_path / "saved"))
    api.complete(restored, prompt="Something else", max_tokens=3)
    api.call("session_restore", restored, bytes(tmp_path / "saved"))
    found, expected = (api.complete(one, prompt=prompt + "ab", max_tokens=8, logprobs=3) for one in (restored, session))
    assert found["cached_tokens"] == 200
    assert found["logprobs"] == expected["logprobs"] != []


@pytest.mark.parametrize(
    ("name", "reused"),
    [("lfm2", [0, 200, 150, 120, 0]), ("qwen3.5", [0, 200, 150, 120, 0]), ("gemma4", [0, 200, 0, 139, 50])],
)
def test_state_survives_reuse_rollback_and_a_change_of_backend(drive, family, name, reused):
    """A chat goes on, its first answer is edited, and then its prompt."""
    tiny, other = family(name), [(token + 1) % 258 for token in IDS]
    turns = [(150, IDS[:200]), (210, IDS[:220] + other[:120]), (170, IDS[:155] + other[:30])]
    turns += [(140, IDS[:145]), (60, IDS[:50] + other[:20])]
    results = drive(tiny.half, [["turn", size, *ids] for size, ids in turns], prefill="reference")
    assert [result[0] for result in results] == reused
    for (size, ids), result in zip(turns, results, strict=True):
        np.testing.assert_allclose(result[1:].reshape(-1, 258), logits_of(tiny.model, ids)[size - 1 :], atol=0.03)


def test_gradients(drive, family, every_family):
    tiny, ids = family(every_family), torch.tensor(IDS[:60])
    table = tiny.model.get_input_embeddings()
    nudge = torch.zeros(len(ids), 64, requires_grad=True)
    with table.register_forward_hook(lambda _, __, output: output + nudge * getattr(table, "embed_scale", 1)):
        (expected,) = torch.autograd.grad(tiny.model(ids[None]).logits[0, range(len(ids)), ids].sum(), nudge)
    (found,) = drive(tiny.half, [["gradient", *ids.tolist()]], "reference", "reference")
    assert np.linalg.norm(found - expected.numpy().ravel()) < 0.02 * expected.norm()


def divergence(logits, expected):
    found, expected = torch.tensor(logits).log_softmax(-1), torch.tensor(expected).log_softmax(-1)
    return (expected.exp() * (expected - found)).sum(-1).mean().item()


@pytest.mark.parametrize("name", ["qwen2", "qwen3", "gemma3", "gemma4", "lfm2", "qwen3.5", "lfm3"])
@pytest.mark.parametrize("widths", [(4, 8), pytest.param((1, 2, 3, 4, 5, 6, 8), marks=pytest.mark.extended)], ids=str)
def test_each_bit_buys_quality(nopal, family, name, widths):
    tiny = family(name)
    text = "".join(random.Random(0).choices(string.ascii_lowercase + "    \n", k=6_300))
    calibration, ids = nopal.write("text.txt", text[:6_000]), list(text[6_000:].encode())
    expected, losses = logits_of(tiny.model, ids), []
    for bits in widths:
        flags = ["--bits", bits, "--calibration", calibration, "--force", "--threads", 1]
        nopal.run("convert", tiny.folder, "-o", "model.cact", *flags)
        losses.append(divergence(score(nopal, "model.cact", ids), expected))
    print(losses)
    assert losses == sorted(losses, reverse=True) and losses[-1] < 0.01


@pytest.mark.parametrize("method", [["--quick"], ["--calibration", "text.txt"]], ids=["quick", "thorough"])
@pytest.mark.parametrize("name", ["qwen3.5", "qwen4", "lfm3", "lfm2 moe", "qwen3 moe", "phi3", "ministral3"])
def test_both_methods_keep_a_family_with_outliers(nopal, family, name, method):
    """The text has only two letters, so it leaves experts idle that the other tokens then use."""
    nopal.write("text.txt", "".join(random.Random(0).choices("ab", k=3_000)))
    expected, losses = logits_of(family(name).model, IDS), []
    for bits in (4, 8):
        nopal.run(
            "convert", family(name).folder, "-o", "model.cact", "--bits", bits, "--force", "--threads", 1, *method
        )
        losses.append(divergence(score(nopal, "model.cact"), expected))
    print(losses)
    assert losses[1] < min(losses[0] / 4, 0.03)


@pytest.mark.parametrize("name", ["lfm2 moe", "qwen3 moe"])
def test_a_first_run_spends_its_bits_by_what_a_token_reads(nopal, family, name):
    nopal.run("convert", family(name).folder, "-o", "model.cact", "--quick", "--bits", 6, "--force", "--threads", 1)
    matrices = [each for each in nopal.json("inspect", "model.cact")["tensors"] if each["type"].startswith("cq")]
    experts, others = (
        np.average(
            [int(each["type"][2:]) for each in matrices],
            weights=[np.prod(each["shape"]) * ((".experts." in each["name"]) == chosen) for each in matrices],
        )
        for chosen in (True, False)
    )
    print(experts, others)
    assert others < experts + 1


def changed_copy(nopal, tiny, config, rename=None, extra=None):
    folder = shutil.copytree(tiny.folder, nopal.folder / "changed")
    (folder / "config.json").write_text(json.dumps(config))
    tensors = load_file(tiny.folder / "model.safetensors")
    tensors = {name.replace(*rename, 1) if rename else name: tensor for name, tensor in tensors.items()}
    save_file(tensors | dict.fromkeys(extra or [], torch.ones(0)), folder / "model.safetensors")
    return folder


def test_gemma3_as_published(nopal, family, to_cact):
    """Inside a model that sees, with RoPE in the older keys, and a token that has no row."""
    tiny = family("gemma3")
    older = {"rope_theta": 5e4, "rope_local_base_freq": 300, "rope_scaling": {"rope_type": "linear", "factor": 8}}
    text = {key: tiny.config[key] for key in tiny.config.keys() - {"rope_parameters", "layer_types"}}
    config = {"model_type": "gemma3", "text_config": text | older | {"sliding_window_pattern": 2}}
    folder = changed_copy(nopal, tiny, config, ("model.", "language_model.model."), ["vision_tower.weight"])
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["added_tokens"].append({"id": 258, "content": "<image_soft_token>", "special": True})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    np.testing.assert_array_equal(score(nopal, to_cact(folder)), score(nopal, tiny.half))


def test_qwen35_as_published(nopal, family, to_cact):
    """Inside a model that sees, with a layer that predicts further tokens."""
    tiny = family("qwen3.5")
    config = {"model_type": "qwen3_5", "text_config": tiny.config | {"attn_output_gate": True}}
    unused = ["model.visual.pos_embed.weight", "mtp.fc.weight"]
    folder = changed_copy(nopal, tiny, config, ("model.", "model.language_model."), unused)
    np.testing.assert_array_equal(score(nopal, to_cact(folder)), score(nopal, tiny.half))


def test_lfm3_as_published(nopal, family, to_cact):
    """Its file calls the RoPE "default", and its own code still turns only the first half of the pairs."""
    tiny = family("lfm3")
    config = copy.deepcopy(tiny.config)
    config["rope_parameters"]["full_attention"]["rope_type"] = "default"
    folder = changed_copy(nopal, tiny, config, (".g_proj.", ".gate_proj."))
    np.testing.assert_array_equal(score(nopal, to_cact(folder)), score(nopal, tiny.half))


@pytest.mark.parametrize("name", ["mistral", "ministral3"])
def test_mistral_inside_a_model_that_sees(nopal, family, to_cact, name):
    tiny = family(name)
    config = {"model_type": "mistral3", "text_config": tiny.config}
    folder = changed_copy(nopal, tiny, config, ("model.", "language_model.model."), ["vision_tower.weight"])
    np.testing.assert_array_equal(score(nopal, to_cact(folder)), score(nopal, tiny.half))


@pytest.mark.parametrize("name", ["lfm2 moe", "qwen3 moe"])
def test_experts_in_one_tensor_or_in_one_each(nopal, family, to_cact, name):
    tiny = family(name)
    folder, tensors = changed_copy(nopal, tiny, tiny.config), tiny.model.state_dict()
    assert tensors.keys() - load_file(folder / "model.safetensors").keys() - {"lm_head.weight"}
    save_file({key: tensor.clone() for key, tensor in tensors.items()}, folder / "model.safetensors")
    np.testing.assert_array_equal(score(nopal, to_cact(folder)), score(nopal, tiny.half))


def test_gemma4_as_published(nopal, family, to_cact):
    """Inside a model that sees and hears, with one width for the full layers' heads, and weights that nothing uses."""
    tiny = family("gemma4")
    text = {key: value for key, value in tiny.config.items() if key != "per_layer_config"}
    config = {"model_type": "gemma4", "text_config": text | {"global_head_dim": 32}}
    unused = ["model.audio_tower.weight", "model.language_model.layers.5.self_attn.k_proj.weight"]
    folder = changed_copy(nopal, tiny, config, ("model.", "model.language_model."), unused)
    np.testing.assert_array_equal(score(nopal, to_cact(folder)), score(nopal, tiny.half))


@pytest.mark.parametrize(
    "name", ["LFM2-350M", "Llama-3.2-1B-Instruct", "Qwen2.5-0.5B-Instruct", "Qwen3-0.6B", "gemma-3-270m-it"]
)
def test_published_configurations(nopal, data, tiny_source, to_cact, name):
    """Every setting is the publisher's, but the sizes."""
    from transformers import AutoConfig, AutoModelForCausalLM

    config = json.loads((data / f"model-configs/{name}.json").read_text())
    sizes = {"hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 1, "num_hidden_layers": 6}
    sizes |= {"vocab_size": 258, "bos_token_id": 256, "eos_token_id": 257}
    sizes |= {key: 96 for key in ("intermediate_size", "block_ff_dim") if key in config}
    config |= sizes | ({"layer_types": config["layer_types"][:6]} if "layer_types" in config else {})
    folder = shutil.copytree(tiny_source, nopal.folder / "model")
    (folder / "config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    settings = AutoConfig.from_pretrained(folder, initializer_range=0.1)
    model = AutoModelForCausalLM.from_config(settings, dtype=torch.float32).eval()
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config))
    np.testing.assert_allclose(score(nopal, to_cact(folder)), logits_of(model, IDS), atol=0.03)


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("qwen3", {"model_type": "qwen3_next"}, "qwen3_next"),
        ("qwen3.5", {"attn_output_gate": False}, "attn_output_gate"),
        ("qwen3.5", {"linear_value_head_dim": 24}, "linear_value_head_dim"),
        ("qwen3.5", {"num_attention_heads": 2}, "q_proj"),
        ("qwen4", {"output_gate_type": "tanh"}, "output_gate_type"),
        ("lfm2 moe", {"moe_intermediate_size": 40}, "moe_intermediate_size"),
        ("lfm2 moe", {"num_experts_per_tok": 7}, "num_experts_per_tok"),
        ("phi3", {"num_key_value_heads": 1}, "qkv_proj"),
        ("qwen3", {"architectures": ["Qwen3ForSequenceClassification"]}, "Qwen3ForSequenceClassification"),
        ("qwen3", {"rope_scaling": {"rope_type": "dynamic", "factor": 4}}, "dynamic"),
        ("qwen3", {"layer_types": ["linear_attention"] * 3}, "linear_attention"),
        ("gemma3", {"attn_logit_softcapping": 50}, "attn_logit_softcapping"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"hidden_activation": "relu"}, "hidden_activation"),
        ("gemma4", {"enable_moe_block": True}, "enable_moe_block"),
        ("gemma4", {"num_kv_shared_layers": 5}, "num_kv_shared_layers"),
        ("gemma4", {"per_layer_config": {"1": {"sliding_window": 9}}}, "sliding_window"),
        ("smollm3", {"no_rope_layers": [1, 0]}, "no_rope_layers"),
        ("lfm2", {"block_use_swiglu": False}, "block_use_swiglu"),
        ("lfm2", {"layer_types": ["conv"]}, "layer_types"),
    ],
)
def test_what_would_be_ignored_is_refused_by_name(nopal, family, name, change, named):
    folder = changed_copy(nopal, family(name), family(name).config | change)
    assert named in nopal.error("convert", folder, "-o", "model.cact", "--bits", 16)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"num_hidden_layers": 1024, "max_position_embeddings": 1 << 24}, "max_position_embeddings"),
        ({"hidden_size": 1 << 16, "head_dim": None}, "2 to 1024 for each head"),
    ],
)
def test_sizes_that_would_take_memory_before_any_tensor_is_seen_are_refused(nopal, family, change, named):
    folder = changed_copy(nopal, family("qwen2"), family("qwen2").config | change)
    assert named in nopal.error("convert", folder, "-o", "model.cact", "--bits", 16)
