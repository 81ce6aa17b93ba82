"""Runs clang-tidy on every unit of a build, in parallel, except those that have passed just as they are now."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from includes import includes

SETTINGS = Path(".clang-tidy")
# The build's commands are GCC's, and Clang does not know every one of its warnings.
OPTIONS = ["--quiet", f"--config-file={SETTINGS}", "--extra-arg=-Wno-unknown-warning-option"]


@cache
def direct_includes(path: Path) -> list[Path]:
    return list(includes(path))


def with_headers(files: list[Path]) -> list[Path]:
    found: set[Path] = set()
    while files:
        if (path := files.pop()) not in found:
            found.add(path)
            files += direct_includes(path)
    return sorted(found)


def members(unit: Path) -> list[Path]:
    """A source file, or those that a unit made by CMake includes."""
    if unit.parent.name != "Unity":
        return [unit.relative_to(Path.cwd())]
    names = re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE)
    return [path.relative_to(Path.cwd()) for name in names if (path := Path(name).resolve()).is_relative_to(Path.cwd())]


def fingerprint(unit: Path, commands: list[str], tool: str) -> str:
    """Covers the tool, its settings, the commands, the files, and the project's headers that they reach."""
    forced = [Path(name) for command in commands for name in re.findall(r"-include \./(\S+)", command)]
    digest = hashlib.sha256("\0".join([tool, *OPTIONS, *commands]).encode())
    for path in [SETTINGS, *with_headers([*members(unit), *forced])]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def read_commands(build: Path) -> dict[Path, list[str]]:
    """By unit, and without this checkout's paths, so that checkouts share results."""
    commands: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.parent.name == "Unity" or (source.is_relative_to(Path.cwd()) and not source.is_relative_to(build)):
            command = entry["command"].replace(str(build), "BUILD").replace(str(Path.cwd()), ".")
            commands.setdefault(source, []).append(command)
    return commands


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("build", type=Path)
    parser.add_argument("stamps", type=Path, help="the folder that remembers what has passed")
    args = parser.parse_args()

    version = subprocess.check_output([args.program, "--version"], text=True)
    tool = "".join(line for line in version.splitlines() if "version" in line)  # the rest names this machine's CPU
    commands = read_commands(args.build.resolve())
    stamps = {source: args.stamps / fingerprint(source, commands[source], tool) for source in commands}
    stale = [source for source, stamp in stamps.items() if not stamp.exists()]
    args.stamps.mkdir(parents=True, exist_ok=True)
    print(f"clang-tidy: checking {len(stale)} of {len(stamps)} units", file=sys.stderr)

    def check(source: Path) -> bool:
        result = subprocess.run([args.program, "-p", args.build, *OPTIONS, source], capture_output=True, text=True)
        if result.returncode == 0:
            stamps[source].touch()
        else:
            print(result.stdout + result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(check, stale))) else 1


if __name__ == "__main__":
    sys.exit(main())
