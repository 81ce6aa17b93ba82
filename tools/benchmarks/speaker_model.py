"""Gets Resemblyzer's package as a user does, for the benchmarks and the tests."""

import subprocess
import sys
from pathlib import Path


def install_speaker_model(folder: Path) -> Path:
    package = folder / "resemblyzer"
    if not package.exists():
        options = ["--quiet", "--no-deps", "--target", str(folder), "resemblyzer==0.1.4"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options], check=True, stdout=sys.stderr)
    return package
