"""The shared layer, on an interpreter of its graphs that rounds everything to half precision."""

import pytest
from hub_files import download


def test_conformance(conformance, module):
    report = conformance(module("interpreter"))
    passed = {result["case"] for result in report["results"] if result["outcome"] == "passed"}
    assert {"rotate/forward", "pick", "attention/f16/ring", "attention/f16/non-causal", "span/f16/plain"} <= passed


def test_the_first_token_of_smollm_does_not_overflow(witness, module, smollm_half):
    steps = witness(module("interpreter"), "11-12", ["run", smollm_half, "-p", "Hi", "--system", "", "--max-tokens", 2])
    assert steps[0]["largest"] > 10_000
    assert steps[-1]["tokens"] == 1
    assert max(step["error"] for step in steps) < 0.01


def test_a_layer_with_convolutions_or_another_attention(other_layer, module):
    assert other_layer(module("interpreter")) < 0.02


@pytest.mark.parametrize("buckets", [[1, 128], [3, 128]])
def test_a_span_for_decode_takes_a_prompt_in_pieces(witness, module, stored, buckets):
    command = ["run", stored / "lfm2.cact", "-p", "Hello", "--max-tokens", 3]
    steps = witness(module("interpreter"), "all", command, cpu="reference", decode_only=True, token_buckets=buckets)
    assert steps[0]["tokens"] > 3 and max(step["error"] for step in steps) < 0.03


def test_the_past_is_copied_again_only_for_a_larger_bucket(witness, module, tiny):
    command = ["run", tiny, "-p", "Hi", "--max-tokens", 24, "--temperature", 0]
    steps = witness(module("interpreter"), "0", command, hides_past=True, context_buckets=[32, 64])
    assert steps[2]["position"] < 32 < steps[-1]["position"]
    assert [step["error"] < 0.005 for step in steps] == [step["position"] <= 32 for step in steps]


@pytest.mark.parametrize("method", ["--quick", "--calibration=text.txt"])
def test_a_conversion_gives_a_language_model_its_ranges(nopal, witness, module, tiny_source, method):
    nopal.write("text.txt", "The pads of the prickly pear are cooked as a vegetable. " * 20)
    nopal.run("convert", tiny_source, "-o", "model.cact", method, "--force", "--threads", 1)
    assert nopal.json("inspect", "model.cact")["format_version"] == 1
    command = ["run", "model.cact", "-p", "The pads are cooked.", "--max-tokens", 1]
    (first,) = witness(module("interpreter"), "0", command, cpu="reference")
    assert first["largest"] / 2 < first["largest_expected"] < first["largest"] * 2
    for step in witness(module("interpreter"), "0-1, head", command, cpu="reference"):
        assert step["uncalibrated"] == 0 and step["error"] < 0.03


def test_a_conversion_gives_an_encoder_its_ranges(witness, module, converted, nopal):
    model = converted(download("sentence-transformers/all-MiniLM-L6-v2"), "minilm")
    command = ["embed", model, "--file", nopal.write("text.txt", "Owls hunt at night, and sleep by day.")]
    (step,) = witness(module("interpreter"), "encoder.5", command, cpu="reference")
    assert step["uncalibrated"] == 0 and step["error"] < 0.02
