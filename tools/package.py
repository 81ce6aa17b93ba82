#!/usr/bin/env python3
"""Builds Nopal for phones, and packages it as each platform expects. docs/phones.md says what comes out."""

import argparse
import io
import plistlib
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
BINDINGS = ROOT / "sdk/bindings"
HEADERS = sorted(set(ROOT.glob("sdk/include/nopal/*.h")) - {ROOT / "sdk/include/nopal/cactus.h"})
VERSION = re.findall(r"project\(nopal VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
PAGE_BYTES = 16384
ANDROID_ABIS = {183: "arm64-v8a", 62: "x86_64"}  # by ELF's number for the machine
APPLE_PLATFORMS = {"ios": "iPhoneOS", "ios-simulator": "iPhoneSimulator", "macos": "MacOSX"}  # by preset
FRAMEWORK = "CNopal"  # a file system that ignores case would confuse "nopal" with the Swift module
# The App Store wants a reason for reading a file's times. Ours are the app's own files, and those that its user chose.
PRIVACY = {
    "NSPrivacyTracking": False,
    "NSPrivacyAccessedAPITypes": [
        {
            "NSPrivacyAccessedAPIType": "NSPrivacyAccessedAPICategoryFileTimestamp",
            "NSPrivacyAccessedAPITypeReasons": ["C617.1", "3B52.1"],
        }
    ],
}


def run(*command: object, cwd: Path = ROOT) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=sys.stderr)


def build(preset: str) -> Path:
    run("cmake", "--preset", preset)
    run("cmake", "--build", "--preset", preset)
    return ROOT / f"build-{preset}"


def setting(folder: Path, name: str) -> str:
    return str(re.findall(rf"^{name}:\w+=(.*)", (folder / "CMakeCache.txt").read_text(), re.MULTILINE)[0])


def write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)


def zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, contents in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def copy_binding(name: str, out: Path) -> Path:
    """What an earlier run added for the other platform stays."""
    unwanted = shutil.ignore_patterns(".*", "node_modules", "*.lock", "package-lock.json")
    shutil.copytree(BINDINGS / name, out / name, ignore=unwanted, dirs_exist_ok=True)
    if name == "react-native":
        for header in HEADERS:
            write(out / name / "include/nopal" / header.name, header.read_bytes())
    return out / name


def page_alignment(elf: bytes) -> int:
    """The least alignment of a 64-bit file's loaded segments."""
    (start,), (size, count) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<2H", elf, 54)
    segments = [struct.unpack_from("<I44xQ", elf, start + index * size) for index in range(count)]
    return int(min(alignment for kind, alignment in segments if kind == 1))


def android_libraries(folder: Path) -> dict[str, bytes]:
    """Stripped, by their paths under jniLibs."""
    libraries = {}
    for name in ("libnopal.so", "libnopal_jni.so"):
        with tempfile.TemporaryDirectory() as scratch:
            run(setting(folder, "CMAKE_STRIP"), "--strip-unneeded", "-o", Path(scratch, name), folder / "lib" / name)
            elf = Path(scratch, name).read_bytes()
        if page_alignment(elf) < PAGE_BYTES:
            sys.exit(f"package: {name} would not load with pages of 16 KB; link it with -z max-page-size={PAGE_BYTES}")
        libraries[f"{ANDROID_ABIS[struct.unpack_from('<H', elf, 18)[0]]}/{name}"] = elf
    return libraries


def maven_project() -> bytes:
    """An AAR cannot name its dependencies, so this file beside it does."""
    source = (BINDINGS / "kotlin/pom.xml").read_text().replace(' xmlns="http://maven.apache.org/POM/4.0.0"', "")
    project = ElementTree.fromstring(source)
    used = [each for each in project.iterfind("dependencies/dependency") if each.find("scope") is None]
    dependencies = "".join(ElementTree.tostring(each, "unicode") for each in used)
    return f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>nopal</groupId>
  <artifactId>nopal-android</artifactId>
  <version>{VERSION}</version>
  <packaging>aar</packaging>
  <dependencies>
    {dependencies.strip().replace("${kotlin.version}", project.findtext("properties/kotlin.version", ""))}
  </dependencies>
</project>
""".encode()


def package_android(builds: list[Path], out: Path) -> None:
    libraries = {name: elf for folder in builds for name, elf in android_libraries(folder).items()}
    kotlin = BINDINGS / "kotlin"
    classes = kotlin / "target/android/classes"
    shutil.rmtree(classes, ignore_errors=True)
    run(ROOT / "tools/toolchains", "kotlin", "mvn", "--batch-mode", "--quiet", "-Pandroid", "compile", cwd=kotlin)
    manifest = (kotlin / "src/android/AndroidManifest.xml").read_bytes()
    jar = {str(path.relative_to(classes)): path.read_bytes() for path in classes.rglob("*") if path.is_file()}
    files = {
        "AndroidManifest.xml": manifest,
        "R.txt": b"",
        "classes.jar": zipped(jar),
        "proguard.txt": jar["META-INF/proguard/nopal.pro"],
        **{f"jni/{name}": elf for name, elf in libraries.items()},
    }
    folder = out / "maven/nopal/nopal-android" / VERSION
    write(folder / f"nopal-android-{VERSION}.aar", zipped(files))
    write(folder / f"nopal-android-{VERSION}.pom", maven_project())

    for binding, place in [("flutter", "src/main/jniLibs"), ("react-native", "libs")]:
        android = copy_binding(binding, out) / "android"
        # In a Gradle project, the build file has these two.
        write(
            android / "src/main/AndroidManifest.xml", re.sub(rb' package="[^"]*"|<!--.*\s*<uses-sdk.*', b"", manifest)
        )
        shutil.rmtree(android / place, ignore_errors=True)
        for name, elf in libraries.items():
            if name.endswith("/libnopal.so"):
                write(android / place / name, elf)


def write_framework(framework: Path, library: bytes, platform: str, minimum: str) -> Path:
    """Returns the path of its binary. iOS takes a library only in a framework, and macOS only in a versioned one."""
    is_versioned = platform == "MacOSX"
    contents = framework / "Versions/A" if is_versioned else framework
    write(contents / FRAMEWORK, library)
    (contents / FRAMEWORK).chmod(0o755)
    for header in HEADERS:
        write(contents / "Headers" / header.name, header.read_bytes().replace(b"<nopal/", f"<{FRAMEWORK}/".encode()))
    module = f'framework module {FRAMEWORK} {{\n  umbrella "Headers"\n  export *\n}}\n'
    write(contents / "Modules/module.modulemap", module.encode())
    information = {
        "CFBundleExecutable": FRAMEWORK,
        "CFBundleIdentifier": f"ai.nopal.{FRAMEWORK}",
        "CFBundleName": FRAMEWORK,
        "CFBundlePackageType": "FMWK",
        "CFBundleShortVersionString": VERSION,
        "CFBundleSupportedPlatforms": [platform],
        "CFBundleVersion": VERSION,
        "LSMinimumSystemVersion" if is_versioned else "MinimumOSVersion": minimum,
    }
    resources = contents / "Resources" if is_versioned else contents
    write(resources / "Info.plist", plistlib.dumps(information))
    write(resources / "PrivacyInfo.xcprivacy", plistlib.dumps(PRIVACY))
    if is_versioned:
        (framework / "Versions/Current").symlink_to("A")
        for entry in contents.iterdir():
            (framework / entry.name).symlink_to(f"Versions/Current/{entry.name}")
    return contents / FRAMEWORK


def package_apple(out: Path) -> None:
    xcframework = copy_binding("swift", out) / f"{FRAMEWORK}.xcframework"
    shutil.rmtree(xcframework, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        arguments: list[object] = []
        for preset, platform in APPLE_PLATFORMS.items():
            folder, framework = build(preset), Path(scratch, preset, f"{FRAMEWORK}.framework")
            library, minimum = folder / "lib/libnopal.dylib", setting(folder, "CMAKE_OSX_DEPLOYMENT_TARGET")
            binary = write_framework(framework, library.read_bytes(), platform, minimum)
            run("install_name_tool", "-id", f"@rpath/{binary.relative_to(framework.parent)}", binary)
            run("codesign", "--force", "--sign", "-", framework)
            arguments += ["-framework", framework]
        run("xcodebuild", "-create-xcframework", *arguments, "-output", xcframework)
    for binding in ("flutter", "react-native"):
        target = copy_binding(binding, out) / "ios" / xcframework.name
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(xcframework, target, symlinks=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=["android", "apple"])
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument("--emulator", action="store_true", help="for Android: add x86-64")
    parser.add_argument("--build", type=Path, action="append", help="for Android: take this finished build folder")
    arguments = parser.parse_args()
    out, builds = arguments.out.resolve(), [folder.resolve() for folder in arguments.build or []]
    try:
        if arguments.platform == "apple":
            package_apple(out)
        else:
            presets = ["android", "android-emulator"] if arguments.emulator else ["android"]
            package_android(builds or [build(preset) for preset in presets], out)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"package: {error}; docs/phones.md lists the tools that this needs")


if __name__ == "__main__":
    main()
