"""Conversion of a tiny model, at every size."""

import random
import string

import pytest

TEXT = "".join(random.Random(0).choices(string.ascii_lowercase + "    \n", k=15_000))
WINDOWS = [list("".join(random.Random(seed).choices(string.ascii_lowercase + " ", k=200)).encode()) for seed in (1, 2)]


@pytest.fixture(scope="module")
def source(make_tiny_llama):
    return make_tiny_llama(max_position_embeddings=200, attention_bias=True)


@pytest.fixture
def convert(nopal, source):
    def run(*options, model=source, output="model.cact"):
        return nopal.json("convert", model, "-o", output, "--calibration", nopal.write("text.txt", TEXT), *options)

    return run


def test_more_bits_cost_bytes_and_buy_quality(convert):
    results = {bits: convert("--bits", bits, "--force") for bits in (2.54, 3.26, 4, 5.5, 7)}
    for bits, result in results.items():
        assert bits - 0.15 < result["bits"] <= bits
    losses = [result["quality"]["kl"] for result in results.values()]
    assert all(coarse > 1.5 * fine for coarse, fine in zip(losses, losses[1:], strict=False))


def test_the_stored_quality_is_the_real_one(convert, nopal, source, load, divergence):
    stored = convert("--bits", 4)["quality"]["kl"]
    assert divergence(load(source), "model.cact", WINDOWS) == pytest.approx(stored, rel=0.35)
    assert nopal.json("inspect", "model.cact")["quality"]["kl"] == stored


@pytest.mark.parametrize("tied", [False, True])
def test_a_reader_written_from_the_docs_gets_the_same_model(
    convert, nopal, make_tiny_llama, load, divergence, read_cact, tied
):
    import torch

    source = make_tiny_llama(max_position_embeddings=200, tie_word_embeddings=tied)
    model, widths = load(source), set()
    for bits in (1, 3, 4.5, 6.5, 8, 16):
        convert("--bits", bits, "--force", model=source)
        tensors = read_cact(nopal.folder / "model.cact").tensors
        widths |= {tensor.bits for tensor in tensors.values()}
        for name, parameter in model.named_parameters():
            parameter.data = torch.tensor(tensors["language/" + name].values).float().reshape(parameter.shape)
        assert divergence(model, "model.cact", WINDOWS) < 0.002
    assert widths >= {1, 2, 3, 4, 5, 6, 8}


def test_the_npu_target_has_uniform_levels_and_activation_ranges(convert, nopal, read_cact):
    convert("--bits", 4, "--target", "npu")
    matrices = [tensor for tensor in read_cact(nopal.folder / "model.cact").tensors.values() if tensor.bits]
    assert [list(matrix.levels) for matrix in matrices] == [list(range(-8, 8))] * 16
    assert [matrix.name for matrix in matrices if not matrix.input_max > 0] == ["language/model.embed_tokens.weight"]


def test_the_same_input_gives_the_same_bytes_also_at_once(nopal, source):
    nopal.run("convert", source, "-o", "alone.cact", "--threads", 1)
    together = [nopal.start("convert", source, "-o", "both.cact", "--threads", threads) for threads in (2, 3)]
    for process in together:
        process.communicate()
    assert [process.returncode for process in together] == [0, 0]
    assert (nopal.folder / "alone.cact").read_bytes() == (nopal.folder / "both.cact").read_bytes()
    assert {path.name for path in nopal.folder.iterdir()} - {"home"} == {"alone.cact", "both.cact"}


@pytest.mark.parametrize("method", [[], ["--quick"]], ids=["thorough", "quick"])
def test_a_ruined_model_is_refused_unless_forced(nopal, make_tiny_llama, method):
    # A confident model has more to lose.
    source = rewrite(make_tiny_llama(max_position_embeddings=200), lambda w: w["lm_head.weight"].mul_(8))
    earlier = nopal.write("model.cact", "an earlier file")
    assert "ruined: its KL divergence from the source is" in nopal.error(
        "convert", source, "-o", earlier, *method, "--bits", 1
    )
    assert earlier.read_text() == "an earlier file" and not list(nopal.folder.glob("*checkpoints"))
    assert nopal.json("convert", source, "-o", earlier, *method, "--bits", 1, "--force")["quality"]["kl"] > 1
    nopal.run("run", earlier, "-p", "hello", "--max-tokens", 2)
    assert "warning" in nopal.stderr and "KL" in nopal.stderr


def test_calibration_text_reads_the_same_however_it_was_saved(nopal, source):
    (nopal.folder / "notes").mkdir()
    nopal.write("notes/a.txt", "\ufeff" + TEXT.replace("\n", "\r\n"))
    nopal.write("notes/.hidden", b"\xff\x00")
    nopal.write("notes/figure.png", b"\x89PNG\r\n\x1a\n" + bytes(99))
    nopal.run("convert", source, "-o", "windows.cact", "--calibration", "notes")
    nopal.run("convert", source, "-o", "unix.cact", "--calibration", nopal.write("clean.txt", TEXT))
    assert (nopal.folder / "windows.cact").read_bytes() == (nopal.folder / "unix.cact").read_bytes()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("short".encode("utf-16"), "has 5 tokens, and at least 400"), (bytes(range(32)) * 99, "binary file")],
    ids=["short", "binary"],
)
def test_unusable_calibration_text_is_named(nopal, source, text, cause):
    error = nopal.error("convert", source, "-o", "model.cact", "--calibration", nopal.write("bad.txt", text))
    assert "bad.txt" in error and cause in error
    assert not (nopal.folder / "model.cact").exists()


def test_an_adapter_is_merged(nopal, source, load, divergence):
    import torch
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(1)
    adapted = get_peft_model(load(source), LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False))
    adapted.save_pretrained(nopal.folder / "adapter")
    nopal.run("convert", source, "-o", "model.cact", "--bits", 8, "--lora", "adapter")
    assert divergence(adapted, "model.cact", WINDOWS) < 0.005 < 0.1 < divergence(load(source), "model.cact", WINDOWS)


def test_widths_that_no_kernel_takes_still_convert(convert, make_tiny_llama, load, divergence):
    odd = make_tiny_llama(hidden_size=36, intermediate_size=51, num_attention_heads=6, max_position_embeddings=200)
    convert("--bits", 8, model=odd)
    assert divergence(load(odd), "model.cact", WINDOWS) < 0.002


def rewrite(source, change):
    import safetensors.torch

    weights = {
        name: weight.clone() for name, weight in safetensors.torch.load_file(source / "model.safetensors").items()
    }
    change(weights)
    safetensors.torch.save_file(weights, source / "model.safetensors")
    return source


def test_the_default_size_goes_by_the_loss(convert, make_tiny_llama):
    def with_logits_scaled(factor):
        source = make_tiny_llama(max_position_embeddings=200)
        rewrite(source, lambda tensors: tensors["model.norm.weight"].mul_(factor))
        return convert(model=source)

    # Smaller logits make flatter predictions, which an error changes less.
    flat, middle, sharp = map(with_logits_scaled, (0.3, 1, 4))
    assert flat["bits"] < 4.05 and flat["bits"] < middle["bits"] < sharp["bits"] == pytest.approx(5, abs=0.05)
    assert middle["quality"]["kl"] < 0.03


def test_a_head_that_is_said_to_be_tied_but_differs_is_kept(nopal, make_tiny_llama, read_cact):
    for factor, is_kept in ((1, False), (2, True)):
        source = make_tiny_llama(tie_word_embeddings=True)
        rewrite(source, lambda w, factor=factor: w.update({"lm_head.weight": w["model.embed_tokens.weight"] * factor}))
        nopal.run("convert", source, "-o", "model.cact", "--bits", 16)
        assert ("language/lm_head.weight" in read_cact(nopal.folder / "model.cact").tensors) == is_kept


def test_a_model_that_overflows_half_precision_is_refused(nopal, make_tiny_llama):
    source = rewrite(make_tiny_llama(), lambda w: w["model.layers.0.self_attn.v_proj.weight"].mul_(60_000))
    assert "overflows at half precision" in nopal.error("convert", source, "-o", "model.cact", "--bits", 16)


def test_a_width_that_cannot_be_rotated_is_refused(nopal, make_tiny_llama):
    error = nopal.error("convert", make_tiny_llama(intermediate_size=257), "-o", "model.cact")
    assert "257 wide" in error and "--bits 16" in error
