"""What users of Hugging Face's own clients expect: its token, its cache, revisions, quantizations and rate limits."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.hub.test_download import INDEX, MODEL, WEIGHTS, contents, index_of
from tests.hub.test_network import answer, tokens


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("HOME", ".cache/huggingface/token"),
        ("XDG_CACHE_HOME", "huggingface/token"),
        ("HF_HOME", "token"),
        ("HF_TOKEN_PATH", ""),
    ],
)
def test_the_saved_token(store, hub, variable, path):
    place = {variable: store.folder / "user"}
    (place[variable] / path).parent.mkdir(parents=True, exist_ok=True)
    (place[variable] / path).write_text("hf_saved\n")
    choices = [({}, "Bearer hf_saved"), ({"HF_TOKEN": "hf_set"}, "Bearer hf_set")]
    for i, (environment, expected) in enumerate([*choices, ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None)]):
        hub.seen.clear()
        store.run("source", f"{MODEL}{i}", **place, **environment)
        assert tokens(hub) == {expected}


@pytest.fixture
def cache(store, hub):
    """Hugging Face's own client has downloaded the model."""
    script = f"from huggingface_hub import hf_hub_download as get\nfor name in {list(hub.files)}: get('{MODEL}', name)"
    place = {"HF_HOME": str(store.folder / "huggingface")}
    environment = place | {"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_TELEMETRY": "1"}
    hub.branch = "main"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    store.environment |= place
    hub.branch = None
    hub.seen.clear()
    return store.folder / "huggingface/hub/models--owner--repo/snapshots" / hub.commit


def fetched(hub):
    return {request.name for request in hub.seen} - {"api", "tree"}


def test_cached_files_are_neither_fetched_nor_copied(store, hub, cache):
    before = dict(hub.files)
    hub.commit, hub.files["tokenizer.json"] = "b2" * 20, b"[]"
    source = store.path("source", MODEL)
    assert contents(source) == hub.files
    assert fetched(hub) == {"tokenizer.json"}
    assert os.path.samefile(source / WEIGHTS, cache / WEIGHTS)
    store.run("remove", MODEL)
    assert contents(cache) == before


def test_a_cached_file_that_was_edited_is_not_used(store, hub, cache):
    (cache / "tokenizer.json").write_bytes(b"[]")
    assert contents(store.path("source", MODEL)) == hub.files
    assert (cache / "tokenizer.json").read_bytes() == b"[]"


def test_a_resumed_download_never_writes_to_the_cache(store, hub, cache):
    before = dict(hub.files)
    store.error("source", MODEL, CANCEL_AT="downloading")  # which has linked config.json
    hub.commit, hub.files["config.json"] = "b2" * 20, b'{"model_type":"llama"}'
    assert contents(store.path("source", MODEL)) == hub.files
    assert contents(cache) == before


def test_offline_the_cache_is_the_hub(store, hub, cache):
    for model in (MODEL, f"{MODEL}@{hub.commit}"):
        assert contents(store.path("source", model, HF_HUB_OFFLINE="1")) == hub.files
    assert "HF_HUB_OFFLINE" in store.error("source", f"{MODEL}@other", HF_HUB_OFFLINE="1")
    assert "Hugging Face's cache" in store.error("source", f"{MODEL}:Q8_0", HF_HUB_OFFLINE="1")
    assert not hub.seen


@pytest.mark.parametrize(("revision", "escaped"), [("v1.0", "v1.0"), ("refs/pr/2", "refs%2Fpr%2F2")])
def test_a_revision_is_a_model_of_its_own(store, hub, revision, escaped):
    newest = store.path("source", MODEL)
    hub.seen.clear()
    hub.commit, hub.files["README.md"] = "b2" * 20, b"Older"
    assert contents(store.path("source", f"{MODEL}@{revision}")) == hub.files != contents(newest)
    assert hub.seen[0].target == f"/api/models/{MODEL}/revision/{escaped}"
    assert store.path("source", f"{MODEL}@main") == newest
    assert list(store.entries()) == [MODEL, f"{MODEL}@{revision}"]


def test_a_revision_is_never_replaced_by_main(store, hub):
    hub.branch = "main"
    assert f"{MODEL}@v2" in store.error("source", f"{MODEL}@v2")
    for revision in ("", ".."):
        assert "must name a branch" in store.error("source", f"{MODEL}@{revision}")


def test_a_quantization_names_its_file(store, hub):
    names = ["x-Q4_K_M.gguf", "x-Q4_K_S.gguf", "x.f16.gguf", "x-BF16.gguf", "mmproj-F16.gguf"]
    names += ["a-Q2_K.gguf", "b-Q2_K.gguf", *(f"Q8_0/x-Q8_0-0000{i}-of-00002.gguf" for i in (1, 2))]
    hub.files = {name: f"GGUF {name}".encode() for name in names}
    for tag, name in [("Q4_K_M", names[0]), ("F16", names[2]), ("q8_0", names[-2])]:
        source = store.path("source", f"{MODEL}@v1:{tag}")
        assert source.read_bytes() == hub.files[name]
    assert len(contents(source.parent)) == 2
    hub.seen.clear()
    assert store.path("resolve", f"{MODEL}@v1:Q8_0").read_text() == f"{MODEL}@v1:Q8_0\n{source}"
    assert not hub.seen
    assert "no GGUF file for Q4_K; name one of its files" in store.error("source", f"{MODEL}:Q4_K")
    assert "several files for Q2_K" in store.error("source", f"{MODEL}:Q2_K")


def test_a_projector_comes_only_with_a_model_that_reads_it(store, hub):
    hub.files = {"x-Q4_0.gguf": b"GGUF sees", "y-Q8_0.gguf": b"GGUF"}
    hub.files |= {f"mmproj-x-{kind}.gguf": kind.encode() for kind in ("F32", "Q8_0", "f16")}
    assert contents(store.path("source", f"{MODEL}:Q8_0").parent) == {"y-Q8_0.gguf": b"GGUF"}
    for name in ("Q4_0", "x-Q4_0.gguf"):
        source = store.path("source", f"{MODEL}:{name}")
        assert source.name == "x-Q4_0.gguf"
        assert contents(source.parent) == {"x-Q4_0.gguf": b"GGUF sees", "mmproj-x-Q4_0.gguf": b"f16"}

    hub.files["mmproj-y-f16.gguf"] = b"other"
    assert len(contents(store.path("source", f"{MODEL}@v1:Q4_0").parent)) == 1
    assert any("several mmproj files" in event for event in store.events)


def test_a_rate_limit_is_waited_out(store, hub):
    hub.faults["api"] = [answer(429, RateLimit='"api";r=0;t=1')]
    start = time.monotonic()
    store.run("source", MODEL)
    assert time.monotonic() - start >= 2
    assert "warning: the hub asks to wait for 2 s" in store.events


def test_older_layouts_and_dense_modules_are_fetched(store, hub):
    del hub.files[WEIGHTS], hub.files["tokenizer.json"]
    names = ["a.bin", "tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json", "modules.json"]
    hub.files |= dict.fromkeys([*names, "2_Dense/config.json", "2_Dense/model.safetensors"], b"x")
    hub.files[INDEX.replace(WEIGHTS, "pytorch_model.bin")] = index_of("a.bin")
    needed = dict(hub.files)
    hub.files |= dict.fromkeys(["training_args.bin", "2_Dense/pytorch_model.bin"], b"x")
    assert contents(store.path("source", MODEL)) == needed


def test_an_adapter_comes_along_only_if_it_is_for_these_weights(store, hub):
    plain = dict(hub.files)
    hub.files["adapter_config.json"] = json.dumps({"base_model_name_or_path": MODEL}).encode()
    hub.files["adapter_model.safetensors"] = b"x"
    assert contents(store.path("source", MODEL)) == hub.files
    assert contents(store.path("source", "owner/merged")) == plain
    assert any("it is left out" in event for event in store.events)
    del hub.files[WEIGHTS]
    assert "with --lora" in store.error("source", "owner/adapter")
