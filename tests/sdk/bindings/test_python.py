"""The Python binding, over the build tree's library."""

import gc
import json
import os
import pickle
import re
import signal
import sys
import threading
import tomllib
from pathlib import Path

import nopal
import numpy as np
import pytest

from tests.sdk.bindings.conftest import BINDINGS, QUESTION, ROOT, run

ENDLESS = {"prompt": "1, 2, 3, 4, 5, 6,", "max_tokens": 2000}


@pytest.fixture(autouse=True)
def environment(build, tmp_path, monkeypatch):
    monkeypatch.setenv("NOPAL_LIBRARY", str(build.resolve() / "lib/libnopal.so"))
    monkeypatch.setenv("NOPAL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(BINDINGS / "python"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def runtime():
    return nopal.Runtime(threads=1)


@pytest.fixture
def session(runtime, fixtures):
    return runtime.open(fixtures / "language.cact").session()


def assert_has_keys_of(schema, result):
    assert schema.__required_keys__ <= result.keys()


def test_the_example(fixtures, answer):
    assert run(sys.executable, BINDINGS / "python/example.py", fixtures / "language.cact").rstrip() == answer


def test_an_answer_comes_in_pieces(session, answer):
    stream = session.stream([{"role": "user", "content": QUESTION}], max_tokens=8)
    pieces = list(stream)
    assert len(pieces) > 1 and answer.startswith("".join(pieces))
    assert stream.result()["response"] == "".join(pieces)
    assert list(stream) == []
    assert_has_keys_of(nopal.Completion, stream.result())


def test_schemas_and_tools(session):
    schema = {"type": "object", "properties": {"z": {"const": "é🌵"}, "a": {"const": 1}}, "required": ["z", "a"]}
    assert list(json.loads(session.complete("Go", schema=schema)["response"]).items()) == [("z", "é🌵"), ("a", 1)]
    tools = [{"name": "f", "parameters": schema}]
    calls = session.complete("Go", tools=tools, tool_choice="required", max_tokens=40)["function_calls"]
    assert calls[0] == {"name": "f", "arguments": {"z": "é🌵", "a": 1}}


def test_events(session):
    tools = [{"name": "f", "parameters": {"properties": {"z": {"const": "é🌵"}}, "required": ["z"]}}]
    stream = session.events("Go", tools=tools, tool_choice="required", max_tokens=40, logprobs=2)
    events = list(stream)
    pieces = [event for event in events if event["type"] == "tool_call"]
    assert pieces[0]["name"] == "f" and "".join(piece["arguments"] for piece in pieces) == '{"z": "é🌵"}'
    assert [event["logprobs"] for event in events if event["type"] == "logprobs"] == stream.result()["logprobs"]
    assert all(event.keys() <= nopal.CompletionEvent.__annotations__.keys() for event in events)


def test_each_way_of_cancelling_leaves_the_session_usable(session):
    with session.stream(**ENDLESS) as stream:
        pass
    assert stream.result()["finish_reason"] == "cancelled"

    for _ in session.stream(**ENDLESS):
        break

    stream = session.stream(**ENDLESS)
    first = next(stream)
    with pytest.raises(nopal.Error) as error:
        session.complete("Hi")
    assert error.value.status is nopal.Status.BUSY
    session.cancel()
    assert stream.result()["response"] == first + "".join(stream)
    assert stream.result()["finish_reason"] == "cancelled"

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.complete(**ENDLESS)
    assert session.complete("Hi", max_tokens=1)["decode_tokens"] == 1


def test_a_program_may_end_in_the_middle_of_an_answer(tiny):
    program = f"import nopal; s = nopal.Runtime().open('{tiny}').session().stream('Hi'); print(len(next(s)))"
    assert int(run(sys.executable, "-c", program)) > 0


def test_saving_and_trimming(runtime, tiny, tmp_path):
    model = runtime.open(tiny)
    first, second = model.session(), model.session()
    expected = first.complete(QUESTION, max_tokens=4)["response"]
    first.save(tmp_path / "state")
    second.restore(tmp_path / "state")
    result = second.complete(QUESTION, max_tokens=4)
    assert result["response"] == expected and result["cached_tokens"] > 0
    second.trim(drop_cache=True)
    assert second.complete(QUESTION, max_tokens=4)["cached_tokens"] == 0


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        (lambda runtime, _: runtime.open("./absent.cact"), "NOT_FOUND", "absent.cact"),
        (lambda runtime, tiny: runtime.open(f"{tiny}\0"), "INVALID_ARGUMENT", "NUL"),
        (lambda runtime, tiny: list(runtime.open(tiny).session().stream("Hi", heat=1)), "INVALID_ARGUMENT", "heat"),
        (lambda runtime, tiny: runtime.open(tiny, context=8).session().complete(QUESTION), "TOO_LONG", "8"),
        (lambda runtime, tiny: runtime.open(tiny).transcribe(np.zeros((9, 2))), "INVALID_ARGUMENT", "one channel"),
        (lambda runtime, tiny: runtime.open(tiny).transcribe([1, 2]), "INVALID_ARGUMENT", "int64"),
        (lambda runtime, tiny: runtime.close() or runtime.open(tiny), "INVALID_ARGUMENT", "runtime is closed"),
    ],
)
def test_errors(runtime, tiny, call, status, words):
    with pytest.raises(nopal.Error, match=words) as error:
        call(runtime, tiny)
    assert pickle.loads(pickle.dumps(error.value)).status is nopal.Status[status]


def test_a_model_is_unmapped_with_its_last_user(runtime, tiny, tmp_path):
    def is_mapped():
        return str(copy) in Path("/proc/self/maps").read_text()

    copy = tmp_path / "copy.cact"
    copy.write_bytes(tiny.read_bytes())
    gc.disable()
    try:
        with runtime, runtime.open(copy) as model:
            session = model.session()
        stream = session.stream("Hi", max_tokens=2)
        assert stream.result()["decode_tokens"] == 2 and is_mapped()
        del session
        assert not is_mapped()
    finally:
        gc.enable()


def test_transcription(runtime, fixtures, tiny):
    model, expected = runtime.open(fixtures / "speech.cact"), (fixtures / "transcript.txt").read_text()
    stream = model.segments(fixtures / "speech.flac", word_timestamps=True)
    segments = list(stream)
    assert stream.result()["text"] == expected and stream.result()["segments"] == segments
    assert "".join(word["text"] for segment in segments for word in segment["words"]).strip() == expected
    assert_has_keys_of(nopal.Transcript, stream.result())
    assert_has_keys_of(nopal.Segment, segments[0])
    assert runtime.format_transcript(segments, "srt", first_cue=7)["text"].startswith("7\n00:00:")
    notes = runtime.open(tiny).session().make_notes(segments)
    assert_has_keys_of(nopal.Notes, notes)
    assert notes["summary"] in runtime.format_transcript(segments, "txt", notes=notes)["text"]

    samples = np.fromfile(fixtures / "speech.f32", np.float32)
    assert model.transcribe((samples * 32768).astype(np.int16)[:, None])["text"] == expected
    with model.captioner(language="en", step=15) as captioner:
        captions = [*map(captioner.feed, np.array_split(samples, 5)), captioner.flush()]
    assert "confused complaint" in "".join(caption["confirmed"] for caption in captions)
    assert_has_keys_of(nopal.Caption, captions[-1])


def test_embeddings_and_their_events(runtime, fixtures, caplog):
    model = runtime.open(fixtures / "embedding.cact")
    vectors = model.embed(["word " * 1000, "Un café 🌵"], truncate=True)
    assert vectors.shape == (2, 384) and vectors.dtype == np.float32 and vectors.flags.writeable
    np.testing.assert_allclose(vectors[1], np.fromfile(fixtures / "embedding.f32", np.float32), atol=1e-5)
    np.testing.assert_array_equal(model.embed("Un café 🌵"), vectors[1])
    assert model.embed([]).shape == (0, 384)
    assert "lost their ends" in caplog.text
    with pytest.raises(nopal.Error) as error:
        model.embed("word " * 1000)
    assert error.value.status is nopal.Status.TOO_LONG

    events = []
    nopal.Runtime(on_event=events.append).open(fixtures / "embedding.cact").embed("Hi")
    assert events[-1] == {"type": "progress", "stage": "embedding", "done": 1, "total": 1}


def test_an_index_reads_the_encoding_that_is_named(runtime, fixtures, tmp_path):
    (tmp_path / "old.txt").write_bytes("Иванов".encode("cp1251"))
    index = runtime.open(fixtures / "embedding.cact").index(path=tmp_path / "old.txt", encoding="cp1251")
    index.sync()
    assert index.query("Иванов")[0]["content"] == "Иванов"


def test_the_index(runtime, fixtures, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/rent.txt").write_text("The rent is due on Friday.")
    with runtime.open(fixtures / "embedding.cact").index(path=tmp_path / "notes", file=tmp_path / "db") as index:
        assert index.sync()["total_chunks"] == 1
        assert index.add({"pets": "The cat sleeps all day."})["updated"] == 1
        [chunk] = index.query("kitten", top=1)
        assert chunk["source"] == "pets"
        assert_has_keys_of(nopal.Chunk, chunk)
        changes = index.delete("pets")
        assert changes["removed"] == 1 and changes.keys() == nopal.IndexChanges.__required_keys__


def test_the_statuses_and_version_are_the_librarys():
    header = (ROOT / "sdk/include/nopal/nopal.h").read_text()
    statuses = {name: int(number) for name, number in re.findall(r"NOPAL_(\w+) = ([1-9]\d*)", header)}
    assert statuses == {status.name: status.value for status in nopal.Status}
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"project(nopal VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()


def test_an_app_feeds_pcm_and_pixels(runtime, fixtures):
    speech, pcm = runtime.open(fixtures / "speech.cact"), nopal.Pcm((fixtures / "speech.pcm").read_bytes(), 48000, 2)
    assert "confused complaint" in speech.transcribe(pcm)["text"]
    captioner = speech.captioner(step=15)
    assert "confused complaint" in captioner.feed(pcm)["confirmed"] + captioner.flush()["confirmed"]

    def ask(image):
        messages = [{"role": "user", "content": [image]}]
        return runtime.open(fixtures / "vision.cact").session().complete(messages, max_tokens=2, logprobs=2, seed=1)

    pixels = nopal.pixels_part((fixtures / "picture.rgb").read_bytes(), "rgb", 20, 10, rotation=90)
    assert ask(nopal.image_part((fixtures / "picture.png").read_bytes()))["logprobs"] == ask(pixels)["logprobs"]
    with pytest.raises(nopal.Error, match="6 bytes"):
        ask(nopal.recording_part(nopal.Pcm(bytes(6), channels=2)))


def test_captions_are_cancelled_from_another_thread(runtime, fixtures):
    captioner, done = runtime.open(fixtures / "speech.cact").captioner(), threading.Event()

    def keep_cancelling():
        while not done.wait(0.01):
            captioner.cancel()

    threading.Thread(target=keep_cancelling, daemon=True).start()
    with pytest.raises(nopal.Error, match="cancelled"):
        captioner.feed(np.fromfile(fixtures / "speech.f32", np.float32))
    done.set()


def test_a_model_and_its_backends_are_described(runtime, fixtures):
    assert_has_keys_of(nopal.Backend, runtime.backends()[0])
    model = runtime.open(fixtures / "language.cact")
    assert model.tokenize("Hello world") == [19556, 905]
    assert (model.inspect()["family"], len(model.plan()["decode"])) == ("llama", 32)


def test_the_choice_of_cores():
    assert nopal.Runtime(cores=[min(os.sched_getaffinity(0))], low_power=True).backends()
    with pytest.raises(nopal.Error, match="may use none of those listed"):
        nopal.Runtime(cores=[1023])


def test_a_runtime_is_trimmed(runtime, session):
    session.complete(QUESTION, max_tokens=1)
    for drop_cache in (False, True):
        runtime.trim(drop_cache=drop_cache)
        assert (session.complete(QUESTION, max_tokens=1)["cached_tokens"] == 0) == drop_cache
