"""The installed tree, after a move, with the example from docs/api.md."""

import os
import re
import shlex
import subprocess

import pytest

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(app C)
find_package(nopal 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app PRIVATE nopal::nopal nopal::plugin_api)
"""


def run(*command, **environment):
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def example(pytestconfig, tmp_path):
    source = tmp_path / "app.c"
    source.write_text(re.search(r"```c\n(.*?)```", (pytestconfig.rootpath / "docs/api.md").read_text(), re.DOTALL)[1])
    return source


def assert_answers_as_the_command(app, nopal, tiny):
    expected = nopal.run("run", tiny, "-p", "Why is the sky blue?", "--max-tokens", 64)
    assert run(app, tiny, **nopal.environment) == expected


def test_the_command_finds_its_library_and_plugins(prefix, nopal, tiny):
    nopal.program = prefix / "bin/nopal"
    backends = nopal.json("backends")["backends"]
    assert {os.path.dirname(backend["path"]) for backend in backends} == {str(prefix / "lib/nopal/backends")}
    assert nopal.json("run", tiny, "-p", "Hi", "--max-tokens", 2)["decode_tokens"] == 2


def test_pkg_config(prefix, example, nopal, tiny):
    flags = run("pkg-config", "--cflags", "--libs", "nopal", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    app = example.with_suffix("")
    run("cc", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", example, "-o", app, *shlex.split(flags))
    assert_answers_as_the_command(app, nopal, tiny)


def test_cmake_package(prefix, example, nopal, tiny, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert_answers_as_the_command(tmp_path / "build/app", nopal, tiny)
