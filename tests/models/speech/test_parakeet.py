"""Parakeet against transformers, with tiny random weights; and the published models on real speech."""

import csv
import itertools
import json
import os
import re
import shutil
import string
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hub_files import download

RATE, FRAME_SECONDS = 16000, 0.08
PIECES = ["<unk>", "<|en|>", *(f"▁{letter}" for letter in string.ascii_lowercase[:12]), *"mnopé"]
BLANK = len(PIECES)
SHAPE = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 96}
# The first two differ as the published models do.
VARIANTS = {
    "ctc": {"num_mel_bins": 80},
    "tdt": {"num_mel_bins": 128, "attention_bias": False, "convolution_bias": False, "scale_input": False},
    "rnnt": {"num_mel_bins": 80},
    "cache-aware": {"num_mel_bins": 128, "sliding_window": 15, "default_num_lookahead_tokens": 3},
}
TRANSDUCERS = {
    "tdt": ("ParakeetTDTConfig", "ParakeetForTDT"),
    "rnnt": ("ParakeetRNNTConfig", "ParakeetForRNNT"),
    "cache-aware": ("NemotronAsrStreamingConfig", "NemotronAsrStreamingForRNNT"),
}


def make_model(head, folder, **settings):
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    tokenizer = Tokenizer(models.BPE({piece: token for token, piece in enumerate(PIECES)}, [], unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "<blank>"])
    tokenizer.save(str(folder / "tokenizer.json"))

    settings |= {"vocab_size": BLANK + 1, "encoder_config": SHAPE | VARIANTS[head] | {"subsampling_conv_channels": 16}}
    torch.manual_seed(0)
    if head == "ctc":
        model = transformers.ParakeetForCTC(transformers.ParakeetCTCConfig(pad_token_id=BLANK, **settings))
    else:
        config_type, model_type = (getattr(transformers, name) for name in TRANSDUCERS[head])
        model = model_type(config_type(blank_token_id=BLANK, decoder_hidden_size=32, **settings))
    for name, tensor in model.state_dict().items():
        if name.endswith("running_var") or re.search(r"norm\w*\.weight", name):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point():
            deviation = (
                0.1 if tensor.dim() == 1 else 1 if re.search("bias_[uv]|embed", name) else tensor[0].numel() ** -0.5
            )
            tensor.copy_(torch.randn_like(tensor).mul(deviation).half())
    model.eval()
    if head != "ctc":  # or it would say much the same at every frame
        model.encoder_projector.weight.data *= 2
        model.encoder_projector.bias.data -= torch.from_numpy(encode(model, chirps(2))[1].mean(0))
        model.joint.head.weight.data -= model.joint.head.weight.data.mean(1, keepdim=True)
        model.decoder.decoder_projector.weight.data *= 2
    if head in {"rnnt", "cache-aware"}:  # or it would hardly ever move on by itself
        model.joint.head.bias.data[BLANK] += 1 if head == "rnnt" else 2
    model.save_pretrained(folder)
    return model


def features(model, samples):
    from transformers import NemotronAsrStreamingFeatureExtractor, ParakeetFeatureExtractor

    kind = NemotronAsrStreamingFeatureExtractor if "nemotron" in model.config.model_type else ParakeetFeatureExtractor
    extractor = kind(feature_size=model.config.encoder_config.num_mel_bins)
    return extractor(samples, sampling_rate=RATE, return_tensors="pt")


def chirps(seconds):
    random = np.random.default_rng(0)
    count = round(seconds * RATE)
    pitches = np.repeat(random.uniform(100, 4000, count // 1500 + 1), 1500)[:count]
    return (0.3 * np.sin(2 * np.pi * np.cumsum(pitches) / RATE) + random.normal(0, 0.01, count)).astype(np.float32)


@pytest.fixture(scope="module")
def tiny_models(tmp_path_factory, to_cact):
    folders = {head: tmp_path_factory.mktemp(head) for head in VARIANTS}
    return {head: (make_model(head, folder), folder, to_cact(folder)) for head, folder in folders.items()}


@pytest.fixture
def drive(build, tmp_path):
    def run(file, samples, *arguments):
        samples.tofile(tmp_path / "samples")
        command = [build / "tests/bin/parakeet_driver", build / "lib/nopal/backends", file, tmp_path / "samples"]
        process = subprocess.run([*command, *map(str, arguments)], capture_output=True, encoding="utf-8")
        assert process.returncode == 0, process.stderr
        return [line.split("\t") for line in process.stdout.splitlines()]

    return run


def encode(model, samples):
    """The last layer's output and the head's."""
    import torch

    with torch.no_grad():
        output = model.encoder(**features(model, samples))
        encoded = output.last_hidden_state[:, : output.attention_mask.sum()]
        head = model.ctc_head if hasattr(model, "ctc_head") else model.encoder_projector
        return encoded[0].numpy(), head(encoded)[0].numpy()


def encoding_errors(drive, file, model, samples, output):
    drive(file, samples, "encode", output)
    expected = encode(model, samples)
    found = np.split(np.fromfile(output, np.float32), [expected[0].size])
    return [np.linalg.norm(a - b.ravel()) / np.linalg.norm(b) for a, b in zip(found, expected, strict=True)]


# Each halving meets an odd and an even length, and the longest piece has every distance.
@pytest.mark.parametrize(
    ("head", "seconds"),
    [
        ("ctc", 0.05),
        ("ctc", 2.535),
        ("ctc", 1.06),
        ("tdt", 0.84),
        ("tdt", 30),
        ("cache-aware", 0.33),
        ("cache-aware", 25.07),
    ],
)
def test_encoder_matches_transformers(tiny_models, drive, tmp_path, head, seconds):
    model, _, file = tiny_models[head]
    assert max(encoding_errors(drive, file, model, chirps(seconds), tmp_path / "encoded")) < 0.002


def test_the_default_conversion_stays_close(tiny_models, nopal, drive, tmp_path):
    model, folder, _ = tiny_models["tdt"]
    assert 0.95 < nopal.json("convert", folder, "-o", "small.cact", "--threads", 1)["quality"]["cosine"] < 1
    assert 0.002 < encoding_errors(drive, tmp_path / "small.cact", model, chirps(3), tmp_path / "encoded")[0] < 0.12


def assert_words(found, emissions, seconds):
    """From each token, its first frame, its end and its probability."""
    words = []
    for token, begin, end, probability in emissions:
        if token == BLANK or PIECES[token].startswith("<"):
            continue
        if not words or PIECES[token].startswith("▁"):
            words.append([])
        words[-1].append((PIECES[token].replace("▁", " "), begin, end, probability))
    assert len(words) > 5
    assert [word[0] for word in found] == ["".join(piece[0] for piece in word) for word in words]
    expected = [
        [word[0][1] * FRAME_SECONDS, min(seconds, word[-1][2] * FRAME_SECONDS), np.mean([piece[3] for piece in word])]
        for word in words
    ]
    np.testing.assert_allclose(np.array(found)[:, 1:].astype(float), expected, atol=0.003)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def test_ctc_words_match_transformers(tiny_models, drive):
    model, _, file = tiny_models["ctc"]
    shares = softmax(encode(model, chirps(4.1))[1])
    runs = [(token, list(frames)) for token, frames in itertools.groupby(range(len(shares)), shares.argmax(1).take)]
    assert any(len(frames) > 1 for _, frames in runs)
    emissions = [(token, frames[0], frames[-1] + 1, shares[frames[0], token]) for token, frames in runs]
    assert_words(drive(file, chirps(4.1), "words"), emissions, 4.1)


def test_tdt_words_match_transformers(tiny_models, drive):
    model, _, file = tiny_models["tdt"]
    logits = []
    hook = model.joint.register_forward_hook(lambda _, __, output: logits.append(output.flatten()[: BLANK + 1].numpy()))
    durations_as_tokens = list(range(BLANK + 1, BLANK + 6))
    output = model.generate(
        **features(model, chirps(8)),
        decoder_start_token_id=BLANK,
        suppress_tokens=durations_as_tokens,
        max_new_tokens=1000,
    )
    hook.remove()
    tokens, durations = output.sequences[0, 1:].tolist(), output.durations[0, 1:].numpy()
    assert len(set(durations)) > 2 and 0 in durations
    ends = durations.cumsum()
    emissions = zip(tokens, ends - durations, ends, softmax(np.array(logits)).max(1), strict=True)
    assert_words(drive(file, chirps(8), "words"), emissions, 8)


@pytest.mark.parametrize("head", ["rnnt", "cache-aware"])
def test_rnnt_words_match_transformers(tiny_models, drive, head):
    model, _, file = tiny_models[head]
    logits = []
    hook = model.joint.register_forward_hook(lambda _, __, output: logits.append(output.flatten().numpy()))
    output = model.generate(**features(model, chirps(2)), decoder_start_token_id=BLANK, max_new_tokens=1000)
    hook.remove()
    tokens, advances = output.sequences[0, 1:].tolist(), output.durations[0, 1:].numpy()
    assert BLANK in tokens and 0 in advances
    frames = advances.cumsum() - advances
    emissions = zip(tokens, frames, frames + 1, softmax(np.array(logits)).max(1), strict=True)
    assert_words(drive(file, chirps(2), "words"), emissions, 2)


@pytest.mark.parametrize("step", [700, 3 * RATE + 1])
def test_a_cache_aware_stream_says_what_the_recording_does(tiny_models, drive, step):
    file, samples = tiny_models["cache-aware"][2], chirps(7.3)
    text = "".join(word[0] for word in drive(file, samples, "words"))
    steps = drive(file, samples, "listen", step)
    assert "".join(confirmed for confirmed, _ in steps) == text
    assert len(steps[-1][0]) < len(text) / 2


def test_a_cache_aware_stream_outlasts_its_cache(to_cact, drive, tmp_path):
    """A model that says "a" once at each of the 876 frames."""
    model = make_model("cache-aware", tmp_path, max_symbols_per_step=1)
    model.joint.head.bias.data[PIECES.index("▁a")] = 100
    model.save_pretrained(tmp_path)
    *steps, at_once = drive(to_cact(tmp_path), chirps(70), "listen", RATE + 77, 70 * RATE)
    assert "".join(confirmed for confirmed, _ in steps) == at_once[0] == " a" * 876


@pytest.mark.parametrize("head", ["ctc", "tdt", "rnnt"])
def test_an_utterance_heard_at_once_is_its_transcript(tiny_models, drive, head):
    file, samples = tiny_models[head][2], chirps(3)
    text = "".join(word[0] for word in drive(file, samples, "words"))
    *earlier, last = drive(file, samples, "listen", 8000, samples.size)
    assert last == [text, ""]
    assert earlier[0][0] == "" != earlier[0][1]
    assert drive(file, samples[:200], "listen", 150) == [["", ""], ["", ""]]


@pytest.mark.parametrize(("duration", "words"), [(3, 142), (0, 850)])
def test_streaming_decodes_each_frame_once(to_cact, drive, tmp_path, duration, words):
    """A model that always says "a" and moves on by `duration`, or by force after two tokens, over 425 frames."""
    model = make_model("tdt", tmp_path, durations=[duration], max_symbols_per_step=2)
    model.joint.head.bias.data[PIECES.index("▁a")] = 100
    model.save_pretrained(tmp_path)
    *steps, at_once = drive(to_cact(tmp_path), chirps(34), "listen", 2 * RATE + 77, 34 * RATE)
    assert "".join(confirmed for confirmed, _ in steps) == at_once[0] == " a" * words
    assert all(confirmed and pending for confirmed, pending in steps[:-1])
    assert steps[-1][1] == at_once[1] == ""


def test_the_command_transcribes_and_refuses_what_parakeet_cannot_do(tiny_models, nopal, data):
    command = ["transcribe", tiny_models["tdt"][2], data / "librispeech-clean/61-70968-0000.flac", "--threads", 1]
    segments = nopal.json(*command, "--word-timestamps", "--language", "en")["segments"]
    times = [word[key] for segment in segments for word in segment["words"] for key in ("start", "end")]
    assert times == sorted(times) != []
    assert "cannot translate" in nopal.error(*command, "--translate")
    assert "not one of this model's languages: en;" in nopal.error(*command, "--language", "fr")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", lambda c: c["encoder_config"].update(subsampling_factor=4), "subsampling_factor"),
        (
            "config.json",
            lambda c: c["encoder_config"].update(conv_kernel_size=7),
            "depthwise_conv.weight is 64 by 1 by 9",
        ),
        ("config.json", lambda c: c.update(durations=[-1, 0, 1, 2, 3]), "durations"),
        ("config.json", lambda c: c.update(blank_token_id=BLANK + 1), "blank_token_id"),
        ("preprocessor_config.json", lambda c: c.update(hop_length=80), "hop_length is not 160"),
        ("processor_config.json", lambda c: c.update(feature_extractor={"n_fft": 400}), "n_fft is not 512"),
    ],
)
def test_a_model_of_another_make_is_refused(tiny_models, nopal, tmp_path, file, change, message):
    path = shutil.copytree(tiny_models["tdt"][1], tmp_path / "source") / file
    settings = json.loads(path.read_text()) if path.exists() else {}
    change(settings)
    path.write_text(json.dumps(settings))
    assert message in nopal.error("convert", path.parent, "-o", "model.cact", "--bits", 16)


def word_errors(expected, found):
    expected, found = (re.findall(r"[a-z']+", text.lower().replace("mr.", "mister")) for text in (expected, found))
    row = list(range(len(found) + 1))
    for word in expected:
        above, row = row, [row[0] + 1]
        for index, other in enumerate(found):
            row.append(min(row[-1] + 1, above[index + 1] + 1, above[index] + (word != other)))
    return np.array([row[-1], len(expected)])


@pytest.mark.extended
@pytest.mark.parametrize("name", ["parakeet-ctc-0.6b", "parakeet-tdt-0.6b-v3"])
def test_the_published_models(nopal, data, name):
    """Each is a download of 2.5 GB, unless NOPAL_PARAKEET names a folder that holds NAME.cact."""
    file = Path(os.environ.get("NOPAL_PARAKEET", nopal.folder)) / f"{name}.cact"
    if not file.exists():
        source = download(f"nvidia/{name}")
        nopal.run("convert", source, "-o", file)
    folder = data / "librispeech-clean"
    with (folder / "manifest.tsv").open(encoding="utf-8") as manifest:
        clips = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))[::10][:12]

    def transcribe(clip, *options):
        return nopal.run("transcribe", file, folder / clip["file"], "--threads", 1, *options)

    def caption(clip):
        return "".join(
            json.loads(line)["confirmed"] for line in transcribe(clip, "--stream", "--step", 2, "--json").splitlines()
        )

    offline = sum(word_errors(clip["transcript"], transcribe(clip)) for clip in clips)
    # The two longest, which outlast the buffer.
    longest = sorted(clips, key=lambda clip: float(clip["seconds"]))[-2:]
    live = sum(word_errors(clip["transcript"], caption(clip)) for clip in longest)
    print(f"{name}: errors and words, offline {offline}, live {live}")
    assert offline[0] <= 0.04 * offline[1]
    assert live[0] <= 0.08 * live[1]
