"""Standard output is a closed pipe, a full disk, or not open at all."""

import json
import os

import pytest


@pytest.fixture(params=["run", "embed", "search", "transcribe", "inspect", "--help"])
def command(request, nopal, stored):
    text = nopal.write("text.txt", "some words\n" * 50)
    arguments = {
        "run": [stored / "llama.cact", "-p", "Hi", "--max-tokens", 20, "--json"],
        "embed": [stored / "bert.cact", "--file", text],
        "search": [text, "words", "--model", stored / "bert.cact"],
        "transcribe": [stored / "whisper.cact", "-", "--format", "vtt"],
        "inspect": [stored / "llama.cact"],
        "--help": [],
    }
    line = [request.param, *arguments[request.param]]
    return lambda call, **options: call(*line, input=bytes(3200) if "-" in line else None, **options)


def test_a_closed_pipe_ends_it_quietly(nopal, command):
    reader, writer = os.pipe()
    os.close(reader)
    command(nopal.run, stdout=writer)
    os.close(writer)
    assert nopal.stderr == ""


def test_output_that_cannot_be_written_is_an_error(nopal, command):
    with open("/dev/full", "wb") as full:
        assert "No space left" in command(nopal.error, stdout=full)
    assert "cannot write the output" in command(nopal.error, preexec_fn=lambda: os.close(1))


def test_no_file_takes_the_place_of_a_closed_stream(nopal, stored):
    arguments = ["run", stored / "llama.cact", "-p", "Hi", "--raw", "--context", 8, "--trace", "trace.json"]
    nopal.run(*arguments)
    assert "warning" in nopal.stderr
    nopal.run(*arguments, preexec_fn=lambda: os.close(2))
    assert json.loads((nopal.folder / "trace.json").read_text())["traceEvents"]
