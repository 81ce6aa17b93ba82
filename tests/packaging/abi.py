"""The libraries' ABI, for abidiff. Run this file to record it again: python3 tests/packaging/abi.py

The build has no debug information, which is where abidiff finds signatures. So a library of empty functions is made
from the headers, and stands in for the real one. The compiler holds the real functions to the same headers.
"""

import re
import subprocess
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
INCLUDE = FOLDER.parent.parent / "sdk/include"
LIBRARIES = ["nopal", "cactus"]


def declarations(library, include=INCLUDE):
    """The headers, and then their functions of this library, each with a body."""
    headers = sorted((include / "nopal").glob("*.h"))
    pattern = rf"^NOPAL_API [^;(]*\b{library}_\w+\([^;]*"
    functions = [found for header in headers for found in re.findall(pattern, header.read_text(), re.MULTILINE)]
    return [f"#include <nopal/{header.name}>" for header in headers] + [f"{function} {{}}" for function in functions]


def build_stand_in(library, folder, include=INCLUDE):
    (folder / f"{library}.c").write_text("\n".join(declarations(library, include)) + "\n")
    name = f"lib{library}.so.0"
    flags = ["-g", "-w", "-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{name}", f"-fdebug-prefix-map={folder}=."]
    subprocess.run(["cc", *flags, "-I", include, f"{library}.c", "-o", name], cwd=folder, check=True)
    return folder / name


def record_of(library):
    return FOLDER / f"lib{library}.abi"


if __name__ == "__main__":
    plain = ["--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--type-id-style", "hash"]
    with tempfile.TemporaryDirectory() as scratch:
        for library in LIBRARIES:
            stand_in = build_stand_in(library, Path(scratch))
            subprocess.run(["abidw", *plain, "--out-file", record_of(library), stand_in], check=True)
