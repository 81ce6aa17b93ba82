"""The commands that look at a model, or at the machine."""

import re
import shutil

import pytest
from transformers import AutoTokenizer


def test_convert_and_inspect_agree(nopal, tiny_source):
    converted = nopal.json("convert", tiny_source, "-o", "out.cact", "--bits", 16)
    inspected = nopal.json("inspect", "out.cact")
    assert converted.items() <= inspected.items()
    assert (inspected["format_version"], inspected["family"], inspected["source"]) == (1, "llama", tiny_source.name)
    assert inspected["bytes"] == (nopal.folder / "out.cact").stat().st_size
    assert inspected["weight_bytes"] == sum(tensor["bytes"] for tensor in inspected["tensors"])
    assert inspected["bits"] == pytest.approx(8 * inspected["weight_bytes"] / inspected["parameters"], abs=1e-3)
    assert set(inspected["quality"]) >= {"kl", "top1"}
    assert "lm_head.weight" in nopal.run("inspect", "out.cact", "--tensors")


def test_template_and_tokenize(nopal, tiny_source, tiny):
    messages = [{"role": "user", "content": "Olá\r\n"}]
    tokenizer = AutoTokenizer.from_pretrained(tiny_source)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    assert nopal.run("template", tiny, "--messages", nopal.write("chat.json", messages)) == prompt
    assert nopal.json("tokenize", tiny, "--file", nopal.write("prompt.txt", prompt))["ids"] == tokenizer.encode(prompt)


def test_template_sees_the_tools(nopal, make_tiny_llama, to_cact):
    model = to_cact(make_tiny_llama(chat_template="{{ tools[0].name }}"))
    nopal.write("chat.json", [{"role": "user", "content": "Hi"}])
    nopal.write("tools.json", [{"name": "clock"}])
    assert nopal.json("template", model, "--messages", "chat.json", "--tools", "tools.json")["prompt"] == "clock"


def test_ids_read_the_same_however_they_were_saved(nopal, tiny):
    saved = ["[72, 105, 33]", "\ufeff[\r\n72,\r\n105,\r\n33]\r\n"]
    saved += [nopal.run("tokenize", tiny, "--file", nopal.write("text", "Hi!"), *flags) for flags in ([], ["--json"])]
    assert len({nopal.run("score", tiny, "--ids", nopal.write("ids.json", text)) for text in saved}) == 1


def test_benchmark(nopal, tiny):
    result = nopal.json("benchmark", tiny, "--prefill", 130, "--decode", 5, "--depth", 70, "--runs", 3, "--profile")
    assert {"load_ms", "ram_usage_mb", "ram_private_mb", "backend", "kernels"} <= set(result)
    for part in ("prefill", "decode"):
        assert result[f"{part}_tps"] == sorted(result[f"{part}_runs"])[1] > 0
        ops, layers = ({row["name"]: row["ms"] for row in result["profile"][part][by]} for by in ("ops", "layers"))
        assert ops["matmul"] > 0
        assert list(layers) == ["embedding", "0", "1", "head", "(unattributed)", "(between spans)"]
        assert sum(ops.values()) == pytest.approx(sum(layers.values()), abs=0.01)

    assert re.search("Prefill +skipped", nopal.run("benchmark", tiny, "--prefill", 0, "--decode", 2, "--profile"))
    assert nopal.json("benchmark", tiny, "--prefill", 2, "--decode", 0)["decode_tps"] is None
    assert "612" in nopal.error("benchmark", tiny, "--depth", 100)


def test_global_flags_go_before_or_after_the_command(nopal, tiny):
    flags = ["--backend", "reference", "--json"]
    assert nopal.run(*flags, "plan", tiny) == nopal.run("plan", *flags, tiny) == nopal.run("plan", tiny, *flags)
    plan = nopal.json("plan", tiny, "--backend", "reference")
    for phase in ("prefill", "decode"):
        assert [(row["layer"], row["backend"]) for row in plan[phase]] == [
            (layer, "reference") for layer in ("embedding", "0", "1", "head")
        ]
    assert "reference" in nopal.run("plan", tiny, "--backend", "reference")
    assert nopal.json("--threads", 3, "backends")["threads"] == 3


def test_plugin_folders_come_before_the_built_in_one(nopal, build):
    (nopal.folder / "plugins").mkdir()
    shutil.copy(build / "lib/nopal/backends/libnopal_reference.so", nopal.folder / "plugins")
    nopal.write("plugins/broken.so", "not a library")
    broken, ours, *built_in = nopal.json("backends", "--plugin-dir", "plugins")["backends"]
    assert not broken["available"] and "does not load" in broken["reason"]
    assert (ours["name"], ours["available"], ours["abi"][:2]) == ("reference", True, "1.")
    assert [backend["available"] for backend in built_in if backend["name"] == "reference"] == [False]
    assert "broken: unavailable" in nopal.run("backends", "--plugin-dir", "plugins")
    assert "typo" in nopal.error("backends", "--plugin-dir", "typo")


def test_the_docs_name_every_command_and_flag(nopal, pytestconfig):
    pages = ("cli", "speech", "tools", "retrieval", "router", "server")
    docs = "".join((pytestconfig.rootpath / f"docs/{page}.md").read_text() for page in pages)
    commands = re.findall(r"^  ([a-z-]+)  ", nopal.run("--help").partition("Subcommands:")[2], re.MULTILINE)
    assert "run" in commands
    for command in commands:
        assert f"`{command}" in docs
        assert [flag for flag in re.findall(r"--[a-z-]+", nopal.run(command, "--help")) if flag not in docs] == []
