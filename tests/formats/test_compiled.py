"""A file of `nopal compile`, as version 1 wrote it, for the test plugin and a stored model."""

from pathlib import Path

from tests.host.conftest import configure, install  # noqa: F401


def test_it_still_places_its_layers_and_nothing_is_compiled(nopal, configure, stored):  # noqa: F811
    configure(cache="use", target="chip 7")
    sample = Path(__file__).parent / "compiled-v1/llama.compiled"
    plan = nopal.json("plan", stored / "llama.cact", "--compiled", sample)
    assert {(layer["backend"], layer["reason"]) for layer in plan["prefill"]} == {("npu", "compiled ahead")}
    assert nopal.stderr == "nopal: warning: npu: loaded\n"
