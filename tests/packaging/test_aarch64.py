"""The whole runtime, cross-compiled for 64-bit Arm Linux, under qemu."""

import json

import pytest

from tests.conftest import ROOT
from tests.packaging.conftest import QUICK, cmake, run

pytestmark = pytest.mark.extended


def test_it_answers_on_neon(sysroot, builds, tool, nopal, smollm_half):
    tool("aarch64-linux-gnu-g++")
    options = ["--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake", f"-DCMAKE_SYSROOT={sysroot}", QUICK]
    targets = ["nopal_cli", "nopal_neon", "nopal_reference"]
    folder = cmake(ROOT, builds / "aarch64", *options, "-DNOPAL_BUILD_TESTS=OFF", targets=targets)

    question = ["-p", "What is the capital of France?", "--max-tokens", 10, "--json"]
    command = [tool("qemu-aarch64"), "-L", sysroot, folder / "bin/nopal", "run", smollm_half, *question]
    result = json.loads(run(*command, env=nopal.environment, input=""))
    assert result["backends"] == ["neon"] and "Paris" in result["response"]
