"""What a vendor gets from an installed tree."""

import json
import os
import re
import shutil
import subprocess

import pytest


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """The plugin API and the backends, installed and then moved."""
    folder = tmp_path_factory.mktemp("vendor")
    for part in ["plugin-api", "backends"]:
        subprocess.run(["cmake", "--install", build / part, "--prefix", folder / "installed"], check=True)
    return (folder / "installed").rename(folder / "moved here")


def test_the_example_builds_with_only_a_c_compiler_and_passes(prefix, tmp_path):
    source = shutil.copytree(prefix / "share/nopal/example-plugin", tmp_path / "example")
    environment = os.environ | {"CXX": "false", "CFLAGS": "-Wall -Wextra -pedantic -Werror"}
    configure = ["cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    subprocess.run(configure, cwd=source, env=environment, check=True)
    subprocess.run(["cmake", "--build", "build"], cwd=source, check=True)

    check = [prefix / "lib/nopal/nopal-check-plugin", "libnopal_example.so", "--json"]
    process = subprocess.run(check, cwd=source / "build", capture_output=True, text=True)
    results = {result["case"]: result for result in json.loads(process.stdout)["results"]}
    assert [result for result in results.values() if result["outcome"] == "failed"] == []
    assert process.returncode == 0
    for case in ["add", "matmul/f16/random", "matmul/codebook4/random", "span/codebook4/plain"]:
        assert results[case]["outcome"] == "passed"
    assert results["leaks"]["outcome"] == ("declined" if os.environ.get("NOPAL_SANITIZE") else "passed")
    assert (results["rope"]["outcome"], results["rope"]["detail"]) == ("declined", "rope: only matmul and add")


def check_accelerator(prefix, folder, *flags):
    """Builds the second example from the sources in `folder`, and returns the check's results by case."""
    environment = os.environ | {"CXX": "false", "CFLAGS": "-Wall -Wextra -pedantic -Werror"}
    configure = ["cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    subprocess.run(configure, cwd=folder, env=environment, check=True)
    subprocess.run(["cmake", "--build", "build"], cwd=folder, check=True)
    check = [prefix / "lib/nopal/nopal-check-plugin", "libnopal_accelerator.so", "--json", *flags]
    process = subprocess.run(check, cwd=folder / "build", capture_output=True, text=True)
    return {result["case"]: result for result in json.loads(process.stdout)["results"]}


def test_the_accelerator_example_passes_with_every_feature_that_it_offers(prefix, tmp_path):
    results = check_accelerator(prefix, shutil.copytree(prefix / "share/nopal/accelerator-example", tmp_path / "a"))
    assert [result for result in results.values() if result["outcome"] == "failed"] == []
    for case in ["own-copy", "shared-memory", "half-edges", "together", "cancel"]:
        assert results[f"device/{case}"]["outcome"] == "passed"
    assert (results["span/f16/plain"]["outcome"], results["span/f16/plain"]["detail"]) == ("passed", "")


@pytest.mark.parametrize(
    ("right", "wrong", "case", "finding"),
    [
        ("truncate_slot(program, slot, position);", "", "own-copy", "relative error"),
        ("span->edge_type == NPL_F16;", "span->edge_type == 0;", "half-edges", "crashed|relative error|NaN"),
        ("return (char*)block + kAlignment;", "return (char*)block + 16;", "shared-memory", "not aligned"),
        ("status = progress->report(", "progress->report(", "cancel", "did not return NPL_CANCELLED"),
    ],
)
def test_the_check_finds_a_mistake_in_each_feature(prefix, tmp_path, right, wrong, case, finding):
    source = shutil.copytree(prefix / "share/nopal/accelerator-example", tmp_path / "a") / "plugin.c"
    assert right in source.read_text()
    source.write_text(source.read_text().replace(right, wrong))
    result = check_accelerator(prefix, source.parent, "--case", f"device/{case}")[f"device/{case}"]
    assert result["outcome"] == "failed" and re.search(finding, result["detail"])


@pytest.mark.parametrize(
    ("compiler", "language", "standard"), [("cc", "c", "c11"), ("c++", "c++", "c++11"), ("c++", "c++", "c++20")]
)
def test_the_header_compiles_cleanly(prefix, compiler, language, standard):
    source = "#include <nopal/plugin.h>\nint has_state(npl_op* op) { return NPL_HAS(op, npl_op, state); }\n"
    flags = [f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-I", prefix / "include"]
    process = subprocess.run([compiler, *flags, "-x", language, "-"], input=source, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
