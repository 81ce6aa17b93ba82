"""What every binding's tests get: the installed tree, three real models, and what the command makes of them."""

import os
import shutil
import subprocess
from array import array

import pytest
from PIL import Image

from tests.conftest import ROOT, Nopal
from tests.models.speech.conftest import pcm, sentence, whisper_tiny, whisper_tiny_source  # noqa: F401
from tests.retrieval.conftest import convert, fetch, minilm, minilm_source  # noqa: F401
from tests.router.conftest import Cloud

BINDINGS = ROOT / "sdk/bindings"
QUESTION = "Why is the sky blue?"


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]
    return result.stdout


@pytest.fixture(scope="session")
def provider():
    """The cloud that `cloud.toml` names."""
    server = Cloud()
    yield server
    server.close()


@pytest.fixture(scope="session")
def fixtures(build, stored, provider, tmp_path_factory, smollm_half, whisper_tiny, minilm, sentence, pcm):  # noqa: F811
    """The folder that NOPAL_FIXTURES names to a test in another language."""
    folder = tmp_path_factory.mktemp("fixtures")
    links = {"language.cact": smollm_half, "speech.cact": whisper_tiny, "embedding.cact": minilm}
    links["vision.cact"] = stored / "smolvlm.cact"
    for name, target in links.items():
        (folder / name).symlink_to(target)
    shutil.copyfile(sentence, folder / "speech.flac")
    (folder / "speech.f32").write_bytes(array("f", [sample / 32768 for sample in array("h", pcm(sentence))]))
    run("ffmpeg", "-i", sentence, "-ar", 48000, "-ac", 2, "-f", "s16le", folder / "speech.pcm")
    sideways = Image.open(stored / "picture.png").convert("RGB").resize((20, 10))
    (folder / "picture.rgb").write_bytes(sideways.tobytes())
    sideways.rotate(-90, expand=True).save(folder / "picture.png")
    (folder / "cloud.toml").write_text(
        f"[router]\nmode = 'cloud'\ncloud = {{base_url = '{provider.url}', model = 'large'}}"
    )

    command = Nopal(build.resolve() / "bin/nopal", folder)
    command.write("answer.txt", command.json("run", smollm_half, "-p", QUESTION, "--max-tokens", 32)["response"])
    command.write("transcript.txt", command.json("transcribe", whisper_tiny, sentence)["text"])
    [embedding] = command.json("embed", minilm, "--file", "-", input="Un café 🌵".encode())["embeddings"]
    command.write("embedding.f32", array("f", embedding).tobytes())
    return folder


@pytest.fixture(scope="session")
def answer(fixtures):
    """What each example prints, but for a last newline."""
    return (fixtures / "answer.txt").read_text().rstrip()


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def toolchain(build, prefix, fixtures, tmp_path_factory):
    """Makes a function that runs commands in a binding's folder, with its toolchain, and returns their output."""
    environment = os.environ | {
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "NOPAL_BUILD": str(build.resolve()),
        "NOPAL_FIXTURES": str(fixtures),
        "NOPAL_HOME": str(tmp_path_factory.mktemp("home")),
    }

    def make(name, folder, **more):
        script = ROOT / "tools/toolchains"
        return lambda *command: run(script, name, *command, cwd=BINDINGS / folder, env=environment | more)

    return make
