"""Gemma 4's encoders against transformers, from the bytes of an image or a recording to the first token."""

import base64
import io
import json
import platform
import shutil
import subprocess
import wave
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from peer import Peer
from safetensors.torch import load_file, save_file

from tests.hub.conftest import hub, start_hub  # noqa: F401
from tests.models.language.test_gguf_families import write_gguf
from tests.models.vision.conftest import TEXT, template

VECTOR = "neon" if platform.machine() in ("aarch64", "arm64") else "x86"
TOKENS = {
    "image_token": "<|image|>",
    "boi_token": "<|image>",
    "eoi_token": "<image|>",
    "audio_token": "<|audio|>",
    "boa_token": "<|audio>",
    "eoa_token": "<audio|>",
}
PARTS = (
    "{% for part in message.content %}{{ part.text if part.type == 'text' else '<|' + part.type + '|>' }}{% endfor %}"
)
LANGUAGE = TEXT | {
    "layer_types": ["sliding_attention", "full_attention"],
    "sliding_window": 200,
    "head_dim": 24,
    "final_logit_softcapping": 30.0,
    "global_head_dim": 32,
    "hidden_size_per_layer_input": 16,
    "pad_token_id": 0,
}
VISION = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16, "patch_size": 4}
VISION |= {"num_attention_heads": 4, "num_key_value_heads": 2, "position_embedding_size": 900}
AUDIO = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "output_proj_dims": 48}
AUDIO |= {"subsampling_conv_channels": [128, 4]}


def randomize(model):
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if name.endswith(("_min", "_max")):
            # Tight enough to clip, but for one that is left open.
            limit = torch.inf if "o_proj" in name else 0.8 + torch.rand(()).item()
            tensor.fill_(limit if name.endswith("_max") else -limit * 0.7)
        else:
            is_gain = ("norm" in name and name.endswith("weight")) or name.endswith(("layer_scalar", "std_scale"))
            tensor.normal_(mean=(0.4 if "q_norm" in name else 1) * is_gain, std=1 if "std_bias" in name else 0.15)
    return model.eval()


@pytest.fixture(scope="module")
def gemma(tmp_path_factory, tiny_source, to_cact):
    """With clipping and an audio encoder, as the small models are, or else with standardized rows."""

    @cache
    def make(small=True, cap=1.5):
        tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_source, extra_special_tokens=TOKENS)
        tokenizer.pad_token = "<|end|>"
        processor = transformers.Gemma4Processor(
            transformers.Gemma4AudioFeatureExtractor(),
            transformers.Gemma4ImageProcessor(patch_size=4, max_soft_tokens=140),
            tokenizer,
            transformers.Gemma4VideoProcessor(),
            template(PARTS),
        )
        config = transformers.Gemma4Config(
            text_config=LANGUAGE | dict.fromkeys(["vocab_size", "vocab_size_per_layer_input"], len(tokenizer)),
            vision_config=VISION | {"use_clipped_linears": small, "standardize": not small},
            audio_config=AUDIO | {"attention_logit_cap": cap} if small else None,
            image_token_id=tokenizer.image_token_id,
            audio_token_id=tokenizer.audio_token_id,
        )
        model = randomize(transformers.Gemma4ForConditionalGeneration(config))
        folder = tmp_path_factory.mktemp("gemma4")
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
        return SimpleNamespace(model=model, processor=processor, folder=folder, half=to_cact(folder))

    return make


def sound(samples, seed=0):
    """A rising tone in bursts of noise, so that both a wrong time and a wrong band show."""
    time = np.arange(samples) / 16000
    noise = np.random.default_rng(seed).normal(size=samples) * np.maximum(np.sin(23 * time), 0)
    return (8000 * np.sin(2 * np.pi * (200 + 600 * time) * time) + 3000 * noise).astype(np.int16)


def recording(samples):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return {"type": "input_audio", "input_audio": {"data": base64.b64encode(file.getvalue()).decode(), "format": "wav"}}


def kind_of(part):
    return "text" if isinstance(part, str) else "audio" if isinstance(part, np.ndarray) else "image"


def expected_of(tiny, parts, **options):
    content = [{"type": kind_of(part), "text": part if isinstance(part, str) else ""} for part in parts]
    text = tiny.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    images = [part for part in parts if kind_of(part) == "image"]
    audio = [part / np.float32(32768) for part in parts if kind_of(part) == "audio"]
    inputs = tiny.processor(text=text, images=images or None, audio=audio or None, return_tensors="pt", **options)
    with torch.no_grad():
        logits = tiny.model(**inputs, logits_to_keep=1).logits[0, -1]
    return inputs["input_ids"].shape[1], logits.log_softmax(-1).topk(20).values.numpy()


def first_token(api, session, pictures, parts):
    message = pictures.user(*(recording(part) if kind_of(part) == "audio" else part for part in parts))
    result = api.complete(session, messages=[message], max_tokens=1, logprobs=20)
    top = [choice["logprob"] for choice in result["logprobs"][0]["top_logprobs"]]
    return result["cached_tokens"] + result["prefill_tokens"], top


def assert_same(ours, expected, tolerance=0.03):
    assert ours[0] == expected[0]
    np.testing.assert_allclose(ours[1], expected[1], atol=tolerance)


@pytest.mark.parametrize("backend", ["reference", VECTOR])
@pytest.mark.parametrize("small", [True, False])
def test_images_of_every_shape(api, gemma, pictures, small, backend):
    api.runtime = api.make("runtime_create", {"home": str(api.home), "threads": 1, "backend": backend}, None, None)
    session = api.session(gemma(small).half)
    sizes = [(100, 61), (370, 900), (3000, 4)] if backend == VECTOR else [(900, 4)]
    for parts in [*([pictures.drawn(*size), "What?"] for size in sizes), ["Hi"]]:
        assert_same(first_token(api, session, pictures, parts), expected_of(gemma(small), parts))


def test_low_detail_is_the_smallest_budget(api, gemma, pictures):
    image = pictures.drawn(100, 61)
    ours = first_token(api, api.session(gemma().half), pictures, [pictures.part(image, detail="low")])
    assert_same(ours, expected_of(gemma(), [image], max_soft_tokens=70))
    with pytest.raises(AssertionError, match="Not equal to tolerance"):  # so the comparison does see the pixels
        assert_same(ours, expected_of(gemma(), [image.rotate(180)], max_soft_tokens=70))


@pytest.mark.parametrize("backend", ["reference", VECTOR])
def test_recordings_of_every_length(api, gemma, pictures, backend):
    api.runtime = api.make("runtime_create", {"home": str(api.home), "threads": 1, "backend": backend}, None, None)
    session = api.session(gemma().half)
    for samples in (161, 800, 801, 9_999, 90_000):
        ours = first_token(api, session, pictures, ["Hear", sound(samples)])
        assert_same(ours, expected_of(gemma(), ["Hear", sound(samples)]))
    with pytest.raises(AssertionError, match="Not equal to tolerance"):  # so the comparison does hear the samples
        assert_same(ours, expected_of(gemma(), ["Hear", sound(samples)[::-1]]))


def test_pcm_and_other_files_are_heard_alike(api, gemma, pictures, tmp_path):
    samples = sound(9_999)
    (tmp_path / "sound.wav").write_bytes(base64.b64decode(recording(samples)["input_audio"]["data"]))
    flac = subprocess.check_output(["ffmpeg", "-v", "error", "-i", tmp_path / "sound.wav", "-f", "flac", "-"])
    pcm = {"pcm": base64.b64encode(samples.repeat(2).tobytes()).decode(), "channels": 2}
    for given in (pcm, {"data": base64.b64encode(flac).decode(), "format": "flac"}):
        ours = first_token(api, api.session(gemma().half), pictures, [{"type": "input_audio", "input_audio": given}])
        assert_same(ours, expected_of(gemma(), [samples]))


def test_run_gives_it_a_spoken_question_to_hear(nopal, gemma, stored):
    def ask(*flags):
        result = nopal.json("run", gemma().half, "--max-tokens", 1, "--logprobs", 20, *flags)
        return result["prefill_tokens"], [choice["logprob"] for choice in result["logprobs"][0]["top_logprobs"]]

    samples = sound(9_999)
    file = nopal.write("sound.wav", base64.b64decode(recording(samples)["input_audio"]["data"]))
    assert_same(ask("--audio", file), expected_of(gemma(), [samples]))
    assert_same(ask("--audio", file, "-p", "What?"), expected_of(gemma(), [samples, "What?"]))
    assert "no speech" in nopal.error("run", gemma().half, "--audio", file, "--speech-model", stored / "whisper.cact")

    long = nopal.write("long.wav", base64.b64decode(recording(sound(480_001))["input_audio"]["data"]))
    nopal.run("run", gemma().half, "--audio", long, status=1)
    assert "hears at most 30 seconds" in nopal.stderr and "whisper-base" in nopal.stderr


def test_recordings_around_an_image_are_encoded_once(api, gemma, pictures):
    session, parts = api.session(gemma().half), [sound(5_000), "and", pictures.drawn(50, 40), sound(7_000, seed=1), "?"]
    assert_same(first_token(api, session, pictures, parts), expected_of(gemma(), parts))
    assert "listening" in [event.get("stage") for event in api.events]
    api.events.clear()
    parts[-1] = "!"
    assert_same(first_token(api, session, pictures, parts), expected_of(gemma(), parts))
    assert "listening" not in [event.get("stage") for event in api.events]


@pytest.mark.parametrize("method", [["--quick"], ["--calibration", "text.txt"]], ids=["quick", "thorough"])
def test_a_rounded_model_stays_close(nopal, api, gemma, pictures, method):
    nopal.write("text.txt", "Some words to calibrate on. " * 60)
    result = nopal.json("convert", gemma().folder, "-o", "8.cact", "--bits", 8, "--threads", 1, *method)
    tensors = nopal.json("inspect", "8.cact")["tensors"]
    assert {each["name"].split("/")[0] for each in tensors if "cq" in each["type"]} == {"language", "vision", "audio"}
    assert 0.99 < result["quality"]["cosine"] < 1
    parts = [pictures.drawn(100, 61), sound(9_000)]
    assert_same(
        first_token(api, api.session(nopal.folder / "8.cact"), pictures, parts), expected_of(gemma(), parts), 0.3
    )


@pytest.mark.parametrize(
    ("small", "part", "named"),
    [
        (True, recording(sound(480_001)), "recording 1 is longer than the 30 seconds"),
        (True, recording(sound(160)), "recording 1 holds no sound"),
        (True, {"type": "input_audio", "input_audio": {"data": "?"}}, "base64"),
        (True, {"type": "input_audio", "input_audio": {"data": "bm90IGF1ZGlv"}}, "recording 1"),
        (True, {"type": "file", "file": {}}, "text, images and recordings"),
        (False, recording(sound(800)), "reads only text and images"),
    ],
    ids=["long", "empty", "not base64", "not audio", "a file", "deaf"],
)
def test_what_it_cannot_hear_is_refused_by_name(nopal, gemma, small, part, named):
    chat = nopal.write("chat.json", [{"role": "user", "content": [part]}])
    assert named in nopal.error("run", gemma(small).half, "--messages", chat)


@pytest.mark.parametrize("lacks", ["a processor", "an encoder", "causal images"])
def test_otherwise_only_the_language_model_is_converted(nopal, gemma, lacks):
    folder = shutil.copytree(gemma().folder, nopal.folder / "model")
    if lacks == "a processor":
        (folder / "processor_config.json").unlink()
    elif lacks == "an encoder":
        tensors = load_file(folder / "model.safetensors")
        save_file({name: tensors[name] for name in tensors if "language_model" in name}, folder / "model.safetensors")
    else:
        config = json.loads((folder / "config.json").read_text())
        config["text_config"]["use_bidirectional_attention"] = "vision"
        (folder / "config.json").write_text(json.dumps(config))
    nopal.run("convert", folder, "-o", "model.cact", "--bits", 16)
    assert "only the language model" in nopal.stderr
    assert not nopal.json("inspect", "model.cact")["vision"]


@pytest.mark.extended
def test_the_encoders_that_llama_cpps_converter_writes(nopal, api, gemma, pictures, to_cact, hub):  # noqa: F811
    tiny = gemma(cap=50.0)  # GGUF has no key for it
    tokenizer = tiny.processor.tokenizer

    def describe_tokenizer(writer):
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("gpt-2")
        # The writer leaves out an empty list, so a byte that no prompt has makes room for one merge.
        writer.add_token_list(
            [token.replace("ā", "ĀĀ") for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]
        )
        writer.add_token_types([3 if id in tokenizer.added_tokens_decoder else 1 for id in range(len(tokenizer))])
        writer.add_array("tokenizer.ggml.merges", ["Ā Ā"])
        writer.add_chat_template(template(PARTS))

    language = transformers.Gemma4ForCausalLM(tiny.model.config.text_config)
    language.model = tiny.model.model.language_model
    model = write_gguf(nopal.folder / "model.gguf", "gemma4", language, describe_tokenizer)
    nopal.run("run", model, "-p", "Hi", "--max-tokens", 1)  # keeps a conversion, which the second file must outdate

    peer = Peer(Path.home() / ".cache/nopal-dev/bench")
    peer.folder.mkdir(parents=True, exist_ok=True)
    peer.download()
    peer.folder = nopal.folder
    peer.vision_encoder(tiny.folder, "model", "f32").rename(nopal.folder / "mmproj-model.gguf")
    session = api.session(to_cact(model))
    for parts in ([pictures.drawn(100, 61), "What?"], ["Hear", sound(9_999)]):
        assert_same(first_token(api, session, pictures, parts), expected_of(tiny, parts, max_soft_tokens=280))

    hub.files = {
        "x-Q8_0.gguf": model.read_bytes(),
        "mmproj-F32.gguf": (nopal.folder / "mmproj-model.gguf").read_bytes(),
    }
    nopal.environment = {"NOPAL_HOME": str(nopal.home), "HF_ENDPOINT": hub.url}
    nopal.run("convert", "owner/model:Q8_0", "-o", "fetched.cact", "--bits", 16)
    assert nopal.json("inspect", "fetched.cact")["audio_seconds"] == 30

    shutil.copy(model, nopal.folder / "mmproj-model.gguf")
    assert "mmproj-model.gguf does not hold Gemma 4's vision encoder" in nopal.error("run", model, "-p", "Hi")


def test_weights_that_were_trained_as_integers_are_still_copied(nopal, gemma):
    folder = shutil.copytree(gemma(False).folder, nopal.folder / "model")
    tensors = load_file(folder / "model.safetensors")
    for name, tensor in tensors.items():
        if "language_model" in name and tensor.ndim == 2:
            tensor.copy_((tensor * 16).round().clamp(-7, 7) / 16)
    save_file(tensors, folder / "model.safetensors")
    nopal.run("convert", folder, "-o", "model.cact")
    report = nopal.json("inspect", "model.cact")
    assert report["vision"] and "gq4" in {tensor["type"] for tensor in report["tensors"]}
