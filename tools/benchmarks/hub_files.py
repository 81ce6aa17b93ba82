"""Gets a model's files with Hugging Face's own client, for the benchmarks and the tests."""

import functools
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_files

PATTERNS = ("*.json", "vocab.txt", "model*.safetensors")


@functools.cache
def download(name: str, patterns: tuple[str, ...] = PATTERNS) -> Path:
    """A file at a time, since a whole snapshot is listed by its commit, and some mirrors list only a branch."""
    files = [file for file in list_repo_files(name) if any(fnmatch(file, pattern) for pattern in patterns)]
    paths = {file: Path(hf_hub_download(name, file)) for file in files}
    return paths["config.json"].parent
