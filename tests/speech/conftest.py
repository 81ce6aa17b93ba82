"""The speech models that the tests share."""

import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def whisper_tiny_source():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "*.safetensors"]))


@pytest.fixture(scope="session")
def whisper_tiny(whisper_tiny_source, build, tmp_path_factory):
    """As it is converted by default."""
    folder = tmp_path_factory.mktemp("whisper")
    command = [build / "bin/nopal", "convert", whisper_tiny_source, "-o", folder / "tiny.cact"]
    subprocess.run(command, env={"NOPAL_HOME": str(folder), "HF_HUB_OFFLINE": "1"}, check=True)
    return folder / "tiny.cact"
