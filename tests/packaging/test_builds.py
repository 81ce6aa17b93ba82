"""The Debian package, the runtime-only build, and a build inside an app."""

import shutil
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.packaging.conftest import QUICK, cmake, run


@pytest.mark.unsanitized("a sanitized build is not packaged")
def test_the_debian_package(build, tool, nopal, tiny, tmp_path, vector_backend):
    tool("dpkg-shlibdeps")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("nopal_*.deb")
    assert "libpcre2-8-0" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    nopal.program = tmp_path / "root/usr/bin/nopal"
    assert nopal.json("run", tiny, "-p", "Hi", "--max-tokens", 2)["backends"] == [vector_backend]


@pytest.mark.extended
def test_the_runtime_alone_is_under_3_mb(build, builds, nopal, tiny, smollm_half, smollm, tmp_path, vector_backend):
    targets = ["nopal", f"nopal_{vector_backend}"]
    folder = cmake(ROOT, builds / "runtime-only", "--preset", "runtime-only", targets=targets)
    files = ["lib/libnopal.so.0", f"lib/nopal/backends/libnopal_{vector_backend}.so"]
    for file in files:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        run("strip", "-o", tmp_path / file, folder / file)
    assert sum((tmp_path / file).stat().st_size for file in files) < 3_000_000

    # The usual programs, on the small library.
    (tmp_path / "bin").mkdir()
    nopal.program = shutil.copy(build / "bin/nopal", tmp_path / "bin")
    environment = nopal.environment | {"LD_LIBRARY_PATH": str(tmp_path / "lib")}
    run(build.resolve() / "tests/bin/threads", tiny, env=environment, cwd=tmp_path)
    assert "Paris" in nopal.run("run", smollm_half, "-p", "What is the capital of France?", "--max-tokens", 10)
    assert "conversion" in nopal.error("run", smollm, "-p", "Hi")


@pytest.mark.extended
def test_as_a_part_of_an_app_with_the_plugins_linked_in(builds, nopal, tiny):
    folder = cmake(Path(__file__).with_name("app"), builds / "app", QUICK)
    assert not (folder / "nopal/lib/nopal/backends").exists()
    run(folder / "threads", tiny, env=nopal.environment, cwd=nopal.folder)
