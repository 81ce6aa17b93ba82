"""A cloud that misbehaves: hybrid mode keeps the local answer, and cloud mode says what went wrong."""

import email.utils
import json
import socket
import threading
import time

import pytest

KEY = "sk-0123456789secret"
# The reply, the words that must describe it, and the tries that it gets with one retry.
FAULTS = {
    "401": (lambda c: c.refusal(401, message=f"Incorrect key {KEY[:9]}***"), "refuses the API key.*HTTP 401", 1),
    "400": (lambda c: c.refusal(400, message=f"Bad\nfield near {KEY}"), r"HTTP 400\): Bad field near \[key\]", 1),
    "429": (lambda c: c.refusal(429), "limiting requests .HTTP 429", 2),
    "429, wait a little": (lambda c: c.refusal(429, {"Retry-After": "0.01"}), "HTTP 429", 2),
    "429, wait too long": (lambda c: c.refusal(429, {"Retry-After": "3600"}), "HTTP 429", 1),
    "429, wait until": (
        lambda c: c.refusal(429, {"Retry-After": email.utils.formatdate(time.time() + 3600, usegmt=True)}),
        "HTTP 429",
        1,
    ),
    "429, Gemini": (
        lambda c: (429, {}, ['[{"error": {"code": 429, "details": [{"retryDelay": "4500.8s"}]}}]']),
        "429",
        1,
    ),
    "429, no money": (lambda c: c.refusal(429, type="insufficient_quota"), "HTTP 429", 1),
    "500": (lambda c: (500, {"retry-after-ms": "1"}, ["<html>"]), "busy or failing .HTTP 500", 2),
    "500, no retry": (lambda c: (500, {"x-should-retry": "false"}, []), "HTTP 500", 1),
    "dropped": (lambda c: c.stream(c.event(content="Half"), None), "connection to .* failed", 2),
    "ended early": (lambda c: c.stream(c.event(content="Half")), "cut short", 2),
    "not JSON": (
        lambda c: c.stream(c.event(content="Half"), "data: {oops\n\n", c.event("stop"), c.DONE),
        "malformed",
        1,
    ),
    "wrong types": (lambda c: c.stream(c.event(content=7), c.DONE), '"content" .* must be a string', 1),
    "no answer": (lambda c: c.stream(c.DONE), "holds no answer", 1),
    "a web page": (lambda c: (200, {}, ["<html>Log in</html>"]), "holds no answer", 2),
    "error event": (lambda c: c.stream('data: {"error": {"message": "Overloaded"}}\n\n'), "Overloaded", 2),
    "filtered": (lambda c: c.stream(c.event("content_filter"), c.DONE), "content filter", 1),
    "broken call": (
        lambda c: c.stream(c.event("stop", tool_calls=[{"function": {"name": "f", "arguments": "{"}}]), c.DONE),
        "malformed tool call",
        1,
    ),
}


def assert_survives(make_app, endpoint, words):
    expected = make_app(mode="local").ask()
    app = make_app(endpoint)
    app.api.call("set_cloud_key", app.runtime, KEY.encode())
    result = app.ask(router={"retract": True})  # or the text of a reply that breaks off would stand
    assert result["response"] == expected["response"] == "".join(part or "\0" for part in app.shown).split("\0")[-1]
    assert (result["cloud_handoff"], result["finish_reason"]) == (False, "length")
    assert result["confidence"] == expected["confidence"]
    assert result["cloud_handoff_reason"].startswith("cloud_failed: ")
    assert KEY[:9] not in json.dumps(result)

    app = make_app(endpoint, mode="cloud")
    app.api.call("set_cloud_key", app.runtime, KEY.encode())
    with pytest.raises(RuntimeError, match=f"NETWORK_FAILED: .*{words}"):
        app.ask()
    return app


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_reply(make_app, cloud, name):
    reply, words, tries = FAULTS[name]
    cloud.script = [reply(cloud)]
    app = assert_survives(make_app, {"retries": 1}, words)
    # Cloud mode streams, and what has been shown cannot be asked for again.
    assert len(cloud.seen) == tries + (1 if app.shown else tries)


def test_a_refused_connection(make_app):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert_survives(
            make_app, {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}", "retries": 0}, "cannot reach"
        )


@pytest.mark.parametrize("trickles", [False, True])
def test_the_deadline_ends_a_server_that_never_finishes(make_app, cloud, trickles):
    cloud.script = [cloud.stream(*[": alive\n\n", 0.02] * 100_000) if trickles else (None, {}, [])]
    assert_survives(make_app, {"timeout_ms": 300}, "timed out.* 300 ms")


def test_certificates_are_verified(make_app, tls_cloud, self_signed, monkeypatch):
    assert_survives(make_app, {"base_url": tls_cloud.url}, "certificate of .* is not trusted")
    monkeypatch.setenv("CURL_CA_BUNDLE", str(self_signed[0]))
    assert_survives(make_app, {"base_url": tls_cloud.url.replace("127.0.0.1", "localhost")}, "certificate")
    assert tls_cloud.seen == []
    assert make_app({"base_url": tls_cloud.url}).ask()["response"] == tls_cloud.TEXT


def test_a_redirect_is_not_followed(make_app, cloud, other_cloud):
    cloud.script = [(307, {"Location": other_cloud.url + "/chat/completions"}, [])]
    assert_survives(make_app, {}, "redirects .HTTP 307")
    assert other_cloud.seen == []


def test_a_retry_waits_as_told_and_starts_afresh(make_app, cloud):
    cloud.script = [
        cloud.refusal(429, {"Retry-After": "1"}),
        cloud.stream(cloud.event(content="Half"), None),
        cloud.answer(),
    ]
    app = make_app()
    result = app.ask(router={"retract": True})
    assert (result["response"], app.shown[-4:], len(cloud.seen)) == (
        cloud.TEXT,
        ["Half", "", cloud.TEXT[:8], cloud.TEXT[8:]],
        3,
    )
    assert result["total_time_ms"] >= 1000 + 750


def test_an_answer_that_was_given_up_is_finished_if_the_cloud_fails(make_app, cloud):
    cloud.script = [cloud.refusal(401)]
    result = make_app().ask(max_tokens=100)
    assert result["response"] == make_app(mode="local").ask(max_tokens=100)["response"]
    assert result["decode_tokens"] == 100


def test_the_breaker_opens_and_closes(make_app, cloud):
    cloud.script = [cloud.refusal(500)]
    app = make_app({"retries": 0, "pause_after_failures": 2, "pause_ms": 600_000})
    reasons = [app.ask()["cloud_handoff_reason"] for _ in range(4)]
    assert len(cloud.seen) == 2
    assert "failed 2 times in a row" in reasons[-1]

    cloud.script = [cloud.refusal(500), cloud.answer()]
    app = make_app({"retries": 0, "pause_after_failures": 1, "pause_ms": 100})
    app.ask()
    time.sleep(0.15)
    assert app.ask()["cloud_handoff"]


def test_a_wrong_request_does_not_open_the_breaker(make_app, cloud):
    cloud.script = [cloud.refusal(400), cloud.answer()]
    app = make_app({"pause_after_failures": 1})
    assert [app.ask()["cloud_handoff"] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("reply", [(None, {}, []), (429, {"Retry-After": "500"}, [])])
def test_cancelling_ends_a_wait(make_app, cloud, reply):
    cloud.script = [reply]
    app = make_app()

    def cancel():
        while not cloud.seen:
            time.sleep(0.01)
        time.sleep(0.05)
        app.api.void("session_cancel", app.session)

    threading.Thread(target=cancel, daemon=True).start()
    assert app.ask()["finish_reason"] == "cancelled"
    cloud.script = [cloud.answer()]
    assert app.ask()["response"] == cloud.TEXT


def test_the_command_reports_one_line(nopal, tiny, cloud, configure):
    cloud.script = [cloud.refusal(401)]
    configure("mode = 'cloud'")
    assert "HTTP 401" in nopal.error("run", tiny, "-p", "Hi")
