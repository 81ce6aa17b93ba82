"""What Qualcomm's emulator computes, against the reference and the CPU."""

import numpy as np
import pytest

SMALL_BUCKETS = {"token_buckets": "1,64,1536", "context_buckets": "128,2048"}
TEXT = (
    "The prickly pear is a cactus that grows across Mexico, where its young pads are cooked as a vegetable and its "
    "fruit is made into sweets, juices and a red dye."
)


@pytest.mark.parametrize("case", ["matmul/codebook4/exact", "attention/f16/wanted-rows"])
def test_conformance_in_part(conformance, plugin, emulator, case):
    assert conformance(plugin("qnn"), "--case", case, library=emulator, token_buckets=64)["passed"] == 3


@pytest.mark.extended
def test_conformance(conformance, plugin, module, emulator):
    assert (
        conformance(plugin("qnn"), library=emulator, **SMALL_BUCKETS)["passed"]
        == conformance(module("interpreter"))["passed"]
    )


def test_the_layer_of_smollm_that_makes_the_largest_values(witness, plugin, emulator, smollm_half):
    command = ["run", smollm_half, "-p", "Hi", "--system", "", "--max-tokens", 2]
    prefill, decode = witness(plugin("qnn"), "11", command, library=emulator, token_buckets=[1, 16], context_buckets=32)
    assert prefill["largest"] > 20_000 and decode["tokens"] == 1
    assert max(prefill["error"], decode["error"]) < 0.005


@pytest.mark.extended
@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_smollm_answers(nopal, pin, emulator, smollm_half, phase):
    flags = pin("qnn", "0, 11-12, 29", phase, library=emulator, **SMALL_BUCKETS)
    question = ["-p", "What is the capital of France?", "--temperature", 0, "--max-tokens", 8]
    completion = nopal.json("run", smollm_half, *question, *flags)
    assert "Paris" in completion["response"]
    assert "qnn" in completion["backends"] and len(completion["backends"]) == 2


@pytest.mark.extended
@pytest.mark.parametrize("flags", [("--bits", 16), ("--quick",)], ids=["half", "integers"])
def test_all_the_layers_of_smollm(nopal, pin, emulator, smollm, to_cact, flags):
    model = to_cact(smollm, flags)
    ids = nopal.json("tokenize", model, "--file", nopal.write("text.txt", TEXT))["ids"][:32]
    assert len(ids) == 32

    def log_probabilities(*flags):
        nopal.run("score", model, "--ids", nopal.write("ids.json", ids), "--logits", "logits.npy", *flags)
        logits = np.load(nopal.folder / "logits.npy").astype(np.float64)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    cpu = log_probabilities("--threads", 1)
    npu = log_probabilities(*pin("qnn", "0-29", library=emulator, token_buckets=32, context_buckets=32))
    divergence = (np.exp(cpu) * (cpu - npu)).sum(axis=1).mean()
    print(f"KL {divergence:.6f}")
    assert 0 < divergence < 0.02


@pytest.mark.extended
def test_a_layer_with_convolutions_or_another_attention(other_layer, plugin, emulator):
    assert other_layer(plugin("qnn"), library=emulator, **SMALL_BUCKETS) < 0.03


@pytest.mark.extended
def test_a_layer_of_the_whisper_encoder(witness, plugin, emulator, whisper_half, data):
    command = ["transcribe", whisper_half, data / "librispeech-clean/1089-134686-0001.flac", "--language", "en"]
    (step,) = witness(plugin("qnn"), "encoder.0", command, library=emulator)
    print(step)
    assert step["tokens"] == 1500
    assert step["whole_error"] < 0.01  # what the plugin check allows a span
    assert step["error"] < 0.03
