"""Describes a Python function as a tool, from its signature, its type hints and its docstring."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

_TYPE_NAMES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    types.NoneType: "null",
    list: "array",
    Sequence: "array",
    dict: "object",
    Mapping: "object",
}


def _object(hints: Mapping[str, Any], required: Sequence[str], place: str) -> dict[str, Any]:
    properties = {name: _schema(hint, f"{place}.{name}") for name, hint in hints.items()}
    return {"type": "object", "properties": properties, "required": required}


def _is_required(hint: Any, default: bool) -> bool:
    """`__required_keys__` does not see the marks in annotations that are strings, as postponed ones are."""
    origin: object = typing.get_origin(hint)
    if origin is Annotated:
        return _is_required(typing.get_args(hint)[0], default)
    return origin is typing.Required or (default and origin is not typing.NotRequired)


def _schema(hint: Any, place: str) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return {}
    if origin is Annotated:
        notes = [{"description": note} if isinstance(note, str) else note for note in arguments[1:]]
        keywords = {key: value for note in notes if isinstance(note, dict) for key, value in note.items()}
        return _schema(arguments[0], place) | keywords
    if origin in (typing.Required, typing.NotRequired):
        return _schema(arguments[0], place)
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(option, place) for option in arguments]}
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        required = [name for name in hints if _is_required(hints[name], name in hint.__required_keys__)]
        return _object(hints, required, place)
    if origin not in _TYPE_NAMES:
        raise TypeError(f"{place} has the type {hint!r}, but a tool takes only the types of JSON")
    schema: dict[str, Any] = {"type": _TYPE_NAMES[origin]}
    if arguments:
        schema["items" if schema["type"] == "array" else "additionalProperties"] = _schema(arguments[-1], place)
    return schema


def describe_tool(function: Callable[..., object]) -> dict[str, Any]:
    """The definition that `tools` takes. In `Annotated`, a string is a description, and a dict adds keywords."""
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{function.__name__}.{name} cannot be passed by its name, as a tool's arguments are")
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    return {
        "name": function.__name__,
        "description": inspect.getdoc(function) or "",
        "parameters": _object({name: hints.get(name, Any) for name in parameters}, required, function.__name__),
    }
