"""Whisper and its conversion, against transformers."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

TOKENS = [50258, 50259, 50359, 50363, 634, 4283, 257]


@pytest.fixture(scope="module")
def samples(pcm, sentence):
    return np.frombuffer(pcm(sentence), np.int16).astype(np.float32) / 32768


@pytest.fixture(scope="module")
def whisper_half(whisper_tiny_source, to_cact):
    return to_cact(whisper_tiny_source)


def relative_errors(build, folder, source, file, samples):
    """Of the encoder's output, and of the logits."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(source, dtype=torch.float32)
    extractor = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    features = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        output = model(features, decoder_input_ids=torch.tensor([TOKENS]))
    expected = [output.encoder_last_hidden_state.numpy().ravel(), output.logits.numpy().ravel()]

    samples.tofile(folder / "in")
    command = [build / "tests/bin/whisper_driver", build / "lib/nopal/backends", file, folder / "in", folder / "out"]
    subprocess.run([*command, *map(str, TOKENS)], check=True)
    actual = np.split(np.fromfile(folder / "out", np.float32), [-expected[1].size])
    expected[0] = expected[0][: actual[0].size]  # cached padding is not written
    return [np.linalg.norm(a - e) / np.linalg.norm(e) for a, e in zip(actual, expected, strict=True)]


def test_half_precision_matches_transformers(build, tmp_path, whisper_tiny_source, whisper_half, samples):
    assert max(relative_errors(build, tmp_path, whisper_tiny_source, whisper_half, samples)) < 0.003


@pytest.mark.parametrize(("seconds", "tolerance"), [(1.5, 0.003), (4.9, 0.15)])
def test_cached_padding(build, tmp_path, whisper_tiny_source, whisper_half, samples, monkeypatch, seconds, tolerance):
    """It is exact for the window that it came from, and close for another."""
    monkeypatch.setenv("PADDING_FROM", "24000")
    heard = samples[: round(seconds * 16000)]
    assert max(relative_errors(build, tmp_path, whisper_tiny_source, whisper_half, heard)) < tolerance
    assert (tmp_path / "out").stat().st_size / 4 - len(TOKENS) * 51865 < 384 * 50 * (seconds + 0.6)


def save_random_model(folder, tokenizer_source, **settings):
    import torch
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 1}
    torch.manual_seed(0)
    model = WhisperForConditionalGeneration(
        WhisperConfig(num_mel_bins=128, d_model=32, encoder_ffn_dim=48, decoder_ffn_dim=64, **heads | settings)
    )
    for name, parameter in model.named_parameters():
        parameter.data.normal_(mean=1 if name.endswith("norm.weight") else 0, std=0.15)
    model.save_pretrained(folder)
    shutil.copy(tokenizer_source / "tokenizer.json", folder)
    return folder


def test_128_bands_and_a_full_window_match_transformers(build, tmp_path, whisper_tiny_source, to_cact):
    save_random_model(tmp_path / "source", whisper_tiny_source, encoder_layers=1, decoder_layers=2)
    noise = np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32)
    assert max(relative_errors(build, tmp_path, tmp_path / "source", to_cact(tmp_path / "source"), noise)) < 0.003


def test_word_times_match_transformers(nopal, whisper_tiny_source, whisper_tiny, sentence, samples):
    from transformers import pipeline

    recognize = pipeline("automatic-speech-recognition", str(whisper_tiny_source), device="cpu")
    expected = recognize(samples, return_timestamps="word", generate_kwargs={"language": "en", "num_beams": 1})[
        "chunks"
    ]
    segments = nopal.json("transcribe", whisper_tiny, sentence, "--word-timestamps")["segments"]
    words = [word for segment in segments for word in segment["words"]]
    assert len(words) == len(expected)
    assert np.median([abs(a["end"] - b["timestamp"][1]) for a, b in zip(words, expected, strict=True)]) < 0.08


def test_beam_search_matches_transformers(nopal, data, pcm, whisper_tiny_source, whisper_half):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    clip = data / "librispeech-other/1998-15444-0002.flac"
    processor = WhisperProcessor.from_pretrained(whisper_tiny_source)
    features = processor(np.frombuffer(pcm(clip), np.int16) / 32768, sampling_rate=16000, return_tensors="pt")
    model = WhisperForConditionalGeneration.from_pretrained(whisper_tiny_source)
    [tokens] = model.generate(features.input_features, language="en", num_beams=5)
    greedy, beam = (
        nopal.json("transcribe", whisper_half, clip, "--language", "en", "--beam-size", size)["text"] for size in (1, 5)
    )
    assert beam == processor.decode(tokens, skip_special_tokens=True).strip() != greedy


def test_it_translates(nopal, data, whisper_tiny):
    result = nopal.json("transcribe", whisper_tiny, data / "fleurs/fr-000.ogg", "--translate")
    assert result["language"] == "fr" and "the accident" in result["text"].lower()


def test_a_vocabulary_decides_a_spelling(nopal, data, whisper_tiny):
    clip = data / "librispeech-other/367-130732-0005.flac"
    assert "Delmonico" not in nopal.run("transcribe", whisper_tiny, clip)
    assert "Delmonico" in nopal.run("transcribe", whisper_tiny, clip, "--vocabulary", "Newberg, the Delmonico.")


def test_an_unknown_language_is_refused_with_the_known_ones(nopal, whisper_tiny, sentence):
    assert "fr, gl" in nopal.error("transcribe", whisper_tiny, sentence, "--language", "klingon")


def test_it_is_inspected_and_placed_like_any_model(nopal, whisper_tiny):
    summary, plan = nopal.json("inspect", whisper_tiny), nopal.json("plan", whisper_tiny)
    assert summary["family"] == "whisper" and 6 <= summary["bits"] <= 8 and 0.98 < summary["quality"]["cosine"] < 1
    prefill, decode = ([choice["layer"] for choice in plan[phase]] for phase in ("prefill", "decode"))
    assert "encoder.3" in prefill and "encoder.3" not in decode and "head" in decode
    assert "no language model" in nopal.error("run", whisper_tiny, "-p", "Hello")


def test_an_option_that_would_be_ignored_is_refused(nopal, tmp_path, whisper_tiny_source):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/model.safetensors").symlink_to(whisper_tiny_source / "model.safetensors")
    nopal.write(
        "source/config.json", json.loads((whisper_tiny_source / "config.json").read_text()) | {"scale_embedding": True}
    )
    assert "scale_embedding" in nopal.error("convert", "source", "-o", "model.cact")


@pytest.fixture
def fine_tune(nopal, whisper_tiny_source, to_cact):
    """Whisper-tiny with other generation settings."""

    def make(**settings):
        source = Path(tempfile.mkdtemp(dir=nopal.folder))
        for file in whisper_tiny_source.iterdir():
            if file.name == "generation_config.json":
                (source / file.name).write_text(json.dumps(json.loads(file.read_text()) | settings))
            else:
                (source / file.name).symlink_to(file)
        return to_cact(source)

    return make


@pytest.mark.parametrize(
    "settings",
    [{"language": "french", "task": "translate"}, {"forced_decoder_ids": [[1, 50265], [2, 50358], [3, 50363]]}],
)
def test_a_fine_tunes_language_and_task_are_obeyed(nopal, data, fine_tune, sentence, settings):
    model = fine_tune(**settings)
    assert "the accident" in nopal.run("transcribe", model, data / "fleurs/fr-000.ogg").lower()
    assert nopal.json("transcribe", model, "-", input=bytes(3200))["language"] == "fr"
    assert nopal.json("transcribe", model, sentence, "--language", "English")["language"] == "en"


def test_a_teachers_alignment_heads_are_not_used(nopal, fine_tune, whisper_tiny, sentence):
    def word_ends(model):
        segments = nopal.json("transcribe", model, sentence, "--word-timestamps")["segments"]
        return [word["end"] for segment in segments for word in segment["words"]]

    distilled = fine_tune(alignment_heads=[[0, 0], [13, 15], [25, 6]])
    assert np.median(np.abs(np.subtract(word_ends(distilled), word_ends(whisper_tiny)))) < 0.1


def test_a_pruned_decoder_does_not_pretend_to_translate(nopal, tmp_path, whisper_tiny_source, to_cact, sentence):
    turbo = to_cact(save_random_model(tmp_path / "source", whisper_tiny_source, encoder_layers=2, decoder_layers=1))
    assert "not trained to translate" in nopal.error("transcribe", turbo, sentence, "--translate")


def test_a_ruinous_size_is_refused(nopal, tmp_path, whisper_tiny_source):
    assert "ruined" in nopal.error("convert", whisper_tiny_source, "-o", "model.cact", "--bits", 2)
    assert not (tmp_path / "model.cact").exists()


@pytest.mark.extended
def test_calibration_betters_a_small_size(build, nopal, data, tmp_path, whisper_tiny_source, samples):
    errors = []
    for options in ([], ["--calibration", data / "fleurs"]):
        result = nopal.json("convert", whisper_tiny_source, "-o", "model.cact", "--bits", 4.5, "--force", *options)
        assert 4.4 < result["bits"] <= 4.5
        errors.append(relative_errors(build, tmp_path, whisper_tiny_source, tmp_path / "model.cact", samples)[0])
    print(errors)
    assert "manifest.tsv" in nopal.stderr and errors[1] < 0.8 * errors[0]
