"""Which files are fetched, and what survives each fault."""

import json
import resource
import signal

import pytest

MODEL = "owner/repo"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def index_of(*shards):
    return json.dumps({"weight_map": {f"tensor{i}": shard for i, shard in enumerate(shards)}}).encode()


def kill_during_download(store, hub):
    hub.faults[WEIGHTS] = [lambda request: request.stall(after=100_000)]
    process = store.start("resolve", MODEL)
    store.wait_for(process, f"downloading {sum(map(len, hub.files.values())) - 200_000} ")
    process.kill()
    process.wait()


def test_only_what_is_needed_is_fetched(store, hub):
    needed = dict(hub.files)
    hub.files |= {"pytorch_model.bin": b"x", "onnx/config.json": b"x", "x.gguf": b"x", "other.safetensors": b"x"}
    assert contents(store.path("source", MODEL)) == needed
    total = sum(map(len, needed.values()))
    assert store.events[-1] == f"progress: downloading {total} {total}"
    assert len(hub.ranges("config.json")) == 1


def test_side_files_keep_their_places(store, hub):
    names = ["preprocessor_config.json", "processor_config.json", "modules.json", "sentence_bert_config.json"]
    hub.files |= {name: name.encode() for name in [*names, "1_Pooling/config.json"]}
    kill_during_download(store, hub)
    assert contents(store.path("source", MODEL)) == hub.files


def test_a_model_that_is_here_needs_no_network(store, hub):
    assert "HF_HUB_OFFLINE" in store.error("resolve", MODEL, HF_HUB_OFFLINE="True")
    assert not hub.seen
    output = store.path("resolve", MODEL, HF_HUB_OFFLINE="0")
    hub.seen.clear()
    assert store.path("resolve", MODEL) == output
    assert not store.events
    assert output.read_text() == f"{MODEL}\n{store.run('source', MODEL)}"
    assert not hub.seen


def test_shards(store, hub):
    del hub.files[WEIGHTS]
    hub.files |= {"a.safetensors": b"a", "b.safetensors": b"b"}
    hub.files[INDEX] = index_of("a.safetensors", "b.safetensors", "a.safetensors")
    needed = dict(hub.files)
    hub.files["consolidated.safetensors"] = b"ab"
    assert contents(store.path("source", MODEL)) == needed


@pytest.mark.parametrize("shard", ["../../../../out.safetensors", "{folder}/out.safetensors", "out\n.safetensors"])
def test_a_shard_cannot_leave_the_store(store, hub, shard):
    shard = shard.format(folder=store.folder)
    hub.files |= {shard: hub.files.pop(WEIGHTS), INDEX: index_of(shard)}
    assert "not a safetensors file beside it" in store.error("source", MODEL)
    assert not list(store.folder.rglob("out*"))


def test_an_unsupported_model_is_refused_before_its_weights(store, hub):
    hub.files["config.json"] = b'{"model_type": "mamba"}'
    assert "mamba is not supported" in store.error("resolve", MODEL)
    assert not hub.ranges(WEIGHTS)
    assert store.entries() == {}


def test_a_split_gguf_brings_its_parts(store, hub):
    parts = {f"x #é-0000{i}-of-00002.gguf": b"GGUF%d" % i for i in (1, 2)}
    first, second = parts
    hub.files |= {f"q4/{name}": data for name, data in parts.items()}
    source = store.path("source", f"{MODEL}:q4/{second}")
    assert source.name == first
    assert contents(source.parent) == parts
    assert store.path("resolve", f"{MODEL}:q4/{first}").read_text() == f"{MODEL}:q4/{first}\n{source}"


def test_a_cact_file_is_not_converted(store, hub):
    hub.files["x.cact"] = b"ready"
    path = store.path("resolve", f"{MODEL}:x.cact", NO_CONVERTER="1")
    assert path.read_bytes() == b"ready"
    entry = store.entries()[f"{MODEL}:x.cact"]
    assert (entry.state, entry.path) == ("converted", path)


def test_the_files_to_name_are_suggested(store, hub):
    del hub.files[WEIGHTS]
    assert "safetensors or GGUF" in store.error("resolve", MODEL)
    hub.files |= dict.fromkeys(["a.gguf", "b-00001-of-00002.gguf", "b-00002-of-00002.gguf", "c\n.gguf"], b"GGUF")
    for model in (MODEL, f"{MODEL}:absent.gguf"):
        assert store.error("resolve", model).endswith(f"{MODEL}:FILE, from a.gguf, b-00001-of-00002.gguf")
    assert store.entries() == {}


def test_cut_connections_resume_for_as_long_as_they_advance(store, hub):
    hub.faults[WEIGHTS] = [lambda request: request.send_file(stop_after=50_000)] * 5
    assert contents(store.path("source", MODEL)) == hub.files
    assert hub.ranges(WEIGHTS) == [None] + [f"bytes={i * 50_000}-" for i in range(1, 6)]


def test_a_server_that_ignores_ranges(store, hub):
    hub.faults[WEIGHTS] = [lambda r: r.send_file(stop_after=50_000), lambda r: r.send_file(honour_range=False)]
    assert contents(store.path("source", MODEL)) == hub.files
    assert len(hub.ranges(WEIGHTS)) == 2


def test_a_killed_download_is_not_trusted_and_resumes(store, hub):
    kill_during_download(store, hub)
    assert store.entries()[MODEL].state == "unfinished"
    assert "HF_HUB_OFFLINE" in store.error("resolve", MODEL, HF_HUB_OFFLINE="1")
    assert contents(store.path("source", MODEL)) == hub.files
    assert hub.ranges(WEIGHTS) == [None, "bytes=100000-"]
    assert hub.ranges("tokenizer.json") == [None]


def test_commits_are_never_mixed(store, hub):
    kill_during_download(store, hub)
    hub.commit = "b2" * 20
    hub.files = {"config.json": b'{"model_type":"llama"}', WEIGHTS: hub.files[WEIGHTS][::-1]}
    assert contents(store.path("source", MODEL)) == hub.files


@pytest.mark.parametrize("name", [WEIGHTS, "tokenizer.json"])
def test_a_wrong_hash(store, hub, name):
    hub.faults[name] = [lambda request: request.reply(200, hub.files[name][::-1])] * 2
    assert f"{name} of {MODEL} arrived with the wrong hash" in store.error("source", MODEL)
    assert contents(store.path("source", MODEL)) == hub.files


def test_a_file_longer_than_listed(store, hub):
    hub.listed[WEIGHTS] = {"size": 10}
    assert "longer than the 10 bytes" in store.error("source", MODEL)


def test_a_disk_that_fills(store, hub):
    def limit_writes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "cannot write" in store.error("resolve", MODEL, before=limit_writes)
    assert store.entries()[MODEL].state == "unfinished"
    assert contents(store.path("source", MODEL)) == hub.files
    assert hub.ranges(WEIGHTS) == [None, "bytes=100000-"]


def test_a_model_too_large_for_the_disk_is_refused_at_once(store, hub):
    hub.listed[WEIGHTS] = {"size": 2**62}
    assert "free some space" in store.error("source", MODEL)
    assert not hub.ranges(WEIGHTS)


@pytest.mark.parametrize("stage", ["looking up", "downloading"])
def test_cancelling(store, hub, stage):
    assert store.error("source", MODEL, CANCEL_AT=stage) == "error: cancelled"
    assert not hub.ranges(WEIGHTS)
    assert contents(store.path("source", MODEL)) == hub.files
