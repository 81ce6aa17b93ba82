"""Fixtures that every Python test shares."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("NOPAL_BUILD", ROOT / "build"))


@pytest.fixture(scope="session")
def data():
    """The evaluation data, which users do not have and CI must."""
    folder = os.environ.get("NOPAL_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    if os.environ.get("CI"):
        pytest.fail("NOPAL_DATA must name the evaluation data in CI")
    pytest.skip("NOPAL_DATA is not set")


@pytest.fixture(scope="session")
def smollm():
    """SmolLM2-135M-Instruct as a folder in Hugging Face's layout."""
    from huggingface_hub import snapshot_download

    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"]))
