"""Embeddings, against transformers."""

import ctypes
import json
import shutil

import numpy as np
import pytest

TEXTS = [
    "The quick brown fox.",
    "",
    "a",
    "Ça coûte 12,50 €, naïve señor!",
    "회의는 화요일입니다. 東京タワー [SEP] 🙂",
    "one text is longer than the model reads, and is cut. " * 40,
    "and a short one follows it",
]
MODULES = ["Transformer", "Pooling", "Normalize"]
EmbeddingsCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)


def embed(nopal, model, texts, *options):
    file = nopal.write("texts.txt", "".join(f"{text}\n" for text in texts))
    return np.array(nopal.json("embed", model, "--file", file, "--threads", 1, "--truncate", *options)["embeddings"])


def reference(source, texts, longest, pooling="mean"):
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModel

    tokenizer, model = Tokenizer.from_file(f"{source}/tokenizer.json"), AutoModel.from_pretrained(source)
    tokenizer.no_padding()
    tokenizer.enable_truncation(longest)
    pools = {"mean": lambda rows: rows.mean(0), "cls": lambda rows: rows[0], "max": lambda rows: rows.amax(0)}
    pool = (pools | {"lasttoken": lambda rows: rows[-1]})[pooling]
    with torch.no_grad():
        rows = [model(torch.tensor([tokenizer.encode(text.strip()).ids])).last_hidden_state[0] for text in texts]
    return np.array([pool(each).numpy() for each in rows])


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def cosines(ours, theirs):
    return (unit(ours) * unit(theirs)).sum(axis=1)


def save_modules(folder, names, **pooling):
    modules = [{"path": f"{i}_{name}", "type": f"sentence_transformers.models.{name}"} for i, name in enumerate(names)]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))


@pytest.mark.parametrize(
    ("family", "head"),
    [
        ("bert", "AutoModel"),
        ("bert", "AutoModelForMaskedLM"),
        ("distilbert", "AutoModelForMaskedLM"),
        ("mpnet", "AutoModel"),
        ("xlm-roberta", "AutoModelForMaskedLM"),
    ],
)
def test_each_family_matches_transformers(nopal, make_tiny_bert, to_cact, family, head):
    source = make_tiny_bert(family, head)
    np.testing.assert_allclose(embed(nopal, to_cact(source), TEXTS), reference(source, TEXTS, 200), atol=0.01)
    assert "1 of the 7 texts lost their ends" in nopal.stderr


GEMMA = {"use_bidirectional_attention": True, "sliding_window": 24, "sliding_window_pattern": 2}


@pytest.mark.parametrize(
    ("family", "settings", "pooling"), [("qwen3", {}, "lasttoken"), ("gemma3_text", GEMMA, "mean")]
)
def test_language_models_that_embed(nopal, make_tiny_bert, to_cact, family, settings, pooling):
    source = make_tiny_bert(family, head_dim=32, num_key_value_heads=2, **settings)
    assert "modules.json" in nopal.error("convert", source, "-o", "model.cact")
    save_modules(
        source, MODULES, **{"pooling_mode_mean_tokens" if pooling == "mean" else "pooling_mode_lasttoken": True}
    )
    expected = unit(reference(source, TEXTS, 200, pooling))
    if family == "qwen3":  # as it is published
        config = json.loads((source / "config.json").read_text())
        (source / "config.json").write_text(json.dumps(config | {"architectures": ["Qwen3ForCausalLM"]}))
    model = to_cact(source)
    for backend in ([], ["--backend", "reference"]):
        np.testing.assert_allclose(embed(nopal, model, TEXTS, *backend), expected, atol=0.002)
    assert cosines(embed(nopal, to_cact(source, []), TEXTS), expected).min() > 0.99


@pytest.mark.parametrize(
    ("name", "settings"), [("cls", {"pooling_mode_cls_token": True}), ("max", {"pooling_mode": "max"})]
)
def test_the_sentence_transformers_files_are_followed(nopal, make_tiny_bert, to_cact, name, settings):
    source = make_tiny_bert()
    save_modules(source, MODULES, pooling_mode_mean_tokens=False, **settings)
    (source / "sentence_bert_config.json").write_text('{"max_seq_length": 20, "do_lower_case": true}')
    prompts = {"prompts": {"query": "ask "}, "default_prompt_name": "query"}
    (source / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    expected = unit(reference(source, [f"ask {text.lower()}" for text in TEXTS], 20, name))
    np.testing.assert_allclose(embed(nopal, to_cact(source), TEXTS), expected, atol=0.002)


@pytest.mark.parametrize(("flags", "tolerance"), [(["--bits", 16], 0.005), ([], 0.05)])
def test_dense_modules_and_truncate_dim(nopal, make_tiny_bert, to_cact, flags, tolerance):
    import torch

    source = make_tiny_bert()
    save_modules(source, ["Transformer", "Pooling", "Dense", "Dense", "Normalize"])
    expected = torch.tensor(reference(source, TEXTS, 200))
    for place, width, activation in [(2, 40, torch.nn.Tanh), (3, 24, torch.nn.Identity)]:
        linear = torch.nn.Linear(expected.shape[1], width, bias=place == 2).requires_grad_(False)
        config = {"in_features": linear.in_features, "out_features": width, "bias": place == 2}
        config["activation_function"] = f"{activation.__module__}.{activation.__name__}"
        (source / f"{place}_Dense").mkdir()
        (source / f"{place}_Dense/config.json").write_text(json.dumps(config))
        torch.save(torch.nn.ModuleDict({"linear": linear}).state_dict(), source / f"{place}_Dense/pytorch_model.bin")
        expected = activation()(linear(expected))
    (source / "config_sentence_transformers.json").write_text('{"truncate_dim": 10}')
    model = to_cact(source, flags)
    np.testing.assert_allclose(embed(nopal, model, TEXTS), unit(expected.numpy())[:, :10], atol=tolerance)
    assert nopal.json("inspect", model)["format_version"] == 2
    (nopal.folder / "docs").mkdir()
    nopal.write("docs/fox.txt", TEXTS[0])
    assert "fox.txt" in nopal.run("search", "--model", model, "docs", "a fox")


def test_prompts_that_only_the_card_states(nopal, make_tiny_bert, to_cact):
    source = make_tiny_bert()
    (source / "README.md").write_text('Start each text with "query: " or with `passage: `.')
    expected = reference(source, ["query: fox", "query: fox", "passage: fox"], 200)
    found = embed(nopal, to_cact(source), ["fox", "query: fox", "passage: fox"])
    np.testing.assert_allclose(found, expected, atol=0.01)
    (source / "README.md").write_text("It needs no query: or passage: before a text.")
    np.testing.assert_allclose(embed(nopal, to_cact(source), ["fox"]), reference(source, ["fox"], 200), atol=0.01)


def test_only_a_list_of_word_pieces(nopal, minilm_source):
    from transformers import AutoTokenizer

    folder = shutil.copytree(
        minilm_source, nopal.folder / "model", ignore=shutil.ignore_patterns("tokenizer.json", "*.safetensors")
    )
    text, tokenizer = " ".join(TEXTS[:5]), AutoTokenizer.from_pretrained(minilm_source)
    ids = nopal.json("tokenize", folder, "--file", nopal.write("text.txt", text))["ids"]
    assert ids == tokenizer.encode(text, add_special_tokens=False)


def test_what_would_be_ignored_is_refused(nopal, make_tiny_bert):
    def refusal():
        return nopal.error("convert", source, "-o", "out.cact")

    source = make_tiny_bert()
    save_modules(source, [*MODULES, "LayerNorm"])
    assert "LayerNorm is not supported" in refusal()
    save_modules(source, [*MODULES[:2], *["Dense"] * 15])
    assert "more than 16 modules" in refusal()
    save_modules(source, [*MODULES, "Dense"])
    assert "Dense module after Normalize" in refusal()
    save_modules(source, [*MODULES[:2], "Dense"])
    assert '"2_Dense" with its Dense module; download' in refusal()
    save_modules(source, MODULES, pooling_mode_cls_token=True, pooling_mode_mean_tokens=True)
    assert '"cls+mean" is not supported' in refusal()
    shutil.rmtree(source / "1_Pooling")
    assert "has no 1_Pooling/config.json" in refusal()
    source = make_tiny_bert(position_embedding_type="relative_key")
    assert "relative_key" in refusal()
    source = make_tiny_bert("roberta", "AutoModelForSequenceClassification")
    assert "classifier" in refusal()


def test_the_default_conversion_is_close_to_the_source(nopal, minilm, minilm_source):
    ours = embed(nopal, minilm, TEXTS)
    assert cosines(ours, reference(minilm_source, TEXTS, 256)).min() >= 0.995
    np.testing.assert_allclose(np.linalg.norm(ours, axis=1), 1, atol=1e-5)


@pytest.mark.extended
@pytest.mark.parametrize(("name", "longest"), [("minilm", 256), ("multilingual", 128)])
def test_the_default_conversion_is_close_on_real_text(nopal, request, data, squad, name, longest):
    texts = [" ".join(paragraph["text"].split()) for paragraph in squad[::6]]
    texts += [paragraph["questions"][0]["question"] for paragraph in squad[::2]]
    texts += [row.split("\t")[3] for row in (data / "fleurs/manifest.tsv").read_text().splitlines()[1:]] + TEXTS
    source = request.getfixturevalue(f"{name}_source")
    found = cosines(embed(nopal, request.getfixturevalue(name), texts), reference(source, texts, longest))
    print(f"{name}: {len(texts)} texts, mean cosine {found.mean():.5f}, least {found.min():.5f}")
    assert found.min() >= 0.995


def test_a_vector_depends_on_neither_its_batch_nor_the_threads(nopal, minilm):
    texts = [f"note {i} " + "of many words " * (i % 9) for i in range(70)]
    together = embed(nopal, minilm, texts)
    assert (embed(nopal, minilm, texts[41:42]) == together[41]).all()
    file = nopal.write("backwards.txt", "\r\n".join(texts[::-1]).encode("utf-16"))
    lines = nopal.run("embed", minilm, "--file", file, "--threads", 2).splitlines()
    assert (np.array([line.split() for line in lines], dtype=float)[::-1] == together).all()


def test_a_long_text_is_refused_unless_it_may_be_truncated(nopal, api, minilm):
    model, rows = api.model(minilm), []
    keep = EmbeddingsCallback(lambda _user, _values, count, _width: rows.append(count) or 0)
    fits, long = "a " * 254, "a " * 255
    with pytest.raises(RuntimeError, match="TOO_LONG: text 4 has 257 tokens, but the model reads at most 256"):
        api.result("embed", model, {"texts": [fits, fits, fits, long]}, keep, None)
    assert rows == []
    assert api.result("embed", model, {"texts": [fits]}, keep, None)["truncated"] == 0
    assert api.result("embed", model, {"texts": [fits, long], "truncate": True}, keep, None)["truncated"] == 1
    assert "--truncate" in nopal.error("embed", minilm, "--file", "-", input=long.encode())


def test_bad_input(nopal, minilm, tiny):
    assert nopal.json("embed", minilm, "--file", "-", input=b"")["embeddings"] == []
    assert "binary file" in nopal.error("embed", minilm, "--file", minilm)
    assert "holds no embedding model" in nopal.error("embed", tiny, "--file", "-", input=b"text")
    assert "holds no language model" in nopal.error("run", minilm, "-p", "Hi")


def test_the_plan_names_the_layers(nopal, minilm):
    layers = [row["layer"] for row in nopal.json("plan", minilm)["prefill"]]
    assert layers == ["embedding", *(f"encoder.{i}" for i in range(6))]


def test_the_callback_can_cancel(api, minilm):
    model, batches = api.model(minilm), []
    stop = EmbeddingsCallback(lambda _, values, rows, width: batches.append((rows, width)) or 1)
    with pytest.raises(RuntimeError, match="CANCELLED"):
        api.result("embed", model, {"texts": ["word"] * 100}, stop, None)
    assert batches == [(32, 384)]
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT.*texts"):
        api.result("embed", model, {"texts": [1]}, None, None)
