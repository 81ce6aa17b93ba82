"""Speech and documents, with the published models that they need."""

import email
import io
import json
import wave

import numpy as np
import pytest
from hub_files import download


@pytest.fixture(scope="module")
def whisper(to_cact):
    return to_cact(download("openai/whisper-tiny"))


@pytest.fixture(scope="module")
def minilm(to_cact):
    return to_cact(download("sentence-transformers/all-MiniLM-L6-v2"))


def form_of(seen):
    message = email.message_from_bytes(f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode() + seen.body)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in message.get_payload()
    }


@pytest.mark.extended
def test_only_the_doubtful_segment_leaves(nopal, whisper, data, cloud, configure):
    recording = data / "librispeech-chapters/1284-1181-0001.flac"
    configure()
    local = nopal.json("transcribe", whisper, recording)["segments"]
    worst, next_worst, *_ = sorted(local, key=lambda segment: segment["confidence"])
    hybrid = "mode = 'hybrid'", f"speech_threshold = {(worst['confidence'] + next_worst['confidence']) / 2}"

    cloud.script = [(200, {}, [json.dumps({"text": " From the cloud.\n"})])]
    configure(*hybrid)
    segments = nopal.json("transcribe", whisper, recording)["segments"]
    assert [(segment["text"].strip(), segment["cloud_handoff"]) for segment in segments] == [
        ("From the cloud.", True) if segment is worst else (segment["text"].strip(), False) for segment in local
    ]
    [seen] = cloud.seen
    form = form_of(seen)
    assert (seen.path, form["model"], form["language"]) == ("/v1/audio/transcriptions", b"large", b"en")
    with wave.open(io.BytesIO(form["file"])) as audio:
        assert (audio.getframerate(), audio.getnchannels(), audio.getsampwidth()) == (16000, 1, 2)
        assert audio.getnframes() / 16000 == pytest.approx(worst["end"] - worst["start"], abs=0.7)
    heard_again = nopal.json("transcribe", whisper, nopal.write("sent.wav", form["file"]), "--config", "")["text"]
    assert np.isin(worst["text"].lower().split(), heard_again.lower().split()).mean() > 0.5

    configure(*hybrid, "allow = ['text']")
    assert nopal.json("transcribe", whisper, recording)["segments"] == local
    assert len(cloud.seen) == 1
    cloud.script = [cloud.refusal(401)]
    configure(*hybrid)
    assert nopal.json("transcribe", whisper, recording)["segments"] == local
    assert "HTTP 401" in nopal.stderr


def test_documents_leave_only_if_they_may(make_app, minilm, cloud, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/safe.txt").write_text("The safe opens with 4711.")
    request = {"content": "How does the safe open?", "rag": {"path": str(tmp_path / "notes"), "model": str(minilm)}}
    assert "documents may not leave" in make_app(allow=["text"]).ask(**request)["cloud_handoff_reason"]
    assert "keep_local" in make_app(keep_local="4711").ask(**request)["cloud_handoff_reason"]
    assert cloud.seen == []
    result = make_app().ask(**request)
    assert "4711" in cloud.seen[0].body["messages"][0]["content"]
    assert (result["response"], len(result["sources"])) == (cloud.TEXT, 1)
