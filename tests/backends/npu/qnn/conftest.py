"""Qualcomm's emulator, and a way to see and spoil the calls to it."""

import os
import platform
from collections import Counter
from pathlib import Path

import pytest

from tests.backends.npu.stand_in.fixtures import tiny_int4  # noqa: F401


@pytest.fixture(scope="session")
def emulator():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for library in cache.glob("nopal-dev/python-qnn/lib/*/site-packages/onnxruntime_qnn/libQnnHtp.so"):
        return library
    if os.environ.get("CI") and platform.machine() == "x86_64":
        pytest.fail("CI must run ./dev qnn-emulator")
    pytest.skip("./dev qnn-emulator has not been run")


@pytest.fixture
def meddled(nopal, pin, module, emulator, tiny):
    """Runs the tiny model with layer 0 on the emulator. Returns the completion, and how often each call was made."""

    def run(fault="", phase=None, model=tiny, flags=(), **options):
        log = nopal.write("calls.txt", "")
        nopal.environment |= {"MEDDLER_LIBRARY": str(emulator), "MEDDLER_LOG": str(log), "MEDDLER_FAULT": fault}
        buckets = {"token_buckets": [1, 32], "context_buckets": [32]}
        flags = [*flags, *pin("qnn", "0", phase, fallback=True, library=module("meddler"), **buckets | options)]
        completion = nopal.json("run", model, "-p", "Hi", "--max-tokens", 4, "--temperature", 0, *flags)
        calls = Counter(log.read_text().split())
        for kind in ("log", "backend"):
            assert calls[f"{kind}Create"] == calls[f"{kind}Free"] > 0
        assert calls["rpcmem_alloc"] == calls["rpcmem_free"]
        return completion, calls

    return run


@pytest.fixture
def cpu_answer(nopal, tiny):
    return nopal.json("run", tiny, "-p", "Hi", "--max-tokens", 4, "--temperature", 0, "--threads", 1)["response"]
