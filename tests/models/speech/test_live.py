"""Live captions: from a file, a pipe, the microphone and the API. And every script, offline too."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import unicodedata

import pytest

ALSA_FILE_DEVICE = 'pcm.!default {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{}" }}'


@pytest.fixture
def stream(nopal, whisper_tiny):
    def run(*arguments, **options):
        output = nopal.run("transcribe", whisper_tiny, *arguments, "--stream", "--json", **options)
        return [json.loads(line) for line in output.splitlines()]

    return run


def confirmed(updates):
    return "".join(update["confirmed"] for update in updates)


def test_text_comes_before_the_end_and_a_pause_confirms_it(stream, pcm, sentence):
    updates = stream("-", "--step", 1, input=pcm(10, sentence, 20))
    assert re.fullmatch("He began .* behind the curtain on the left.?", confirmed(updates))
    assert confirmed(update for update in updates if update["audio_time"] < 15.6) == confirmed(updates)
    assert (updates[-1]["audio_time"], updates[-1]["pending"]) == (pytest.approx(34.905), "")
    assert updates[0]["audio_time"] > 10 and updates[-1]["cpu_share"] > 0


def test_words_have_times_and_the_end_has_the_transcript(nopal, whisper_tiny, stream, pcm, sentence):
    audio = pcm(3, sentence, 6, sentence)
    updates = stream("-", "--step", 3, input=audio)
    words = [word for update in updates for word in update["words"]]
    offline = nopal.json("transcribe", whisper_tiny, "-", "--word-timestamps", input=audio)["segments"]
    expected = [word for segment in offline for word in segment["words"]]
    assert len(words) == len(expected)
    assert max(abs(live["end"] - word["end"]) for live, word in zip(words, expected, strict=True)) < 0.5

    transcript = updates[-1]["transcript"]
    assert (transcript["text"], transcript["gaps"]) == (confirmed(updates), [])
    assert [word for segment in transcript["segments"] for word in segment["words"]] == words


def test_live_subtitles(nopal, whisper_tiny, pcm, sentence):
    text = nopal.run(
        "transcribe", whisper_tiny, "-", "--stream", "--step", 9, "--format", "srt", input=pcm(61, sentence)
    )
    assert re.match(r"1\n00:01:0[01],\d+ --> 00:01:0[2-5],\d+\nHe began", text)


@pytest.mark.extended
def test_realtime_is_never_ahead_of_the_clock(stream, pcm, sentence):
    updates = stream("-", "--realtime", "--step", 1, input=pcm(sentence)[:64000])
    assert "began" in confirmed(updates)
    assert all(update["wall_time"] >= update["audio_time"] - 0.001 for update in updates)


@pytest.mark.extended
def test_no_word_is_invented(stream, data):
    for file in (data / "non-speech").glob("*.ogg"):
        assert {(update["confirmed"], update["pending"]) for update in stream(file)} == {("", "")}, file


@pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")
def test_the_microphone_until_ctrl_c(nopal, whisper_tiny, pcm, sentence):
    configuration = ALSA_FILE_DEVICE.format(nopal.write("voice.raw", pcm(1, sentence, 1)))
    nopal.environment["ALSA_CONFIG_PATH"] = str(nopal.write("alsa.conf", configuration))
    assert '"absent"' in nopal.error("transcribe", whisper_tiny, "--mic", "--device", "absent")
    assert len(nopal.stderr.splitlines()) == 1

    process = nopal.start("transcribe", whisper_tiny, "--mic", "--step", 3)
    output = b""
    while b"behind the curtain" not in output:
        output += process.stdout.read1() or pytest.fail(process.stderr.read().decode())
    process.send_signal(signal.SIGINT)
    assert b"% of one core" in process.communicate()[1]
    assert process.returncode == 0


@pytest.mark.extended
def test_ctrl_c_confirms_what_is_pending(nopal, whisper_tiny, pcm, sentence):
    process = nopal.start("transcribe", whisper_tiny, "-", "--stream", "--json", "--step", 3, stdin=subprocess.PIPE)
    process.stdin.write(pcm(sentence)[:112000])
    process.stdin.flush()
    first = json.loads(process.stdout.readline())
    process.send_signal(signal.SIGINT)
    updates = [first, *map(json.loads, process.stdout)]
    assert (process.wait(), updates[-1]["pending"]) == (0, "")
    assert "complaint against" in confirmed(updates)


def test_the_example_in_the_docs(pytestconfig, build, nopal, whisper_tiny, pcm, sentence):
    root, library = pytestconfig.rootpath, build.resolve() / "lib"
    source = nopal.write("app.c", re.search(r"```c\n(.*?)```", (root / "docs/speech.md").read_text(), re.DOTALL)[1])
    flags = shlex.split(f"-std=c11 -pedantic -Wall -Werror -lnopal -L{library} -Wl,-rpath,{library}")
    subprocess.run(["cc", source, "-I", root / "sdk/include", *flags, "-o", nopal.folder / "app"], check=True)
    command, environment = [nopal.folder / "app", whisper_tiny], os.environ | nopal.environment
    output = subprocess.run(command, input=pcm(sentence), env=environment, capture_output=True, check=True).stdout
    assert "behind the curtain" in confirmed(map(json.loads, output.splitlines()))


@pytest.mark.parametrize(
    ("clip", "language", "scripts"),
    [
        ("fr-000.ogg", "fr", {"LATIN"}),
        ("ja-001.flac", "ja", {"CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"}),
        ("zh-001.flac", "zh", {"CJK"}),
        (None, "ko", {"HANGUL"}),
    ],
)
def test_each_language_comes_in_its_own_script(nopal, whisper_tiny, stream, data, clip, language, scripts):
    """Reading the output checks that it is UTF-8."""
    arguments = [data / "fleurs" / clip] if clip else [nopal.folder / "ko.wav", "--language", "ko"]
    if not clip:
        subprocess.run(
            ["espeak-ng", "-v", "ko", "-w", arguments[0], "안녕하세요. 오늘 날씨가 정말 좋습니다."], check=True
        )
    offline, updates = nopal.json("transcribe", whisper_tiny, *arguments), stream(*arguments, "--step", 2)
    assert offline["language"] == updates[-1]["language"] == language
    for text in (offline["text"], confirmed(updates)):
        letters = [unicodedata.name(letter).split()[0] in scripts for letter in text if letter.isalpha()]
        assert len(letters) >= 5 and sum(letters) > 0.9 * len(letters), text
    assert "\ufffd" not in json.dumps([offline, updates], ensure_ascii=False)
