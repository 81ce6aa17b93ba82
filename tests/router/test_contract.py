"""The cloud's answer must meet its request, as a local one does."""

import json

import pytest

CITY = {
    "type": "object",
    "properties": {"city": {"type": "string", "pattern": "^[A-Z]"}, "days": {"type": "integer", "minimum": 1}},
    "required": ["city"],
}
WEATHER, TIME = {"name": "weather", "parameters": CITY}, {"name": "time"}
TOOLS = {"tools": [WEATHER, TIME]}
OSLO = ("weather", '{"city": "Oslo"}')


@pytest.fixture(scope="module")
def babbling(make_tiny_llama, to_cact):
    """A model of random weights that may say any byte, with a context that has room for tools."""
    return to_cact(make_tiny_llama(says=range(258), max_position_embeddings=8192))


def reply(cloud, finish_reason, text, *calls):
    pieces = [{"index": i, "function": {"name": name, "arguments": given}} for i, (name, given) in enumerate(calls)]
    return cloud.stream(cloud.event(content=text, tool_calls=pieces), cloud.event(finish_reason), cloud.DONE)


# The request, the reply, and the words of the failure.
BROKEN = {
    "unknown tool": (TOOLS, ("tool_calls", "", OSLO, ("delete_all", "{}")), '"delete_all", which the request does not'),
    "no tools": ({}, ("tool_calls", "", OSLO), "does not offer"),
    "choice none": (TOOLS | {"tool_choice": "none"}, ("tool_calls", "", OSLO), "tool_choice is none"),
    "other tool": (TOOLS | {"tool_choice": {"name": "time"}}, ("tool_calls", "", OSLO), 'tool_choice names "time"'),
    "two calls": (TOOLS | {"parallel_tool_calls": False}, ("tool_calls", "", OSLO, OSLO), "several tool calls"),
    "missing argument": (TOOLS, ("tool_calls", "", ("weather", "")), "parameters.required"),
    "wrong type": (TOOLS, ("tool_calls", "", ("weather", '{"city": 7}')), "city.type"),
    "wrong pattern": (TOOLS, ("tool_calls", "", ("weather", '{"city": "oslo"}')), "city.pattern"),
    "bad call before a cut": (TOOLS, ("length", "", ("delete_all", "{}"), OSLO), "does not offer"),
    "cut call without tools": ({}, ("length", "", OSLO), "allows none"),
    "prose for a call": (TOOLS | {"tool_choice": "required"}, ("stop", "Sunny."), "requires one"),
    "prose for a schema": ({"schema": CITY}, ("stop", "Oslo."), "not JSON"),
    "cut prose for a schema": ({"schema": CITY}, ("length", "Sure, here"), "not JSON"),
    "wrong value": ({"schema": CITY}, ("stop", '{"city": "Oslo", "days": 0}'), "schema.properties.days.minimum"),
    "empty": ({}, ("stop", " \n"), "answer is empty"),
    "empty at the limit": ({}, ("length", ""), "raise max_tokens"),
    "error": ({}, ("error", "Half an"), 'finish_reason is "error"'),
    "unknown end": ({}, ("insufficient_system_resource", "Half an"), "did not finish"),
    "lost call": (TOOLS, ("tool_calls", "Let me look."), "holds none"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_reply_that_breaks_its_request(make_app, babbling, cloud, name):
    request, answer, words = BROKEN[name]
    cloud.script = [reply(cloud, *answer)]
    app = make_app({"retries": 0})
    app.session = app.api.session(babbling)
    # Plain words stream, so only an app that takes the answer whole can have them replaced.
    streams = bool(request) or not answer[1].strip()
    local, result = app.ask(router={"mode": "local"}, **request), app.ask(streams=streams, **request)
    assert (result["response"], result["function_calls"]) == (local["response"], local["function_calls"])
    assert "".join(app.shown) == (local["response"] if streams else "")
    assert result["cloud_handoff_reason"].startswith("cloud_failed: ")
    assert words in result["cloud_handoff_reason"]

    app = make_app({"retries": 0}, mode="cloud")
    with pytest.raises(RuntimeError, match="NETWORK_FAILED") as error:
        app.ask(**request)
    assert words in str(error.value)
    assert "".join(app.shown) == answer[1]


def test_the_command_keeps_the_local_call(nopal, babbling, cloud, configure):
    run = ["run", babbling, "-p", "Hi", "--tools", nopal.write("tools.json", [TIME]), "--tool-choice", "required"]
    cloud.script = [reply(cloud, "tool_calls", "", ("delete_all", "{}"))]
    configure("mode = 'hybrid'", "threshold = 1")
    result = nopal.json(*run, "--max-tokens", 200)
    assert {call["name"] for call in result["function_calls"]} == {"time"}
    assert result["cloud_handoff_reason"].startswith("cloud_failed: ")
    configure("mode = 'cloud'")
    assert "delete_all" in nopal.error(*run)


def test_any_valid_value_is_accepted(make_app, cloud):
    """The grammar would write none of this: the spaces, the order, the extra key and the integer with a point."""
    text = '\n{ "days" : 2.0e0,\n "note": [], "city": "\\u004fslo" }\n'
    cloud.script = [reply(cloud, "stop", text), reply(cloud, "tool_calls", "Let me look.", ("weather", text))]
    app = make_app(mode="cloud")
    assert app.ask(schema=CITY)["response"] == text
    assert app.ask(schema={"type": "null"}, **TOOLS)["function_calls"][0]["arguments"] == json.loads(text)


@pytest.mark.parametrize("arguments", ['{"city": "Os', '{"city": "O"}', ""])
def test_a_cut_call_is_not_returned(make_app, cloud, arguments):
    cloud.script = [reply(cloud, "length", "", ("time", "{}"), ("weather", arguments))]
    result = make_app(mode="cloud").ask(tool_choice="required", **TOOLS)
    assert (result["finish_reason"], result["function_calls"]) == ("length", [])


@pytest.mark.parametrize("text", ['{"city": "Os', '{"city"', '{"city": "Oslo", "days": 1'])
def test_a_cut_value_says_so(make_app, cloud, text):
    cloud.script = [reply(cloud, "length", text)]
    result = make_app(mode="cloud").ask(schema=CITY)
    assert (result["finish_reason"], result["response"]) == ("length", text)


def test_strict_is_forwarded_and_leaves_nothing_unchecked(make_app, cloud):
    cloud.script = [reply(cloud, "tool_calls", "", OSLO), reply(cloud, "stop", '{"city": "Oslo"}')]
    app = make_app(mode="cloud")
    app.ask(tools=[WEATHER], strict=True)
    app.ask(schema=CITY, strict=True, stop="}")
    assert cloud.seen[0].body["tools"][0]["function"]["strict"] is True
    assert cloud.seen[1].body["response_format"]["json_schema"] == {"name": "answer", "schema": CITY, "strict": True}
    assert "stop" not in cloud.seen[1].body
    assert app.ask(schema={"$ref": "city.json"})["cloud_handoff"]
    with pytest.raises(RuntimeError, match="cannot be checked against schema..ref"):
        app.ask(schema={"$ref": "city.json"}, strict=True)


@pytest.mark.parametrize(
    "request_keys", [{"schema": {"type": "text"}}, {"tool_choice": "required"}, TOOLS | {"tool_choice": {"name": "x"}}]
)
def test_a_wrong_request_is_not_sent(make_app, cloud, request_keys):
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT"):
        make_app(mode="cloud").ask(**request_keys)
    assert cloud.seen == []
