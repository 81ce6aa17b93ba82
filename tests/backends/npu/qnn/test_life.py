"""Opening, placing, caching and failing, with a tiny model."""

import json
import os
import subprocess

import pytest


def qnn_in(nopal, *flags):
    return next(backend for backend in nopal.json("backends", *flags)["backends"] if backend["name"] == "qnn")


def test_without_a_library_it_is_unavailable_and_silent(nopal):
    qnn = qnn_in(nopal)
    assert not qnn["available"] and "backends.qnn.library" in qnn["reason"]
    assert nopal.stderr == ""


def test_a_wrong_library_is_named(nopal, pin, plugin):
    assert "absent.so" in qnn_in(nopal, *pin("qnn", "0", library="absent.so"))["reason"]
    assert "lacks QnnInterface" in qnn_in(nopal, *pin("qnn", "0", library=plugin("reference")))["reason"]


@pytest.mark.parametrize(
    "key, value",
    [
        ("sco", "SM8650"),
        ("soc", "SM1"),
        ("power", 9),
        ("token_buckets", [8, 4]),
        ("context_buckets", ""),
        ("activations", "int8"),
        ("sequences", 0),
    ],
)
def test_a_wrong_option_is_named(nopal, pin, key, value):
    error = nopal.error("backends", *pin("qnn", "0", library="absent.so", **{key: value}))
    assert f"backends.qnn.{key}:" in error


def test_the_emulator_gets_only_what_is_pinned(nopal, emulator, tiny):
    config = nopal.write(
        "qnn.toml", f'[placement]\ngoal = "energy"\nprefer = ["qnn"]\n[backends.qnn]\nlibrary = "{emulator}"'
    )
    assert qnn_in(nopal, "--config", config)["description"].startswith("emulator of the HTP of SM8650")
    plan = nopal.json("plan", tiny, "--config", config)
    assert "qnn" not in {layer["backend"] for layer in plan["prefill"] + plan["decode"]}


@pytest.mark.parametrize("phase, steps", [("prefill", 1), ("decode", 3)])
def test_one_phase_on_the_npu_and_the_other_on_the_cpu(meddled, cpu_answer, phase, steps):
    completion, calls = meddled(phase=phase, power="burst")
    assert completion["response"] == cpu_answer and not completion["recoveries"]
    assert (calls["graphExecute"], calls["graphFinalize"]) == (steps, 1)


@pytest.mark.parametrize("activations, products", [("int16", 7), ("half", 0)])
def test_quantized_matrices_take_integers(meddled, tiny_int4, activations, products):
    completion, calls = meddled(phase="prefill", model=tiny_int4, activations=activations)
    assert "qnn" in completion["backends"] and calls["integer"] == products


@pytest.mark.parametrize("shares", ["", "1"])
def test_buffers_are_shared_unless_the_driver_refuses(nopal, meddled, cpu_answer, shares):
    nopal.environment["MEDDLER_SHARES"] = shares
    completion, calls = meddled()
    assert completion["response"] == cpu_answer and not completion["recoveries"]
    assert (calls["shared"] > 0, calls["plain"] > 0) == (bool(shares), not shares)
    assert 0 < calls["memRegister"] < calls["shared"] + calls["plain"]
    assert calls["memDeRegister"] == (calls["memRegister"] if shares else 0)


@pytest.mark.parametrize("fault, loads", [("graphExecute 3 1007 1", 1), ("graphFinalize 2 1007 1", 0)])
def test_a_restart_is_survived_on_the_npu(nopal, meddled, cpu_answer, fault, loads):
    nopal.environment["MEDDLER_SHARES"] = "1"
    completion, calls = meddled(fault)
    assert completion["response"] == cpu_answer and not completion["recoveries"] and "restarted" in nopal.stderr
    assert (calls["deviceCreate"], calls["contextCreateFromBinary"]) == (calls["deviceFree"], loads)
    assert calls["graphExecute"] == 4 + loads and calls["contextFree"] == 2
    assert calls["memDeRegister"] == calls["memRegister"]


def test_a_dsp_that_keeps_restarting_leaves_the_step_to_the_cpu(nopal, meddled, cpu_answer):
    completion, _ = meddled("graphExecute 1 1007")
    assert completion["response"] == cpu_answer and "the DSP crashed and restarted" in nopal.stderr


def test_a_second_start_loads_the_context_binary(meddled, cpu_answer):
    _, cold = meddled()
    assert (cold["graphFinalize"], cold["contextCreateFromBinary"], cold["contextFree"]) == (2, 0, 1)
    completion, warm = meddled()
    assert (warm["graphFinalize"], warm["contextCreateFromBinary"], warm["contextFree"]) == (0, 1, 1)
    assert completion["response"] == cpu_answer and warm["graphExecute"] == 4

    completion, refused = meddled("contextCreateFromBinary 1 5000")
    assert refused["graphFinalize"] == 2 and "qnn" in completion["backends"]
    _, other_chip = meddled(soc="SM8750")
    assert other_chip["contextCreateFromBinary"] == 0


def test_what_was_compiled_ahead_loads_without_a_home(nopal, meddled, tiny_int4):
    expected, _ = meddled(phase="prefill", model=tiny_int4, soc="SM8750")
    made = nopal.json("compile", tiny_int4, "--backend", "qnn", "-o", "ahead", "--config", "pins.toml")
    assert "for HTP of SM8750, QAIRT" in made["targets"][0]["description"]

    flags = ["--compiled", "ahead", "--home", "/proc/no-home"]
    completion, calls = meddled(phase="prefill", model=tiny_int4, flags=flags, soc="SM8750", power="system")
    assert completion["response"] == expected["response"] and "qnn" in completion["backends"]
    assert (calls["graphFinalize"], calls["contextCreateFromBinary"]) == (0, 1)
    for other in ({"soc": "SM8650"}, {"soc": "SM8750", "activations": "half"}):
        assert meddled(phase="prefill", model=tiny_int4, flags=flags, **other)[1]["contextCreateFromBinary"] == 0


def test_a_context_that_cannot_be_saved_still_runs(nopal, meddled):
    completion, _ = meddled("contextGetBinary 1 1000")
    assert "qnn" in completion["backends"] and "compiled again" in nopal.stderr


@pytest.mark.parametrize(
    "fault, reason",
    [
        ("graphExecute 3 1011", "lost its device"),
        ("graphExecute 2 6004", "failed to run: graphExecute gave error 6004"),
        ("graphFinalize 2 1002", "failed to compile: graphFinalize gave error 1002"),
        ("backendValidateOpConfig 1 3110", "ElementWiseAbs: backendValidateOpConfig gave error 3110"),
    ],
)
def test_a_failure_is_survived(nopal, meddled, cpu_answer, fault, reason):
    completion, calls = meddled(fault)
    assert completion["response"] == cpu_answer
    assert reason in nopal.stderr
    assert calls["contextFree"] == calls["contextCreate"] == 1
    assert calls["deviceFree"] == calls["deviceCreate"]


def test_a_dsp_without_memory_leaves_the_model_to_the_cpu(nopal, meddled, cpu_answer):
    completion, _ = meddled("contextCreate 1 1002")
    assert completion["response"] == cpu_answer and "qnn" not in completion["backends"]


def test_mismatched_libraries_come_with_the_remedy(nopal, meddled):
    completion, _ = meddled("deviceCreate 1 1008")
    assert "qnn" not in completion["backends"] and "ADSP_LIBRARY_PATH" in nopal.stderr


def test_the_report(nopal, pytestconfig, emulator, tiny):
    script = pytestconfig.rootpath / "tools/npu-report.sh"
    short = {
        "NOPAL": str(nopal.program),
        "CHECK_FLAGS": "--case unknown-option",
        "BENCHMARK_FLAGS": "--prefill 8 --decode 2 --runs 1 --threads 1",
    }
    command = [script, "qnn", tiny, f"library={emulator}", "token_buckets=1,8", "context_buckets=32"]
    process = subprocess.run(command, env=nopal.environment | short | {"PATH": os.defpath}, capture_output=True)
    assert process.returncode == 0, process.stderr
    report = json.loads(process.stdout)
    assert report["conformance"]["passed"] == 3 and "SM8650" in report["conformance"]["device"]
    assert {layer["backend"] for layer in report["pinned_plan"]["decode"]} == {"qnn"}
    assert report["npu_speed"]["backend"] == "qnn" and report["npu_speed"]["decode_tps"] > 0
    assert "qnn" not in report["cpu_speed"]["backend"]


@pytest.mark.unsanitized("it runs another build, under qemu")
def test_on_arm_it_looks_for_the_real_library(arm_build, tool):
    folder = arm_build / "lib/nopal"
    qemu = [tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]
    command = [*qemu, folder / "nopal-check-plugin", folder / "backends/libnopal_qnn.so", "--json"]
    assert json.loads(subprocess.run(command, capture_output=True).stdout)["unavailable"].startswith("libQnnHtp.so")
