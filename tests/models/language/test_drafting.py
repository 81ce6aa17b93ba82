"""Speculative decoding with a draft model changes the speed, and never the answer."""

import json
import os
import shutil

import pytest

from tests.hub.conftest import hub, start_hub  # noqa: F401
from tests.sdk.c.conftest import api, header  # noqa: F401

SCHEMA = {"type": "array", "items": {"type": "string", "maxLength": 9}, "minItems": 12}


@pytest.fixture(scope="module")
def small(make_tiny_llama, to_cact):
    return to_cact(make_tiny_llama(num_hidden_layers=1, hidden_size=32, intermediate_size=32))


@pytest.mark.parametrize("name", ["gemma3", "gemma4", "lfm2", "qwen3 window", "qwen3.5", "lfm3", "lfm2 moe"])
def test_every_kind_of_state_goes_back_after_a_wrong_draft(api, family, small, name):  # noqa: F811
    model = family(name).half
    plain, drafted = api.session(model), api.session(model, draft_model=str(small))
    totals = [0, 0]
    for options in [{"temperature": 0}, {"temperature": 0.3, "seed": 1}, {"temperature": 0, "schema": SCHEMA}]:
        request = {"prompt": "abcd efg " * 12, "max_tokens": 150, "stop_repetition": False} | options
        result = api.complete(drafted, **request)
        assert result["response"] == api.complete(plain, **request, draft=False)["response"]
        totals = [totals[0] + result["drafted_tokens"], totals[1] + result["accepted_tokens"]]
    assert totals[0] > totals[1]


def test_a_real_models_drafts_are_accepted(nopal, smollm_half, smollm, to_cact):
    draft = to_cact(smollm, ["--quick"])
    for sampling in (["--temperature", 0], ["--temperature", 0.7, "--seed", 2]):
        command = ["run", smollm_half, "-p", "Why is the sky blue?", "--max-tokens", 60, *sampling]
        drafted, plain = nopal.json(*command, "--draft-model", draft), nopal.json(*command)
        assert drafted["response"] == plain["response"]
        assert drafted["accepted_tokens"] > plain["accepted_tokens"] + 5


def test_another_tokenizer_is_refused(nopal, smollm_half, small):
    assert "tokenizers differ" in nopal.error("run", smollm_half, "-p", "Hi", "--draft-model", small)


def test_an_overwritten_draft_model_does_no_harm(api, family, small, tmp_path):  # noqa: F811
    draft = shutil.copy(small, tmp_path / "draft.cact")
    session = api.session(family("qwen3").half, draft_model=str(draft))
    request = {"prompt": "abcd", "max_tokens": 40, "temperature": 0}
    expected = api.complete(session, **request)["response"]
    draft.write_bytes(b"")
    assert api.complete(session, **request)["response"] == expected


def test_the_catalogs_draft_model_is_used_once_it_is_on_the_device(nopal, hub, tiny_source):  # noqa: F811
    hub.files = {path.name: path.read_bytes() for path in tiny_source.iterdir()}
    nopal.environment = {"NOPAL_HOME": str(nopal.home), "HF_ENDPOINT": hub.url}
    command = ["run", "smollm2-1.7b", "-p", "Hi", "--max-tokens", 3]
    expected = nopal.run(*command)
    assert len(nopal.json("list")["models"]) == 1

    # A damaged one shows, by its warning, that it is opened.
    nopal.run("run", "smollm2-135m", "-p", "Hi", "--max-tokens", 1)
    with open(json.loads(nopal.run("inspect", "smollm2-135m", "--json"))["path"], "r+b") as file:
        file.truncate(100)
    assert nopal.run(*command) == expected and "without their draft model" in nopal.stderr
    assert nopal.run(*command, "--draft-model", "") == expected and "draft" not in nopal.stderr

    # One that does not fit the budget is not even opened.
    os.truncate(file.name, 100_000_000)
    budget = nopal.write("budget.toml", "runtime.memory_mb = 100")
    assert nopal.run(*command, "--config", budget) == expected and "draft" not in nopal.stderr
