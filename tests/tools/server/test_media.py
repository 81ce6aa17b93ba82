"""Embeddings, recordings and live captions."""

import re
import subprocess

import numpy as np
import openai
import pytest
from openai.types.audio import TranscriptionVerbose

from tests.models.speech.test_speakers import installed, package  # noqa: F401

# The client calls the older endpoints deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

TEXTS = ["The cat sat on the mat.", "Él dijo: sí."]
WORDS = "complaint against the wizard"


def test_embeddings_are_the_commands(media_server, nopal, minilm):
    expected = nopal.json("embed", minilm, "--file", nopal.write("texts.txt", "\n".join(TEXTS)), "--threads", 1)
    create = media_server.client.embeddings.create
    for options in [{}, {"encoding_format": "float"}]:  # by default the client asks for base64
        result = create(model="minilm", input=TEXTS, **options)
        assert [item.index for item in result.data] == [0, 1]
        np.testing.assert_allclose([item.embedding for item in result.data], expected["embeddings"], atol=1e-6)
        assert result.usage.prompt_tokens == expected["tokens"]
    for width in [3, 4, 5]:  # each padding of base64
        start = np.array(expected["embeddings"][0][:width])
        [item] = create(model="minilm", input=TEXTS[0], dimensions=width).data
        np.testing.assert_allclose(item.embedding, start / np.linalg.norm(start), atol=1e-4)


def test_a_long_input_is_refused_unless_it_may_be_truncated(media_server):
    create, texts = media_server.client.embeddings.create, ["short", "word " * 300]
    with pytest.raises(openai.BadRequestError, match="text 2 has 302 tokens.*256.*truncate"):
        create(model="minilm", input=texts)
    assert create(model="minilm", input=texts, extra_body={"truncate": True}).nopal["truncated"] == 1


def test_bad_embeddings(media_server):
    for options, words in [
        ({"input": ""}, "empty"),
        ({"input": []}, "1 to 2048"),
        ({"input": ["a"] * 2049}, "1 to 2048"),
        ({"input": [[1, 2]]}, "token ids"),
        ({"dimensions": 385}, "384"),
        ({"model": "tiny"}, "for embedding"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            media_server.client.embeddings.create(**{"model": "minilm", "input": "a"} | options)


@pytest.fixture
def transcribe(media_server, sentence):
    def create(file=sentence, **options):
        return media_server.client.audio.transcriptions.create(model="whisper", file=file, **options)

    return create


def test_every_format_of_transcript(transcribe, nopal, whisper_tiny, sentence):
    plain = transcribe()
    assert WORDS in plain.text
    assert (plain.nopal["answered_by"], plain.usage.seconds) == ("device", 5)
    assert 0.5 < plain.nopal["confidence"] < 1
    assert transcribe(response_format="text") == plain.text + "\n"
    srt, vtt = transcribe(response_format="srt"), transcribe(response_format="vtt")
    assert srt == nopal.run("transcribe", whisper_tiny, sentence, "--format", "srt", "--threads", 1)
    assert vtt == "WEBVTT\n\n" + re.sub(r"(?m)^\d+\n", "", re.sub(r",(\d{3})", r".\1", srt))

    verbose = transcribe(response_format="verbose_json", timestamp_granularities=["word", "segment"], language="en")
    TranscriptionVerbose.model_validate(verbose.to_dict())
    assert [word.word for word in verbose.words] == plain.text.split()
    assert 0 <= verbose.segments[0].start < verbose.segments[-1].end <= verbose.duration

    *deltas, done = transcribe(stream=True)
    assert "".join(event.delta for event in deltas) == done.text == plain.text


def test_the_sides_of_a_call_and_what_was_left_out(transcribe, sentence, tool, tmp_path):
    def record(name, delay):
        tracks = ["-filter_complex", f"[0]adelay={delay}[late]", "-map", "0:a", "-map", "[late]"]
        subprocess.run([tool("ffmpeg"), "-v", "error", "-i", sentence, *tracks, tmp_path / name], check=True)
        return tmp_path / name

    options = {"response_format": "verbose_json", "timestamp_granularities": ["word"]}
    call = transcribe(record("call.mka", 5500), **options, extra_body={"speakers": True})
    assert (call.segments[0].speaker, call.segments[-1].speaker, call.nopal["gaps"]) == (1, 2, [])
    assert (call.words[0].speaker, call.words[-1].speaker) == (1, 2)
    with pytest.raises(openai.BadRequestError, match="needs the speaker model"):
        transcribe(tmp_path / "call.mka", extra_body={"speaker_count": 3})
    [warning] = transcribe(record("film.mka", 0)).nopal["warnings"]
    assert warning.startswith("the file has 2 audio tracks; left out: 2")


@pytest.mark.usefixtures("installed")
def test_the_first_request_for_speakers_converts_their_model(serve, whisper_tiny, sentence):
    create = serve(f"whisper={whisper_tiny}").client.audio.transcriptions.create
    assert WORDS in create(model="whisper", file=sentence, extra_body={"speakers": True}).text


def test_a_long_prompt_is_cut(transcribe):
    result = transcribe(prompt="We spoke about the budget and the new office. " * 30)
    assert WORDS in result.text and "only the last 223" in result.nopal["warnings"][0]


def test_notes(serve, scripted):
    server = serve(f"notes={scripted(['Ann will', ' order chairs.'])}")
    segments = [{"start": 3, "end": 5, "text": " I will order the chairs."}]
    notes = server.json("POST", "/v1/audio/notes", {"model": "notes", "segments": segments, "summary_only": True})
    assert notes["nopal"].pop("decode_tps") > 0 and notes["nopal"].pop("finish_reason") == "stop"
    assert notes == {
        "summary": "Ann will order chairs.",
        "truncated": False,
        "sections": [{"start": 3, "end": 5, "text": "Ann will order chairs."}],
        "nopal": {"warnings": [], "answered_by": "device"},
    }
    for wrong in [{}, {"segments": "text"}, {"segments": [1]}]:
        assert "segments" in server.error(400, "POST", "/v1/audio/notes", wrong)


def test_translation(media_server, sentence):
    assert WORDS in media_server.client.audio.translations.create(model="whisper", file=sentence).text


def test_a_format_that_ffmpeg_reads(transcribe, sentence, tool, tmp_path):
    subprocess.run([tool("ffmpeg"), "-v", "error", "-i", sentence, tmp_path / "talk.m4a"], check=True)
    assert WORDS in transcribe(tmp_path / "talk.m4a").text


def test_floats_in_the_int16_range_are_refused(transcribe, sentence, tool, tmp_path):
    floats = ["-af", "volume=32768:precision=float", "-c:a", "pcm_f32le"]
    subprocess.run([tool("ffmpeg"), "-v", "error", "-i", sentence, *floats, tmp_path / "talk.wav"], check=True)
    with pytest.raises(openai.BadRequestError, match="int16"):
        transcribe(tmp_path / "talk.wav")


def test_bad_recordings(transcribe, media_server, sentence):
    for contents in [b"", b"Not a recording", f"#EXTM3U\n#EXTINF:5,\n{sentence}\n#EXT-X-ENDLIST\n".encode()]:
        with pytest.raises(openai.BadRequestError) as refused:
            transcribe(("talk.m3u8", contents))
        assert "/dev/" not in refused.value.message
    for options in [{"response_format": "yaml"}, {"language": "klingon"}, {"timestamp_granularities": ["word"]}]:
        with pytest.raises(openai.BadRequestError):
            transcribe(**options)

    path, form = "/v1/audio/transcriptions", {"Content-Type": "multipart/form-data; boundary=edge"}
    field = '--edge\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'.format
    assert "multipart" in media_server.error(400, "POST", path, {"file": str(sentence)})
    assert "file" in media_server.error(400, "POST", path, field("model", "whisper") + "--edge--\r\n", form)
    assert "file" in media_server.error(400, "POST", path, field("file", sentence) + "--edge--\r\n", form)
    assert "cut short" in media_server.error(400, "POST", path, field("file", "RIFF"), form)
    assert "fields" in media_server.error(413, "POST", path, field("prompt", "a") * 100 + "--edge--\r\n", form)


def test_a_small_file_of_many_hours_is_refused(transcribe, tool, tmp_path):
    silence = ["-f", "lavfi", "-i", "anullsrc=r=1000:cl=mono:n=65535", "-t", "29000", "-frame_size", "65535"]
    subprocess.run([tool("ffmpeg"), "-v", "error", *silence, tmp_path / "silence.flac"], check=True)
    with pytest.raises(openai.APIStatusError, match="8 hours") as refused:
        transcribe(tmp_path / "silence.flac")
    assert refused.value.status_code == 413


def test_live_captions(media_server, pcm, sentence):
    samples = pcm(sentence)
    path = "/nopal/captions/" + media_server.json("POST", "/nopal/captions", {"language": "en", "step": 2})["id"]
    updates = [media_server.json("POST", path, samples[at : at + 32000]) for at in range(0, len(samples), 32000)]
    assert any(update["pending"] for update in updates)
    assert "whole samples" in media_server.error(400, "POST", path, b"odd")
    updates.append(media_server.json("DELETE", path))
    assert WORDS in "".join(update["confirmed"] for update in updates)
    media_server.error(404, "POST", path, b"")


def test_live_streams_are_bounded(serve, whisper_tiny):
    server = serve(whisper_tiny)
    streams = [server.json("POST", "/nopal/captions", {})["id"] for _ in range(8)]
    server.error(429, "POST", "/nopal/captions", {})
    server.json("DELETE", f"/nopal/captions/{streams[0]}")
    server.json("POST", "/nopal/captions", {})
    server.stop()
