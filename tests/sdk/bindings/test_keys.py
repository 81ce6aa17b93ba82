"""Holds the bindings and the docs to the library's own table of a completion's options and results."""

import ctypes
import json
import re

import pytest

from tests.sdk.bindings.conftest import BINDINGS, ROOT

# For a request and a result: the file, where the declaration starts and ends, and how it declares one key.
DECLARATIONS = {
    "c++": [
        ("../include/nopal/nopal.hpp", "struct CompletionRequest {", "\n}", r"NOPAL_KEYS\([^)]*\b{key}\b"),
        ("../include/nopal/nopal.hpp", "struct Completion {", "\n}", r"NOPAL_KEYS\([^)]*\b{key}\b"),
    ],
    "python": [
        ("python/nopal/_schema.py", "class CompletionOptions(", "\n\n\n", r"^    {key}: "),
        ("python/nopal/_schema.py", "class Completion(", "\n\n\n", r"^    {key}: "),
    ],
    "rust": [
        ("rust/src/options.rs", "    Request {", "}", r"\b{key}: "),
        ("rust/src/results.rs", "pub struct Completion {", "}", r"pub {key}: "),
    ],
    "kotlin": [
        ("kotlin/src/main/kotlin/nopal/Options.kt", "data class Request(", "\n)", r"val {camel}: "),
        ("kotlin/src/main/kotlin/nopal/Results.kt", "data class Completion(", "\n)", r"val {camel}: "),
    ],
    "swift": [
        ("swift/Sources/Nopal/Options.swift", "struct Request:", "\n}", r'"{key}": {camel},'),
        ("swift/Sources/Nopal/Results.swift", "struct Completion:", "\n}", r"let {camel}: [\s\S]*case .*\b{camel}\b"),
    ],
    "flutter": [
        ("flutter/lib/src/options.dart", "type Request.", "\n}", r"'{key}': {camel},"),
        ("flutter/lib/src/results.dart", "type Completion(", "\n}", r"get {camel} => .*'{key}'"),
    ],
    "react-native": [
        ("react-native/src/schema.ts", "type Request =", "\n}", r"\b{key}\??: "),
        ("react-native/src/schema.ts", "interface Completion {", "\n}", r"^  {key}\??: "),
    ],
}
# The first argument of a call or of a constructor.
POSITIONAL = {"python": {"messages"}, "rust": {"messages", "prompt"}}


@pytest.fixture(scope="module")
def described(build):
    library, result = ctypes.CDLL(build.resolve() / "lib/libnopal.so"), ctypes.c_void_p()
    library.nopal_result_json.restype = ctypes.c_char_p
    assert library.nopal_describe_completion(None, ctypes.byref(result)) == 0
    description = json.loads(library.nopal_result_json(result))
    library.nopal_result_free(result)
    options, keys = {option["name"] for option in description["options"]}, set(description["empty_result"])
    assert "min_p" in options and "dropped_tools" in keys
    return options, keys | {"logprobs"}


def missing(keys, file, start, end, pattern):
    text = (BINDINGS / file).read_text().partition(start)[2].partition(end)[0]
    camel = {key: re.sub(r"_(.)", lambda match: match[1].upper(), key) for key in keys}
    return sorted(key for key in keys if not re.search(pattern.format(key=key, camel=camel[key]), text, re.MULTILINE))


@pytest.mark.parametrize("binding", DECLARATIONS)
def test_a_binding_has_every_option_and_result(described, binding):
    (options, keys), (request, result) = described, DECLARATIONS[binding]
    assert missing(options - POSITIONAL.get(binding, set()), *request) == []
    # A binding reports a failure in its language's own way.
    assert missing(keys - {"success", "error"}, *result) == []


def test_the_docs_list_exactly_the_options_and_results(described):
    def keys_in(*headings):
        sections = [re.search(rf"^#+ {name}\n(.*?)^#", text, re.DOTALL | re.MULTILINE)[1] for name in headings]
        first_cells = re.findall(r"^\| ([^|]*) \|", "".join(sections), re.MULTILINE)
        return set(re.findall(r"`(\w+)`", "".join(first_cells)))

    text = (ROOT / "docs/api.md").read_text()
    assert (keys_in("Completions", "Sampling"), keys_in("The result")) == described
