"""Other builds of the runtime. Each takes minutes the first time, and is kept in the build folder."""

import os
import platform
import shutil
import subprocess

import pytest

from tests.conftest import ROOT

# It optimises only the kernels, which halves a build's time.
QUICK = "-DCMAKE_BUILD_TYPE=None"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]
    return result.stdout


def cmake(source, folder, *options, targets=("all",), **environment):
    """Configures and builds."""
    environment = {"CCACHE_BASEDIR": str(ROOT), **os.environ, **environment}
    if shutil.which("ccache"):
        options += ("-DCMAKE_C_COMPILER_LAUNCHER=ccache", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options, env=environment)
    run("cmake", "--build", folder, "--target", *targets, env=environment)
    return folder


@pytest.fixture(scope="session")
def builds(build):
    return build.resolve() / "packaging"


@pytest.fixture(scope="session")
def vector_backend():
    return "x86" if platform.machine() == "x86_64" else "neon"


@pytest.fixture(scope="session")
def apt(builds, tool):
    """Runs apt-get for Debian's arm64 packages and sources, with lists of its own. It installs nothing."""
    release = platform.freedesktop_os_release()
    if release["ID"] != "debian":
        pytest.skip("the libraries for other platforms are taken from Debian")
    codename, folder = release["VERSION_CODENAME"], builds / "apt"
    mirror = run(tool("apt-get"), "indextargets", "--format", "$(REPO_URI)", f"Release: {codename}").split()[0]
    for part in ("lists/partial", "archives/partial", "none"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(f"deb {mirror} {codename} main\ndeb-src {mirror} {codename} main\n")
    (folder / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::Cache": folder,
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "none",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
    }
    command = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    if not any((folder / "lists").glob("*Sources*")):
        run(*command, "update")
    return lambda *arguments, **options: run(*command, *arguments, **options)
