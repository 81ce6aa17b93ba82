"""`nopal benchmark --android`, against Debian's build of Android's adbd."""

import json
import os
import platform
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.packaging.conftest import private_apt, run, unpack
from tests.packaging.sandbox import call_filter

pytestmark = pytest.mark.extended

START = """
    adbd >/dev/null 2>&1 &
    adb start-server 2>/dev/null
    timeout 60 adb wait-for-device
"""


@pytest.fixture(scope="module")
def programs(builds, tool):
    """Unpacked, and not installed, since the package would start an adbd that asks for no password."""
    tool("apt-get")
    architecture = run("dpkg", "--print-architecture").strip()
    apt = private_apt(
        builds / "adb-apt", [("deb", ""), ("deb", "-backports")], architecture, Path("/var/lib/dpkg/status")
    )
    backports = platform.freedesktop_os_release()["VERSION_CODENAME"] + "-backports"
    apt("install", "--download-only", "--reinstall", "--no-install-recommends", "-t", backports, "adb", "adbd")
    return unpack(builds / "adb-apt/archives", builds / "adb-root")


@pytest.fixture
def with_device(programs, build, stored, tool, tmp_path):
    """Runs a script in namespaces of its own, where the only adbd and adb server are its own, and end with it."""
    (tmp_path / "data").mkdir()
    mounts = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", tmp_path / "data", "/data"]
    for folder in ("/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr", build.resolve(), stored):
        mounts += ["--ro-bind-try", folder, folder]
    libraries = f"{programs}/usr/lib/{platform.machine()}-linux-gnu"
    folders = [*(str(path.parent) for path in programs.glob("usr/**/adb*") if path.is_file()), build.resolve() / "bin"]
    environment = {"HOME": "/tmp", "PATH": ":".join(map(str, [*folders, "/usr/bin", "/bin"]))}
    environment["LD_LIBRARY_PATH"] = f"{libraries}/android:{libraries}"

    def start(script, status=0):
        descriptor = call_filter()
        walls = ["--unshare-net", "--unshare-pid", "--die-with-parent", "--seccomp", str(descriptor)]
        command = [tool("bwrap"), *walls, *mounts, "sh", "-ec", textwrap.dedent(script)]
        result = subprocess.run(command, env=environment, pass_fds=[descriptor], capture_output=True, text=True)
        os.close(descriptor)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return start


@pytest.fixture
def benchmark(build, stored, tmp_path, with_device, vector_backend):
    """The start of a script. The device gets the two CPU plugins, and a model whose name needs quoting."""
    files = ["bin/nopal", "lib/nopal/nopal-check-plugin", "lib/libnopal.so.0"]
    files += [f"lib/nopal/backends/libnopal_{name}.so" for name in ("reference", vector_backend)]
    return f"""
    (cd {build.resolve()} && mkdir /tmp/build && cp --parents -L {" ".join(files)} /tmp/build)
    cp {stored}/llama.cact "/tmp/it's a model.cact"
    flags="--android /tmp/build --prefill 9 --decode 4 --runs 1"
    benchmark() {{ nopal benchmark "/tmp/it's a model.cact" $flags "$@"; }}
    """


def test_it_checks_and_measures_on_the_device(with_device, benchmark, tmp_path, vector_backend):
    report = json.loads(with_device(START + benchmark + "benchmark --threads 1 --json").stdout)
    assert platform.release() in report["device"]
    assert [backend["path"].startswith("/data/local/tmp/nopal/") for backend in report["backends"]] == [True, True]
    assert report["checks"][vector_backend]["passed"] > 50 and report["checks"][vector_backend]["failed"] == 0
    assert [report["benchmark"][key] for key in ("prefill_tokens", "decode_tokens", "threads")] == [9, 4, 1]
    assert (tmp_path / "data/local/tmp/nopal/files/it's a model.cact").exists()


def test_a_failure_on_the_device_is_in_the_report(with_device, benchmark, vector_backend):
    report = with_device(START + benchmark + "benchmark --depth 999999", status=1).stdout
    assert f"{vector_backend}: " in report and " 0 failed" in report and "Failure" in report and "context" in report


def test_it_says_what_is_missing(with_device, benchmark):
    assert "adb cannot reach the device" in with_device(benchmark + "benchmark", status=1).stderr
    script = START + benchmark + "echo 'exit 126' >/tmp/build/bin/nopal; benchmark"
    assert "check that the build is one for it" in with_device(script, status=1).stderr
    assert "has no bin/nopal" in with_device(benchmark + "rm /tmp/build/bin/nopal; benchmark", status=1).stderr
