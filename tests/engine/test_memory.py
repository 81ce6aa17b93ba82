"""Caches that grow in pages, prefixes that sessions share, the budget, and trimming a whole runtime."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sdk.c.conftest import api, header  # noqa: F401

SYSTEM = " ".join(f"Rule {number} holds." for number in range(50))[:700]


def ask(api, session, question, on_text=None, system=SYSTEM, **options):  # noqa: F811
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return api.complete(session, on_text, messages=messages, **{"max_tokens": 12} | options)


def used(api):  # noqa: F811
    return api.result("backends", api.runtime, None)["memory"]["used_bytes"]


def with_budget(api, megabytes):  # noqa: F811
    api.runtime = api.make("runtime_create", {"home": str(api.home), "memory_mb": megabytes}, api.callback, None)


@pytest.fixture(scope="module")
def wide(make_tiny_llama, to_cact):
    """It has a context of a million tokens, each of which takes 8 KiB of cache."""
    heads = {"num_attention_heads": 8, "num_key_value_heads": 8, "head_dim": 128}
    return to_cact(make_tiny_llama(max_position_embeddings=1 << 20, **heads))


@pytest.mark.unsanitized("it caps memory")
@pytest.mark.parametrize(("context", "sessions"), [(1 << 20, 1), (1 << 17, 16)])
def test_a_long_context_takes_no_address_space(build, pytestconfig, tmp_path, wide, context, sessions):
    program = f"""
import nopal
model = nopal.Runtime(home={str(tmp_path)!r}).open({str(wide)!r}, context={context})
sessions = [model.session() for _ in range({sessions})]
print([session.complete("Hi", max_tokens=70)["decode_tokens"] for session in sessions])
"""
    environment = {
        "PYTHONPATH": pytestconfig.rootpath / "sdk/bindings/python",
        "NOPAL_LIBRARY": build / "lib/libnopal.so",
    }
    command = ["/usr/bin/prlimit", "--as=3000000000", sys.executable, "-c", program]
    assert (
        json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
        == [70] * sessions
    )


def test_sixteen_sessions_read_and_hold_one_system_prompt(api, wide):  # noqa: F811
    questions = [f"{letter} is my question" for letter in "ABCDEFGHIJKLMNOP"]
    alone = [ask(api, api.session(wide, context=1024), question)["response"] for question in questions[:4]]
    model = api.model(wide, context=1024)
    sessions = [api.make("session_create", model, None) for _ in questions]
    api.call("runtime_trim", api.runtime, {"drop_cache": True})
    before = used(api)
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda pair: ask(api, *pair), zip(sessions, questions, strict=True)))
    assert [result["response"] for result in results[:4]] == alone
    assert sum(result["prefill_tokens"] > 100 for result in results) == 1
    api.call("runtime_trim", api.runtime, None)
    page = 64 * 8192
    assert 11 * page < used(api) - before <= (11 + 2 * 16) * page


@pytest.mark.parametrize("name", ["llama", "gemma3", "lfm2"])
def test_sharing_changes_neither_session(api, stored, tmp_path, name):  # noqa: F811
    """One model has only pages, one has rings, and one has convolutions."""
    path = stored / f"{name}.cact"
    context = api.result("inspect", api.model(path), None)["context"]
    start = SYSTEM
    while len(api.result("tokenize", api.model(path), {"text": start})["ids"]) > min(context - 40, 150):
        start = start[:-5]

    def go_on(session, end):
        return api.complete(session, prompt=start + end, max_tokens=6, temperature=0, logprobs=1)

    model = api.model(path)
    first, second = (api.make("session_create", model, None) for _ in range(2))
    go_on(first, " one")
    shared = go_on(second, " two")
    assert shared["cached_tokens"] >= 64
    api.call("session_save", second, bytes(tmp_path / "saved"))
    assert shared["logprobs"] == go_on(api.session(path), " two")["logprobs"]
    assert go_on(first, " one more")["logprobs"] == go_on(api.session(path), " one more")["logprobs"]


def test_a_runtime_is_trimmed_during_an_answer(api, wide):  # noqa: F811
    expected = ask(api, api.session(wide, context=1024), "Hi")["response"]
    idle, busy = api.session(wide, context=1024), api.session(wide, context=1024)
    ask(api, idle, "Hi")
    before = used(api)

    def trim():
        api.call("runtime_trim", api.runtime, {"drop_cache": True})

    assert ask(api, busy, "Hi", lambda _: trim())["response"] == expected
    assert used(api) < before
    assert ask(api, idle, "Hi")["cached_tokens"] == 0 < ask(api, busy, "Hi")["cached_tokens"]
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(ask, api, idle, "Hi", system="Another " + SYSTEM)
        while not answer.done():
            trim()
    assert answer.result()["response"] == ask(api, busy, "Hi", system="Another " + SYSTEM)["response"]


def test_a_request_waits_for_room_and_blocks_no_smaller_one(api, wide):  # noqa: F811
    ask(api, api.session(wide, context=1024), "Hi")
    with_budget(api, used(api) / 1e6 + 5.5)
    model = api.model(wide, context=1024)
    first, second, small = (api.make("session_create", model, None) for _ in range(3))
    has_begun, may_end = threading.Event(), threading.Event()

    def hold(_):
        has_begun.set()
        may_end.wait()

    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(ask, api, first, "Hi", hold)
        has_begun.wait()
        waiting = pool.submit(ask, api, second, "Hi", system="Another " + SYSTEM)
        try:
            while api.result("backends", api.runtime, None)["memory"]["waiting"] == 0:
                assert not waiting.done()
            assert api.complete(small, prompt="Hi", max_tokens=2)["decode_tokens"] == 2
            assert not waiting.done()
        finally:
            may_end.set()
        assert running.result()["decode_tokens"] == waiting.result()["decode_tokens"] == 12
    memory = api.result("backends", api.runtime, None)["memory"]
    assert memory["used_bytes"] <= memory["budget_bytes"]


def test_a_request_that_can_never_fit_is_refused_at_once(api, wide):  # noqa: F811
    with_budget(api, 40)
    session = api.session(wide, context=8192)
    with pytest.raises(RuntimeError, match=r"OUT_OF_MEMORY: this needs \d+ MB, but the memory budget is 40 MB"):
        ask(api, session, "Hi", system=SYSTEM * 8)
    assert ask(api, session, "Hi", system="Be brief.")["decode_tokens"] == 12
