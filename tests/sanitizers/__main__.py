"""Runs pytest on a sanitized build, for `./dev test --sanitize`: python -m tests.sanitizers KIND [PYTEST_ARGS...]"""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.sanitizers.settings import Reports, for_python, options_for

ADDR_NO_RANDOMIZE = 0x40000


def main(kind, *arguments):
    folder = Path(os.environ["NOPAL_BUILD"], "reports")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # With all of a recent kernel's random addresses, a sanitizer's own may not be free.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    environment = for_python(kind, os.environ | options_for(folder) | {"NOPAL_SANITIZE": kind})
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "tests.sanitizers.plugin", "-m", "not extended"]
    status = subprocess.run([*command, *arguments], env=environment).returncode
    # Also those that ended pytest itself, or came after it.
    summaries = Reports(folder).summaries()
    if summaries:
        print(*summaries, f"The reports are in {folder}", sep="\n", file=sys.stderr)
    return status or bool(summaries)


sys.exit(main(*sys.argv[1:]))
