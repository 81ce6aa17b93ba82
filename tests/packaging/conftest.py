"""Other builds of the runtime. Each takes minutes the first time, and is kept in the build folder."""

import os
import platform
import re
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


def private_apt(folder, sources, architecture, installed=None):
    """Makes a function that runs apt-get with lists of its own. It installs nothing."""
    release = platform.freedesktop_os_release()
    if release["ID"] != "debian":
        pytest.skip("the packages for other platforms are taken from Debian")
    codename = release["VERSION_CODENAME"]
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {codename}").split()[0]
    for part in ("lists/partial", "archives/partial", "none"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    lines = [f"{kind} {mirror} {codename}{suffix} main\n" for kind, suffix in sources]
    (folder / "sources.list").write_text("".join(lines))
    (folder / "status").write_bytes(installed.read_bytes() if installed else b"")
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "Dir::Cache": folder,
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "none",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
    }
    command = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    if not any((folder / "lists").glob("*Packages*")):
        run(*command, "update")
    return lambda *arguments, **options: run(*command, *arguments, **options)


def unpack(archives, folder):
    folder.mkdir(exist_ok=True)
    for package in sorted(archives.glob("*.deb")):
        if not (stamp := folder / f"{package.name}.unpacked").exists():
            run("dpkg-deb", "--extract", package, folder)
            stamp.touch()
    return folder


@pytest.fixture(scope="session")
def apt(builds, tool):
    """For Debian's arm64 packages and sources."""
    tool("apt-get")
    return private_apt(builds / "apt", [("deb", ""), ("deb-src", "")], "arm64")


@pytest.fixture(scope="session")
def sysroot(apt, builds):
    """The libraries that ./dev installs, for arm64."""
    listed = re.search(r"build_packages=\((.*?)\)", (ROOT / "dev").read_text(), re.DOTALL)[1].split()
    apt("install", "--download-only", "--no-install-recommends", *(name for name in listed if name.endswith("-dev")))
    return unpack(builds / "apt/archives", builds / "arm64-root")


@pytest.fixture(scope="session")
def phone(sysroot, builds, tool):
    """The `phone` preset for arm64 Linux, which stands in for a build with the NDK. SQLite is a part of it."""
    tool("aarch64-linux-gnu-g++")
    options = ["--preset", "phone", "--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake", f"-DCMAKE_SYSROOT={sysroot}"]
    options += [f"-Dpkgcfg_lib_NOPAL_LINKED_sqlite3={sysroot}/usr/lib/aarch64-linux-gnu/libsqlite3.a"]
    return cmake(ROOT, builds / "phone", *options, "-DNOPAL_BUILD_JNI=ON")
