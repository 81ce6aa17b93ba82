"""Each compiled binding's linters, its own tests and its example, over the installed tree."""

import json
import os
import re
import shutil
import tomllib
import zipfile
from array import array
from pathlib import Path

import pytest

from tests.sdk.bindings.conftest import BINDINGS, ROOT

REACT_NATIVE = "0.88.1"
R8 = "8.5.35"
EXAMPLES = [
    "python/example.py",
    "rust/examples/answer.rs",
    "kotlin/src/test/kotlin/Example.kt",
    "swift/Sources/Example/main.swift",
    "flutter/example/main.dart",
    "react-native/example.ts",
]


@pytest.fixture
def model(fixtures):
    return fixtures / "language.cact"


@pytest.fixture
def work(build, request):
    """Kept between runs."""
    return build.resolve() / "bindings" / request.node.name.removeprefix("test_")


@pytest.fixture
def clang_tidy():
    """`./dev lint` installs the program, but sees only the main build."""
    if not (programs := sorted(Path("/usr/bin").glob("clang-tidy-[0-9][0-9]"))):
        pytest.skip("clang-tidy is not installed")
    return [programs[-1], "--quiet", "--header-filter="]


def test_rust(toolchain, work, model, answer):
    run = toolchain("rust", "rust", CARGO_TARGET_DIR=str(work))
    if int(run("cargo", "--version").split(".")[1]) < 85 and not os.environ.get("CI"):
        pytest.skip("the crate needs Rust 1.85")
    run("cargo", "fmt", "--check")
    run("cargo", "clippy", "--all-targets", "--", "--deny", "warnings")
    run("cargo", "test")
    manifest, lock = (tomllib.loads((BINDINGS / f"rust/Cargo.{kind}").read_text()) for kind in ("toml", "lock"))
    chosen = {package["name"]: f"={package['version']}" for package in lock["package"] if "source" in package}
    assert chosen == manifest["target"]["cfg(any())"]["dev-dependencies"]
    assert run("cargo", "run", "--example", "answer", model).rstrip() == answer


@pytest.mark.extended
def test_kotlin(toolchain, work, prefix, fixtures, model, answer):
    # The JVM is done before its optimising compiler would pay.
    options = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1", "LD_LIBRARY_PATH": f"{work}:{prefix}/lib"}
    run = toolchain("kotlin", "kotlin", **options)
    shutil.rmtree(work, ignore_errors=True)
    run("cmake", "-S", "jni", "-B", work, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror")
    run("cmake", "--build", work)
    goals = ["ktlint:check", "test", "dependency:build-classpath", f"-Dmdep.outputFile={work}/classpath"]
    assert "WARNING in native method" not in run("mvn", "--batch-mode", "--no-transfer-progress", *goals)
    classpath = f"target/classes:target/test-classes:{(work / 'classpath').read_text()}"
    assert run("java", "-cp", classpath, "ExampleKt", model).rstrip() == answer
    assert run("java", "-cp", shrunk_app(run, work), "ShrunkKt", fixtures) == "true\nNOT_FOUND\n"


def shrunk_app(run, work):
    """Shrunk.kt and all that it needs, through R8 with the library's ProGuard rules and those of its dependencies."""
    target = BINDINGS / "kotlin/target"
    copy = ["dependency:copy-dependencies", "-DincludeScope=runtime", "dependency:copy"]
    run("mvn", "-q", *copy, f"-Dartifact=com.android.tools:r8:{R8}", f"-DoutputDirectory={work}/jars")
    compiler = (work / f"jars/r8-{R8}.jar").rename(work / "r8.jar")
    inputs = [*work.glob("jars/*"), shutil.make_archive(work / "nopal", "zip", target / "classes"), work / "app.zip"]
    with zipfile.ZipFile(work / "app.zip", "w") as app:
        for file in target.glob("test-classes/Shrunk*.class"):
            app.write(file, file.name)
    # Gradle gathers the rules from the libraries like this.
    rules = ["-keep class ShrunkKt { public static void main(java.lang.String[]); }"]
    for archive in map(zipfile.ZipFile, inputs):
        names = [name for name in archive.namelist() if name.endswith(".pro")]
        chosen = [name for name in names if "/r8/" in name] or [name for name in names if "META-INF/proguard/" in name]
        rules += [archive.read(name).decode() for name in chosen]
    (work / "rules.pro").write_text("\n".join(rules))

    java = Path(run("which", "javac").strip()).resolve().parent.parent
    options = ["--release", "--classfile", "--lib", java, "--pg-conf", work / "rules.pro", "--output", work / "app.jar"]
    # Android has lambdas as classes. R8 makes those itself only for DEX files, and breaks the JVM's own kind.
    start, desugared = ["java", "-XX:TieredStopAtLevel=1", "-cp", compiler], work / "desugared.jar"
    run(
        *start, "com.android.tools.r8.D8", "--classfile", "--min-api", 28, "--lib", java, "--output", desugared, *inputs
    )
    run(*start, "com.android.tools.r8.R8", *options, desugared)
    kept = zipfile.ZipFile(work / "app.jar").namelist()
    assert "nopal/Native.class" in kept and "nopal/Session.class" not in kept
    return work / "app.jar"


@pytest.mark.extended
def test_kotlin_with_clang_tidy(clang_tidy, toolchain, work):
    run = toolchain("kotlin", "kotlin")
    shutil.rmtree(work, ignore_errors=True)
    run("cmake", "-S", "jni", "-B", work)
    run(*clang_tidy, "-p", work, "jni/nopal_jni.cpp")


@pytest.mark.extended
def test_swift(toolchain, provider, prefix, work, model, answer):
    run, app = toolchain("swift", "swift"), ROOT / "examples/ios/Sources"
    run("swift", "format", "lint", "--strict", "--recursive", "Package.swift", "Sources", "Tests", app)
    run("swift", "test", "--scratch-path", work, "-Xswiftc", "-warnings-as-errors")
    assert "nopal/" not in provider.seen[-1].headers["User-Agent"]
    # The rest of the app needs Apple's frameworks.
    modules = ["-I", work / "debug/Modules", "-swift-version", "6", "-warnings-as-errors", "-parse-as-library"]
    modules += ["-I", "Sources/CNopal", "-I", prefix / "include"]
    run("swiftc", "-typecheck", *modules, app / "Assistant.swift")
    assert run(work / "debug/Example", model).rstrip() == answer


@pytest.mark.extended
def test_flutter(toolchain, model, answer):
    run = toolchain("dart", "flutter", DASH__SUPPRESS_ANALYTICS="true")
    run("dart", "pub", "get", "--offline")
    run("dart", "format", "--output=none", "--set-exit-if-changed", ".")
    run("dart", "analyze", "--fatal-infos")
    assert run("dart", "test/models_test.dart").endswith(" passed\n")
    assert run("dart", "example/main.dart", model).rstrip() == answer


@pytest.fixture
def react_native(toolchain, work):
    """Installs the packages, and configures the tests' C++."""
    run = toolchain("node", "react-native", NODE_PATH=f"{work}:{work}/js/test/modules")
    run("npm", "ci", "--ignore-scripts")
    # Its headers, sources and types, without the hundreds of packages that it depends on.
    work.mkdir(parents=True, exist_ok=True)
    archive = run("npm", "pack", "--silent", "--pack-destination", work, f"react-native@{REACT_NATIVE}").strip()
    run(
        "tar",
        "--extract",
        "--file",
        work / archive,
        "--one-top-level=node_modules/react-native",
        "--strip-components=1",
    )
    run("cmake", "-S", "test", "-B", work)
    return run


@pytest.mark.extended
def test_react_native(react_native, work, fixtures, answer):
    run = react_native
    run("node_modules/.bin/biome", "ci", "--error-on-warnings")
    run("node_modules/.bin/tsc", "--outDir", work / "js")
    run("cmake", "--build", work)
    run("node", "--expose-gc", work / "js/test/models.test.js")

    script = f"const fixtures = {json.dumps(str(fixtures))};" + (BINDINGS / "react-native/test/engine.js").read_text()
    result = json.loads(run(work / "engine", script))
    assert array("f", result.pop("embedding")).tobytes() == (fixtures / "embedding.f32").read_bytes()
    assert result == {"answer": answer, "seconds": 0.5, "closed": "it is closed"}


@pytest.mark.extended
def test_react_native_with_clang_tidy(clang_tidy, react_native, work):
    react_native(*clang_tidy, "-p", work, "cpp/bridge.cpp", "cpp/nopal_module.cpp")


def test_the_manual_shows_the_examples():
    manual = (ROOT / "docs/bindings.md").read_text()
    shown = re.findall(r"^```(?!sh)\w+\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    assert shown == [(BINDINGS / name).read_text() for name in EXAMPLES]
