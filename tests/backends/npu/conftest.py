"""What the tests of all three NPU backends share."""

import json
import platform
import subprocess

import pytest
from hub_files import download

CPU = "neon" if platform.machine() == "aarch64" else "x86"


@pytest.fixture(scope="session")
def module(build):
    """The file of a plugin or a stand-in that tests/backends/npu/CMakeLists.txt builds."""
    return lambda name: build.resolve() / f"tests/backends/npu/modules/{name}/{name}.so"


@pytest.fixture(scope="session")
def plugin(build):
    """The file of a built-in plugin."""
    return lambda name: build.resolve() / f"lib/nopal/backends/libnopal_{name}.so"


@pytest.fixture
def pin(nopal):
    """Writes a configuration that pins layers on a backend, and returns the flag that names it."""

    def write(backend, layers, phase=None, fallback=False, **options):
        place = {"layers": layers, "backend": backend} | ({"phase": phase} if phase else {})
        tables = {"placement": {"fallback": fallback}, "[placement.pin]": place, f"backends.{backend}": options}
        lines = [
            line
            for name, table in tables.items()
            for line in [f"[{name}]", *(f"{key} = {json.dumps(value, default=str)}" for key, value in table.items())]
        ]
        return ["--config", nopal.write("pins.toml", "\n".join(lines)), "--threads", 1]

    return write


@pytest.fixture
def witness(nopal, pin, module, plugin):
    """Runs a command with some layers on a plugin and on the CPU at once, and returns how they differed.

    For example, `witness(file, "11", ["run", model, "-p", "Hi", "--max-tokens", 2], library=...)`. Each step gives
    `first` and `last` (layers), `ops`, `position`, `tokens`, `largest` (magnitude), `error` (the worst relative
    one in any row of its outputs, keys and values) and `whole_error` (that of the worst tensor). `largest_expected`
    is from the ranges of its outputs, and `uncalibrated` counts the tensors and matrices that have none.
    """

    def run(file, layers, command, cpu=CPU, **options):
        report = nopal.write("witness.jsonl", "")
        flags = pin("witness", layers, plugin=file, cpu=plugin(cpu), report=report, **options)
        nopal.run(*command, "--plugin-dir", module("witness").parent, *flags)
        steps = [json.loads(line) for line in report.read_text().splitlines()]
        assert steps
        return steps

    return run


@pytest.fixture(params=["lfm2", "parakeet", "whisper-encoder", "whisper-decoder"])
def other_layer(request, witness, stored, data):
    """The error of a tiny model's layer with convolutions, relative attention or cross-attention, placed whole."""
    hear = [data / "librispeech-clean/1089-134686-0003.flac"]
    layers, command = {
        "lfm2": ("0", ["run", stored / "lfm2.cact", "-p", "Hi", "--max-tokens", 3]),
        "parakeet": ("encoder.0", ["transcribe", stored / "parakeet-ctc.cact", *hear]),
        "whisper-encoder": ("encoder", ["transcribe", stored / "whisper.cact", *hear]),
        "whisper-decoder": ("0", ["transcribe", stored / "whisper.cact", *hear]),
    }[request.param]

    def run(file, **options):
        steps = witness(file, layers, command, cpu="reference", **options)
        assert len({step["ops"] for step in steps}) == 1
        print(max(steps, key=lambda step: step["error"]))
        return max(step["error"] for step in steps)

    return run


@pytest.fixture(scope="session")
def conformance(build):
    """Runs the plugin check, and returns its report."""

    def run(file, *arguments, **options):
        flags = [word for key, value in options.items() for word in ("--option", f"{key}={value}")]
        command = [build / "lib/nopal/nopal-check-plugin", file, "--json", "--timeout", "1800", *arguments, *flags]
        report = json.loads(subprocess.run(command, capture_output=True).stdout)
        assert [result for result in report["results"] if result["outcome"] == "failed"] == []
        return report

    return run


@pytest.fixture(scope="session")
def whisper_half(to_cact):
    return to_cact(download("openai/whisper-tiny"))
