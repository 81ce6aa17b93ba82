"""What the packages compute, against the reference and the CPU."""

import pytest


@pytest.mark.parametrize("case", ["/exact", "gelu/plain", "layer_norm", "matmul/zero-rows"])
def test_conformance_in_part(passed_cases, case):
    assert passed_cases("--case", case)


def test_rotations_of_more_rows_than_an_axis_holds(int4_layer):
    assert int4_layer(tokens=288) < 0.01


@pytest.mark.extended
def test_conformance(passed_cases, conformance, module):
    assert len(passed_cases()) + 2 == conformance(module("interpreter"))["passed"]


@pytest.mark.extended
@pytest.mark.parametrize("case", ["/exact", "tanh/plain"])
def test_conformance_in_coremltools(coremltools, passed_cases, case):
    assert passed_cases("--case", case)


@pytest.mark.extended
def test_a_layer_of_smollm_in_coremltools(coremltools, smollm_layer, smollm_half):
    assert max(smollm_layer(smollm_half)) < 0.01


@pytest.mark.extended
def test_a_layer_of_whisper_in_coremltools(coremltools, whisper_layer, whisper_half):
    assert whisper_layer(whisper_half) < 0.01


@pytest.mark.extended
def test_a_layer_with_convolutions_or_another_attention_in_coremltools(coremltools, other_layer, plugin, options):
    assert other_layer(plugin("coreml"), **options) < 0.02
