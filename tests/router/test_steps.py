"""The steps up from the device: deciding early, a larger model, several endpoints, and providers' quirks."""

import json

import pytest

from tests.retrieval.conftest import fetch, minilm, minilm_source  # noqa: F401
from tests.router.conftest import App
from tests.router.test_contract import reply

CLOCK = [{"name": "clock", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}]


def test_a_confident_answer_streams_before_it_ends(make_app, cloud):
    app = make_app(threshold=0.001, auto_calibrate=False)
    result = app.ask(max_tokens=60)
    assert "".join(app.shown) == result["response"] and cloud.seen == []
    assert len(app.shown[0]) == 31 and len(app.shown) == 30


def test_an_answer_that_has_streamed_is_never_replaced(make_app, api, make_tiny_llama, to_cact, cloud):
    app = make_app(threshold=0.001, auto_calibrate=False)
    app.session = api.session(to_cact(make_tiny_llama(says=b"a")))
    streamed = app.ask(max_tokens=400)
    assert streamed["cloud_handoff_reason"] == "kept_local: the answer had begun to stream"
    assert "".join(app.shown) == streamed["response"] and cloud.seen == []
    assert api.complete(app.session, messages=[{"role": "user", "content": "Hi"}], max_tokens=400)["cloud_handoff"]


def test_the_clouds_answer_streams(make_app, cloud):
    app = make_app()
    assert app.ask()["response"] == cloud.TEXT
    assert app.shown == [cloud.TEXT[:8], cloud.TEXT[8:]]
    cloud.script = [cloud.stream(cloud.event(content="Half"), None)]
    with pytest.raises(RuntimeError, match="NETWORK_FAILED"):
        app.ask()
    assert app.shown == ["Half"]


def test_the_first_hybrid_use_fits_and_keeps_a_confidence(make_app, api):
    def fits():
        return sum(event.get("stage") == "fitting" and event["done"] == 0 for event in api.events)

    assert not make_app(threshold=None).ask(router={"mode": "local"})["confidence_calibrated"]
    first = make_app(threshold=None).ask()
    assert first["confidence_calibrated"] and fits() == 1
    assert make_app(threshold=None).ask()["confidence"] == first["confidence"] and fits() == 1
    assert not make_app(mode="local").ask()["confidence_calibrated"]


def test_a_thorough_conversion_carries_its_confidence(make_app, api, tiny_source, to_cact):
    app = make_app(threshold=None)
    app.session = api.session(to_cact(tiny_source, ["--bits", 8]))
    assert app.ask()["confidence_calibrated"]
    assert not any(event.get("stage") == "fitting" for event in api.events)


def test_a_larger_model_comes_before_the_cloud(api, tiny, scripted, cloud):
    larger = str(scripted(["Sure", " thing"]))
    policy = {"mode": "hybrid", "larger_model": larger, "threshold": 0.9, "auto_calibrate": False}
    app = App(api, tiny, policy | {"cloud": {"base_url": cloud.url}})
    result = app.ask()
    assert (result["response"], result["cloud_handoff"]) == ("Sure thing", False)
    assert (result["cloud_handoff_reason"], app.shown, cloud.seen) == (
        "larger_model: low_confidence",
        ["Sure thing"],
        [],
    )
    policy["threshold"] = 1
    assert App(api, tiny, policy | {"cloud": {"base_url": cloud.url}}).ask()["response"] == cloud.TEXT
    assert App(api, tiny, policy).ask()["cloud_handoff_reason"] == "larger_model: low_confidence"


def test_endpoints_are_tried_in_order_and_a_key_goes_to_the_first_alone(api, tiny, cloud, other_cloud):
    endpoints = [{"base_url": each.url, "retries": 0} for each in (cloud, other_cloud)]
    app = App(api, tiny, {"mode": "cloud", "cloud": endpoints})
    api.call("set_cloud_key", app.runtime, b"sesame")
    assert app.ask()["cloud_handoff"] and other_cloud.seen == []
    cloud.script = [cloud.refusal(503)]
    assert app.ask()["response"] == other_cloud.TEXT
    assert (cloud.seen[-1].headers["Authorization"], other_cloud.seen[0].headers["Authorization"]) == (
        "Bearer sesame",
        None,
    )
    cloud.script = [cloud.stream(cloud.event(content="Half"), None)]
    with pytest.raises(RuntimeError, match="NETWORK_FAILED"):
        app.ask()
    assert (app.shown, len(other_cloud.seen)) == (["Half"], 1)


def test_a_request_asks_for_the_cloud_within_the_owners_limits(make_app, cloud):
    button = {"mode": "cloud"}
    with pytest.raises(RuntimeError, match="without cloud_on_request"):
        make_app(threshold=0).ask(router=button)
    with pytest.raises(RuntimeError, match="whose mode is local"):
        make_app(mode="local", cloud_on_request=True).ask(router=button)
    app = make_app(threshold=0, cloud_on_request=True, keep_local="password", allow="text", handoffs_per_day=1)
    assert "keep_local" in app.ask("My password", router=button)["cloud_handoff_reason"]
    assert "documents may not leave" in app.ask(router=button | {"documents": True})["cloud_handoff_reason"]
    assert cloud.seen == []
    assert [app.ask(router=button)["cloud_handoff"] for _ in range(2)] == [True, False]


def test_route_explains_and_sends_nothing(nopal, tiny, cloud, configure):
    configure("mode = 'hybrid'", "threshold = 0.999", "keep_local = 'password'", "log = 'decisions'")
    route = nopal.json("route", tiny, "-p", "What is 17 * 23?")["route"]
    assert (route["destination"], route["cause"], route["kind"]) == ("cloud", "low_confidence", "arithmetic")
    words = nopal.run("route", tiny, "-p", "My password")
    assert "device" in words and "keep_local" in words
    assert cloud.seen == [] and not (nopal.folder / "decisions").exists()


def test_a_parameter_that_is_refused_by_name_is_left_out(make_app, cloud, api):
    app = make_app(mode="cloud")
    app.ask()
    assert not {"temperature", "seed"} & cloud.seen.pop().body.keys()
    messages = [
        "Unsupported value: 'temperature' does not support 0.2 with this model.",
        'Unknown name "stop": Cannot find field.',
    ]
    cloud.script = [*(cloud.refusal(400, message=message) for message in messages), cloud.answer()]
    for _ in range(2):
        assert app.ask(temperature=0.2, seed=1, stop=[":"])["response"] == "".join(app.shown) == "Él dijo"
    sent = [sorted({"temperature", "seed", "stop"} & seen.body.keys()) for seen in cloud.seen]
    assert sent == [["seed", "stop", "temperature"], ["seed", "stop"], ["seed"], ["seed"]]
    assert "does not take temperature" in api.warnings()[-1]


def test_geminis_parallel_calls_and_signatures(make_app, cloud):
    calls = [
        {"index": 0, "id": city, "function": {"name": "clock", "arguments": json.dumps({"city": city})}}
        for city in ("Oslo", "Rome")
    ]
    cloud.script = [
        cloud.refusal(400, message="Function call is missing a thought_signature in functionCall parts."),
        cloud.stream(*(cloud.event(tool_calls=[call]) for call in calls), cloud.event("stop"), cloud.DONE),
    ]
    signed = {"name": "clock", "arguments": {}, "extra_content": {"google": {"thought_signature": "abc"}}}
    messages = [{"role": "user", "content": "Hi"}]
    for call in ({"name": "clock", "arguments": {}}, signed):
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "noon"}]
    result = make_app(mode="cloud").ask(messages=messages, tools=CLOCK)
    assert [call["arguments"]["city"] for call in result["function_calls"]] == ["Oslo", "Rome"]
    history = [message["tool_calls"][0] for message in cloud.seen[1].body["messages"] if "tool_calls" in message]
    assert [call["extra_content"]["google"]["thought_signature"] for call in history] == [
        "skip_thought_signature_validator",
        "abc",
    ]


def test_a_model_that_reasons_gets_room_but_its_answer_does_not(make_app, cloud):
    long = cloud.stream(*(cloud.event(content=f"{number} ") for number in range(9)), cloud.event("stop"), cloud.DONE)
    cloud.script = [reply(cloud, "length", ""), long]
    result = make_app(mode="cloud").ask(max_tokens=3)
    assert (result["response"], result["finish_reason"]) == ("0 1 2 ", "length")
    assert [seen.body["max_tokens"] for seen in cloud.seen] == [3, 8195]


def test_the_cloud_judges_a_log_that_has_no_answers(nopal, tiny, cloud, configure):
    texts = [f"Request {number}" for number in range(40)] + ["My password is 7"]
    data = nopal.write("log.jsonl", "".join(json.dumps({"question": text}) + "\n" for text in texts))
    configure("mode = 'hybrid'", "keep_local = 'password'")
    assert "--ask-cloud" in nopal.error("calibrate", tiny, "--data", data)
    assert cloud.seen == []
    cloud.script = [reply(cloud, "stop", verdict) for verdict in ["YES", "**No.**"] * 19 + ["It depends", "Yes"]]
    result = nopal.json("calibrate", tiny, "--data", data, "--ask-cloud")
    assert len(cloud.seen) == 40 and "password" not in json.dumps([seen.body for seen in cloud.seen])
    assert "2 requests are left out" in nopal.stderr and 0 < result["accuracy"] < 1


def test_grading_takes_either_apostrophe(nopal, scripted):
    model = scripted(["I’m", " here"])
    rows = [
        {"question": f"Who is {number}?", "answers": ["I'm here" if number % 2 else "gone"]} for number in range(30)
    ]
    result = nopal.json("calibrate", model, "--data", nopal.write("q.jsonl", "\n".join(map(json.dumps, rows))))
    assert [row["right"] for row in result["held_out"]] == [row["index"] % 2 == 1 for row in result["held_out"]]


def test_an_answer_from_documents_is_held_against_its_passages(nopal, scripted, minilm):  # noqa: F811
    (nopal.folder / "docs").mkdir()
    model = scripted(["It", " leaves", " from", " Bergen"])

    def confidence(text):
        nopal.write("docs/boat.txt", text)
        return nopal.json(
            "run", model, "-p", "Where does the ferry leave from?", "--rag", "docs", "--rag-model", minilm
        )["confidence"]

    assert confidence("The ferry leaves from Bergen.") > 0.9
    assert confidence("The ferry leaves from Oslo.") == 0
