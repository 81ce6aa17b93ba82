"""The AAR and the example app, against Android's classes and D8. The arm64 Linux build stands in for the NDK's."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.conftest import ROOT
from tests.packaging.conftest import run

pytestmark = pytest.mark.extended

ANDROID = "{http://schemas.android.com/apk/res/android}"
KOTLIN = ROOT / "sdk/bindings/kotlin"
PACKAGE = [sys.executable, ROOT / "tools/package.py", "android"]
R8 = "com.android.tools:r8:8.5.35"


def with_java(*command):
    return run(ROOT / "tools/toolchains", "kotlin", *command, cwd=KOTLIN)


@pytest.fixture(scope="module")
def dist(phone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*PACKAGE, "--build", phone, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def aar(dist, tmp_path_factory):
    """Unpacked."""
    [file] = dist.glob("maven/nopal/nopal-android/*/*.aar")
    shutil.unpack_archive(file, folder := tmp_path_factory.mktemp("aar"), "zip")
    return folder


@pytest.fixture(scope="module")
def compiled(aar, dist, tmp_path_factory):
    """Makes a function that runs D8 on the AAR, the example, and what the AAR's POM says that they need."""
    folder, maven = tmp_path_factory.mktemp("dex"), ["mvn", "--batch-mode", "--quiet"]
    copy = ["dependency:copy-dependencies", "-DincludeScope=provided", f"-DoutputDirectory={folder}/system"]
    with_java(*maven, "-Pandroid", "test-compile", *copy, "dependency:copy", f"-Dartifact={R8}")
    [project] = dist.glob("maven/**/*.pom")
    (folder / "pom.xml").write_text(project.read_text().replace("<packaging>aar", "<packaging>pom"))
    plugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
    with_java(*maven, "-f", folder, f"{plugin}:copy-dependencies", f"-DoutputDirectory={folder}/needed")
    example = shutil.make_archive(folder / "example", "zip", KOTLIN / "target/android/test-classes")
    java = Path(with_java("which", "javac").strip()).resolve().parent.parent
    [compiler], [android] = folder.glob("system/r8-*"), folder.glob("system/android-all-*")

    def compile_with(name, *arguments):
        command = [
            "java",
            "-cp",
            compiler,
            f"com.android.tools.r8.{name}",
            "--lib",
            java,
            "--lib",
            android,
        ]
        inputs = [aar / "classes.jar", example, *folder.glob("needed/*.jar")]
        with_java(*command, "--output", folder / f"{name}.zip", *arguments, *inputs)
        return zipfile.ZipFile(folder / f"{name}.zip")

    return compile_with


def test_the_library_and_the_example_pass_d8(compiled):
    code = compiled("D8", "--min-api", 28).read("classes.dex")
    assert b"Lai/nopal/example/MainActivity;" in code and b"Lnopal/AndroidKt;" in code


def test_the_manifest_names_the_vendors_libraries(aar):
    manifest = ElementTree.parse(aar / "AndroidManifest.xml")
    named = {
        each.get(f"{ANDROID}name"): each.get(f"{ANDROID}required") for each in manifest.iter("uses-native-library")
    }
    loaded = re.findall(
        r'"(libneuron\w[\w.]*\.so)"', "".join(map(Path.read_text, ROOT.glob("backends/neuropilot/api.h")))
    )
    assert loaded and {"libcdsprpc.so", *loaded} <= named.keys() and set(named.values()) == {"false"}
    api = re.search(r'"android-(\d+)"', (ROOT / "CMakePresets.json").read_text())[1]
    assert manifest.find("uses-sdk").get(f"{ANDROID}minSdkVersion") == api


def test_every_package_has_libraries_for_pages_of_16_kb(aar, dist, phone):
    libraries = [*aar.glob("jni/arm64-v8a/*"), *dist.glob("*/android/**/arm64-v8a/*")]
    assert sorted(path.name for path in libraries) == ["libnopal.so"] * 3 + ["libnopal_jni.so"]
    for library in [*libraries, *phone.glob("lib/nopal/linked/*.so")]:
        alignments = re.findall(r"LOAD .* (0x\w+)$", run("readelf", "--wide", "--segments", library), re.MULTILINE)
        assert min(int(each, 16) for each in alignments) >= 16384
    for manifest in dist.glob("*/android/src/main/AndroidManifest.xml"):
        assert ElementTree.parse(manifest).find("application/uses-native-library") is not None


def test_a_library_for_pages_of_4_kb_is_refused(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "CMakeCache.txt").write_text("CMAKE_STRIP:FILEPATH=strip\n")
    run("cc", "-shared", "-xc", "-", "-Wl,-z,max-page-size=4096", "-o", tmp_path / "lib/libnopal.so", input="int a;")
    result = subprocess.run([*PACKAGE, "--build", tmp_path, "--out", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1 and "would not load with pages of 16 KB" in result.stderr


def test_the_workflow_passes_actionlint():
    run(ROOT / "tools/toolchains", "actionlint", "actionlint", *ROOT.glob(".github/workflows/*.yml"))
