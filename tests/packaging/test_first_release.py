"""Today's plugins in the host of the first release, which is built from the repository's history."""

import json
import shutil
import subprocess

import pytest

FIRST_RELEASE = "271c501"
pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def first_release(build, pytestconfig):
    """Its command. Without optimisation it builds in a few minutes."""
    folder = build / "packaging" / FIRST_RELEASE
    if not (folder / "CMakeLists.txt").exists():
        archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=pytestconfig.rootpath, capture_output=True)
        if archive.returncode != 0:
            pytest.skip(f"this checkout lacks commit {FIRST_RELEASE}")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    configure = ["cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", "-DNOPAL_BUILD_TESTS=OFF"]
    subprocess.run(configure, cwd=folder, check=True)
    subprocess.run(["cmake", "--build", "build", "--parallel", "2"], cwd=folder, check=True)
    return folder / "build/bin/nopal"


@pytest.mark.parametrize("name", ["example", "accelerator"])
def test_an_example_runs_in_it_and_passes_its_check(first_release, build, stored, tmp_path, name):
    plugin = shutil.copy(build / f"tests/lib/conformance/libcheck_{name}.so", tmp_path)

    def nopal(*words):
        environment = {"NOPAL_HOME": str(tmp_path / "home")}
        return json.loads(subprocess.check_output([first_release, *words, "--json"], env=environment))

    flags = ["run", stored / "llama.cact", "-p", "Hello", "--max-tokens", "8", "--plugin-dir", tmp_path]
    result = nopal(*flags, "--backend", name)
    assert name in result["backends"] and result["recoveries"] == []
    assert result["response"] == nopal(*flags, "--backend", "reference")["response"]
    report = nopal("check-plugin", plugin)
    assert report["passed"] > 20 and report["failed"] == 0
