"""What the recorded models compute, against the reference and the CPU, and how LiteRT would have built them."""

import json
import subprocess

import pytest

from tests.backends.npu.neuropilot.record import NAMES


@pytest.fixture
def round_trip(vendor_python, pytestconfig, options, records):
    """Holds every compiled model against LiteRT's MediaTek plugin, and names the operations that agreed."""

    def run():
        command = [vendor_python, "-m", "tests.backends.npu.neuropilot.round_trip", options["library"], *records()]
        names = json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath))
        print(len(names), "operations agree")
        return set(names)

    return run


@pytest.mark.parametrize("case", ["/exact", "gelu/plain", "layer_norm", "matmul/zero-rows"])
def test_conformance_in_part(passed_cases, case):
    assert passed_cases("--case", case)


@pytest.mark.extended
def test_conformance(passed_cases, conformance, module):
    assert len(passed_cases()) + 2 == conformance(module("interpreter"))["passed"]


# Beside integer weights, LiteRT's kernel rounds the activations to 8 bits.
@pytest.mark.extended
@pytest.mark.parametrize("bits, limit", [(4, 0.06), (32, 0.005)])
def test_a_quantized_model_in_litert(litert, steer, int4_layer, round_trip, bits, limit):
    steer(bits=bits)
    assert int4_layer() < limit and "FULLY_CONNECTED" in round_trip()


@pytest.mark.extended
def test_tanh_in_litert(litert, passed_cases, round_trip):
    assert passed_cases("--case", "activation/tanh") and "TANH" in round_trip()


@pytest.mark.extended
def test_a_layer_of_smollm_in_litert(litert, smollm_layer, round_trip, smollm_half):
    assert max(smollm_layer(smollm_half)) < 0.01
    assert round_trip() == set(NAMES.values()) - {"GELU", "SUB", "TANH"}


@pytest.mark.extended
def test_a_layer_of_whisper_in_litert(litert, whisper_layer, round_trip, whisper_half):
    assert whisper_layer(whisper_half) < 0.01
    assert round_trip() >= {"GELU", "SUB"}


@pytest.mark.extended
def test_a_layer_with_convolutions_or_another_attention_in_litert(
    litert, steer, other_layer, plugin, options, round_trip
):
    steer(bits=32)
    assert other_layer(plugin("neuropilot"), **options) < 0.02
    assert "FULLY_CONNECTED" in round_trip()
