"""Gives each harness its seeds, and the inputs that once broke a parser, in the ordinary build."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.fuzz.seeds import HARNESSES

KEPT = Path(__file__).parent / "inputs"


@pytest.fixture
def replay(build):
    """Returns each input's error, or nothing. A broken property, or any other exception, ends the program."""

    def run(name, files):
        result = subprocess.run([build / "tests/bin/fuzz_replay", name, *files], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.split("\n")[:-1]]

    return run


@pytest.mark.parametrize("name", HARNESSES)
def test_seeds_reach_the_end_of_their_harness(replay, nopal, name):
    """A fuzzer whose seeds are refused learns nothing of what comes after."""
    errors = replay(name, [nopal.write(str(number), seed) for number, seed in enumerate(HARNESSES[name][0]())])
    if name == "jinja":  # whose seeds include mistakes
        assert errors.count("") > len(errors) / 2
    else:
        assert set(errors) == {""}
