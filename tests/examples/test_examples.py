"""The programs in examples/, built against an installed tree as their README says."""

import json
import sys

import pytest
from hub_files import download

from tests.conftest import ROOT
from tests.models.speech.conftest import whisper_tiny, whisper_tiny_source  # noqa: F401
from tests.retrieval.conftest import fetch, minilm, minilm_source  # noqa: F401
from tests.sdk.c.test_install import assert_answers_as_the_command, prefix, run  # noqa: F401


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("examples")
    run("cmake", "-S", ROOT / "examples", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def caller(scripted):
    return scripted(['{"name": "forecast", "arguments": {"city": "', "Oslo", '"}}'])


def test_answer(built, nopal, tiny):
    assert_answers_as_the_command(built / "answer", nopal, tiny)


def test_typed(built, nopal, scripted):
    assert run(built / "typed", scripted(["It is ", '"Paris"']), **nopal.environment).startswith('It is "Paris"\n(')


def test_events(built, nopal, caller):
    *events, result = map(json.loads, run(built / "events", caller, "Rain?", **nopal.environment).splitlines())
    arguments = json.loads("".join(event["arguments"] for event in events))
    assert result["function_calls"] == [{"name": "forecast", "arguments": arguments}] and arguments == {"city": "Oslo"}


@pytest.fixture
def python(build, nopal):
    paths = {"PYTHONPATH": str(ROOT / "sdk/bindings/python"), "NOPAL_LIBRARY": str(build.resolve() / "lib/libnopal.so")}
    return lambda name, *arguments: run(
        sys.executable, ROOT / "examples" / name, *arguments, **nopal.environment, **paths
    )


def test_tool_call(built, python, nopal, caller):
    """This model would call for ever, so it meets the limit on turns."""
    assert python("tool_call.py", caller).splitlines()[:-1].count("Looking up Oslo") == 5
    assert run(built / "tool_call", caller, **nopal.environment).count('Looking up {"city":"Oslo"}\n') == 5


@pytest.mark.extended
def test_assistant(python, nopal, tool, to_cact, whisper_tiny, minilm):  # noqa: F811
    notes = nopal.write("flat.txt", "The rent is 950 euros a month.")
    recordings = [nopal.folder / name for name in ("rent.wav", "milk.wav")]
    for recording, words in zip(
        recordings, ["How much is the rent?", "Please put coffee on my shopping list."], strict=True
    ):
        run(tool("espeak-ng"), "-s", "130", "-w", recording, words)
    model = to_cact(download("HuggingFaceTB/SmolLM2-1.7B-Instruct"), ["--quick"])
    models = ["--model", model, "--speech-model", whisper_tiny, "--embedding-model", minilm]
    output = python("assistant.py", notes, *recordings, *models)
    assert "950" in output and output.count("flat.txt]") == 1 and "[shopping list: coffee]" in output.lower()
