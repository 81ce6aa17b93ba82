"""Opening, placing, caching and failing, with a tiny model."""

import os
import shutil

import pytest

COMPILE = "compileModelAtURL:error:"
LOAD = "modelWithContentsOfURL:configuration:error:"
PREDICT = "predictionFromFeatures:usingState:options:error:"
WRAP = "initWithDataPointer:shape:dataType:strides:deallocator:error:"


def test_away_from_apple_it_is_unavailable_and_silent(nopal, listed):
    coreml = listed()
    assert not coreml["available"] and "only on Apple's systems; use a Mac" in coreml["reason"]
    assert nopal.stderr == ""


@pytest.mark.parametrize("lacks, reason", [("functions", "too old"), ("engine", "no Neural Engine")])
def test_an_unfit_mac_is_told_why(listed, pin, options, steer, lacks, reason):
    steer(lacks=lacks)
    coreml = listed(*pin("coreml", "0", **options))
    assert not coreml["available"] and reason in coreml["reason"] and "macOS 15" in coreml["reason"]


def test_the_stand_in_gets_only_what_is_pinned(nopal, listed, options, tiny):
    text = f'[placement]\ngoal = "energy"\nprefer = ["coreml"]\n[backends.coreml]\nlibrary = "{options["library"]}"'
    flags = ["--config", nopal.write("coreml.toml", text)]
    assert listed(*flags)["description"] == "stand-in for a 16-core Neural Engine, system Version 15.0"
    plan = nopal.json("plan", tiny, *flags)
    assert "coreml" not in {layer["backend"] for layer in plan["prefill"] + plan["decode"]}


def test_a_wide_head_is_declined(nopal, pin, options, make_tiny_llama, to_cact):
    model = to_cact(make_tiny_llama(vocab_size=16400, tie_word_embeddings=True))
    assert "more than 16384" in nopal.run("plan", model, *pin("coreml", "head", fallback=True, **options))


@pytest.mark.parametrize("phase, steps", [("prefill", 1), ("decode", 3)])
def test_one_phase_on_the_npu_and_the_other_on_the_cpu(attempt, phase, steps):
    used, calls = attempt(phase=phase)
    assert used and calls[PREDICT] == steps


def test_a_second_start_loads_the_compiled_model_from_the_same_place(attempt, options):
    def start(fault=""):
        used, calls = attempt(fault)
        assert used
        (folder,) = options["cache_dir"].iterdir()
        assert [path.name for path in folder.iterdir()] == ["span.mlmodelc"]
        return folder, calls[COMPILE]

    first, compilations = start()
    assert compilations == 1 and start() == (first, 0)
    second, compilations = start(f"{LOAD} 2 1")
    assert compilations == 1 and second != first
    shutil.rmtree(second)
    assert start()[1] == 1


@pytest.mark.parametrize("lacks", ["", "plan", "softmax"])
def test_ops_off_the_neural_engine_are_named(nopal, attempt, steer, lacks):
    steer(lacks=lacks)
    used, _ = attempt()
    assert used and ("2 of a graph's 3 ops off the Neural Engine (softmax)" in nopal.stderr) == (lacks == "softmax")


def test_a_state_lasts_from_step_to_step(attempt):
    used, calls = attempt(phase="decode")
    assert used and calls["newState"] == 1


def test_old_models_make_room(attempt, options):
    for name, time in {"nopal-span-old": 1, "nopal-span-new": None, "other": 1}.items():
        (folder := options["cache_dir"] / name).mkdir(parents=True)
        with (folder / "sparse").open("w") as file:
            file.truncate(5 << 30)
        os.utime(folder, time and (time, time))
    attempt()
    left = {folder.name for folder in options["cache_dir"].iterdir()}
    assert "nopal-span-old" not in left and {"nopal-span-new", "other"} < left


def test_a_folder_that_cannot_be_written_is_named(nopal, attempt):
    used, _ = attempt(cache_dir=nopal.write("file", "") / "folder")
    assert not used and "backends.coreml.cache_dir: cannot write in" in nopal.stderr


@pytest.mark.parametrize(
    "fault, reason",
    [
        (f"{PREDICT} 3 3", "lost its device: Core ML could not predict"),
        (f"{PREDICT} 1 1", "failed to run: Core ML could not predict: It failed. (com.apple.CoreML 0)"),
        (f"{PREDICT} 2 4", "raised an exception"),
        (f"{WRAP} 3 1", "could not take a buffer"),
        (f"{COMPILE} 1 1", "failed to compile: Core ML could not compile"),
    ],
)
def test_a_failure_is_survived(nopal, attempt, options, fault, reason):
    used, calls = attempt(fault)
    assert not used and reason in nopal.stderr
    assert len(list(options["cache_dir"].iterdir())) == (calls[WRAP] > 0)  # a model that never loaded is not kept


def test_running_out_of_memory_makes_the_host_plan_again(nopal, attempt):
    attempt(f"{LOAD} 2 2")
    assert "(NSPOSIXErrorDomain 12); it now gets at most" in nopal.stderr
