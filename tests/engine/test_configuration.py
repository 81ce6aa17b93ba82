"""One file for a whole device: named models, pins, the schema, and the integrator's commands."""

import json
import re
import tomllib

import jsonschema
import pytest

from tests.conftest import ROOT
from tests.host.conftest import configure, install  # noqa: F401

SCHEMA = json.loads((ROOT / "docs/nopal.schema.json").read_text())


def backends_of(nopal, model):
    return {layer["layer"]: layer["backend"] for layer in nopal.json("plan", model)["decode"]}


def test_a_models_pins_move_no_other_model(nopal, configure, tiny, stored):  # noqa: F811
    configure(
        f"[models.chat]\nsource = '{tiny}'\npin = [{{layers = 'all', backend = ['absent', 'npu']}}]\n"
        f"[models.speech]\nsource = '{stored}/whisper.cact'\n"
    )
    assert set(backends_of(nopal, "chat").values()) == {"npu"}
    assert nopal.stderr == ""
    assert "npu" not in backends_of(nopal, "speech").values()
    assert "npu" not in backends_of(nopal, tiny).values()


def test_a_list_of_which_none_is_here(nopal, configure, tiny):  # noqa: F811
    pin = "[[placement.pin]]\nlayers = '0'\nbackend = ['absent', 'gone']\n[backends.gone]\nspeed = 1\n"
    configure(pin)
    assert backends_of(nopal, tiny)["0"] != "npu"
    assert nopal.stderr == ""
    configure("[placement]\nfallback = false\n" + pin)
    assert "absent" in nopal.error("plan", tiny)


def test_a_models_settings_lie_between_its_files_and_a_requests(nopal, tiny):
    text = f"[models.chat]\nsource = '{tiny}'\ncontext = 40\ntemperature = 1.5\n"
    nopal.environment["NOPAL_CONFIG"] = str(nopal.write("n.toml", text))
    result = nopal.json("run", "chat", "-p", "Hi", "--seed", 1)
    assert result["prefill_tokens"] + result["decode_tokens"] == 40
    same = nopal.json("run", tiny, "-p", "Hi", "--seed", 1, "--temperature", 1.5, "--context", 40)
    greedy = nopal.json("run", "chat", "-p", "Hi", "--temperature", 0, "--context", 50)
    assert result["response"] == same["response"] != greedy["response"][: len(result["response"])]
    assert greedy["prefill_tokens"] + greedy["decode_tokens"] == 50


def test_home_and_trace_come_from_the_file(nopal, tiny):
    nopal.write("n.toml", "[runtime]\nhome = 'kept'\ntrace = 'trace.json'\nprobe = false\n")
    nopal.run("plan", tiny, "--config", "n.toml")
    assert (nopal.folder / "kept/verified").is_dir() and not nopal.home.exists()
    assert (nopal.folder / "trace.json").stat().st_size > 0
    assert nopal.json("check-config", "--config", "n.toml")["probe"] is False
    assert nopal.json("list", "--config", "n.toml", "--home", "other")["home"] == "other"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[models.a]\ncontext = 9", 'n.toml:1: models.a: the key "source" is missing'),
        ("[models.a]\nsource = 'x/y'\ntemprature = 1", 'did you mean "temperature"?'),
        ("[models.a]\nsource = 'x/y'\ntop_p = 2", "n.toml:3: models.a.top_p: expected"),
        ("[models.'../a']\nsource = 'x/y'", "a name has up to 64"),
        (
            "[placement]\ndeny = 'x'\n[models.a]\nsource = 'x/y'\npin = {layers = 1, backend = ['x']}",
            "also in placement.deny",
        ),
        ("[server]\nindex = 'notes'", "there is no [indexes.notes]"),
        ("[indexes.a]\npath = 'docs'", 'the key "model" is missing'),
        ("[log]\nlevel = 'loud'", '"loud" is unknown'),
        ("[[router.cloud]]\nmodel = 'a'", 'the key "base_url" is missing'),
    ],
)
def test_mistakes(nopal, text, words):
    nopal.write("n.toml", text)
    assert words in nopal.error("check-config", "--config", "n.toml")


def test_check_config_says_what_the_file_means_here(nopal, configure, tiny, tiny_source):  # noqa: F811
    models = f"[models.a]\nsource = '{tiny}'\npin = {{layers = '0', backend = ['absent', 'npu']}}\n"
    configure(models + f"[models.b]\nsource = '{tiny_source}'\n[models.c]\nsource = 'smollm2-135m'\n")
    found = nopal.json("check-config")["models"]
    assert [model["state"] for model in found.values()] == ["ready", "not converted", "not downloaded"]
    assert "layers 0, both phases: npu" in nopal.run("check-config")
    assert nopal.json("list")["models"] == []
    configure(f"[models.a]\nsource = '{tiny}'\ncontext = 9999\n[models.b]\nsource = 'gone.cact'\n")
    nopal.run("check-config", status=1)
    assert "models.a: a context of 9999" in nopal.stderr and "models.b: no such file" in nopal.stderr


def sections(schema, path=""):
    """Each table of the schema that takes only known keys, with a TOML header that leads to it."""
    schema = schema["anyOf"][0] if "anyOf" in schema else schema
    schema = SCHEMA["$defs"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
    if schema.get("additionalProperties") is False:
        yield path, schema["properties"]
        for key, member in schema["properties"].items():
            yield from sections(member, f"{path}.{key}".lstrip("."))
    elif "propertyNames" in schema:
        yield from sections(schema["additionalProperties"], f"{path}.name")


def test_the_schema_and_the_docs_have_the_parsers_keys(nopal):
    docs = "".join((ROOT / "docs" / page).read_text() for page in ("configuration.md", "router.md", "api.md"))
    found = dict(sections(SCHEMA))
    assert len(found) > 9
    for path, keys in found.items():
        nopal.write("n.toml", (f"[{path}]\n" if path else "") + "qqqqqqqqqqqq = 1")
        choices = nopal.error("check-config", "--config", "n.toml").split("the choices are ")[1].split(", ")
        assert set(choices) == set(keys), path
        assert [key for key in keys if not re.search(rf"[`.[]{key}[`.\]]", docs)] == []


def test_the_examples_satisfy_the_schema():
    texts = [(ROOT / "examples/device/device.toml").read_text()]
    for page in ROOT.glob("docs/*.md"):
        texts += re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    configurations = [value for value in map(tomllib.loads, texts) if value.keys() & SCHEMA["properties"].keys()]
    assert len(configurations) > 3
    for configuration in configurations:
        jsonschema.validate(configuration, SCHEMA)


def test_a_failure_is_known_to_later_commands(nopal, configure, tiny):  # noqa: F811
    configure(f"[models.chat]\nsource = '{tiny}'\npin = {{layers = '1', backend = 'npu'}}\n", fault="lose_device")
    assert "has failed" not in nopal.run("backends")
    assert nopal.json("run", "chat", "-p", "Hi", "--max-tokens", 2)["recoveries"]
    assert re.search(r"npu: available, but it has failed .*\n.*\n  at 20.*the chip was reset", nopal.run("backends"))
    report = nopal.run("doctor")
    assert all(words in report for words in ("cores", "the chip was reset", "Plan of chat", "backends/verdicts"))
    assert "has failed" not in nopal.run("backends", "--retry")
    nopal.write("nopal.toml", "[runtime]\nthraeds = 1")
    assert "thraeds" in nopal.json("doctor")["configuration"]
