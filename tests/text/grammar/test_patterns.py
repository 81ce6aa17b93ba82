"""`pattern` and `format`, held against Python's regular expressions and pydantic's parsers."""

import datetime
import ipaddress
import itertools
import json
import random
import re
import time
import uuid

import pydantic
import pytest

# zod's, for e-mail addresses, and pydantic's, for a Decimal.
EMAIL = r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
DECIMAL = r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"


@pytest.fixture
def accepted(ask):
    """Those of the strings that the grammar accepts. Every keyword must be enforced."""

    def run(schema, strings):
        reply = ask(schema=schema, texts=[list(json.dumps(text, ensure_ascii=False).encode()) for text in strings])
        assert reply["unenforced"] == [], schema
        return list(itertools.compress(strings, reply["accepted"]))

    return run


def random_pattern(rng, depth=2):
    def piece():
        if depth and rng.random() < 0.25:
            atom = rng.choice(["(", "(?:"]) + random_pattern(rng, depth - 1) + ")"
        else:
            atom = rng.choice(["a", "é", ".", '"', r"\d", r"\W", r"\\", "[a1]", "[^a]", r"[\d-]", r"[b-\u00ff]"])
        return atom + rng.choice(["", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,}", "+?"])

    def option():
        pieces = "".join(piece() for _ in range(rng.randint(1, 3)))
        return rng.choice(["", "^"]) + pieces + rng.choice(["", "$"])

    return "|".join(option() for _ in range(rng.randint(1, 2)))


def test_random_patterns_and_lengths_agree_with_python(accepted):
    rng = random.Random(0)
    strings = ["".join(letters) for size in range(4) for letters in itertools.product('a1é"\\😀', repeat=size)]
    for _ in range(60):
        pattern, least, most = random_pattern(rng), rng.choice([0, 0, 2]), rng.choice([2, 9])
        expected = [text for text in strings if re.search(pattern, text, re.ASCII) and least <= len(text) <= most]
        assert accepted({"pattern": pattern, "minLength": least, "maxLength": most}, strings) == expected, pattern


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": "^[A-Z]{3}$"}, ["JPY"], ["JP", "JPYY", "jpy", "JPY\n"]),
        ({"pattern": EMAIL, "format": "email"}, ["a.b@c.org"], [".a@c.org", "a..b@c.org", "a@c"]),
        ({"pattern": DECIMAL}, ["-1.5", "0"], ["", "-.", "1.2.3"]),
        ({"pattern": r"^(?=.*\d)(?=.*[a-z]).{3}$"}, ["a1-"], ["abc", "123"]),
        ({"pattern": r"^\p{Letter}+\s\P{L}$"}, ["Ñu語\t1"], ["a1 1", "a a"]),
        ({"allOf": [{"pattern": "a"}, {"pattern": "b$"}]}, ["cab"], ["cb", "ba"]),
        ({"pattern": r"\ba", "enum": ["a", "ba"]}, ["a"], ["ba"]),
        ({"format": "uri", "minLength": 1, "maxLength": 2083}, ["https://a.b:80/c?d=%20#e"], ["a.b", "http://a b"]),
        ({"format": "hostname"}, ["a-b.c"], ["-a", "a..b", "a" * 64]),
        ({"format": "duration"}, ["P1Y2M3DT4H5M6S", "PT90M", "P2W"], ["P", "PT", "P1H", "1D"]),
        ({"format": "ipv6"}, ["::", "::1", "a::", "1:2:3:4:5:6:7:8"], ["1::2::3", "1:2:3:4::5:6:7:8", "1:2"]),
    ],
)
def test_patterns_that_clients_send(accepted, schema, good, bad):
    assert accepted(schema, good + bad) == good


def test_a_date_is_in_the_calendar(accepted):
    def exists(text):
        try:
            return bool(datetime.date.fromisoformat(text))
        except ValueError:
            return False

    years = (0, 1900, 2000, 2024, 2027)
    dates = [f"{y:04}-{m:02}-{d:02}" for y in years for m in range(14) for d in (0, 1, 28, 29, 30, 31, 32)]
    assert accepted({"format": "date"}, dates) == list(filter(exists, dates))


@pytest.mark.parametrize("pattern", [r"(a)\1", r"a\b", "a(?=b)", "(?<=a)b", "(?i)a", "(a", "a{2,1}", "a.{30}$"])
def test_a_pattern_without_a_small_automaton_is_named(ask, pattern):
    assert ask(schema={"pattern": pattern}, texts=[list(b'"x"')]) == {
        "accepted": [True],
        "unenforced": ["schema.pattern"],
    }


def test_a_long_pattern_is_left_out_quickly(ask):
    start = time.monotonic()
    assert ask(schema={"pattern": "a" * 500_000}, texts=[])["unenforced"] == ["schema.pattern"]
    assert time.monotonic() - start < 10


def test_a_format_is_named_only_if_it_is_left_out(ask):
    def unenforced(**schema):
        return ask(schema=schema, texts=[])["unenforced"]

    assert unenforced(type="integer", format="int32") == []
    assert unenforced(type="string", format="isbn") == unenforced(format="time", pattern="^12$") == ["schema.format"]


class Booking(pydantic.BaseModel):
    day: datetime.date
    start: datetime.datetime
    hour: datetime.time
    stay: datetime.timedelta
    key: uuid.UUID
    ticket: pydantic.UUID4
    old: ipaddress.IPv4Address
    new: ipaddress.IPv6Address
    code: str = pydantic.Field(pattern=r"^[A-Z]{3}-\d+$", max_length=8)


def test_pydantic_reads_what_a_babbling_model_writes(nopal, babbling):
    command = ["run", babbling, "-p", "Go", "--schema", nopal.write("schema.json", Booking.model_json_schema())]
    for seed in range(8):
        answer = nopal.run(*command, "--strict", "--no-show-schema", "--temperature", 3, "--seed", seed, "--threads", 1)
        assert Booking.model_validate_json(answer).code[3] == "-"
