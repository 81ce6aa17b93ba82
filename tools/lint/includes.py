"""Checks that #includes follow the order of dependencies. Run from the root, with the files to check."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<(nopal/[^>]+)>)', re.MULTILINE)
PUBLIC_FOLDERS = [Path("plugin-api/include"), Path("sdk/include")]

# What each folder may include, beside itself. A backend's own folder is its own.
ALLOWED = {
    "plugin-api": [],
    "support": [],
    "backends": ["plugin-api", "backends/cpu", "backends/npu"],
    "host": ["plugin-api", "support"],
    "models": ["host", "plugin-api", "support"],
    "retrieval": ["support"],
    "router": ["support"],
    "sdk": ["models", "retrieval", "router", "host", "plugin-api", "support"],
    "sdk/bindings": ["sdk/include"],
    "tools": ["sdk/include", "support"],
}


def includes(path: Path) -> Iterator[Path]:
    """The project's own files that this one names, relative to the root."""
    for quoted, public in INCLUDE.findall(path.read_text(encoding="utf-8")):
        places = [path.parent / quoted, Path(quoted)] if quoted else [folder / public for folder in PUBLIC_FOLDERS]
        if found := next((place for place in places if place.is_file()), None):
            yield found.resolve().relative_to(Path.cwd())


def faults(path: Path) -> Iterator[str]:
    second = "/".join(path.parts[:2])
    top = second if second in ALLOWED else path.parts[0]
    if top == "tests":
        return
    if top not in ALLOWED:
        yield f"{path}: {top}/ has no place in the order of dependencies; give it one in tools/lint/includes.py"
        return
    allowed = [second if top == "backends" else top, *ALLOWED[top]]
    for included in includes(path):
        if not any(included.is_relative_to(folder) for folder in allowed):
            yield f"{path} includes {included}, but may include only {', '.join(allowed)}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or 0)
