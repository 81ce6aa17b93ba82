"""What is handed off, what may not be, and who decides."""

import json
import subprocess

import pytest

from tests.router.conftest import ONE_PIXEL

IMAGE = [
    {"type": "text", "text": "What is it?"},
    {"type": "image_url", "image_url": {"url": ONE_PIXEL}},
]
SUMS = "Ann buys 12 pens at 3 dollars and 4 pads at 5 dollars. Calculate the total, step by step."
LONG_CHAT = [{"role": role, "content": "x" * 74} for role in ["user", "assistant"] * 3] + [
    {"role": "user", "content": "Hi"}
]


@pytest.mark.parametrize(
    ("policy", "request_keys", "reason"),
    [
        ({}, {"content": "x" * 600}, "too_long"),
        ({}, {"content": "x" * 505}, "too_long"),
        ({}, {"messages": LONG_CHAT}, "too_long"),
        ({}, {"content": IMAGE}, "unsupported_content"),
        ({"send_to_cloud": r"\blegal\b"}, {"content": "Is it LEGAL?"}, "rule"),
        ({"max_complexity": 0.5}, {"content": SUMS}, "complexity"),
    ],
)
def test_what_the_local_model_should_not_try(make_app, cloud, policy, request_keys, reason):
    app = make_app(threshold=0, **policy)
    result = app.ask(**request_keys)
    assert (result["response"], result["cloud_handoff_reason"]) == (cloud.TEXT, reason)
    assert cloud.seen[0].body["messages"] == request_keys.get(
        "messages", [{"role": "user", "content": request_keys.get("content")}]
    )
    easy = app.ask("Hello there")
    assert (easy["cloud_handoff"], easy["cloud_handoff_reason"]) == (False, None)


def test_what_can_neither_stay_nor_leave_is_an_error(make_app, cloud):
    with pytest.raises(RuntimeError, match="UNSUPPORTED: .*reads only text.*images may not leave"):
        make_app(allow=["text"]).ask(IMAGE)
    with pytest.raises(RuntimeError, match="TOO_LONG: .*text may not leave"):
        make_app(allow=[]).ask("x" * 600)
    assert cloud.seen == []


@pytest.mark.parametrize("mode", ["hybrid", "cloud"])
@pytest.mark.parametrize(
    "request_keys",
    [
        {"content": "My PÄSSWORD"},
        {"content": [{"type": "text", "text": "päss"}, {"type": "text", "text": "word"}]},
        {"messages": [{"role": "system", "content": "pässword"}, {"role": "user", "content": "Hi"}]},
        {
            "messages": [
                {"role": "assistant", "tool_calls": [{"name": "pay", "arguments": {"card": 4111111111111111}}]},
                {"role": "user", "content": "Hi"},
            ]
        },
        {"messages": None, "prompt": "pässword"},
        {"content": "a" * 60 + "b"},  # the last pattern gives up on it
    ],
)
def test_a_pattern_keeps_a_request_local(make_app, cloud, mode, request_keys):
    result = make_app(mode=mode, keep_local=["pässword", r"\d{16}", "^(a|aa)+$"]).ask(**request_keys)
    assert result["cloud_handoff_reason"] == "kept_local: the request matches a pattern of keep_local"
    assert (result["decode_tokens"], cloud.seen) == (8, [])


@pytest.mark.parametrize(
    "looser", [{"mode": "cloud"}, {"threshold": 0.9}, {"allow": ["text", "images"]}, {"handoffs_per_day": 6}]
)
def test_a_request_cannot_loosen_the_policy(make_app, cloud, looser):
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT: .*cannot loosen"):
        make_app(threshold=0.8, allow=["text"], handoffs_per_day=5).ask(router=looser)
    assert cloud.seen == []


def test_a_request_can_neither_leave_local_mode_nor_name_an_endpoint(make_app, other_cloud):
    with pytest.raises(RuntimeError, match="whose mode is local"):
        make_app(mode="local").ask(router={"mode": "hybrid"})
    for key, value in {"cloud": {"base_url": other_cloud.url}, "log": "x", "send_to_cloud": "."}.items():
        with pytest.raises(RuntimeError, match=f"router.{key}: unknown key"):
            make_app().ask(router={key: value})


@pytest.mark.parametrize(
    "stricter", [{"mode": "local"}, {"threshold": 0}, {"allow": []}, {"handoffs_per_day": 0}, {"keep_local": "Hi"}]
)
def test_a_request_can_tighten_it_for_itself(make_app, stricter):
    app = make_app()
    assert [app.ask(router=stricter)["cloud_handoff"], app.ask()["cloud_handoff"]] == [False, True]


def test_nothing_is_sent_without_an_endpoint(make_app):
    assert "no endpoint is configured" in make_app({"base_url": None}).ask()["cloud_handoff_reason"]


def test_the_budget_outlasts_a_process_and_the_log_holds_no_content(nopal, tiny, cloud, configure):
    configure("mode = 'hybrid'", "threshold = 1", "handoffs_per_day = 2", "log = 'decisions.jsonl'")
    cloud.script = [cloud.answer(), cloud.refusal(400, message="Who is Rumpelstiltskin?")]
    results = [nopal.json("run", tiny, "-p", "Rumpelstiltskin", "--max-tokens", 4) for _ in range(3)]
    assert (len(cloud.seen), results[2]["cloud_handoff_reason"]) == (
        2,
        "kept_local: today's budget of 2 hand-offs is spent",
    )
    lines = [json.loads(line) for line in (nopal.folder / "decisions.jsonl").read_text().splitlines()]
    common = {"version": 1, "subject": "completion", "mode": "hybrid", "threshold": 1, "cause": "low_confidence"}
    assert lines == [
        common | {"time": line["time"], "confidence": result["confidence"], "outcome": outcome}
        for line, result, outcome in zip(lines, results, ["cloud", "cloud_failed", "kept_local"], strict=True)
    ]

    [count] = (nopal.home / "router").iterdir()
    count.write_bytes(b"\2" + bytes(23))
    assert "from a newer Nopal" in nopal.json("run", tiny, "-p", "Hi", "--max-tokens", 4)["cloud_handoff_reason"]


@pytest.mark.parametrize(
    ("lines", "opens"),
    [
        ([], False),
        (["mode = 'local'"], False),
        (["mode = 'hybrid'", "keep_local = ['secret']"], False),
        (["mode = 'cloud'", "allow = ['audio']"], False),
        (["mode = 'hybrid'", "handoffs_per_day = 0"], False),
        (["mode = 'hybrid'"], True),
    ],
)
def test_what_stays_local_opens_no_socket(nopal, tiny, configure, lines, opens):
    configure("threshold = 1", *lines)
    trace = nopal.folder / "trace"
    command = [
        "/usr/bin/env",
        "strace",
        "-f",
        "-e",
        "trace=%network,openat",
        "-o",
        trace,
        nopal.program,
        "run",
        tiny,
        "-p",
        "A secret",
        "--max-tokens",
        "4",
    ]
    subprocess.run(command, env=nopal.environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert ["socket(" in trace.read_text(), "libcurl" in trace.read_text()] == [opens, opens]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mode = 'hybird'", 'nopal.toml:4: router.mode: "hybird" is unknown; did you mean "hybrid"?'),
        ("threshold = 70", "nopal.toml:4: router.threshold: expected a number from 0 to 1"),
        ("threshold = nan", "expected a number from 0 to 1"),
        ("keep_local = ['a',\n'(b']", "nopal.toml:5: router.keep_local: not a regular expression"),
        ("allow = ['video']", '"video" is unknown'),
        ("treshold = 1", 'did you mean "threshold"?'),
    ],
)
def test_a_mistake_in_the_configuration_names_its_line(nopal, configure, line, words):
    configure(line)
    nopal.start("backends").wait()
    assert words in nopal.started[-1].stderr.read().decode()
    assert nopal.started[-1].returncode != 0


@pytest.mark.parametrize("url", ["example.invalid", "file:///tmp/x", "http://me:secret@example.invalid", "http://"])
def test_a_bad_address_is_refused_and_not_quoted(make_app, url):
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT: .*router.cloud.base_url") as error:
        make_app({"base_url": url})
    assert "secret" not in str(error.value)
