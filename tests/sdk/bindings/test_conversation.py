"""Python's tools from type hints, and the loop that runs them."""

from typing import Annotated, Literal, NotRequired, TypedDict

import nopal
import pytest
from jsonschema import Draft202012Validator

from tests.sdk.bindings.test_python import environment  # noqa: F401


class Place(TypedDict):
    city: str
    floor: NotRequired[int]
    room: "NotRequired[int]"


def book(
    place: Place,
    guests: Annotated[int, "How many", {"minimum": 1}],
    meal: Literal["lunch", "dinner"] | None = None,
    *,
    tips: dict[str, list[float]] | None = None,
):
    """Book a table"""


def test_a_schema_comes_from_type_hints():
    tool = nopal.describe_tool(book)
    assert (tool["name"], tool["description"]) == ("book", "Book a table")
    assert tool["parameters"]["properties"]["guests"]["description"] == "How many"
    is_valid = Draft202012Validator(tool["parameters"]).is_valid
    least = {"place": {"city": "Oslo"}, "guests": 1}
    assert is_valid(least) and is_valid(least | {"meal": "lunch", "tips": {"a": [1.5]}})
    wrong = [{"place": {"floor": 1}}, {"guests": 0}, {"meal": "tea"}, {"tips": {"a": ["x"]}}]
    assert not any(is_valid(least | change) for change in wrong) and not is_valid({"guests": 1})


def test_what_json_cannot_pass_is_refused():
    def save(data: list[bytes]): ...

    with pytest.raises(TypeError, match=r"save\.data has the type"):
        nopal.describe_tool(save)
    with pytest.raises(TypeError, match="by its name"):
        nopal.describe_tool(lambda *items: None)


def test_the_loop_keeps_the_chat_and_ends_in_words(scripted):
    def add(a: int):
        if len(seen) == 2:
            raise OverflowError
        seen.append(a)
        return {"sum": sum(seen)}

    seen, pieces = [], []
    session = nopal.Runtime(threads=1).open(scripted(['{"name": "add", "arguments": {"a": 2}}'])).session()
    conversation = nopal.Conversation(session, [add], system="Be brief", max_turns=2, max_tokens=5)
    answer = conversation.ask("Go", pieces.append)
    assert answer["function_calls"] == [] and answer["response"] == "".join(pieces)
    roles = "system user assistant tool assistant tool assistant"
    assert " ".join(message["role"] for message in conversation.messages) == roles
    assert conversation.messages[5]["content"] == '{"sum": 4}'
    with pytest.raises(OverflowError):
        conversation.ask("Again")
    assert len(conversation.messages) == 7
