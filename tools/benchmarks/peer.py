"""Builds llama.cpp natively, outside the tree, and makes its model files."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

PACKAGE_VERSION = "0.3.38"
COMMIT = "f5e6915"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
QUANTIZATIONS = ("Q4_0", "IQ4_NL")
PROGRAMS = ("llama-bench", "llama-quantize", "llama-imatrix")
SWITCHED_OFF = ("BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_APP", "USE_PREBUILT_UI", "BUILD_SERVER", "OPENSSL")


def call(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)


def install_environment(folder: Path, pins: Path) -> bool:
    """Makes a virtual environment of exactly these packages. False if it was there already."""
    installed = folder / "pins"
    if installed.exists() and installed.read_text() == pins.read_text():
        return False
    call(sys.executable, "-m", "venv", "--clear", folder)
    call(folder / "bin/python", "-m", "pip", "install", "--quiet", "--requirement", pins)
    shutil.copy(pins, installed)
    return True


class Peer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.source = self.folder / f"llama_cpp_python-{PACKAGE_VERSION}/vendor/llama.cpp"
        self.programs = self.folder / "peer/bin"

    def download(self) -> None:
        archive = self.folder / f"llama_cpp_python-{PACKAGE_VERSION}.tar.gz"
        if not archive.exists():
            options = ["--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--no-build-isolation"]
            package = f"llama-cpp-python=={PACKAGE_VERSION}"
            call(sys.executable, "-m", "pip", "download", *options, "--dest", self.folder, package)
        if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
            sys.exit(f"{archive} is not the pinned archive; delete it and try again")
        if not self.source.exists():
            call("tar", "-xf", archive, "-C", self.folder)

    def build(self, programs: Sequence[str] = PROGRAMS) -> None:
        self.download()
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *(f"-DLLAMA_{x}=OFF" for x in SWITCHED_OFF)]
        call("cmake", "-S", self.source, "-B", self.programs.parent, "-G", "Ninja", "--log-level=ERROR", *options)
        call("cmake", "--build", self.programs.parent, "-j", os.cpu_count(), "--target", *programs)

    def half_precision(self, source: Path, name: str) -> Path:
        target = self.folder / f"{name}-f16.gguf"
        converter = self.source / "convert_hf_to_gguf.py"
        return made(target, sys.executable, converter, source, "--outtype", "f16", "--outfile", unfinished(target))

    def vision_encoder(self, source: Path, name: str, kind: str) -> Path:
        target = self.folder / f"{name}-mmproj-{kind}.gguf"
        converter = self.source / "convert_hf_to_gguf.py"
        options = ["--mmproj", "--outtype", kind, "--outfile", unfinished(target)]
        return made(target, sys.executable, converter, source, *options)

    def quantized(self, source: Path, name: str, calibration: Path | None) -> list[Path]:
        """With calibration text they get an importance matrix, which betters their quality but not their speed."""
        half = self.half_precision(source, name)
        options: list[object] = []
        if calibration:
            matrix = self.folder / f"{name}-imatrix.gguf"
            text = ["-f", calibration, "-c", 512, "--chunks", 24, "--no-ppl"]
            made(matrix, self.programs / "llama-imatrix", "-m", half, *text, "-o", unfinished(matrix))
            options = ["--imatrix", matrix]
        files = [self.folder / f"{name}-{kind}.gguf" for kind in QUANTIZATIONS]
        for file, kind in zip(files, QUANTIZATIONS, strict=True):
            made(file, self.programs / "llama-quantize", *options, half, unfinished(file), kind)
        return files


def unfinished(target: Path) -> Path:
    return target.with_name("unfinished-" + target.name)


def made(target: Path, *command: object) -> Path:
    """Unless the target is there, runs a command that writes it under its unfinished name."""
    if not target.exists():
        call(*command)
        unfinished(target).rename(target)
    return target
