"""For the backends whose vendor has no emulator. A stand-in takes the calls, and hands the model to an evaluator."""

import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[4]
SHORT_RUN = ["-p", "Hi", "--max-tokens", 4, "--temperature", 0]
SMALL_BUCKETS = {"token_buckets": "1,32,1536", "context_buckets": "64,2048"}


@pytest.fixture(scope="session")
def vendor_python():
    """The interpreter that has tests/backends/npu/requirements.txt."""
    python = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nopal-dev/python-npu/bin/python"
    if not python.exists():
        pytest.skip("./dev test --extended has not installed the vendors' tools")
    return python


@pytest.fixture(scope="session")
def evaluator(tmp_path_factory):
    """Starts a module's evaluator once, and returns its socket."""
    paths, processes = {}, []

    def start(name, python=sys.executable):
        if name not in paths:
            paths[name] = tmp_path_factory.mktemp("link") / "socket"
            with socket.create_server(str(paths[name]), family=socket.AF_UNIX) as server:
                command = [python, "-m", f"tests.backends.npu.{name}", str(server.fileno())]
                environment = os.environ | {"OMP_NUM_THREADS": "1"}
                processes.append(subprocess.Popen(command, cwd=ROOT, env=environment, pass_fds=[server.fileno()]))
        return paths[name]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def steer(nopal, monkeypatch):
    """Sets the stand-in's variables, for the command and for the plugin check."""

    def set_variables(**values):
        for name, value in values.items():
            nopal.environment[f"STAND_IN_{name.upper()}"] = str(value)
            monkeypatch.setenv(f"STAND_IN_{name.upper()}", str(value))

    return set_variables


@pytest.fixture
def attempt(nopal, pin, steer, backend, options, tiny):
    """Runs a tiny model with layer 0 on the stand-in. It must answer as the CPU does, and free all that it took.

    Returns whether the backend was still in use at the end, and how often each call was made.
    """

    def run(fault="", phase=None, **changes):
        expected = nopal.json("run", tiny, *SHORT_RUN, "--threads", 1)["response"]
        log = nopal.write("calls.txt", "")
        steer(log=log, fault=fault)
        buckets = {"token_buckets": [1, 32], "context_buckets": [32]}
        flags = pin(backend, "0", phase, fallback=True, **options | buckets | changes)
        completion = nopal.json("run", tiny, *SHORT_RUN, *flags)
        calls = Counter(log.read_text().split())
        assert completion["response"] == expected, (completion, expected)
        assert calls["leak"] == 0
        return backend in completion["backends"] and not completion["recoveries"], calls

    return run


@pytest.fixture
def listed(nopal, backend):
    """What `nopal backends` says of it."""
    return lambda *flags: next(one for one in nopal.json("backends", *flags)["backends"] if one["name"] == backend)


@pytest.fixture
def passed_cases(conformance, plugin, backend, options):
    """Runs the plugin check, and names the cases that passed, but for those that every run has."""

    def run(*arguments):
        results = conformance(plugin(backend), *arguments, **options | SMALL_BUCKETS)["results"]
        return {result["case"] for result in results if result["outcome"] == "passed"} - {"load", "open"}

    return run


@pytest.fixture
def int4_layer(witness, plugin, backend, options, tiny_int4):
    """The error of a tiny quantized layer. The reference, unlike the CPU backends, does not round activations."""

    def run(tokens=32):
        changes = {"cpu": "reference", "half_cache": True, "token_buckets": [1, tokens], "context_buckets": 32}
        steps = witness(plugin(backend), "0", ["run", tiny_int4, *SHORT_RUN], **options | changes)
        return max(step["error"] for step in steps)

    return run


@pytest.fixture
def smollm_layer(witness, plugin, backend, options):
    """The errors of a prefill and a decode step, in the layer of SmolLM2 that makes the largest values."""

    def run(model, **changes):
        command = ["run", model, "-p", "Hi", "--system", "", "--max-tokens", 2]
        buckets = {"token_buckets": [1, 16], "context_buckets": 32}
        prefill, decode = witness(plugin(backend), "11", command, **options | buckets | changes)
        assert prefill["largest"] > 10_000 and prefill["tokens"] > decode["tokens"] == 1
        print(prefill, decode)
        return prefill["error"], decode["error"]

    return run


@pytest.fixture
def whisper_layer(witness, plugin, backend, options, data):
    """The error of a layer of Whisper's encoder."""

    def run(model):
        command = ["transcribe", model, data / "librispeech-clean/1089-134686-0001.flac", "--language", "en"]
        (step,) = witness(plugin(backend), "encoder.0", command, token_buckets=1536, **options)
        assert step["tokens"] == 1500
        print(step)
        return step["error"]

    return run


@pytest.fixture(scope="session")
def tiny_int4(build, tiny_source, tmp_path_factory):
    """With uniform 4-bit levels, and rotations."""
    model = tmp_path_factory.mktemp("int4") / "model.cact"
    (text := model.with_name("text.txt")).write_text("The pads of the prickly pear are cooked as a vegetable. " * 20)
    flags = ["--bits", "4.4", "--target", "npu", "--calibration", text, "--threads", "1", "--force"]
    command = [build / "bin/nopal", "convert", tiny_source, "-o", model, *flags]
    subprocess.run(command, env={"NOPAL_HOME": str(model.parent)}, check=True)
    return model
