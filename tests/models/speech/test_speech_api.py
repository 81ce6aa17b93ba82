"""What the command does not reach of nopal/speech.h."""

import ctypes
import json
import threading
from ctypes import CFUNCTYPE, c_char_p, c_int, c_size_t, c_void_p
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tests.sdk.c.conftest import api, header  # noqa: F401

SegmentCallback = CFUNCTYPE(c_int, c_void_p, c_char_p)


class Speech:
    def __init__(self, library, path):
        self.api, self.model = library, library.model(path)

    def audio(self, samples, gain=1):
        return self.api.make("audio_from_samples", self.api.runtime, *arguments_of(samples, gain))

    def transcribe(self, audio, on_segment=None, **request):
        callback = on_segment and SegmentCallback(lambda _, segment: int(bool(on_segment(json.loads(segment)))))
        return self.api.result("transcribe", self.model, audio, request, callback, None)


def arguments_of(samples, gain=1):
    floats = np.frombuffer(samples, "<i2") * np.float32(gain / 32768)
    return (ctypes.c_float * len(floats)).from_buffer(floats), c_size_t(len(floats))


@pytest.fixture
def speech(api, whisper_tiny):  # noqa: F811
    return Speech(api, whisper_tiny)


def test_cancelling_keeps_the_text_so_far(speech, pcm, sentence):
    audio = speech.audio(pcm(sentence, 30, sentence))
    for given, stop in [(audio, lambda _: speech.api.void("audio_cancel", audio)), (speech.audio(pcm(sentence)), bool)]:
        result = speech.transcribe(given, stop)
        assert (result["finish_reason"], result["text"].count("curtain")) == ("cancelled", 1)
        assert "segments" not in result


@pytest.mark.extended
def test_a_stream_outlives_its_model_and_a_flush(speech, pcm, sentence):
    stream = speech.api.make("stream_create", speech.model, {"step": 10, "language": "en"})
    speech.api.free(speech.model)
    texts = []
    for _ in range(2):
        assert speech.api.result("stream_feed", stream, *arguments_of(pcm(sentence)))["confirmed"] == ""
        texts.append(speech.api.result("stream_flush", stream)["confirmed"])
    assert texts[0].startswith("He began") and texts[1].startswith(" He began")


def test_floats_in_the_int16_range_are_refused(speech, pcm, sentence):
    samples = pcm(sentence)
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT.*int16"):
        speech.transcribe(speech.audio(pcm(60) + samples, gain=32768))
    clipping = 1.5 * 32768 / abs(np.frombuffer(samples, "<i2")).max()
    assert "behind the curtain" in speech.transcribe(speech.audio(samples, clipping))["text"]

    stream = speech.api.make("stream_create", speech.model, {"step": 10, "language": "en"})
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT.*int16"):
        for start in range(0, len(samples), 32):
            speech.api.result("stream_feed", stream, *arguments_of(samples[start : start + 32], gain=32768))
    speech.api.result("stream_feed", stream, *arguments_of(samples))
    assert "behind the curtain" in speech.api.result("stream_flush", stream)["confirmed"]


def test_a_transcript_is_formatted_whole_or_in_parts(api):  # noqa: F811
    words = [{"start": 3661, "end": 3661.5, "text": " a<b"}, {"start": 3661.5, "end": 3662, "text": " c"}]
    segments = [
        {"start": 0, "end": 1.25, "text": " One.", "confidence": 0.5},
        {"start": 3661, "end": 3662, "text": " a<b c", "words": words},
    ]
    expected = {
        "txt": "One.\n[01:01:01.000 --> 01:01:01.500] a<b\n[01:01:01.500 --> 01:01:02.000] c\n\nSummary:\nAll.\n",
        "srt": "1\n00:00:00,000 --> 00:00:01,250\nOne.\n\n2\n01:01:01,000 --> 01:01:01,500\na<b\n\n"
        "3\n01:01:01,500 --> 01:01:02,000\nc\n\n",
        "vtt": "WEBVTT\n\n00:00:00.000 --> 00:00:01.250\nOne.\n\n"
        "01:01:01.000 --> 01:01:02.000\na&lt;b <01:01:01.500>c\n\nNOTE Summary: All.\n",
    }

    def write(**request):
        return api.result("format_transcript", api.runtime, request | {"word_timestamps": True})

    for form, text in expected.items():
        assert write(format=form, segments=segments, summary="All.")["text"] == text
        first = write(format=form, segments=segments[:1])
        rest = write(format=form, segments=segments[1:], summary="All.", first_cue=first["next_cue"])
        assert first["text"] + rest["text"] == text
    for wrong, named in [
        ({"format": "doc"}, "format"),
        ({"segments": "One."}, "segments"),
        ({"segments": [1]}, r"segments\[0\]"),
        ({"segments": [{"start": 2, "end": 1, "text": ""}]}, "end"),
    ]:
        with pytest.raises(RuntimeError, match=f"INVALID_ARGUMENT.*{named}"):
            write(**{"format": "srt"} | wrong)


def test_wrong_calls(speech):
    for call, *arguments in [
        ("audio_open", speech.api.runtime, {}),
        ("audio_open", speech.api.runtime, {"file": "a.wav", "standard_input": True}),
        ("audio_from_samples", speech.api.runtime, None, c_size_t(1)),
        ("transcribe", speech.model, None, None, None, None),
        ("transcribe", speech.model, speech.audio(b"\0\0"), {"langauge": "en"}, None, None),
        ("stream_create", speech.model, {"step": -1}),
        ("stream_flush", None),
    ]:
        with pytest.raises(RuntimeError, match="INVALID_ARGUMENT"):
            speech.api.output(call, *arguments)


@pytest.fixture
def cloud():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.sizes.append(len(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"text": server.text}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sizes, server.text = [], "From the cloud."
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def hybrid(nopal, cloud, speech_threshold, more=""):
    router = f'[router]\nmode = "hybrid"\nthreshold = 1.0\nspeech_threshold = {speech_threshold}\n{more}\n'
    endpoint = f'[router.cloud]\nbase_url = "http://127.0.0.1:{cloud.server_port}/v1"\nmodel = "large"\n'
    return nopal.write("nopal.toml", f'{router}allow = ["text", "audio"]\n{endpoint}transcription_model = "large"\n')


def test_a_doubtful_segment_goes_to_the_cloud(nopal, whisper_tiny, cloud, pcm, sentence):
    configuration = hybrid(nopal, cloud, 0.999)
    result = nopal.json("transcribe", whisper_tiny, "-", "--config", configuration, input=pcm(8, sentence, 8))
    assert [(segment["text"], segment["cloud_handoff"]) for segment in result["segments"]] == [
        (" From the cloud.", True)
    ]
    # The sentence, and half a second of the pause on each side.
    assert [5 < size / 32000 < 6.5 for size in cloud.sizes] == [True]


def test_an_empty_transcript_from_the_cloud_erases_nothing(nopal, whisper_tiny, cloud, sentence):
    cloud.text = " \n"
    local = nopal.json("transcribe", whisper_tiny, sentence)["text"]
    configuration = hybrid(nopal, cloud, 0.999)
    assert nopal.json("transcribe", whisper_tiny, sentence, "--config", configuration)["text"] == local
    assert "transcript is empty" in nopal.stderr


def test_speech_stays_while_patterns_are_set_unless_it_is_named(nopal, whisper_tiny, cloud, sentence):
    for allowed, requests in [("", 0), ("allow_unsearchable = ['audio']", 1)]:
        configuration = hybrid(nopal, cloud, 0.999, f"keep_local = ['password']\n{allowed}")
        nopal.json("transcribe", whisper_tiny, sentence, "--config", configuration)
        assert len(cloud.sizes) == requests


def test_a_sure_segment_and_its_summary_stay(nopal, whisper_tiny, tiny, cloud, sentence):
    options = ["--config", hybrid(nopal, cloud, 0.5), "--summarize", tiny]
    result = nopal.json("transcribe", whisper_tiny, sentence, *options)
    assert result["summary"] and not result["segments"][0]["cloud_handoff"]
    assert cloud.sizes == []
