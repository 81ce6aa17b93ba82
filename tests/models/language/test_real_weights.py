"""Published checkpoints against transformers, wherever the hub lets them be downloaded."""

import numpy as np
import pytest
import torch
from hub_files import PATTERNS, download
from huggingface_hub.errors import HfHubHTTPError
from transformers import AutoModelForCausalLM, AutoTokenizer

pytestmark = pytest.mark.extended

CHAT = [{"role": "user", "content": "What is the capital of France? Answer in one word."}]


@pytest.mark.parametrize(
    "repository",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",  # which every mirror has, so the test itself is always tried
        "Qwen/Qwen3.5-0.8B",
        "LiquidAI/LFM3-1.7B",
        "microsoft/Phi-4-mini-instruct",
    ],
)
def test_logits_and_an_answer(nopal, api, repository):
    try:
        folder = download(repository, (*PATTERNS, "*.jinja"))
    except HfHubHTTPError as error:
        pytest.skip(f"{repository} cannot be downloaded: {error.response.status_code}")
    prompt = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        CHAT, add_generation_prompt=True, enable_thinking=False
    )["input_ids"]
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(torch.tensor([prompt])).logits[0]

    nopal.run("convert", folder, "-o", "half.cact", "--bits", 16)
    nopal.run("score", "half.cact", "--ids", nopal.write("ids.json", prompt), "--logits", "logits.npy")
    np.testing.assert_allclose(np.load(nopal.folder / "logits.npy"), logits, atol=0.3)

    nopal.run("convert", folder, "-o", "quick.cact", "--quick")
    answer = api.complete(api.session(nopal.folder / "quick.cact"), messages=CHAT, thinking=False, temperature=0)
    assert answer["prefill_tokens"] == len(prompt)
    assert "Paris" in answer["response"]
