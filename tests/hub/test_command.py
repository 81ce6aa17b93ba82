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
