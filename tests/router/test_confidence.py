"""Confidence and its calibration, against transformers and against the definitions."""

import json
import math
import random
import string
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.router.test_contract import reply

MAX_TOKENS = 6


def reference(source, question, count):
    """The log-probability and entropy of each token of the greedy answer."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    messages = [{"role": "user", "content": question}]
    prompt = AutoTokenizer.from_pretrained(source).apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    options = {"max_new_tokens": count, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    logs = torch.cat(AutoModelForCausalLM.from_pretrained(source).generate(**prompt, **options).logits).log_softmax(-1)
    return logs.max(-1).values.numpy(), -(logs.exp() * logs).sum(-1).numpy()


def test_the_unfitted_confidence_follows_its_formula(make_app, tiny_source):
    logs, entropies = reference(tiny_source, "Hi", 8)
    app = make_app(mode="local", threshold=None)
    result = app.ask()
    assert result["confidence"] == pytest.approx(
        math.exp(logs.mean() / 2 - np.sqrt((entropies**2).mean()) / 4), rel=0.005
    )
    assert (result["confidence_calibrated"], result["confidence_threshold"]) == (False, 0.5)
    # The sampler overwrites the logits, and must not be seen to.
    assert app.ask(temperature=2, top_k=1)["confidence"] == result["confidence"]
    assert app.ask(temperature=5, seed=1)["confidence"] < result["confidence"]


def test_a_loop_has_no_confidence(nopal, make_tiny_llama, to_cact):
    model = to_cact(make_tiny_llama(tie_word_embeddings=False, says=b"a"))
    short, long = (nopal.json("run", model, "-p", "Hi", "--max-tokens", count, "--threads", 1) for count in (10, 400))
    assert short["confidence"] > 0 == long["confidence"]


@pytest.fixture
def questions(nopal, tiny):
    """The model's own answer counts as right for most questions in capitals, and for few of the others."""
    rng = random.Random(0)
    texts = ["".join(rng.choices(rng.choice([string.ascii_uppercase, string.digits]), k=40)) for _ in range(300)]

    def save(answers):
        rows = [{"id": 0, "question": text, "answers": [answer]} for text, answer in zip(texts, answers, strict=True)]
        return nopal.write("questions.jsonl", "\n".join(map(json.dumps, rows)) + "\n\n")

    return texts, save, [rng.random() < (0.9 if text.isupper() else 0.1) for text in texts]


@pytest.fixture
def calibrate(nopal, tiny, api, questions):
    texts, save, are_right = questions
    app = api.session(tiny)
    replies = [
        api.complete(app, messages=[{"role": "user", "content": text}], max_tokens=MAX_TOKENS)["response"]
        for text in texts
    ]
    data = save([reply.upper() if is_right else reply[1:] for reply, is_right in zip(replies, are_right, strict=True)])
    return lambda *flags: nopal.json(
        "calibrate", tiny, "--data", data, "--max-tokens", MAX_TOKENS, "--threads", 1, *flags
    )


def columns(result):
    return (np.array([row[key] for row in result["held_out"]]) for key in ("confidence", "right"))


def test_a_fit_is_reported_saved_and_used(nopal, tiny, calibrate, questions, make_app):
    texts, _, are_right = questions
    result = calibrate()
    scores, right = columns(result)
    assert 80 < len(scores) == result["held_out_questions"] < 120
    assert list(right) == [are_right[row["index"]] for row in result["held_out"]]
    gaps = scores[right, None] - scores[~right]
    assert result["auroc"] == pytest.approx(((gaps > 0) + (gaps == 0) / 2).mean(), abs=1e-4)
    assert result["auroc_interval"][0] < result["auroc"] < result["auroc_interval"][1]
    assert result["auroc"] > 0.8
    bins = (scores * 10).astype(int)
    assert result["calibration_error"] == pytest.approx(
        np.abs(np.bincount(bins, scores - right)).sum() / len(bins), abs=1e-4
    )
    assert 0.28 < (scores < result["threshold"]).mean() <= 0.3
    assert [point["handoff_rate"] for point in result["curve"]] == pytest.approx(np.linspace(0, 1, 11), abs=0.02)
    for point in result["curve"]:
        assert point["quality"] == pytest.approx((right | (scores < point["threshold"])).mean(), abs=1e-4)
    assert ElementTree.parse(result["plot"]).getroot().tag.endswith("svg")

    # Sessions answer alone and with drafts, calibration in batches, and both must see the same.
    app = make_app(threshold=None)
    for row in result["held_out"][:20]:
        answer = app.ask(texts[row["index"]], max_tokens=MAX_TOKENS)
        assert (answer["confidence"], answer["confidence_calibrated"]) == (row["confidence"], True)
        assert answer["cloud_handoff"] == (row["confidence"] < result["threshold"])
    assert "AUROC" in nopal.run("calibrate", tiny, "--max-handoff", 0.5)


def test_the_guarantee_is_clopper_and_pearsons(nopal, tiny, calibrate):
    scores, right = columns(calibrate())

    def chance_of_at_most(errors, rate):
        return sum(math.comb(len(scores), k) * rate**k * (1 - rate) ** (len(scores) - k) for k in range(errors + 1))

    for rate in (0.1, 0.3):
        result = nopal.json("calibrate", tiny, "--max-error", rate)
        errors = (~right & (scores >= result["threshold"])).sum()
        assert chance_of_at_most(errors, rate) <= 0.05 < chance_of_at_most(errors + 1, rate)
        assert "95% confidence" in result["guarantee"]
    assert nopal.json("calibrate", tiny, "--max-error", 0.001)["at_threshold"]["handoff_rate"] == 1


def test_checking_changes_nothing_and_the_cloud_sees_each_question_once(nopal, calibrate, questions, cloud, configure):
    configure("mode = 'hybrid'")
    result = calibrate("--ask-cloud")
    assert sorted(seen.body["messages"][0]["content"] for seen in cloud.seen) == sorted(questions[0])
    # This cloud is always wrong, so it would never do better.
    assert min(row["confidence"] for row in result["held_out"]) > 0.5
    assert result["curve"][-1]["quality"] == 0
    saved = {path: path.read_bytes() for path in (nopal.home / "router").iterdir()}
    check = calibrate("--check")
    assert [check["held_out"][row["index"]]["confidence"] for row in result["held_out"]] == [
        row["confidence"] for row in result["held_out"]
    ]
    assert saved == {path: path.read_bytes() for path in (nopal.home / "router").iterdir()}


def test_a_calibration_that_cannot_be_used_is_a_warning(nopal, tiny, calibrate):
    path = nopal.folder / calibrate()["path"]
    good = path.read_bytes()
    for bad, words in [
        (good[:-1], "damaged"),
        (good[:200] + b"????" + good[204:], "damaged"),
        (good[:8] + b"\3" + good[9:], "newer"),
    ]:
        path.write_bytes(bad)
        assert not nopal.json("run", tiny, "-p", "Hi", "--max-tokens", 2)["confidence_calibrated"]
        assert words in nopal.stderr


@pytest.mark.parametrize(
    ("contents", "flags", "words"),
    [
        ('{"question": "a", "answers": ["b"]}\n{"answers": ["c"]}', [], 'q.jsonl:2 has no "question"'),
        ('{"question": "a", "answers": []}', [], "at least one answer"),
        ("a, b", [], "q.jsonl:1 is not valid JSON"),
        ("", [], "at least one question"),
        ('{"question": "a", "answers": ["b"]}', [], "too few"),
        (None, [], "got 0 of"),
        (None, ["--ask-cloud"], "the mode is local"),
        (None, ["--plot", "missing/curve.svg"], "cannot write missing/curve.svg"),
    ],
)
def test_bad_input(nopal, tiny, contents, flags, words):
    hopeless = "".join(json.dumps({"question": str(number), "answers": ["42"]}) + "\n" for number in range(20))
    data = nopal.write("q.jsonl", hopeless if contents is None else contents)
    assert words in nopal.error("calibrate", tiny, "--data", data, "--threads", 1, *flags)


def test_only_the_built_in_confidence_can_be_checked_without_a_calibration(nopal, tiny):
    assert "no calibration yet" in nopal.error("calibrate", tiny, "--max-handoff", 0.5)
    data = nopal.write("q.jsonl", '{"question": "a", "answers": ["b"]}')
    assert nopal.json("calibrate", tiny, "--data", data, "--check")["held_out_questions"] == 1


def test_a_tool_call_that_was_cut_is_handed_off(make_app, cloud):
    tools = [{"name": "clock", "parameters": {"type": "object", "properties": {}}}]
    app = make_app(threshold=0.001)
    whole = app.ask(tools=tools, tool_choice="required", max_tokens=60, parallel_tool_calls=False)
    assert whole["function_calls"] and not whole["cloud_handoff"]
    cloud.script = [reply(cloud, "tool_calls", "", ("clock", "{}"))]
    cut = app.ask(tools=tools, tool_choice="required", max_tokens=5, parallel_tool_calls=False)
    assert (cut["cloud_handoff_reason"], cut["confidence"], cut["finish_reason"]) == (
        "failed_tool_call",
        0,
        "tool_calls",
    )
    assert cloud.seen[0].body["parallel_tool_calls"] is False
