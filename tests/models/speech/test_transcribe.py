"""`nopal transcribe` on recordings."""

import ctypes
import json
import os
import platform
import re
import signal
import struct
import subprocess
import sys
import time
import wave
from itertools import groupby
from operator import itemgetter

import numpy as np
import pytest


@pytest.fixture
def transcribe(nopal, whisper_tiny):
    return lambda *arguments, **options: nopal.json("transcribe", whisper_tiny, *arguments, **options)


def test_segments_and_words_have_the_recordings_times(transcribe, pcm, sentence):
    result = transcribe("-", "--word-timestamps", input=pcm(20, sentence, 60, sentence, 5))
    assert result["text"].count("behind the curtain") == 2
    assert result["text"] == "".join(segment["text"] for segment in result["segments"]).strip()
    assert (result["language"], result["duration"]) == ("en", pytest.approx(94.81, abs=0.01))
    words = [word for segment in result["segments"] for word in segment["words"]]
    times = [time for word in words for time in (word["start"], word["end"])]
    assert times == sorted(times)
    assert all(20 <= time <= 25 or 84.9 <= time <= 89.9 for time in times)
    assert all(0 < segment["confidence"] <= 1 and segment["cloud_handoff"] is False for segment in result["segments"])


@pytest.mark.parametrize(("form", "options"), [("srt", []), ("vtt", []), ("vtt", ["--word-timestamps"])])
def test_ffmpeg_reads_the_subtitles(nopal, whisper_tiny, pcm, sentence, form, options):
    text = nopal.run("transcribe", whisper_tiny, "-", "--format", form, *options, input=pcm(61, sentence))
    command = ["ffmpeg", "-v", "error", "-i", nopal.write(f"a.{form}", text), "-f", "ass", "-"]
    read = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    assert re.search(r"Dialogue: 0,0:01:01\.\d\d,0:01:0[2-5]\.\d\d,.*,He began", read)


def test_a_clip_shorter_than_a_second(transcribe, pcm, sentence):
    assert "began" in transcribe("-", "--language", "en", input=pcm(sentence)[6400:32000])["text"]


def test_silence_is_an_empty_transcript(nopal, whisper_tiny, transcribe, pcm):
    result = transcribe("-", input=pcm(40))
    assert (result["text"], result["segments"], result["duration"]) == ("", [], 40)
    assert nopal.run("transcribe", whisper_tiny, "-", input=pcm(1)) == ""
    assert nopal.run("transcribe", whisper_tiny, "-", "--format", "vtt", input=pcm(1)) == "WEBVTT\n\n"


@pytest.mark.extended
def test_every_wav_variant_is_taken(transcribe, data):
    for file in (data / "wav-variants").glob("*.wav"):
        assert transcribe(file, "--language", "en")["success"]


def test_an_interruption_loses_nothing(nopal, whisper_tiny, pcm, sentence):
    process = nopal.start("transcribe", whisper_tiny, "-", "--json", stdin=subprocess.PIPE)
    process.stdin.write(pcm(sentence, 12))
    process.stdin.flush()
    output = b""
    while b"left" not in output:  # the input is still open, so this was written as it came
        output += process.stdout.read1() or pytest.fail(process.stderr.read().decode())
    process.send_signal(signal.SIGINT)
    result = json.loads(output + process.stdout.read())
    assert (process.wait(), result["success"], result["error"]) == (1, False, "interrupted")
    assert "behind the curtain" in result["text"] and result["segments"]


def test_a_summary_is_made_in_stages(transcribe, make_tiny_llama, to_cact, pcm, sentence):
    # A token is a byte, so five of the sentence are more than this context.
    model = to_cact(make_tiny_llama(max_position_embeddings=320))
    result = transcribe("-", "--summarize", model, input=pcm(*[sentence, 0.5] * 3, 11, sentence, 11, sentence))
    assert len(result["text"]) > 320
    assert re.fullmatch("[a-z]+", result["summary"])


def test_several_files_go_on_after_a_failure_and_are_done_once(nopal, whisper_tiny, sentence):
    for name in ["a.flac", "c.flac"]:
        nopal.write(name, sentence.read_bytes())
    nopal.write("b.wav", "")
    command = ["transcribe", whisper_tiny, "a.flac", "b.wav", "c.flac", "--format", "srt", "--output-dir", "out"]
    nopal.run(*command, status=1)
    assert "b.wav is empty" in nopal.stderr and "1 of 3 files" in nopal.stderr
    first, last = sorted((nopal.folder / "out").iterdir())
    assert (first.name, last.name) == ("a.srt", "c.srt") and "He began" in last.read_text()

    # What is there may have been corrected, so it is never overwritten.
    first.write_text("Corrected")
    last.write_text("Of an earlier recording")
    os.utime(last, (0, 0))
    nopal.write("b.wav", sentence.read_bytes())
    nopal.run(*command, status=1)
    assert "a.flac: skipped" in nopal.stderr and "c.srt is older than c.flac" in nopal.stderr
    assert (first.read_text(), last.read_text()) == ("Corrected", "Of an earlier recording")
    assert "He began" in (nopal.folder / "out/b.srt").read_text()
    assert "written to" in nopal.error(*command[:3], "other/a.wav", "--output-dir", "out", status=2)


def test_a_killed_job_goes_on_within_its_file(nopal, whisper_tiny, pcm, sentence, data):
    other = data / "librispeech-clean/6829-68769-0003.flac"
    with wave.open(str(nopal.folder / "talk.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(pcm(sentence, 12, *[other, 12] * 6))
    whole = nopal.run("transcribe", whisper_tiny, "talk.wav")
    command = ["transcribe", whisper_tiny, "talk.wav", "--output-dir", "out"]
    checkpoint = nopal.folder / "out/talk.txt.nopal-checkpoint"
    with nopal.start(*command) as process:
        while process.poll() is None and not (checkpoint.exists() and "wizard" in checkpoint.read_text()):
            time.sleep(0.005)
        process.kill()
    assert checkpoint.stat().st_mode & 0o077 == 0

    # The changed word shows that the saved text is used. The last line is cut, as a kill can leave it.
    saved = checkpoint.read_text().replace("wizard", "witch") + '0123456789abcdef [[[[" Cut'
    checkpoint.write_text(saved)
    nopal.run(*command)
    assert [file.name for file in checkpoint.parent.iterdir()] == ["talk.txt"]
    assert (nopal.folder / "out/talk.txt").read_text() == whole.replace("wizard", "witch")

    nopal.write("work", saved)
    assert "wizard" in nopal.run(*command[:3], "--checkpoint", "work", "--vocabulary", "curtain")
    assert not (nopal.folder / "work").exists()
    nopal.write("work", saved.replace("[[[[", "[[[{"))
    assert nopal.run(*command[:3], "--checkpoint", "work") == whole


def test_another_file_is_not_taken_for_a_checkpoint(nopal, whisper_tiny, sentence):
    notes = nopal.write("notes.txt", "Mine")
    assert "not a transcription's checkpoint" in nopal.error(
        "transcribe", whisper_tiny, sentence, "--checkpoint", notes
    )
    assert notes.read_text() == "Mine"


def test_several_files_are_printed_under_their_names(nopal, whisper_tiny, transcribe, sentence, data):
    noise = data / "non-speech/dog.ogg"
    first, second = transcribe(sentence, noise)["files"]
    assert (first["file"], second["file"], second["text"]) == (str(sentence), str(noise), "")
    text = nopal.run("transcribe", whisper_tiny, sentence, noise)
    assert text == f"==> {sentence} <==\n{first['text']}\n==> {noise} <==\n"


def test_channels_are_speakers(nopal, whisper_tiny, transcribe, pcm, sentence, data):
    other = data / "librispeech-clean/6829-68769-0003.flac"
    turns = [np.frombuffer(pcm(clip), "<i2") for clip in (sentence, other, sentence)]
    # Each microphone also hears the other side, 14 dB down.
    gains = [(0.2, 1), (1, 0.2), (0.2, 1)]
    frames = np.concatenate([np.outer(turn, gain) for turn, gain in zip(turns, gains, strict=True)])
    with wave.open(str(nopal.folder / "call.wav"), "wb") as file:
        file.setparams((2, 2, 16000, 0, "NONE", ""))
        file.writeframes(frames.astype("<i2").tobytes())

    segments = transcribe("call.wav", "--speakers", "--word-timestamps")["segments"]
    words = [word for segment in segments for word in segment["words"]]
    said = [(speaker, "".join(w["text"] for w in turn)) for speaker, turn in groupby(words, itemgetter("speaker"))]
    assert [(speaker, text.split()[0]) for speaker, text in said] == [(2, "He"), (1, "It"), (2, "He")]
    assert "\nSpeaker 1: It was" in nopal.run("transcribe", whisper_tiny, "call.wav", "--speakers")


def test_a_spoken_question_is_answered_as_if_typed(nopal, transcribe, whisper_tiny, tiny, sentence):
    spoken = nopal.json("run", tiny, "--audio", sentence, "--speech-model", whisper_tiny, "--max-tokens", 20)
    typed = nopal.json("run", tiny, "-p", transcribe(sentence)["text"], "--max-tokens", 20)
    assert (spoken["response"], spoken["prefill_tokens"]) == (typed["response"], typed["prefill_tokens"])


def test_wrong_usage_and_bad_files(nopal, whisper_tiny, sentence, tiny):
    for arguments in [[], [sentence, "--mic"], [sentence, "--format", "doc"], [sentence, "--step", 1]]:
        nopal.error("transcribe", whisper_tiny, *arguments, status=2)
    assert "a.wav is empty" in nopal.error("transcribe", whisper_tiny, nopal.write("a.wav", ""))
    assert "klingon" in nopal.error("transcribe", whisper_tiny, sentence, "--language", "klingon")
    assert "speech" in nopal.error("transcribe", tiny, sentence)
    assert "language" in nopal.error("transcribe", whisper_tiny, sentence, "--summarize", whisper_tiny)


def forbid_sockets():
    """From here on, the kernel kills this process, or a child, if it asks for a socket."""
    socket_call = {"x86_64": 41, "aarch64": 198}[platform.machine()]
    load_call, jump_if_equal, verdict, kill, allow = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
    steps = [(load_call, 0, 0, 0), (jump_if_equal, 0, 1, socket_call), (verdict, 0, 0, kill), (verdict, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    no_new_privileges, seccomp, with_filter = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(seccomp, ctypes.c_ulong(with_filter), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
def test_no_socket_is_opened(nopal, whisper_tiny, sentence):
    control = subprocess.run([sys.executable, "-c", "import socket; socket.socket()"], preexec_fn=forbid_sockets)
    assert control.returncode == -signal.SIGSYS
    del nopal.environment["HF_HUB_OFFLINE"]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", sentence, nopal.folder / "a.m4a"], check=True)
    for arguments in [["a.m4a"], [sentence, "--stream", "--step", 3]]:
        assert "curtain" in nopal.run("transcribe", whisper_tiny, *arguments, preexec_fn=forbid_sockets)
