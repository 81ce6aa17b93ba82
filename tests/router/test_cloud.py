"""What goes over the wire, and the one stream that the caller sees."""

import base64
import ctypes
import json
from ctypes import CFUNCTYPE, c_char_p, c_int, c_size_t, c_void_p

import pytest

WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
Receiver = CFUNCTYPE(c_int, c_void_p, c_int, c_char_p, c_char_p, c_size_t)
Transport = CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p, c_size_t, Receiver, c_void_p)


def test_only_what_was_asked_for_is_sent(make_app, cloud, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "secret\n")
    app = make_app({"api_key_env": "CLOUD_KEY", "base_url": cloud.url + "/?api-version=1"})
    result = app.ask(top_k=3, stop="\n", draft=False)
    [seen] = cloud.seen
    assert (seen.path, seen.headers["Authorization"]) == ("/v1/chat/completions?api-version=1", "Bearer secret")
    assert seen.body == {
        "model": "large",
        "messages": [{"role": "user", "content": "Hi"}],
        "max_tokens": 8,
        "stop": ["\n"],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    local = app.ask(router={"mode": "local"})
    assert result.keys() == local.keys()
    assert (result["response"], result["finish_reason"], result["prefill_tokens"], result["decode_tokens"]) == (
        cloud.TEXT,
        "stop",
        11,
        7,
    )
    assert (result["cloud_handoff"], result["cloud_handoff_reason"]) == (True, "low_confidence")
    assert result["confidence"] < result["confidence_threshold"] == 1


@pytest.mark.parametrize(("key", "words"), [("", "CLOUD_KEY is not set"), ("a\r\nX-Extra: b", "control character")])
def test_nothing_is_sent_without_a_usable_key(make_app, cloud, monkeypatch, key, words):
    monkeypatch.setenv("CLOUD_KEY", key)
    assert words in make_app({"api_key_env": "CLOUD_KEY"}).ask()["cloud_handoff_reason"]
    assert cloud.seen == []


def test_the_limit_is_renamed_for_a_model_that_asks(make_app, cloud):
    words = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    cloud.script = [cloud.refusal(400, message=words), cloud.answer()]
    app = make_app()
    assert [app.ask()["response"] for _ in range(2)] == [cloud.TEXT] * 2
    limits = [(seen.body.get("max_tokens"), seen.body.get("max_completion_tokens")) for seen in cloud.seen]
    assert limits == [(8, None), (None, 8), (None, 8)]


def test_a_connection_is_used_again(make_app, cloud):
    app = make_app()
    app.ask()
    app.ask()
    assert cloud.seen[0].port == cloud.seen[1].port


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LocalHost"])
def test_loopback_passes_no_proxy(make_app, cloud, other_cloud, monkeypatch, host):
    monkeypatch.setenv("http_proxy", other_cloud.url)
    monkeypatch.setenv("no_proxy", "nothing.invalid")
    assert make_app({"base_url": cloud.url.replace("127.0.0.1", host)}).ask()["cloud_handoff"]
    assert other_cloud.seen == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_events_may_be_cut_anywhere(make_app, cloud, line_end):
    text = '\ufeffdata:{"choices":\ndata: [{"delta": {"content": "Hé"}}]}\n\n: comment\nevent: x\n' + cloud.event(
        "length"
    )
    cloud.script = [cloud.stream(*[bytes([byte]) for byte in text.replace("\n", line_end).encode()])]
    result = make_app(mode="cloud").ask()
    assert (result["response"], result["finish_reason"], result["confidence"]) == ("Hé", "length", None)


def test_a_reply_in_one_piece_and_one_that_stays_open(make_app, cloud):
    whole = json.dumps({"choices": [{"message": {"content": "Whole"}, "finish_reason": "stop"}]})
    cloud.script = [(200, {}, [whole]), cloud.stream(cloud.event(content="Open"), cloud.DONE, 1e4)]
    app = make_app()
    assert [app.ask()["response"] for _ in range(2)] == ["Whole", "Open"]


def test_tools_in_openai_form(make_app, cloud):
    def piece(index, arguments, name=None, **more):
        return {"index": index, "function": {"name": name, "arguments": arguments}} | more

    first = [piece(0, "", "weather", id="a"), piece(0, '{"city":'), piece(1, "", "time", id="b")]
    cloud.script = [
        cloud.stream(cloud.event(tool_calls=first), cloud.event("tool_calls", tool_calls=[piece(0, '"Oslo"}')]))
    ]
    messages = [
        {"role": "user", "content": "Rome?"},
        {"role": "assistant", "tool_calls": [{"name": "weather", "arguments": {"city": "Rome"}}]},
        {"role": "tool", "content": "Sunny"},
    ]
    result = make_app(mode="cloud").ask(messages=messages, tools=[WEATHER, {"name": "time"}], tool_choice="required")
    assert result["function_calls"] == [
        {"name": "weather", "arguments": {"city": "Oslo"}, "id": "a"},
        {"name": "time", "arguments": {}, "id": "b"},
    ]
    body = cloud.seen[0].body
    assert (body["tools"][0], body["tool_choice"]) == ({"type": "function", "function": WEATHER}, "required")
    function = {"name": "weather", "arguments": '{"city":"Rome"}'}
    assert body["messages"][1]["tool_calls"] == [{"id": "call_1", "type": "function", "function": function}]
    assert body["messages"][2]["tool_call_id"] == "call_1"


def test_tools_as_gemini_streams_them(make_app, cloud):
    signature = {"google": {"thought_signature": "abc"}}
    calls = [{"function": {"name": name, "arguments": "{}"}, "extra_content": signature} for name in "fg"]
    cloud.script = [cloud.stream(cloud.event("stop", tool_calls=calls), cloud.DONE)]
    app = make_app(mode="cloud")
    tools = [{"name": "f"}, {"name": "g"}]
    result = app.ask(tools=tools)
    assert ([call["name"] for call in result["function_calls"]], result["finish_reason"]) == (["f", "g"], "tool_calls")
    app.ask(messages=[{"role": "assistant", "tool_calls": result["function_calls"]}], tools=tools)
    assert cloud.seen[1].body["messages"][0]["tool_calls"][0]["extra_content"] == signature


def test_a_schema(make_app, cloud):
    cloud.script = [cloud.stream(cloud.event("stop", content="{}"))]
    make_app(mode="cloud").ask(schema=WEATHER["parameters"])
    assert cloud.seen[0].body["response_format"]["json_schema"]["schema"] == WEATHER["parameters"]


def test_provisional_text_is_held_back(make_app, cloud):
    app = make_app(auto_calibrate=False)
    app.ask(tools=[{"name": "clock"}])
    assert app.shown == [cloud.TEXT]
    kept = app.ask(router={"threshold": 0.001})
    assert app.shown == [kept["response"]]
    app = make_app(mode="cloud")
    app.ask()
    assert app.shown == [cloud.TEXT[:8], cloud.TEXT[8:]]


def test_or_streamed_and_retracted(make_app, cloud):
    app = make_app({"retries": 0})
    local = app.ask(router={"mode": "local"})["response"]
    app.ask(router={"retract": True})
    assert app.shown == [*local, "", cloud.TEXT[:8], cloud.TEXT[8:]]
    cloud.script = [cloud.stream(cloud.event(content="Half"), None), cloud.refusal(500)]
    app.ask(router={"retract": True})
    assert app.shown == [*local, "", "Half", "", local]
    app.ask(router={"retract": True})
    assert app.shown == [*local]


def test_a_hopeless_answer_is_stopped_early(make_app):
    app = make_app()
    app.ask(max_tokens=400, router={"retract": True})
    assert app.shown.index("") < 50


def test_the_callback_stops_the_cloud(make_app, cloud):
    cloud.script = [cloud.stream(cloud.event(content="One"), 1e4)]
    result = make_app(mode="cloud").ask(on_text=lambda _: True)
    assert (result["response"], result["finish_reason"]) == ("One", "cancelled")


def test_the_apps_own_transport(make_app, cloud):
    replies, requests = [(429, b"Retry-After: 0\r\n", ["{}"]), (200, None, cloud.answer()[2])], []

    @Transport
    def transport(_, request, body, size, receive, exchange):
        requests.append((json.loads(request), json.loads(ctypes.string_at(body, size))))
        if not replies:
            return 7
        status, headers, pieces = replies.pop(0)
        for piece in pieces:
            receive(exchange, status, headers, piece.encode(), len(piece.encode()))
        return 0

    app = make_app({"retries": 1})
    app.api.call("set_cloud_key", app.runtime, b"secret")
    app.api.call("set_cloud_transport", app.runtime, transport, None)
    assert app.ask()["response"] == cloud.TEXT
    request, body = requests[1]
    assert (request["url"], request["headers"]["Authorization"]) == (cloud.url + "/chat/completions", "Bearer secret")
    assert body["messages"] == [{"role": "user", "content": "Hi"}]
    assert "transport failed with 7" in app.ask()["cloud_handoff_reason"]
    assert cloud.seen == []
    app.api.call("set_cloud_transport", app.runtime, None, None)
    assert app.ask()["cloud_handoff"]


def test_requests_are_relayed_as_events(make_app, cloud):
    app, events = make_app({"retries": 1}), []
    replies = [[({"error": "no signal"}, "")], [({"status": 200}, piece) for piece in cloud.answer()[2]]]
    replies += [[({"status": 429, "headers": "Retry-After: 0"}, "{}"), ({"end": True}, "")], replies[0]]

    def reply(id, piece, body=""):
        app.api.call("relay_cloud_reply", {"id": id} | piece, body.encode(), c_size_t(len(body.encode())))

    def on_event(event):
        events.append(event)
        for piece, body in replies.pop(0) if event["type"] == "cloud_request" else []:
            reply(event["id"], piece, body)

    app.api.on_event = on_event
    app.api.call("set_cloud_key", app.runtime, b"secret")
    app.api.call("relay_cloud_requests", app.runtime)
    assert app.ask()["response"] == cloud.TEXT
    _, _, request, end = (event for event in events if event["type"].startswith("cloud_request"))
    assert (request["url"], request["headers"]["Authorization"]) == (cloud.url + "/chat/completions", "Bearer secret")
    assert json.loads(base64.b64decode(request["body"]))["messages"] == [{"role": "user", "content": "Hi"}]
    assert end == {"type": "cloud_request_end", "id": request["id"]}
    assert "transport failed: no signal" in app.ask()["cloud_handoff_reason"]
    assert replies == cloud.seen == []
    with pytest.raises(RuntimeError, match="CANCELLED"):
        reply(request["id"], {"end": True})
    with pytest.raises(RuntimeError, match=r"INVALID_ARGUMENT.*status"):
        reply(request["id"], {}, "more")
