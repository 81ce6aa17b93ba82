"""Starting and stopping, the queue, and which models are served and loaded."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.tools.server.conftest import HELLO, PATIENCE, wait_until

CHAT = "/v1/chat/completions"


def hold(server, **options):
    """A request that runs until its connection is closed."""
    return server.begin("POST", CHAT, {"model": "endless", "messages": HELLO, "stop_repetition": False} | options)


def loaded(server):
    return [model.id for model in server.client.models.list() if model.nopal["loaded"]]


def test_what_stops_a_start(server, nopal, tiny):
    assert "already in use" in nopal.error("serve", "--port", server.port)
    assert "missing.cact" in nopal.error("serve", "missing.cact", "--port", 0)
    assert "--memory" in nopal.error("serve", tiny, "--memory", 0.01, "--port", 0)
    assert "NAME=MODEL" in nopal.error("serve", tiny, tiny, "--port", 0, status=2)


def test_the_budget_counts_a_draft_model(nopal, tiny):
    flags = ["--memory", 1.5 * tiny.stat().st_size / 1e6, "--port", 0]
    config = nopal.write("nopal.toml", f'[models.chat]\nsource = "{tiny}"\ndraft_model = "{tiny}"\n')
    for models in [[tiny, "--draft-model", tiny], ["--config", config]]:
        assert "with its draft model" in nopal.error("serve", *models, *flags)


def test_the_names_of_models(serve, nopal, tiny):
    path = nopal.write("small.v2.cact", tiny.read_bytes())
    server = serve(path, f"owner/name={tiny}", "--context", 100)
    assert (
        server.announced["models"] == [model.id for model in server.client.models.list()] == ["small.v2", "owner/name"]
    )
    assert server.client.models.retrieve("owner/name").nopal["context"] == 100
    assert server.chat(model=str(path)).model == server.chat(model=path.name).model == "small.v2"
    assert server.json("POST", CHAT, {"messages": HELLO})["usage"]["total_tokens"] <= 101
    assert "no speech model" in server.error(404, "POST", "/nopal/captions", {})


@pytest.mark.parametrize("streams", [False, True])
def test_work_stops_when_its_client_leaves(server, streams):
    connection = hold(server, stream=streams)
    server.await_load(running=1)
    connection.close()
    wait_until(lambda: server.metric("nopal_requests_total", route=CHAT, status="499") == 1)
    server.await_load(running=0)


def test_reading_a_prompt_stops_too(server):
    connection = hold(server, messages=[{"role": "user", "content": "x" * 700_000}])
    server.await_load(running=1)
    connection.close()
    server.await_load(running=0)


def test_a_full_queue_answers_429(serve, endless):
    server = serve(f"endless={endless}", "--parallel", 1, "--queue", 2)
    running = hold(server)
    server.await_load(running=1)
    impatient = hold(server)
    server.await_load(running=1, waiting=1)
    patient = hold(server, max_tokens=1)
    server.await_load(running=1, waiting=2)
    with pytest.raises(openai.RateLimitError) as refused:
        server.chat(model="endless", stream=True)
    assert refused.value.response.headers["Retry-After"] == "1"
    impatient.close()
    server.await_load(running=1, waiting=1)
    running.close()
    assert patient.getresponse().status == 200


def test_a_client_that_does_not_read_holds_no_place(serve, tiny):
    server = serve(f"tiny={tiny}", "--parallel", 1)
    body = json.dumps({"messages": HELLO, "stream": True, "n": 8, "logprobs": True, "top_logprobs": 20})
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", server.port))
        client.sendall(f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        client.recv(1)
        assert server.chat().choices
        assert server.metric("nopal_requests_total", route=CHAT) <= 1


@pytest.fixture(scope="module")
def heavy(make_tiny_llama, to_cact):
    """Its file of 50 MB outweighs all else in a budget, and it writes for minutes."""
    return to_cact(
        make_tiny_llama(
            intermediate_size=1 << 11, num_hidden_layers=64, num_key_value_heads=1, max_position_embeddings=1 << 15
        )
    )


@pytest.fixture
def serve_within(serve, nopal, heavy):
    """Serves three copies of that model, in a budget that holds this many of them at work."""

    def start(count, *flags):
        models = [nopal.write(f"{name}.cact", heavy.read_bytes()) for name in ("tiny", "endless", "copy")]
        return serve(*models, "--memory", (count + 0.9) * heavy.stat().st_size / 1e6, *flags)

    return start


def test_models_take_turns_within_the_budget(serve_within):
    server = serve_within(2)
    assert loaded(server) == []
    for model in ["tiny", "endless", "tiny", "copy"]:
        server.chat(model=model)
    assert loaded(server) == ["tiny", "copy"]


def test_a_model_in_use_is_waited_for(serve_within):
    server = serve_within(1)
    running = hold(server)
    wait_until(lambda: server.metric("nopal_backend_runs_total") > 0)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.chat)
        server.await_load(running=1, waiting=1)
        assert server.metric("nopal_memory_used_bytes") <= server.metric("nopal_memory_budget_bytes")
        running.close()
        assert waiting.result().choices
    if not os.environ.get("NOPAL_SANITIZE"):  # whose own memory is resident too
        assert server.metric("process_resident_memory_bytes") <= server.metric("nopal_memory_budget_bytes")


def test_a_request_that_waits_for_memory_blocks_no_loaded_model(serve_within):
    server = serve_within(1, "--parallel", 2)
    running = hold(server)
    wait_until(lambda: server.metric("nopal_backend_runs_total") > 0)
    waiting = server.begin("POST", CHAT, {"model": "tiny", "messages": HELLO, "max_tokens": 1})
    server.await_load(running=1, waiting=1)
    assert server.chat(model="endless").choices
    assert server.metric("nopal_requests_waiting") == 1
    running.close()
    assert waiting.getresponse().status == 200


def test_a_signal_finishes_what_is_running_and_waiting(serve, tiny, cloud, configure):
    configure("mode = 'cloud'")
    server = serve(f"tiny={tiny}", "--parallel", 1)
    cloud.script = [cloud.stream(cloud.event(content="Slow"), 1.0, cloud.event("stop"), cloud.DONE)]
    stream = server.chat(stream=True)
    waiting = server.begin("POST", CHAT, {"messages": HELLO})
    server.await_load(running=1, waiting=1)
    server.process.terminate()
    wait_until(lambda: server.send("GET", "/health").status == 503)
    assert list(stream)[-1].choices[0].finish_reason == "stop"
    assert json.load(waiting.getresponse())["choices"][0]["message"]["content"] == "Slow"
    assert server.process.wait(PATIENCE) == 0


def test_a_second_signal_cancels(server):
    connections = [hold(server), hold(server, stream=True), server.connect()]
    server.await_load(running=2)
    server.process.send_signal(signal.SIGINT)
    wait_until(lambda: server.send("GET", "/health").status == 503)
    server.stop()
    for connection in connections:
        connection.close()


def test_metrics(server):
    usage = [server.chat().usage for _ in range(2)]
    server.error(404, "GET", '/a"b')
    wait_until(lambda: server.metric("nopal_request_duration_seconds_bucket", route=CHAT, le="+Inf") == 2)
    assert server.metric("nopal_requests_total", route=CHAT, status="200") == 2
    assert server.metric("nopal_tokens_total") == sum(one.total_tokens for one in usage)
    assert server.metric("nopal_time_to_first_token_seconds_count") == 2
    assert server.metric("process_resident_memory_bytes") > server.metric("nopal_loaded_model_bytes") > 0


def test_the_plan_is_the_commands(server, nopal, tiny):
    assert server.json("GET", "/nopal/plan/tiny") == nopal.json("plan", tiny, "--threads", 1)


def test_a_download_from_the_catalog(serve, nopal, minilm_hub):
    def await_download(**wanted):
        wait_until(lambda: wanted.items() <= server.json("GET", "/nopal/status")["download"].items())

    server = serve()
    server.error(404, "POST", "/v1/embeddings", {"model": "minilm", "input": "a"})
    assert minilm_hub.seen == []

    server.json("POST", "/nopal/download", {"model": "minilm"}, status=202)
    await_download(stage="downloading")
    server.error(409, "POST", "/nopal/download", {"model": "whisper-tiny"})
    server.json("DELETE", "/nopal/download", status=202)
    await_download(state="cancelled")
    minilm_hub.faults["api"] = [lambda handler: handler.reply(404)]
    server.json("POST", "/nopal/download", {"model": "whisper-tiny"}, status=202)
    await_download(state="failed")

    server.json("POST", "/nopal/download", {"model": "minilm"}, status=202)
    await_download(state="done")
    answer = server.client.embeddings.create(model="minilm", input="a")
    assert answer.model == "sentence-transformers/all-MiniLM-L6-v2"
    nopal.run("remove", "minilm")
    assert server.client.models.list().data == []
    server.stop()
