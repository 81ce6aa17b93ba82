"""Opening, placing, caching and failing, with a tiny model."""

import json
import subprocess

import pytest

from tests.backends.npu.neuropilot.record import Model

COMPILE = "NeuronCompilation_finish"
COMPUTE = "NeuronExecution_compute"
RESTORE = "NeuronModel_restoreFromCompiledNetwork"


def test_without_a_library_it_is_unavailable_and_silent(nopal, listed):
    neuropilot = listed()
    assert not neuropilot["available"] and "backends.neuropilot.library" in neuropilot["reason"]
    assert nopal.stderr == ""


def test_a_wrong_library_is_named(listed, pin, plugin):
    assert "absent.so" in listed(*pin("neuropilot", "0", library="absent.so"))["reason"]
    assert "lacks Neuron_getVersion" in listed(*pin("neuropilot", "0", library=plugin("reference")))["reason"]


def test_the_stand_in_gets_only_what_is_pinned(nopal, listed, options, tiny):
    text = f'[placement]\ngoal = "energy"\n[backends.neuropilot]\nlibrary = "{options["library"]}"'
    flags = ["--config", nopal.write("neuropilot.toml", text)]
    assert listed(*flags)["description"] == "Neuron 8.2.28, stand-in"
    plan = nopal.json("plan", tiny, *flags)
    assert "neuropilot" not in {layer["backend"] for layer in plan["prefill"] + plan["decode"]}


@pytest.mark.parametrize("code, name", [(102, "BATCH_MATMUL"), (83, "RSQRT"), (14, "LOGISTIC")])
def test_what_the_apu_lacks_is_declined(nopal, pin, options, steer, tiny, code, name):
    steer(refuses=code)
    assert f"this APU does not take {name}" in nopal.run("plan", tiny, *pin("neuropilot", "0", **options))


@pytest.mark.parametrize("phase, steps", [("prefill", 1), ("decode", 3)])
def test_one_phase_on_the_npu_and_the_other_on_the_cpu(attempt, phase, steps):
    used, calls = attempt(phase=phase)
    assert used and calls[COMPUTE] == steps


@pytest.mark.parametrize(
    "patch, bits, narrowest, warning",
    [(28, 4, 9011, None), (27, 4, 11, None), (28, 8, 11, "8 bits"), (28, 32, None, "floats")],
)
def test_weights_stay_as_narrow_as_the_apu_takes(nopal, int4_layer, steer, records, patch, bits, narrowest, warning):
    steer(patch=patch, bits=bits)
    assert int4_layer() < 0.01
    types = {operand.type for operand in Model(records()[0].read_bytes()).operands}
    assert max(types & {11, 9011}, default=None) == narrowest
    assert f"widened to {warning}" in nopal.stderr if warning else nopal.stderr == ""


@pytest.mark.parametrize(
    "fault, padding, plain",
    [("", 0, set()), ("", 64, {"Output"}), ("NeuronMemory_createFromAHardwareBuffer 1 4", 0, {"Input"})],
)
def test_buffers_are_shared_unless_the_adapter_refuses_or_pads_them(attempt, steer, fault, padding, plain):
    steer(padding=padding)
    used, calls = attempt(fault)
    assert used and calls["NeuronExecution_setInputFromMemory"] > 0
    assert {end for end in ("Input", "Output") if calls[f"NeuronExecution_set{end}"]} == plain


def test_a_busy_apu_is_asked_again(attempt):
    used, calls = attempt(f"{COMPUTE} 2 13")
    assert used and calls[COMPUTE] == 5


def test_a_second_start_restores_the_network(attempt, steer):
    def start(fault=""):
        used, calls = attempt(fault)
        assert used and calls[COMPUTE] == 4
        return calls[COMPILE], calls[RESTORE]

    assert start() == (2, 0)
    assert start() == (0, 2)
    assert start(f"{RESTORE} 2 4") == (2, 2)
    steer(patch=29)
    assert start() == (2, 0)


@pytest.mark.parametrize(
    "fault, reason",
    [
        (f"{COMPUTE} 3 15", f"lost its device: {COMPUTE} gave error 15: the APU's driver died"),
        (f"{COMPUTE} 1 10", "lost its device"),
        (f"{COMPUTE} 2 5", f"failed to run: {COMPUTE} gave error 5"),
        ("NeuronModel_addOperation 60 4", "refuses its arguments"),
    ],
)
def test_a_failure_is_survived(nopal, attempt, fault, reason):
    used, _ = attempt(fault)
    assert not used and reason in nopal.stderr


@pytest.mark.parametrize(
    "fault, reason", [(f"{COMPILE} 2 1", "out of memory"), ("NeuronExecution_create 2 14", "no resources left")]
)
def test_running_out_of_memory_makes_the_host_plan_again(nopal, attempt, fault, reason):
    attempt(fault)
    assert f"{reason}; it now gets at most" in nopal.stderr


@pytest.mark.unsanitized("it runs another build, under qemu")
def test_on_arm_it_looks_for_the_real_library(arm_build, tool):
    folder = arm_build / "lib/nopal"
    qemu = [tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]
    command = [*qemu, folder / "nopal-check-plugin", folder / "backends/libnopal_neuropilot.so", "--json"]
    reason = json.loads(subprocess.run(command, capture_output=True).stdout)["unavailable"]
    assert reason.startswith("libneuronusdk_adapter.mtk.so") and reason.endswith("backends.neuropilot.library")
