"""The conformance suite, run natively or under an emulator."""

import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def check():
    def run(build, plugin, *arguments, emulator=()):
        command = [*emulator, build / "lib/nopal/nopal-check-plugin", build / plugin, "--strict", "--json", *arguments]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode in (0, 1, 3) and process.stdout, process.stderr
        return json.loads(process.stdout)

    return run
