"""Speakers within one channel: the model against PyTorch, and whole conversations."""

import subprocess
import wave
from itertools import groupby
from operator import itemgetter

import numpy as np
import pytest
from speaker_model import install_speaker_model

# Three readers, of whom the first two speak again.
TURNS = ["61-70968-0000", "6829-68769-0000", "61-70968-0002", "1089-134686-0002", "6829-68769-0003"]


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return install_speaker_model(tmp_path_factory.mktemp("speakers"))


@pytest.fixture
def installed(nopal, package):
    nopal.home.mkdir(exist_ok=True)
    (nopal.home / "speakers").symlink_to(package.parent)


@pytest.fixture
def record(nopal, pcm, data):
    def write(channels):
        samples = np.frombuffer(pcm(*(data / f"librispeech-clean/{clip}.flac" for clip in TURNS)), "<i2")
        with wave.open(str(nopal.folder / "meeting.wav"), "wb") as file:
            file.setparams((channels, 2, 16000, 0, "NONE", ""))
            file.writeframes(samples.repeat(channels).tobytes())
        return "meeting.wav"

    return write


def reference_embedding(state, clip):
    import torch
    from transformers.audio_utils import mel_filter_bank

    lstm = torch.nn.LSTM(40, 256, 3)
    lstm.load_state_dict({name.removeprefix("lstm."): value for name, value in state.items() if "lstm" in name})
    samples = torch.tensor(clip * 0.063 / np.sqrt(np.mean(clip**2)))
    powers = torch.stft(samples, 400, 160, window=torch.hann_window(400), center=False, return_complex=True).abs() ** 2
    bands = powers.T @ torch.tensor(mel_filter_bank(201, 40, 0, 8000, 16000, "slaney", "slaney")).float()
    with torch.no_grad():
        voice = torch.relu(state["linear.weight"] @ lstm(bands)[0][-1] + state["linear.bias"])
    return (voice / voice.norm()).numpy()


@pytest.mark.parametrize(("flags", "tolerance"), [(("--bits", 16), 0.005), ((), 0.08)])
def test_embeddings_match_pytorch(build, tmp_path, package, to_cact, pcm, sentence, flags, tolerance):
    import torch

    # PyTorch's restricted reader refuses a file of this age.
    state = torch.load(package / "pretrained.pt", map_location="cpu", weights_only=False)["model_state"]
    samples = np.frombuffer(pcm(sentence), "<i2").astype(np.float32) / 32768
    clips = [samples[8000:16000], samples[20000:60000], samples[30000:38000] / 50, samples[40000:65600]]
    for index, clip in enumerate(clips):
        clip.tofile(tmp_path / str(index))
    driver = [build / "tests/bin/speakers_driver", build / "lib/nopal/backends", to_cact(package, flags)]
    subprocess.run([*driver, tmp_path / "out", *(tmp_path / str(index) for index in range(len(clips)))], check=True)
    found = np.fromfile(tmp_path / "out", np.float32).reshape(len(clips), -1)
    assert np.linalg.norm(found - [reference_embedding(state, clip) for clip in clips], axis=1).max() < tolerance


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("channels", [1, 2])
def test_voices_are_told_apart(nopal, whisper_tiny, record, channels):
    result = nopal.json("transcribe", whisper_tiny, "--speakers", record(channels), "--word-timestamps")
    words = [word for segment in result["segments"] for word in segment["words"]]
    assert [speaker for speaker, _ in groupby(words, itemgetter("speaker"))] == [1, 2, 1, 3, 2]
    assert "".join(word["text"] for word in words).strip() == result["text"]


def test_a_count_and_a_model_are_obeyed(nopal, whisper_tiny, record, package):
    text = nopal.run("transcribe", whisper_tiny, record(1), "--speakers", 2, "--speaker-model", package)
    assert {line.partition(":")[0] for line in text.splitlines()} == {"Speaker 1", "Speaker 2"}


def test_the_configuration_may_name_the_model(nopal, whisper_tiny, sentence, package, data):
    config = nopal.write("nopal.toml", f'[models.speakers]\nsource = "{package}"\n')
    assert nopal.run("transcribe", whisper_tiny, sentence, "--speakers", "--config", config).startswith("Speaker 1: He")
    assert nopal.run("transcribe", whisper_tiny, data / "non-speech/dog.ogg", "--speakers", "--config", config) == ""


def test_mistakes_are_named(nopal, whisper_tiny, sentence):
    command = ["transcribe", whisper_tiny, sentence, "--speakers"]
    assert f'--target "{nopal.home}/speakers" resemblyzer' in nopal.error(*command)
    assert "speakers" in nopal.error(*command, "--speaker-model", whisper_tiny)
    assert "from 1 to 64" in nopal.error(*command, 65, status=2)
