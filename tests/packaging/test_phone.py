"""The runtime under a phone's rules, and the phone's configuration under qemu."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.backends.conftest import check  # noqa: F401
from tests.backends.test_tiers import assert_conforms
from tests.conftest import ROOT
from tests.packaging.conftest import run

pytestmark = pytest.mark.extended

# The default tests of what a phone's build has, but for the slowest folders.
RUNTIME_TESTS = ["engine", "faults", "formats", "host", "limits", "media", "models/vision", "retrieval", "router"]
RUNTIME_TESTS += ["models/language", "models/speech", "sdk/c", "sdk/cactus", "text"]
CPUS = {
    "neon": "cortex-a53",
    "neon-dot": "cortex-a76",
    "neon-i8mm": "max,pauth-impdef=on",
    "neon-sme2": "max,pauth-impdef=on,sme-default-vector-length=64",
}


@pytest.fixture
def as_an_app(tool, tmp_path):
    """The start of a command that can write only in the test's folder."""
    tool("bwrap")
    return [sys.executable, Path(__file__).with_name("sandbox.py"), tmp_path]


def test_the_rules_hold(as_an_app, tmp_path):
    script = "touch a && ! ln a b && ! touch /tmp/nopal-sandbox && ! touch /dev/shm/nopal-sandbox && ! printenv HOME"
    run(*as_an_app, "sh", "-c", script, cwd=tmp_path)


def test_the_cpp_tests_pass_under_them(as_an_app, build, tmp_path):
    tests = json.loads(run("ctest", "--test-dir", build, "--show-only=json-v1"))["tests"]
    assert len(tests) > 5
    for test in tests:
        run(*as_an_app, *test["command"], cwd=tmp_path)


@pytest.mark.parametrize("folder", RUNTIME_TESTS)
def test_the_runtimes_tests_pass_under_them(as_an_app, folder):
    """They can download no model there, so the default tests must have run before."""
    from huggingface_hub.constants import HF_HUB_CACHE

    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not extended"]
    command += ["--ignore", "tests/sdk/c/test_install.py"]  # CMake lists what it installs in the build folder
    run(*as_an_app, *command, f"tests/{folder}", cwd=ROOT, env=os.environ | {"HF_HUB_CACHE": HF_HUB_CACHE})


@pytest.fixture(scope="module")
def qemu(sysroot):
    program = run(ROOT / "tools/toolchains", "qemu", "which", "qemu-execve-aarch64").strip()
    return lambda cpu: [program, "-L", sysroot, "-cpu", cpu]


@pytest.fixture
def on_phone(as_an_app, qemu, phone, tmp_path):
    """Runs the phone's command on a tier, with only the variable that stands for the app's `home`."""

    def start(*arguments, tier="neon-dot"):
        (tmp_path / "tier.toml").write_text(f"[backends.neon]\nkernels = '{tier}'")
        command = ["env", "-i", f"NOPAL_HOME={tmp_path}/home", *qemu(CPUS[tier]), phone / "bin/nopal", *arguments]
        return json.loads(run(*as_an_app, *command, "--config", "tier.toml", "--json", cwd=tmp_path, input=""))

    return start


@pytest.mark.parametrize("tier", CPUS)
def test_every_tier_conforms(check, qemu, phone, tier):  # noqa: F811
    arguments = ["--option", f"kernels={tier}", "--reference", phone / "lib/nopal/linked/libnopal_reference.so"]
    assert_conforms(check(phone, "lib/nopal/linked/libnopal_neon.so", *arguments, emulator=qemu(CPUS[tier])), tier)


def test_sme2_is_refused_with_vectors_of_another_length(check, qemu, phone):  # noqa: F811
    arguments = ["--option", "kernels=neon-sme2", "--reference", phone / "lib/nopal/linked/libnopal_reference.so"]
    report = check(
        phone, "lib/nopal/linked/libnopal_neon.so", *arguments, emulator=qemu("max,sme-default-vector-length=32")
    )
    assert "lacks SME2 with vectors of 512 bits" in report["unavailable"]


def test_every_tier_gives_a_real_models_answer(on_phone, smollm, converted):
    question = ["run", converted(smollm, "135M"), "-p", "What is the capital of France?", "--max-tokens", 8]
    results = {tier: on_phone(*question, tier=tier) for tier in CPUS}
    for result in results.values():
        assert result["backends"] == ["neon"] and "Paris" in result["response"]
    # These three make the same integer sums.
    assert len({results[tier]["confidence"] for tier in ("neon-dot", "neon-i8mm", "neon-sme2")}) == 1


def test_it_searches_with_the_sqlite_inside(on_phone, phone, stored, tmp_path):
    assert "sqlite" not in run("aarch64-linux-gnu-readelf", "--dynamic", phone / "lib/libnopal.so")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/pets.md").write_text("# Pets\n\nThe cat sleeps all day.")
    assert "The cat sleeps" in json.dumps(on_phone("search", "notes", "cat", "--model", stored / "bert.cact"))


def test_pixels_reach_the_cloud_through_the_app(phone, qemu, sysroot, stored, as_an_app, tmp_path):
    """The build has neither a PNG library nor an HTTP client."""
    from PIL import Image

    compiler = ["aarch64-linux-gnu-g++", f"--sysroot={sysroot}", "-std=c++17", "-I", ROOT / "sdk/include"]
    libraries = ["-L", phone / "lib", "-lnopal", f"-Wl,-rpath,{phone}/lib,--allow-shlib-undefined"]
    run(*compiler, Path(__file__).with_name("hand_off.cpp"), *libraries, "-o", tmp_path / "app")
    pixels = os.urandom(300 * 200 * 3)
    command = [*as_an_app, *qemu("cortex-a76"), tmp_path / "app", stored / "smolvlm.cact"]
    body = json.loads(subprocess.check_output(command, input=pixels))
    with urlopen(body["messages"][0]["content"][0]["image_url"]["url"]) as file:
        (tmp_path / "sent.png").write_bytes(file.read())
    Image.open(tmp_path / "sent.png").verify()
    assert Image.open(tmp_path / "sent.png").tobytes() == pixels
