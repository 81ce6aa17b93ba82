"""A server in the field: prepared homes, health, the log, reloading, and documents that change."""

import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.backends.npu.qnn.conftest import emulator  # noqa: F401
from tests.conftest import ROOT, Nopal
from tests.host.conftest import configure, install  # noqa: F401
from tests.tools.server.conftest import HELLO, PATIENCE, Server, silent_wav, wait_until

CHAT = {"model": "chat", "messages": HELLO, "max_tokens": 4}


def pinned(tiny):
    """The device is not timed, so its first runs are those of a request."""
    return f"[placement]\nmeasure = false\n[models.chat]\nsource = '{tiny}'\npin = {{layers = '1', backend = 'npu'}}\n"


def log_lines(path, event):
    return [line for line in map(json.loads, path.read_text().splitlines()) if line["event"] == event]


def test_a_failed_backend_shows_everywhere(nopal, serve, configure, tiny):  # noqa: F811
    configure(pinned(tiny) + "[log]\nfile = 'log.jsonl'\n", fault="lose_device", good_runs=2)
    server = serve()
    assert (server.json("GET", "/health"), server.metric("nopal_backend_up", backend="npu")) == ({"status": "ok"}, 1)
    answer = server.chat([{"role": "user", "content": "My secret"}], "chat").choices[0].message.content
    assert server.json("GET", "/health") == {"status": "degraded"}
    assert server.metric("nopal_backend_up", backend="npu") == 0
    assert server.metric("nopal_backend_failures_total", backend="npu") == 1
    server.stop()
    log = nopal.folder / "log.jsonl"
    [line] = log_lines(log, "completion")
    assert (line["model"], line["level"], line["recoveries"][0]["backend"]) == ("chat", "warning", "npu")
    assert "npu" in line["backends"] and line["time"].endswith("Z")
    assert [(line["route"], line["status"]) for line in log_lines(log, "http")] == [("/v1/chat/completions", 200)]
    assert "secret" not in log.read_text() and answer not in log.read_text()


@pytest.fixture
def notices(nopal):
    """A socket such as systemd's."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0nopal-test-{os.getpid()}")
        listener.settimeout(PATIENCE)
        nopal.environment["NOTIFY_SOCKET"] = f"@nopal-test-{os.getpid()}"
        yield listener


def test_a_hanging_cpu_backend_stops_the_watchdog_but_not_a_second_signal(serve, configure, tiny, notices):  # noqa: F811
    configure(pinned(tiny) + "[server]\nstall_seconds = 0.2\n", fault="hang", kind="cpu")
    server = serve()
    assert [notices.recv(99), notices.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
    hanging = server.begin("POST", "/v1/chat/completions", CHAT)
    wait_until(lambda: server.send("GET", "/health").status == 503)
    assert server.json("GET", "/health", status=503) == {"status": "stalled"}
    notices.settimeout(2)
    with pytest.raises(TimeoutError):
        for _ in range(20):
            notices.recv(99)
    server.process.terminate()
    wait_until(lambda: "a second signal" in server.log.read_text())
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 1
    hanging.close()


def test_a_hangup_reloads_and_a_bad_file_changes_nothing(nopal, serve, tiny, endless):
    def reload(text, words):
        nopal.write("n.toml", text)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: words in server.log.read_text())

    nopal.write("n.toml", f"[models.chat]\nsource = '{endless}'\npreload = true\n")
    server = serve("--config", "n.toml")
    assert [model.nopal["loaded"] for model in server.client.models.list()] == [True]
    running = server.chat(model="chat", max_tokens=10**6, stream=True, extra_body={"stop_repetition": False})
    reload("[models.chat]\nsource = 'gone.cact'\n", "keeping the old configuration: no such file")
    assert server.chat(model="chat").usage.completion_tokens == 8
    reload(f"[models.other]\nsource = '{tiny}'\ncontext = 25\n", "was reloaded")
    assert server.chat(model="other").usage.total_tokens == 25
    server.error(404, "POST", "/v1/chat/completions", CHAT)
    assert all(next(running) for _ in range(2000))
    running.close()
    server.stop()


def test_the_file_guards_the_server(nopal, tiny):
    origin = "https://app.example"
    nopal.write("n.toml", f"[server]\napi_key_env = 'KIOSK_KEY'\nallow_origins = ['{origin}']\n")
    assert "api_key_env" in nopal.error("serve", tiny, "--config", "n.toml", "--port", 0, status=2)
    nopal.environment["KIOSK_KEY"] = "sesame"
    server = Server(nopal, tiny, "--config", "n.toml")
    server.error(401, "GET", "/v1/models")
    response = server.send("GET", "/v1/models", headers={"Authorization": "Bearer sesame", "Origin": origin})
    assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, origin)
    server.stop()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_is_one_that_systemd_accepts(build, tmp_path):
    text = (ROOT / "tools/server/nopal.service").read_text()
    (tmp_path / "nopal.service").write_text(text.replace("/usr/bin/nopal", str(build.resolve() / "bin/nopal")))
    checked = subprocess.run(["systemd-analyze", "verify", tmp_path / "nopal.service"], capture_output=True, check=True)
    assert b"nopal.service" not in checked.stderr


def ask_about(server, question, model="endless"):
    """Returns the names of the sources, and the warnings."""
    result = server.chat([{"role": "user", "content": question}], model, max_tokens=1).nopal
    return [passage["source"] for passage in result["sources"]], result["warnings"]


def test_chats_answer_from_what_is_indexed_while_another_process_holds_the_index(nopal, serve, endless, minilm):
    (nopal.folder / "docs").mkdir()
    nopal.write("docs/boat.txt", "The ferry to the island leaves at ten.")
    secret = nopal.write("docs/safe.txt", "The code of the safe is 4711.")
    server = serve(f"endless={endless}", "--rag", "docs", "--rag-model", minilm)
    threads = [threading.Thread(target=ask_about, args=(server, f"{n}: when does the ferry leave?")) for n in range(8)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    maps = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert maps.count(str(minilm)) == 1

    [lock] = (nopal.home / "indexes").glob("*-lock")
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        nopal.write("docs/cat.txt", "The cat is called Biscuit.")
        secret.unlink()
        sources, [warning] = ask_about(server, "When does the ferry leave?")
        assert sources == ["boat.txt"] and "still being indexed" in warning
        assert ask_about(server, "What is the code of the safe?")[0] == []
    wait_until(lambda: ask_about(server, "What is the cat called?") == (["cat.txt"], []))
    server.stop()


def test_two_embedders_keep_their_own_vectors(nopal, minilm, stored):
    (nopal.folder / "docs").mkdir()
    nopal.write("docs/boat.txt", "The ferry leaves at ten.")
    counts = [
        nopal.json("search", "docs", "ferry", "--model", model)["index"]["embedded_chunks"]
        for model in (minilm, stored / "bert.cact") * 2
    ]
    assert counts == [1, 1, 0, 0]
    nopal.run("remove", "docs")
    assert list((nopal.home / "indexes").iterdir()) == []


class Device(Nopal):
    """Runs a copy of the program from an image that it cannot write: as nobody, if the tests run as root."""

    def start(self, *arguments, **options):
        as_nobody = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        return super().start(*arguments, **as_nobody | options)


@pytest.fixture
def ship(build, nopal):
    """Packs a folder with tar, without some of its parts, and unpacks it read-only at another path."""
    root = nopal.folder.parent.parent.parent / f"nopal-image-{os.getpid()}"
    devices = []

    def unpack(folder, *left_out):
        root.mkdir()
        shutil.copytree(build / "lib", root / "lib", symlinks=True, ignore=shutil.ignore_patterns("*.a"))
        (root / "bin").mkdir()
        shutil.copy(build / "bin/nopal", root / "bin")
        excluded = [f"--exclude={name}" for name in left_out]
        subprocess.run(["tar", "-cf", root / "image.tar", *excluded, "-C", folder, "."], check=True)
        (root / "product").mkdir()
        subprocess.run(["tar", "-xf", root / "image.tar", "-C", root / "product"], check=True)
        shutil.rmtree(folder)
        subprocess.run(["chmod", "-R", "a-w", root / "product"], check=True)
        devices.append(Device(root / "bin/nopal", root))
        devices[0].environment = {"HF_HUB_OFFLINE": "1", "NOPAL_CONFIG": str(root / "product/device.toml")}
        return devices[0]

    yield unpack
    for process in (process for device in devices for process in device.started):
        with process:
            process.kill()
    subprocess.run(["chmod", "-R", "u+w", root], check=False)
    shutil.rmtree(root, ignore_errors=True)


def test_a_prepared_home_needs_no_sources(nopal, ship, build, make_tiny_llama, minilm):
    product = nopal.folder / "product"
    shutil.copytree(ROOT / "examples/device/manual", product / "manual")
    shutil.copytree(make_tiny_llama(max_position_embeddings=2048), product / "source")
    shutil.copy(minilm, product / "minilm.cact")
    (product / "plugins").mkdir()
    shutil.copy(build / "tests/plugins/puppet.so", product / "plugins/npu.so")
    (product / "device.toml").write_text(
        "[runtime]\nthreads = 1\nhome = 'home'\nplugin_dirs = ['plugins']\n[backends.npu]\ncache = 'use'\n"
        "[models.chat]\nsource = './source'\npreload = true\npin = {layers = 1, backend = 'npu'}\n"
        "[indexes.manual]\npath = 'manual'\nmodel = 'minilm.cact'\n[server]\nindex = 'manual'\n"
    )
    nopal.run("prepare", "--config", product / "device.toml")
    expected = nopal.json("run", "chat", "-p", "Hello", "--max-tokens", 8, "--config", product / "device.toml")[
        "response"
    ]
    device = ship(product, "./source", "./manual")
    server = Server(device)
    assert ask_about(server, "Where is lost property kept?", "chat")[0] == ["kiosk.md"]
    assert server.chat(model="chat").choices[0].message.content == expected
    server.stop()
    warnings = {line for line in server.log.read_text().splitlines() if "warning" in line}
    assert warnings == {"nopal: warning: npu: loaded"}
    assert "kiosk.md" in device.run(
        "run", "chat", "-p", "When does the ticket office open?", "--rag", "manual", "--json", "--max-tokens", 1
    )


def test_a_source_that_changed_after_preparing_is_converted_again(nopal, make_tiny_llama):
    nopal.environment["NOPAL_CONFIG"] = str(nopal.write("n.toml", "[models.chat]\nsource = './source'\n"))
    for letter in "ab":
        shutil.copytree(make_tiny_llama(says=letter.encode()), nopal.folder / "source", dirs_exist_ok=True)
        assert set(nopal.json("run", "chat", "-p", "Hi", "--max-tokens", 9)["response"]) >= {letter}
        nopal.run("prepare")


@pytest.mark.extended
def test_the_example_on_three_devices(nopal, ship, build, emulator, request):  # noqa: F811
    product = nopal.folder / "product"
    shutil.copytree(ROOT / "examples/device", product)
    (product / "example").mkdir()
    shutil.copy(build / "tests/lib/conformance/libcheck_example.so", product / "example")
    # A vendor's libraries belong to the system: any user reads them, and they do not move with the product.
    system = Path(tempfile.mkdtemp())
    system.chmod(0o755)
    request.addfinalizer(lambda: shutil.rmtree(system))
    for library in [emulator, *emulator.parents[1].glob("onnxruntime_qnn.libs/*")]:
        shutil.copy(library, system)

    def equip(runner, folder, backend):
        runner.environment["LD_LIBRARY_PATH"] = str(system) if backend == "qnn" else ""
        return ["--plugin-dir", folder / "example"] if backend == "example" else []

    nopal.environment = os.environ | {"NOPAL_CONFIG": str(product / "device.toml")}
    for backend in ("none", "example", "qnn"):
        nopal.run("prepare", "--threads", 1, *equip(nopal, product, backend))
    device = ship(product, "./manual", "source")
    for backend in ("none", "example", "qnn"):
        server = Server(device, *equip(device, device.folder / "product", backend))
        answer = server.chat([{"role": "user", "content": "Where is lost property kept?"}], "chat", max_tokens=30)
        assert "platform 4" in answer.choices[0].message.content.lower()
        assert {"example", "qnn"} & set(answer.nopal["backends"]) == {backend} - {"none"}, server.log.read_text()
        assert server.client.audio.transcriptions.create(model="speech", file=("a.wav", silent_wav())).text == ""
        server.stop()
        # A program that was compiled now could not be kept, and that would be a warning.
        warnings = [line for line in server.log.read_text().splitlines() if line.startswith("nopal: warning")]
        assert [line for line in warnings if backend == "qnn" or "the qnn plugin is skipped" not in line] == []
