"""The phone's configuration, compiled for iOS by Clang against Zig's copy of Darwin's headers. Nothing is linked."""

import json
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.backends.npu.stand_in.fixtures import vendor_python  # noqa: F401
from tests.conftest import ROOT
from tests.packaging.conftest import run

pytestmark = pytest.mark.extended

LIBCXX = Path("/usr/lib/llvm-19/include/c++/v1")
PRESETS = {
    preset["name"]: preset for preset in json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
}
IOS = PRESETS["ios"]["cacheVariables"]["CMAKE_OSX_DEPLOYMENT_TARGET"]


@pytest.fixture(scope="module")
def clang(vendor_python, tool, tmp_path_factory):  # noqa: F811
    """Makes the start of a command for a version of iOS."""
    zig = Path(run(vendor_python, "-c", "import ziglang; print(ziglang.__path__[0])").strip())
    [darwin] = zig.glob("lib/libc/include/any-darwin-any")
    # Debian turns off libc++'s record of which version of iOS has each of its functions.
    folder = tmp_path_factory.mktemp("ios")
    settings, count = re.subn(r"#define _LIBCPP_HAS_NO_VENDOR_AVAIL.*", "", (LIBCXX / "__config_site").read_text())
    assert count == 1
    (folder / "__config_site").write_text(settings)
    builtin = Path(run(tool("clang-19"), "-print-resource-dir").strip(), "include")

    def command(version=IOS):
        # Linux's folder comes last, for the headers of the dependencies.
        flags = [f"-isystem{path}" for path in (folder, LIBCXX, builtin, darwin)] + ["-idirafter/usr/include"]
        # Darwin's <math.h> takes these two from a newer Clang's <float.h>.
        flags += ["-DINFINITY=__builtin_inff()", '-DNAN=__builtin_nanf("")']
        return [
            "clang-19",
            f"--target=arm64-apple-ios{version}",
            "-nostdinc",
            "-Werror=unguarded-availability",
            *flags,
        ]

    return command


@pytest.mark.parametrize("quarter", range(4))
def test_the_library_compiles(clang, phone, sysroot, quarter):
    def compile_unit(entry):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags = [word for word in words if re.match("-I|-isystem|-D|-std|-march", word)]
        flags = [flag for flag in flags if flag != f"-isystem{sysroot}/usr/include"]
        # Checking assembly takes generating code.
        has_assembly = re.search("sme2|nopal_neon.dir/Unity", entry["file"])
        stage = ["-O1", "-c", "-o", "/dev/null"] if has_assembly else ["-fsyntax-only"]
        run(*clang(), *flags, *stage, entry["file"])

    entries = json.loads((phone / "compile_commands.json").read_text())
    units = [entry for entry in entries if not re.search("/tools/|/conformance/|jni|cactus|probe", entry["command"])]
    assert len(units) > 30
    for unit in units[quarter::4]:
        compile_unit(unit)


def test_availability_is_checked(clang):
    source = "#include <charconv>\nvoid f(char* text) { std::to_chars(text, text + 9, 0.5); }"
    command = ["-std=c++20", "-fsyntax-only", "-xc++", "-"]
    run(*clang(), *command, input=source)
    assert (
        "is unavailable: introduced in iOS 16."
        in subprocess.run([*clang("16.0"), *command], input=source, capture_output=True, text=True).stderr
    )


def test_every_package_declares_that_version():
    assert f".iOS(.v{IOS.removesuffix('.0')})" in (ROOT / "sdk/bindings/swift/Package.swift").read_text()
    for file in [
        "sdk/bindings/flutter/ios/nopal.podspec",
        "sdk/bindings/react-native/nopal.podspec",
        "examples/ios/project.yml",
    ]:
        assert f'"{IOS}"' in (ROOT / file).read_text()


@pytest.mark.parametrize("platform", ["iPhoneOS", "MacOSX"])
def test_the_framework_imports_as_a_module(tool, tmp_path, platform):
    runpy.run_path(ROOT / "tools/package.py")["write_framework"](tmp_path / "CNopal.framework", b"", platform, IOS)
    source = "#pragma clang module import CNopal\nvoid* used[] = {nopal_stream_feed_pcm, nopal_set_cloud_transport};"
    modules = ["-fmodules", f"-fmodules-cache-path={tmp_path}/cache", "-F", tmp_path]
    run(tool("clang-19"), *modules, "-fsyntax-only", "-xc", "-", input=source)
    [privacy] = tmp_path.glob("**/PrivacyInfo.xcprivacy")
    assert privacy.with_name("Info.plist").exists() and b"FileTimestamp" in privacy.read_bytes()
