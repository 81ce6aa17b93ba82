"""The tokenizer.json made from a GGUF file, against the tokenizers package."""

import io
import json
from pathlib import Path

import pytest
from gguf import TokenType
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

TEXTS = [
    "It'S 1234567 o'clock, and WE'LL see.\r\n\r\n  Done  ",
    '안녕하세요 你好 cafe\u0301 🌵\t\t x = [1, 22]; "\\"',
    "<|im_start|>user\n<think>2024</think><|im_end|>\n",
    "नमस्ते दुनिया",  # its marks have no composed form
    "",
]


def gguf_keys(tokenizer, pre):
    """The metadata that describes `tokenizer`, padded as for a larger embedding."""
    size = tokenizer.get_vocab_size()
    types = [TokenType.NORMAL] * size + [TokenType.UNUSED]
    for id, token in tokenizer.get_added_tokens_decoder().items():
        types[id] = TokenType.CONTROL if token.special else TokenType.USER_DEFINED
    return {
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": [tokenizer.id_to_token(id) for id in range(size)] + [f"[PAD{size}]"],
        "tokenizer.ggml.token_type": [int(kind) for kind in types],
        "tokenizer.ggml.merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
    }


def assert_same(source, expected):
    actual = Tokenizer.from_str(source.tokenizer_json)
    assert actual.get_vocab() == expected.get_vocab()
    for text in TEXTS:
        ids = expected.encode(text).ids
        assert actual.encode(text).ids == ids
        assert actual.decode(ids) == expected.decode(ids)


def test_smollm(driver, write_gguf, smollm):
    tokenizer = Tokenizer.from_file(str(smollm / "tokenizer.json"))
    assert_same(driver.read(write_gguf(gguf_keys(tokenizer, "smollm"))), tokenizer)


@pytest.mark.parametrize("pre", ["gpt-2", "smollm", "qwen2", "qwen35", "llama-bpe", "llama3", "llama-v3"])
def test_pipeline(driver, write_gguf, pre):
    from tokenizers.decoders import ByteLevel as ByteLevelDecoder
    from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX
    from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as QWEN35_REGEX

    # Trained without splitting, so that merges cross every boundary that a wrong pipeline would miss.
    tokenizer = Tokenizer(models.BPE(ignore_merges=pre.startswith("llama")))
    to_bytes = tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.train_from_iterator(TEXTS, trainers.BpeTrainer(initial_alphabet=to_bytes.alphabet(), show_progress=False))
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<think>"])
    tokenizer.decoder = ByteLevelDecoder()
    bos = tokenizer.token_to_id("<|im_start|>")

    def split(pattern):
        return [pre_tokenizers.Split(Regex(pattern), "isolated"), to_bytes]

    steps = [pre_tokenizers.ByteLevel(add_prefix_space=False)]
    if pre == "smollm":
        steps.insert(0, pre_tokenizers.Digits(individual_digits=True))
    elif pre.startswith("qwen"):
        steps = split(PRETOKENIZE_REGEX if pre == "qwen2" else QWEN35_REGEX)
        tokenizer.normalizer = normalizers.NFC()
    elif pre.startswith("llama"):
        steps = split(PRETOKENIZE_REGEX.replace(r"|\p{N}|", r"|\p{N}{1,3}|"))
        tokenizer.post_processor = processors.TemplateProcessing("bos $A", special_tokens=[("bos", bos)])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    assert_same(driver.read(write_gguf(gguf_keys(tokenizer, pre) | {"tokenizer.ggml.bos_token_id": bos})), tokenizer)


@pytest.mark.parametrize("prefix", [False, True])
def test_sentencepiece(driver, write_gguf, prefix):
    """Such a file has scores and no merges."""
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(Path(json.__file__).read_text().splitlines()),
        model_writer=model,
        model_type="bpe",
        vocab_size=700,
        byte_fallback=True,
        add_dummy_prefix=prefix,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    oracle = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = range(oracle.vocab_size())
    kinds = [TokenType.UNKNOWN] + [TokenType.CONTROL] * 2 + [TokenType.BYTE] * 256 + [TokenType.NORMAL] * 441
    keys = {"model": "llama", "tokens": [*map(oracle.id_to_piece, ids)], "scores": [*map(oracle.get_score, ids)]}
    keys |= {"token_type": [*map(int, kinds)], "bos_token_id": 1, "add_space_prefix": prefix, "merges": None}
    source = driver.read(write_gguf({f"tokenizer.ggml.{key}": value for key, value in keys.items()}))
    actual = Tokenizer.from_str(source.tokenizer_json)
    for text in [*TEXTS, json.__doc__]:
        assert actual.encode(text).ids == oracle.encode(text, add_bos=True)


def test_special_tokens(driver, write_gguf):
    keys = {
        "tokenizer.ggml.tokens": ["a", "b", "ab", "<s>", "</s>", "<turn>", "<|eom_id|>"],
        "tokenizer.ggml.token_type": [1, 1, 1, 3, 3, 3, 3],
        "tokenizer.ggml.bos_token_id": 3,
        "tokenizer.ggml.eos_token_id": 4,
        "tokenizer.ggml.eot_token_id": 5,
        "tokenizer.ggml.padding_token_id": -1,
        "tokenizer.ggml.add_bos_token": True,
        "tokenizer.ggml.add_eos_token": True,
        "tokenizer.chat_template": "{{ messages }}",
    }
    source = driver.read(write_gguf(keys))
    assert source.special_tokens == {"bos_token": "<s>", "eos_token": "</s>"}
    assert (source.config["bos_token_id"], source.config["eos_token_id"]) == (3, [4, 5, 6])
    assert source.chat_template == "{{ messages }}"
    assert Tokenizer.from_str(source.tokenizer_json).encode("ab").ids == [3, 2, 4]


def test_qwens_answer_ends_at_more_tokens_than_its_file_names(driver, write_gguf):
    added = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"]
    keys = {"tokens": ["a", "b", "ab", "</s>", *added], "token_type": [1, 1, 1, 1, 3, 3, 3, 4, 4, 4], "eos_token_id": 6}
    source = driver.read(write_gguf({f"tokenizer.ggml.{key}": value for key, value in keys.items()}))
    assert source.config["eos_token_id"] == [4, 6, 7, 8, 9]


def test_gemmas_turn_markers_are_tokens_even_if_they_are_typed_normal(driver, write_gguf):
    keys = {"model": "llama", "tokens": ["a", "<eos>", "<start_of_turn>", "<end_of_turn>"], "scores": [0.0] * 4}
    keys |= {"token_type": [1, 3, 1, 1], "eos_token_id": 1, "add_space_prefix": False, "merges": None}
    source = driver.read(write_gguf({f"tokenizer.ggml.{key}": value for key, value in keys.items()}))
    tokenizer = Tokenizer.from_str(source.tokenizer_json)
    assert tokenizer.encode("<start_of_turn>a<end_of_turn>").ids == [2, 0, 3]
    assert tokenizer.decode([2, 0, 3], skip_special_tokens=True) == "a"
    assert source.config["eos_token_id"] == [1, 3]


@pytest.mark.parametrize(("stated", "expected"), [(None, [3, 4]), ([2], [2])])
def test_gemma4_suppresses_the_ends_of_images_and_audio(driver, write_gguf, stated, expected):
    keys = {"model": "gemma4", "tokens": ["a", "b", "ab", "<image|>", "<audio|>"], "bos_token_id": 0}
    keys |= {"suppress_tokens": stated}
    source = driver.read(write_gguf({f"tokenizer.ggml.{key}": value for key, value in keys.items()}))
    assert source.generation_config["suppress_tokens"] == expected


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("model", "t5", 'tokenizer "t5"'),
        ("model", "llama", "scores"),
        ("pre", "falcon", 'pre-tokenizer "falcon"'),
        ("pre", None, 'pre-tokenizer "default"'),
        ("add_space_prefix", True, "add_space_prefix"),
        ("add_bos_token", True, "has no such token"),
        ("eos_token_id", 4, "from 0 to 3"),
        ("token_type", [1], "4 tokens but 1 token types"),
        ("tokens", ["a", "a"], "appears twice"),
        ("tokens", [b"\xff"], "not UTF-8"),
        ("merges", [1], "an array of strings"),
    ],
)
def test_refused(driver, write_gguf, key, value, message):
    assert message in driver.error(write_gguf({f"tokenizer.ggml.{key}": value}))


def test_a_vocabulary_whose_merges_would_take_too_long_to_find_is_refused(driver, write_gguf):
    keys = {"model": "llama", "tokens": ["a" * size for size in range(1, 1001)], "scores": [0.0] * 1000}
    assert "very long tokens" in driver.error(write_gguf({f"tokenizer.ggml.{key}": keys[key] for key in keys}))
