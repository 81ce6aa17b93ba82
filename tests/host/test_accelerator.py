"""A device with its own memory and compiler, through the command."""

import re
import shutil
import signal

import pytest

EVERYTHING = "[[placement.pin]]\nlayers = 'all'\nbackend = '{}'\n"


def answer(nopal, model, *flags, **options):
    return nopal.json("run", model, "-p", "Hello", "--max-tokens", 12, "--no-draft", *flags, **options)


@pytest.fixture
def example(nopal, build):
    """Gives every later command the example accelerator, which tells what each run has copied."""
    (nopal.folder / "plugins").mkdir()
    shutil.copy(build / "tests/lib/conformance/libcheck_accelerator.so", nopal.folder / "plugins")
    text = "[runtime]\nplugin_dirs = ['plugins']\n[backends.accelerator]\nreport = true\n"
    nopal.environment["NOPAL_CONFIG"] = str(nopal.write("nopal.toml", text))


def copies(nopal):
    """Tokens, position and bytes of each run."""
    return [tuple(map(int, run)) for run in re.findall(r"(\d+) tokens at position (\d+) copied (\d+)", nopal.stderr)]


def test_the_example_takes_whole_layers_and_a_decode_step_copies_the_same_at_any_position(nopal, example, tiny):
    expected = answer(nopal, tiny, "--backend", "reference")
    result = answer(nopal, tiny, "--backend", "accelerator")
    assert (result["backends"], result["recoveries"]) == (["accelerator"], [])
    assert result["response"] == expected["response"]
    steps = [size for tokens, _, size in copies(nopal) if tokens == 1]
    assert len(steps) > 5 and len(set(steps)) == 1 and steps[0] > 0


@pytest.mark.extended
def test_the_example_reads_571_tokens_and_writes_32_with_under_40_mb_of_copies(nopal, example, smollm, to_cact):
    flags = ["benchmark", to_cact(smollm, ["--quick"]), "--backend", "accelerator", "--runs", 1, "--profile"]
    prefill = nopal.json(*flags, "--prefill", 571, "--decode", 0)["profile"]["prefill"]["spans"]
    by_plugin = sum(size for _, _, size in copies(nopal)) / 2  # it also ran once to warm up
    decode = nopal.json(*flags, "--prefill", 0, "--decode", 32, "--depth", 571)["profile"]["decode"]["spans"]
    steps = [size for tokens, _, size in copies(nopal) if tokens == 1]
    assert len(set(steps)) == 1 and len(steps) == 64
    assert [span["runs"] for span in prefill + decode] == [5, 32]
    assert by_plugin + 32 * steps[0] + sum(span["copied_bytes"] for span in prefill + decode) < 40e6


def test_the_profile_accounts_for_time_that_a_plugin_does_not_attribute(nopal, configure, tiny):
    configure(sleep_us=20_000)
    result = nopal.json("benchmark", tiny, "--backend", "npu", "--prefill", 0, "--decode", 4, "--runs", 1, "--profile")
    profile = result["profile"]["decode"]
    ops = {row["name"]: row["ms"] for row in profile["ops"]}
    assert ops["(unattributed)"] >= 80 and "(copies)" in ops
    for rows in (profile["ops"], profile["layers"]):
        assert sum(row["ms"] for row in rows) == pytest.approx(4000 / result["decode_tps"], rel=0.01)
    [span] = profile["spans"]
    assert (span["name"], span["runs"]) == ("npu: layers embedding to head", 4) and span["copied_bytes"] > 0
    assert "decode by span" in nopal.run("benchmark", tiny, "--prefill", 0, "--decode", 1, "--profile")


def test_with_a_hanging_device_the_answer_arrives(nopal, configure, tiny):
    expected = answer(nopal, tiny)
    configure(fault="hang")
    nopal.write("nopal.toml", (nopal.folder / "nopal.toml").read_text().replace("]\n", "]\nrun_timeout_ms = 300\n", 1))
    for words in ("which hung", "which earlier hung"):
        assert answer(nopal, tiny)["response"] == expected["response"]
        assert words in nopal.stderr


@pytest.mark.parametrize(("fault", "tell"), [("hang", "run"), ("hang_compiling", "compile")])
def test_a_signal_ends_a_command_whose_device_hangs(nopal, configure, tiny, fault, tell):
    configure(EVERYTHING.format("npu"), fault=fault, tell=tell)
    limits = "]\nrun_timeout_ms = 600000\ncompile_timeout_ms = 600000\n"
    nopal.write("nopal.toml", (nopal.folder / "nopal.toml").read_text().replace("]\n", limits, 1))
    with nopal.start("run", tiny, "-p", "Hello") as process:
        assert any(f"npu: {tell}".encode() in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0


def test_a_file_that_was_compiled_ahead_needs_no_home_and_no_pin(nopal, configure, tiny):
    configure(kind="emulator", cache="use", target="chip 7")
    made = nopal.json("compile", tiny, "--backend", "npu", "-o", "tiny.compiled")
    assert made["bytes"] == (nopal.folder / "tiny.compiled").stat().st_size
    assert made["targets"] == [{"backend": "npu", "description": "version 1 for chip 7"}]
    configure(cache="use", target="chip 7", chip="the real one")
    result = answer(nopal, tiny, "--compiled", "tiny.compiled", "--home", "/proc/no-home")
    assert result["backends"] == ["npu"]
    assert "npu: loaded" in nopal.stderr and "npu: built" not in nopal.stderr


def test_compiling_ahead_writes_nothing_unless_it_succeeds(nopal, configure, tiny):
    model = shutil.copy(tiny, nopal.folder / "model.cact")
    assert "no backend stored anything" in nopal.error("compile", model, "--backend", "reference", "-o", "out")
    configure(fault="fail_compiling", cache="use")
    nopal.run("compile", model, "--backend", "npu", "-o", "out", status=1)
    assert "the graph is too deep" in nopal.stderr
    assert not list(nopal.folder.glob("*out*"))
    assert "is the model itself" in nopal.error("compile", model, "--backend", "npu", "-o", model)
    assert "was not made by `nopal compile`" in nopal.error("plan", model, "--compiled", model)
    assert "absent" in nopal.error("plan", model, "--compiled", "absent")
