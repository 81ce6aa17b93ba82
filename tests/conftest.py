"""Fixtures that every Python test shares."""

import itertools
import json
import os
import platform
import resource
import shutil
import string
import subprocess
from pathlib import Path

import pytest
from hub_files import download

ROOT = Path(__file__).resolve().parent.parent
SPECIAL_TOKENS = ["<|start|>", "<|end|>"]
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("NOPAL_BUILD", ROOT / "build"))


@pytest.fixture(scope="session")
def data():
    """The evaluation data, which users do not have and CI must."""
    folder = os.environ.get("NOPAL_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    if os.environ.get("CI"):
        pytest.fail("NOPAL_DATA must name the evaluation data in CI")
    pytest.skip("NOPAL_DATA is not set")


@pytest.fixture(scope="session")
def stored():
    """The folder of stored samples. It has a tiny model of every family, which needs no converting."""
    return ROOT / "tests/formats/v1"


@pytest.fixture(scope="session")
def tool():
    """Finds a program that a contributor may lack, but CI must have."""

    def find(name):
        if path := shutil.which(name):
            return path
        if os.environ.get("CI"):
            pytest.fail(f"{name} must be installed in CI")
        pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def arm_build(build, tool):
    if platform.machine() == "aarch64":
        return build
    tool("aarch64-linux-gnu-g++")
    folder = build / "aarch64"
    options = ["--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake", "-DNOPAL_BUILD_RUNTIME=OFF"]
    if shutil.which("ccache"):
        options.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def smollm():
    """SmolLM2-135M-Instruct as a folder in Hugging Face's layout."""
    return download("HuggingFaceTB/SmolLM2-135M-Instruct")


class Nopal:
    """Runs the command with a home of its own, no input, and no way to the real hub."""

    def __init__(self, program, folder):
        self.program, self.folder, self.home = program, folder, folder / "home"
        self.environment = {"NOPAL_HOME": str(self.home), "HF_HUB_OFFLINE": "1"}
        if "TMPDIR" in os.environ:  # under a phone's rules there is no other
            self.environment["TMPDIR"] = os.environ["TMPDIR"]
        self.started = []

    def start(self, *arguments, limits=None, **options):
        """`limits` caps the process's resources, such as {"FSIZE": 1000}."""
        if os.environ.get("NOPAL_SANITIZE") and {"AS", "DATA"} & set(limits or ()):
            pytest.skip("not under a sanitizer: it caps memory")

        def set_limits():
            for name, most in limits.items():
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))

        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        defaults["preexec_fn"] = limits and set_limits
        command = [self.program, *map(str, arguments)]
        self.started.append(subprocess.Popen(command, env=self.environment, cwd=self.folder, **defaults | options))
        return self.started[-1]

    def run(self, *arguments, input=None, status=0, **options):
        """Returns the output, and leaves the rest in `stderr`. Both must be UTF-8."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*arguments, **options)
        output, errors = process.communicate(input, timeout=600)
        self.stderr = errors.decode()
        assert process.returncode == status, self.stderr
        return (output or b"").decode()

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options))

    def error(self, *arguments, status=1, **options):
        """Returns the one line of a failure. Only progress and warnings may come before it."""
        assert self.run(*arguments, status=status, **options) == ""
        lines = self.stderr.splitlines()
        errors = [line for line in lines if line.startswith("nopal: ") and not line.startswith("nopal: warning: ")]
        assert errors == lines[-1:] != []
        return errors[0]

    def write(self, name, contents):
        """Saves bytes, text, or anything else as JSON."""
        text = contents if isinstance(contents, str | bytes) else json.dumps(contents)
        path = self.folder / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path


@pytest.fixture
def nopal(build, tmp_path):
    runner = Nopal(build.resolve() / "bin/nopal", tmp_path)
    yield runner
    for process in runner.started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def to_cact(build, tmp_path_factory):
    """Converts a source, by default at half precision."""

    def convert(source, flags=("--bits", 16)):
        folder = tmp_path_factory.mktemp("converted")
        Nopal(build.resolve() / "bin/nopal", folder).run("convert", source, "-o", "model.cact", *flags)
        return folder / "model.cact"

    return convert


@pytest.fixture(scope="session")
def converted(build, tmp_path_factory):
    """Converts once for each set of options. NOPAL_CONVERSIONS names a folder that keeps them between runs."""
    folder = Path(os.environ.get("NOPAL_CONVERSIONS") or tmp_path_factory.mktemp("conversions"))
    program = os.environ.get("NOPAL_CONVERTER") or build / "bin/nopal"  # a sanitized run names the ordinary build's

    def convert(source, name, bits=None, calibration=None):
        path = folder / f"{name}-{bits or 'default'}-{'text' if calibration else 'generated'}.cact"
        options = (["--bits", str(bits)] if bits else []) + (["--calibration", calibration] if calibration else [])
        if not path.exists():
            subprocess.run([program, "convert", source, "-o", path, *options], check=True)
        return path

    return convert


@pytest.fixture(scope="session")
def make_tiny_llama(tmp_path_factory):
    """Saves a Llama of random weights, whose tokens are the 256 bytes and then SPECIAL_TOKENS.

    Unless its head is tied, its likeliest token is always one of the bytes `says`, so it never ends an answer.
    """
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    # Byte-level BPE spells the bytes that are not printable with the characters from U+0100 on.
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    stand_ins = (character for character in alphabet if ord(character) > 255)
    vocabulary = {chr(byte) if chr(byte) in alphabet else next(stand_ins): byte for byte in range(256)}

    def make(says=None, chat_template=CHAT_TEMPLATE, **settings):
        folder = tmp_path_factory.mktemp("llama")
        tokenizer = Tokenizer(models.BPE(vocabulary, []))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.add_special_tokens(SPECIAL_TOKENS)
        wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=chat_template)
        wrapped.save_pretrained(folder)

        shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "max_position_embeddings": 512}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
        tokens = {"vocab_size": 258, "bos_token_id": 256, "eos_token_id": 257}
        torch.manual_seed(0)
        model = LlamaForCausalLM(LlamaConfig(**shape | heads | tokens | settings))
        for name, parameter in model.named_parameters():
            parameter.data.normal_(mean=1 if "norm" in name else 0, std=0.15)
        if not model.config.tie_word_embeddings:
            said = says or string.ascii_lowercase.encode()
            model.lm_head.weight.data[[token for token in range(258) if token not in list(said)]] = 0
        model.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def scripted(make_tiny_llama, to_cact):
    """Makes a model that answers every chat with these pieces, a token each, and then goes on from the piece `then`.

    Its layers add nothing, so each token alone decides the next one, and the pieces must differ from each other.
    """
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    def make(pieces, then="<|end|>", **settings):
        folder = make_tiny_llama(**{"vocab_size": 258 + len(pieces), "max_position_embeddings": 4096} | settings)
        tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
        tokenizer.add_tokens([piece for piece in pieces if piece not in SPECIAL_TOKENS])
        tokenizer.save_pretrained(folder)
        for name, parameter in model.named_parameters():
            if "embed" not in name:
                parameter.data.fill_(1 if "norm" in name else 0)
        script = [ord("\n"), *tokenizer.convert_tokens_to_ids([*pieces, then])]
        for token, following in itertools.pairwise(script):
            model.lm_head.weight.data[following] += (
                torch.nn.functional.normalize(model.model.embed_tokens.weight.data[token], dim=0) * 9
            )
        model.save_pretrained(folder)
        return to_cact(folder)

    return make


@pytest.fixture(scope="session")
def tiny_source(make_tiny_llama):
    return make_tiny_llama()


@pytest.fixture(scope="session")
def tiny(tiny_source, to_cact):
    return to_cact(tiny_source)


@pytest.fixture(scope="session")
def smollm_half(smollm, to_cact):
    return to_cact(smollm)
