"""Configuration, placement and misbehaving plugins, through the command."""

import json
import os
import re
import signal
import subprocess

import pytest

PIN = "[[placement.pin]]\nlayers = '1'\nbackend = 'npu'\n"


def answer(nopal, model, *flags, **options):
    return nopal.json("run", model, "-p", "Hello", "--max-tokens", 12, "--no-draft", *flags, **options)


def backend(nopal, name, *flags):
    [found] = [entry for entry in nopal.json("backends", *flags)["backends"] if entry["name"] == name]
    return found


def test_flags_override_the_file_and_the_file_the_variable(nopal):
    nopal.environment["NOPAL_CONFIG"] = str(nopal.write("variable.toml", "runtime.threads = 3"))
    nopal.write("windows.toml", "\ufeff[runtime]\r\nthreads = 5\r\n")
    assert nopal.json("backends")["threads"] == 3
    assert nopal.json("backends", "--config", "windows.toml")["threads"] == 5
    assert nopal.json("backends", "--config", "windows.toml", "--threads", 7)["threads"] == 7


def test_a_mistake_is_one_line(nopal, configure):
    configure("[placement]\nfalback = false\n")
    assert nopal.error("backends").endswith('nopal.toml:6: placement.falback: unknown key; did you mean "fallback"?')
    configure(colour="red")
    assert "nopal.toml:5: backends.npu.colour: the plugin refuses it" in nopal.error("backends")
    assert "absent.toml" in nopal.error("backends", "--config", "absent.toml")


def test_the_example_in_the_docs_works_from_any_folder(nopal, install, tiny, pytestconfig):
    text = re.search(r"```toml\n(.*?)```", (pytestconfig.rootpath / "docs/configuration.md").read_text(), re.DOTALL)[1]
    install("npu")
    path = nopal.write("device.toml", text.replace("library =", "chip ="))
    driver = nopal.folder / "lib/libdriver.so"
    nopal.folder = nopal.folder.parent
    assert backend(nopal, "npu", "--config", path)["description"] == str(driver)
    assert nopal.json("plan", tiny, "--config", path)["prefill"][1]["reason"] == f"pinned at {path}:9"


def test_the_plan_is_drawn_with_reasons(nopal, configure, tiny):
    configure(PIN + "phase = 'decode'\n", kind="emulator", declines="rope")
    text = nopal.run("plan", tiny)
    assert re.match(r"prefill +\w+ +####\ndecode +\w+ +##\.#\n +npu +\.\.#\.\n", text)
    assert re.search(r"decode +1 +npu +pinned at \S+:7; shared with \w+; npu declined 2 of \d+ ops, first rope", text)


def test_measuring_exposes_a_boastful_plugin(nopal, configure, tiny):
    slow = {"op_seconds": 1e-9, "sleep_us": 100_000}  # slower than the CPU even on a busy machine
    configure("[placement]\nmeasure = false\n", **slow)
    assert {layer["backend"] for layer in nopal.json("plan", tiny)["decode"]} == {"npu"}
    configure(**slow)
    assert "npu" not in answer(nopal, tiny)["backends"]
    measured = nopal.json("plan", tiny, "--measure")
    assert all(layer["backend"] != "npu" and layer["measured_ms"]["npu"] > 0 for layer in measured["decode"])
    # The embedding is one op, so its time cannot be told from a launch's.
    assert all("(measured)" in layer["reason"] for layer in measured["decode"][1:])
    assert nopal.json("plan", tiny) == measured


def test_the_trace_shows_each_span(nopal, configure, tiny):
    configure(PIN, kind="emulator")
    steps = answer(nopal, tiny, "--trace", "trace.json")["decode_tokens"] - 1
    events = json.loads((nopal.folder / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events].count("npu: decode layer 1") == steps


@pytest.mark.parametrize(
    ("fault", "good_runs", "reason"),
    [("fail_compiling", 0, "to compile"), ("lose_device", 5, "lost"), ("nan", 0, "NaN"), ("wrong", 0, "wrong numbers")],
)
def test_the_answer_goes_on_and_reports_the_recovery(nopal, configure, tiny, fault, good_runs, reason):
    expected = answer(nopal, tiny)
    assert expected["recoveries"] == []
    configure(PIN, kind="emulator", fault=fault, good_runs=good_runs)
    result = answer(nopal, tiny)
    assert result["response"] == expected["response"]
    assert ("npu" in result["backends"]) == (good_runs > 0)
    [recovery] = result["recoveries"]
    assert recovery["backend"] == "npu" and reason in recovery["reason"] and reason in nopal.stderr

    configure(PIN + "[placement]\nfallback = false\n", kind="emulator", fault=fault, good_runs=good_runs)
    assert reason in answer(nopal, tiny, status=1)["error"]


def test_the_command_survives_a_crash_while_loading_or_opening(nopal, install, configure, tiny):
    configure(fault="crash_opening")
    install("crash_loading")
    assert answer(nopal, tiny)["success"]
    assert "while loading" in nopal.stderr and "while opening" in nopal.stderr


def test_a_crash_quarantines_and_a_kill_does_not(nopal, configure, tiny):
    configure(PIN, fault="get_killed")
    nopal.run("run", tiny, "-p", "Hello", status=-signal.SIGKILL)
    assert backend(nopal, "npu")["available"]
    configure(PIN, fault="crash")
    nopal.run("run", tiny, "-p", "Hello", status=-signal.SIGSEGV)
    assert "npu" not in answer(nopal, tiny)["backends"]
    assert "quarantine" in nopal.stderr and "`nopal backends --retry`" in nopal.stderr
    assert backend(nopal, "npu", "--retry")["available"] and backend(nopal, "npu")["available"]


def test_conversion_uses_only_the_cpu(nopal, configure, tiny_source):
    configure(PIN, tell="compile")
    nopal.write("text.txt", "The quick brown fox jumps over the lazy dog. " * 200)
    nopal.run("convert", tiny_source, "-o", "model.cact", "--bits", 8, "--calibration", "text.txt", "--force")
    assert "npu: compile" not in nopal.stderr


def test_check_plugin_passes_a_good_plugin_and_fails_a_faulty_one(nopal, install):
    plugin = install("npu")
    good = nopal.json("check-plugin", "plugins/npu.so", "--case", "add")
    assert good["passed"] > 0 == good["failed"]
    for fault in ["crash_opening", "exit_opening", "fail_compiling", "lose_device", "nan", "wrong", "crash"]:
        assert nopal.json("check-plugin", plugin, "--case", "add", "--option", f"fault={fault}", status=1)["failed"] > 0
    nopal.run("check-plugin", plugin, "--option", "fault=no_hardware", status=1)
    nopal.run("check-plugin", plugin, "--option", "no equals sign", status=2)


def test_the_example_plugin_runs_part_of_smollm(nopal, build, smollm_half):
    import numpy

    ids = nopal.json("tokenize", smollm_half, "--file", nopal.write("text", "The capital of France is Paris."))["ids"]
    nopal.write("ids.json", ids)
    nopal.write("pin.toml", "[placement]\nfallback = false\n[[placement.pin]]\nlayers = '0-3'\nbackend = 'example'\n")
    (nopal.folder / "plugins").mkdir()
    (nopal.folder / "plugins/example.so").symlink_to(build.resolve() / "tests/lib/conformance/libcheck_example.so")
    pinned = ["--config", "pin.toml", "--plugin-dir", "plugins"]

    plan = nopal.json("plan", smollm_half, *pinned)["prefill"]
    assert [layer["layer"] for layer in plan if layer["backend"] == "example"] == ["0", "1", "2", "3"]
    nopal.run("score", smollm_half, "--ids", "ids.json", "--logits", "cpu.npy")
    nopal.run("score", smollm_half, "--ids", "ids.json", "--logits", "pinned.npy", *pinned)
    cpu, got = (numpy.load(nopal.folder / name) for name in ["cpu.npy", "pinned.npy"])
    assert 0 < numpy.linalg.norm(got - cpu) < 0.005 * numpy.linalg.norm(cpu)


def rebuild(plugin):
    """As a reproducible image would: new content, with the same size and an mtime of 0."""
    contents = plugin.read_bytes()
    plugin.write_bytes(contents.replace(b"not in the script", b"not in the Script"))
    os.utime(plugin, (0, 0))


@pytest.fixture(params=[0, 2 << 20], ids=["small", "large"])
def plugin(request, nopal, configure):
    """The puppet, with an mtime of 0. The hash of a large plugin is remembered, and that of a small one is not."""
    configure()
    path = nopal.folder / "plugins/npu.so"
    path.write_bytes(path.read_bytes() + bytes(request.param))
    os.utime(path, (0, 0))
    return path


def test_a_new_build_gets_neither_the_old_programs_nor_the_old_verdict(nopal, configure, plugin, tiny):
    def compiled_and_checked():
        answer(nopal, tiny, "--trace", "trace.json")
        return "npu: built" in nopal.stderr, "check against the CPU" in (nopal.folder / "trace.json").read_text()

    configure(PIN, kind="emulator", cache="use")
    assert [compiled_and_checked(), compiled_and_checked()] == [(True, True), (False, False)]
    rebuild(plugin)
    assert [compiled_and_checked(), compiled_and_checked()] == [(True, True), (False, False)]


def test_a_new_build_is_not_placed_by_the_old_measurements(nopal, plugin, tiny):
    assert "measured" in nopal.run("plan", tiny, "--measure", "--json")
    before = set((nopal.home / "backends/measurements").iterdir())
    rebuild(plugin)
    nopal.run("plan", tiny, "--measure")
    assert len(set((nopal.home / "backends/measurements").iterdir()) - before) == 1  # the CPU's stand


def test_a_cache_that_went_through_tar_still_hits(nopal, configure, plugin, tiny):
    configure(PIN, kind="emulator", cache="use")
    plugin.touch()
    answer(nopal, tiny)
    subprocess.run("tar cf all.tar home plugins && rm -r home plugins && tar xf all.tar", shell=True, cwd=nopal.folder)
    answer(nopal, tiny)
    assert "npu: loaded" in nopal.stderr and "npu: built" not in nopal.stderr


def test_a_plugin_that_is_loaded_by_name_is_keyed_by_its_own_content(nopal, plugin, tiny):
    nopal.environment["LD_LIBRARY_PATH"] = str(plugin.parent)
    nopal.write("nopal.toml", f"[runtime]\nplugin_libraries = ['npu.so']\n[backends.npu]\ncache = 'use'\n{PIN}")
    for expected in ("built", "loaded"):
        answer(nopal, tiny)
        assert f"npu: {expected}" in nopal.stderr
    rebuild(plugin)
    answer(nopal, tiny)
    assert "npu: built" in nopal.stderr


def test_pins_know_the_models_layer_groups(nopal, configure, stored):
    configure(PIN.replace("'1'", "'encodr.0'"), kind="emulator")
    assert 'did you mean "encoder"?' in nopal.error("backends")
    configure(PIN.replace("'1'", "'encoder.0'"), kind="emulator")
    plan = nopal.json("plan", stored / "whisper.cact")
    assert [layer["layer"] for layer in plan["prefill"] if layer["backend"] == "npu"] == ["encoder.0"]
    assert [layer for layer in plan["decode"] if layer["layer"].startswith("encoder")] == []
