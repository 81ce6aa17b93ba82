"""The store through the nopal command."""

import signal
import threading

import pytest


@pytest.fixture
def online(nopal, hub, tiny_source, tiny):
    hub.files = {path.name: path.read_bytes() for path in tiny_source.iterdir()} | {"tiny.cact": tiny.read_bytes()}
    nopal.environment = {"NOPAL_HOME": str(nopal.home), "HF_ENDPOINT": hub.url}
    return nopal


def states(nopal):
    return {model["name"]: model["state"] for model in nopal.json("list")["models"]}


def test_download_list_convert_and_remove(online, hub):
    assert states(online) == {}
    online.run("download", "owner/repo")
    assert states(online) == {"owner/repo": "downloaded"}
    assert "owner/repo" in online.run("list")

    hub.seen.clear()
    assert online.json("convert", "owner/repo", "-o", "out.cact", "--bits", 16)["source"] == "owner/repo"
    assert hub.seen == []
    assert online.json("remove", "owner/repo")["bytes"] > len(hub.files["model.safetensors"])
    assert states(online) == {}
    assert "nopal list" in online.error("remove", "owner/repo")


def looks(nopal, model):
    nopal.write("text.txt", "Hi<|end|>")
    nopal.write("chat.json", [{"role": "user", "content": "Hi"}])
    summary = nopal.json("inspect", model)
    facts = [summary[key] for key in ("family", "kind", "context", "vocabulary", "chat_template", "sampling")]
    return (
        facts,
        nopal.run("tokenize", model, "--file", "text.txt"),
        nopal.run("template", model, "--messages", "chat.json"),
    )


def test_looking_at_a_folder_converts_nothing(nopal, tiny_source, tiny):
    assert looks(nopal, tiny_source) == looks(nopal, tiny)
    assert states(nopal) == {}
    summary = nopal.json("inspect", tiny_source)
    assert (summary["format_version"], summary["bits"], summary["path"]) == (None, 32, str(tiny_source))
    assert summary["parameters"] == nopal.json("inspect", tiny)["parameters"]
    assert "not converted" in nopal.run("inspect", tiny_source, "--tensors")
    nopal.run("run", tiny_source, "-p", "Hi", "--max-tokens", 1)
    assert nopal.json("inspect", tiny_source)["path"].startswith(str(nopal.home))


def test_looking_at_a_hub_id_fetches_no_weights(online, hub, tiny):
    assert looks(online, "owner/repo") == looks(online, tiny)
    assert "weights are not on this machine" in online.run("inspect", "owner/repo")
    assert (hub.ranges("model.safetensors"), hub.ranges("tokenizer.json")) == ([], [None])
    assert states(online) == {}
    online.run("download", "owner/repo")
    assert online.json("inspect", "owner/repo")["parameters"] > 0
    assert states(online) == {"owner/repo": "downloaded"}


def test_a_model_that_was_not_converted_cannot_run(api, tiny_source):
    model = api.make("model_open", api.runtime, bytes(tiny_source), {"convert": False})
    assert api.result("tokenize", model, {"text": "Hi"})["ids"] == list(b"Hi")
    with pytest.raises(RuntimeError, match=r"INVALID_ARGUMENT.*cannot run"):
        api.result("plan", model, None)


def test_a_source_is_dropped_once_it_is_converted(online, hub, tiny_source):
    online.run("download", "owner/repo")
    assert "no conversion" in online.error("remove", "owner/repo", "--source")
    question = ["run", "owner/repo", "-p", "Hi", "--max-tokens", 4]
    answer = online.run(*question)
    hub.seen.clear()
    assert online.json("remove", "owner/repo", "--source")["bytes"] > len(hub.files["model.safetensors"])
    assert not list(online.home.rglob("*.safetensors"))
    assert (online.run(*question), states(online), hub.seen) == (answer, {"owner/repo": "ready"}, [])
    online.run("convert", "owner/repo", "-o", "out.cact", "--bits", 16)
    assert hub.ranges("model.safetensors") == [None]
    assert "left alone" in online.error("remove", tiny_source, "--source")


def test_an_unknown_architecture_is_refused_before_its_weights_are_fetched(online, hub):
    hub.files["config.json"] = b'{"model_type": "mamba"}'
    assert "mamba" in online.error("run", "owner/repo", "-p", "Hi")
    assert hub.ranges("model.safetensors") == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_download_that_was_stopped_is_not_trusted(online, hub, tiny, ending):
    stalled = threading.Event()

    def stall(handler):
        handler.send_file(stop_after=50_000)
        stalled.set()
        handler.stall()

    hub.faults["tiny.cact"] = [stall]
    flags = ["-p", "Hi", "--max-tokens", 8]
    process = online.start("run", "owner/repo:tiny.cact", *flags)
    assert stalled.wait(60)
    process.send_signal(ending)
    errors = process.communicate(timeout=60)[1]
    if ending == signal.SIGINT:
        assert (process.returncode, errors.splitlines()[-1]) == (1, b"nopal: interrupted")

    assert set(states(online).values()) <= {"unfinished"}  # nothing is kept if no byte had been read
    assert online.run("run", "owner/repo:tiny.cact", *flags) == online.run("run", tiny, *flags)
