"""Gemma 4's assistant, with random weights, against transformers."""

import shutil
import subprocess
from functools import cache

import pytest

from tests.models.language.conftest import COMMON, FULL, GEMMA4, SLIDING, randomize
from tests.sdk.c.conftest import api, header  # noqa: F401

VOCABULARY = 320
TARGET = COMMON | GEMMA4 | {"vocab_size": VOCABULARY, "vocab_size_per_layer_input": VOCABULARY}


@pytest.fixture(scope="module")
def target(tmp_path_factory, tiny_source):
    from transformers import AutoConfig, AutoModelForCausalLM

    model = randomize(AutoModelForCausalLM.from_config(AutoConfig.for_model("gemma4_text", **TARGET)))
    for name, tensor in model.state_dict().items():
        if name.endswith("k_norm.weight"):
            tensor[3] *= 3  # so that the key scales matter
    folder = tmp_path_factory.mktemp("target")
    model.save_pretrained(folder)
    for path in [*tiny_source.glob("token*"), *tiny_source.glob("*.jinja")]:
        shutil.copy(path, folder)
    return model, folder


@pytest.fixture(scope="module")
def assistant(tmp_path_factory, to_cact):
    import torch
    from transformers import AutoConfig, Gemma4AssistantConfig, Gemma4AssistantForCausalLM

    @cache
    def make(ordered):
        own = {"hidden_size": 32, "num_hidden_layers": 3, "num_kv_shared_layers": 3, "use_double_wide_mlp": False}
        own |= {
            "layer_types": [SLIDING, SLIDING, FULL],
            "hidden_size_per_layer_input": 0,
            "vocab_size_per_layer_input": 0,
        }
        text = AutoConfig.for_model("gemma4_text", **TARGET | own)
        clusters = {"use_ordered_embeddings": ordered, "num_centroids": 10, "centroid_intermediate_top_k": 3}
        model = Gemma4AssistantForCausalLM(Gemma4AssistantConfig(text_config=text, backbone_hidden_size=64, **clusters))
        clustering, model.masked_embedding = model.masked_embedding, None
        randomize(model).masked_embedding = clustering
        if ordered:
            clustering.token_ordering.copy_(torch.randperm(VOCABULARY))
            clustering.centroids.weight.data.normal_()
        folder = tmp_path_factory.mktemp("assistant")
        model.save_pretrained(folder)
        return model, to_cact(folder, [])

    return make


def expected_logits(model, helper, known, tokens):
    """As transformers' candidate generator gets them, but for given tokens."""
    import torch

    with torch.no_grad():
        outputs = model(torch.tensor([known]), output_hidden_states=True, return_shared_kv_states=True, use_cache=False)
        caches = dict(outputs.shared_kv_states)
        caches[SLIDING] = tuple(part[:, :, -TARGET["sliding_window"] :] for part in caches[SLIDING])
        state, rows = outputs.hidden_states[-1][:, -1:], []
        for token in tokens:
            inputs = torch.cat([model.get_input_embeddings()(torch.tensor([[token]])), state], dim=-1)
            result = helper(inputs_embeds=inputs, position_ids=torch.tensor([[len(known)]]), shared_kv_states=caches)
            state = result.last_hidden_state
            rows.append(result.logits[0, 0])
    return torch.stack(rows).numpy()


@pytest.mark.parametrize(
    ("ordered", "length", "flags", "tolerance"),
    [
        (False, 12, ("--bits", 16), 0.005),
        (True, 250, ("--bits", 16), 0.005),
        (False, 90, ("--bits", 8, "--quick", "--force"), 0.2),
    ],
)
def test_its_logits_are_those_of_transformers(build, target, assistant, to_cact, ordered, length, flags, tolerance):
    import numpy

    (model, folder), (helper, file) = target, assistant(ordered)
    ids = numpy.random.default_rng(length).integers(0, 256, length).tolist()
    tokens = [ids[-2], 17, 201]
    request = " ".join(map(str, ["assist", file, length, *ids, *tokens]))
    command = [build / "tests/bin/family_driver", to_cact(folder, flags), build / "lib/nopal/backends", "", ""]
    got = numpy.array(subprocess.check_output(command, input=request, text=True).split(), float).reshape(3, -1)

    expected = expected_logits(model, helper, ids[:-2], tokens)
    scored = expected > expected.min(axis=1, keepdims=True) if ordered else numpy.isfinite(expected)
    assert (numpy.isfinite(got) == scored).all()
    assert numpy.sqrt(numpy.square(got - expected)[scored].mean()) < tolerance < expected[scored].std() / 3


def test_it_drafts_and_the_answer_stays_the_same(api, target, assistant, to_cact):  # noqa: F811
    model = to_cact(target[1])
    plain, drafted = api.session(model), api.session(model, draft_model=str(assistant(True)[1]))
    # Only a session's first draft does not depend on how long its steps have taken.
    first = [api.complete(session, prompt="abcdefg", max_tokens=3, temperature=0) for session in (plain, drafted)]
    assert [result["drafted_tokens"] for result in first] == [0, 1]
    for options in [{"temperature": 0}, {"temperature": 2, "top_k": 0, "seed": 1}]:
        request = {"prompt": "abcdefg", "max_tokens": 100, "stop_repetition": False} | options
        assert api.complete(drafted, **request)["response"] == api.complete(plain, **request)["response"]
    assert api.warnings() == []


def test_it_is_refused_for_another_model_and_as_a_model(nopal, tiny, assistant):
    file = assistant(True)[1]
    assert "is the assistant of another model" in nopal.error("run", tiny, "-p", "Hi", "--draft-model", file)
    assert "assistant" in nopal.error("run", file, "-p", "Hi")
