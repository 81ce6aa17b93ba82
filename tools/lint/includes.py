"""Checks that #includes follow the order of dependencies. Run from the root, with the files to check."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<(nopal/[^>]+)>)', re.MULTILINE)
PUBLIC_FOLDERS = [Path("plugin-api/include"), Path("sdk/include")]

# Each folder, and those that it builds on. It may include them, all that they may include, and support/. A file belongs
# to the longest folder here that holds it.
BUILDS_ON = {
    "plugin-api": [],
    "support": [],
    "backends/cpu": ["plugin-api"],
    "backends/npu": ["plugin-api"],
    "backends/reference": ["plugin-api"],
    "backends/neon": ["backends/cpu"],
    "backends/x86": ["backends/cpu"],
    "backends/coreml": ["backends/npu"],
    "backends/neuropilot": ["backends/npu"],
    "backends/qnn": ["backends/npu"],
    "host": ["plugin-api"],
    "text/tokenizer": [],
    "text/jinja": [],
    "text/sampling": ["text/tokenizer"],
    "text/grammar": ["text/sampling"],
    "text/chat": ["text/grammar", "text/jinja"],
    "media/audio": [],
    "media/image": [],
    "models": ["host"],
    "models/cact": ["plugin-api"],
    "models/embedding": ["models/language"],
    "models/language": ["host", "models/cact", "text/chat"],
    "models/speech": ["host", "media/audio", "models/cact", "text/sampling"],
    "models/vision": ["media/image", "models/language"],
    "convert/sources": [],
    "convert/recipes": ["convert/sources", "models/embedding", "models/speech", "models/vision"],
    "convert/linalg": ["host", "models/cact"],
    "convert/calibrate": ["convert/linalg", "convert/recipes"],
    "convert/quantize": ["convert/calibrate"],
    "convert": ["convert/quantize"],
    "hub": [],
    "retrieval": [],
    "router": [],
    "engine": ["convert", "hub", "models", "retrieval", "router"],
    "sdk/include": [],
    "sdk/c": ["engine", "sdk/include"],
    "sdk/cactus": ["retrieval", "sdk/include"],
    "sdk/bindings": ["sdk/include"],
    "tools/benchmarks": [],
    "tools/common": ["sdk/include"],
    "tools/server": ["tools/common"],
    "tools/cli": ["tools/server"],
    "examples": ["sdk/include"],
}
# Vendors and apps compile these without the rest of the tree.
WITHOUT_SUPPORT = ("plugin-api", "backends", "sdk/include", "sdk/bindings", "examples")


def folder_of(path: Path) -> str | None:
    return max((folder for folder in BUILDS_ON if path.is_relative_to(folder)), key=len, default=None)


def reachable(folder: str) -> set[str]:
    return {folder}.union(*map(reachable, BUILDS_ON[folder]))


def includes(path: Path) -> Iterator[Path]:
    """The project's own files that this one names, relative to the root."""
    for quoted, public in INCLUDE.findall(path.read_text(encoding="utf-8")):
        places = [path.parent / quoted, Path(quoted)] if quoted else [folder / public for folder in PUBLIC_FOLDERS]
        if found := next((place for place in places if place.is_file()), None):
            yield found.resolve().relative_to(Path.cwd())


def faults(path: Path) -> Iterator[str]:
    if path.parts[0] == "tests":
        return
    folder = folder_of(path)
    if folder is None:
        yield f"{path} has no place in the order of dependencies; give its folder one in tools/lint/includes.py"
        return
    allowed = reachable(folder) | (set() if folder.startswith(WITHOUT_SUPPORT) else {"support"})
    for included in includes(path):
        if folder_of(included) not in allowed:
            yield f"{path} includes {included}, but {folder}/ may include only {', '.join(sorted(allowed))}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or 0)
