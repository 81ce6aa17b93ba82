"""The conformance suite, run natively or under an emulator, and the Arm build that it needs."""

import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def tool():
    """Finds a program that a contributor may lack, but CI must have."""

    def find(name):
        if path := shutil.which(name):
            return path
        if os.environ.get("CI"):
            pytest.fail(f"{name} must be installed in CI")
        pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def check():
    def run(build, plugin, *arguments, emulator=()):
        command = [*emulator, build / "lib/nopal/nopal-check-plugin", build / plugin, "--strict", "--json", *arguments]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode in (0, 1, 3) and process.stdout, process.stderr
        return json.loads(process.stdout)

    return run


@pytest.fixture(scope="session")
def arm_build(build, tool):
    if platform.machine() == "aarch64":
        return build
    tool("aarch64-linux-gnu-g++")
    folder = build / "aarch64"
    options = ["--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake", "-DNOPAL_BUILD_RUNTIME=OFF"]
    if shutil.which("ccache"):
        options.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder
